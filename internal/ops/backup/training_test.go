package backup_test

import (
	"archive/zip"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"roost/internal/llm/llmtest"
	"roost/internal/ops/backup"
	"roost/internal/platform/polltest"
	"roost/internal/server/servertest"
)

// The release before the job queue wrote both fixtures while two trainings were running and one was queued: the
// archive with "roost backup", and the data directory by being killed.
const (
	releasedArchive       = "testdata/pending-training.tar.zst"
	releasedDataDirectory = "testdata/pending-training.zip"
	trainingPath          = "/v1/ws/team/agents/desk/train"
)

// waitForTrainings returns the memory paths of the agent's trainings once their sorted states equal expected.
func waitForTrainings(t *testing.T, s *servertest.Server, expected ...string) (memoryPaths []string) {
	t.Helper()
	polltest.WaitUntil(t, fmt.Sprint("the training states are ", expected), func() (states []string, isComplete bool) {
		var page struct {
			Items []struct{ State, Memory string }
		}
		s.Do("GET "+trainingPath, "").Expect(http.StatusOK).Decode(&page)
		memoryPaths = nil
		for _, job := range page.Items {
			states, memoryPaths = append(states, job.State), append(memoryPaths, job.Memory)
		}
		slices.Sort(states)
		return states, slices.Equal(states, expected)
	})
	return memoryPaths
}

// checkTrainingsFinish starts a server with no model on config, so each memory must contain its source text.
func checkTrainingsFinish(t *testing.T, config backup.Config) {
	t.Helper()
	s := startServer(t, config)
	for _, memoryPath := range waitForTrainings(t, s, "done", "done", "done") {
		_, name, _ := strings.Cut(memoryPath, "fact-")
		s.Do("GET /v1/ws/team/files/desk/"+memoryPath, "").Expect(http.StatusOK, "Fact number "+name[:1])
	}
}

func checkBackupKeepsPendingTrainings(t *testing.T, source, target backup.Config) {
	model := llmtest.New(t, func(llmtest.Request) llmtest.Reply {
		return llmtest.Reply{Text: "never finishes", Resume: t.Context().Done()}
	})
	s := startServer(t, source, servertest.WithModel(model))
	s.NewWorkspace("team")
	s.Do("POST /v1/ws/team/agents", `{"path":"desk","slug":"desk"}`).Expect(http.StatusCreated)
	for i := range 3 {
		s.Do("POST "+trainingPath, fmt.Sprintf(`{"files":[{"filename":"fact-%d.txt","content":"Fact number %[1]d."}]}`, i)).
			Expect(http.StatusAccepted)
	}
	waitForTrainings(t, s, "queued", "running", "running")
	restoreBackup(t, target, createBackup(t, source))
	checkTrainingsFinish(t, target)
}

func TestBackupKeepsPendingTrainings(t *testing.T) {
	checkBackupKeepsPendingTrainings(t, newConfig(t), newConfig(t))
}

func TestReleasedArchiveKeepsPendingTrainings(t *testing.T) {
	config := newConfig(t)
	restoreBackup(t, config, releasedArchive)
	checkTrainingsFinish(t, config)
}

func TestReleasedDataDirectoryKeepsPendingTrainings(t *testing.T) {
	archive, err := zip.OpenReader(releasedDataDirectory)
	requireNoError(t, err)
	defer archive.Close()
	config := newLocalConfig(t)
	requireNoError(t, os.CopyFS(config.Dir, archive))
	checkTrainingsFinish(t, config)
}
