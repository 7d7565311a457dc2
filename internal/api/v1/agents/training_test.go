package agents_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account"
	"roost/internal/lifecycle/training"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/db"
	"roost/internal/platform/db/schema"
	"roost/internal/platform/polltest"
	"roost/internal/server/servertest"
)

const (
	trainingPath   = workspacePath + "/agents/desk/train"
	inlineFileBody = `{"files":[{"filename":"tea.txt","content":"Milk first."}]}`
)

func (f fixture) getMemoryFile(job training.Job) apitest.Reply {
	return f.Do("GET "+workspacePath+"/files/desk/"+job.Memory, "")
}

func decodeJob(reply apitest.Reply) training.Job {
	var body struct{ Job training.Job }
	reply.Decode(&body)
	return body.Job
}

// waitForJob waits for the job in the 202 response accepted to end, and requires expectedState.
func (f fixture) waitForJob(accepted apitest.Reply, expectedState string) (job training.Job) {
	f.t.Helper()
	if job = decodeJob(accepted.Expect(http.StatusAccepted)); job.ID == "" {
		f.t.FailNow()
	}
	polltest.WaitUntil(f.t, "the job ends", func() (training.Job, bool) {
		job = decodeJob(f.Do("GET "+trainingPath+"/"+job.ID, "").Expect(http.StatusOK))
		return job, job.State != "queued" && job.State != "running"
	})
	if job.State != expectedState {
		f.t.Fatalf("got %+v, expected %s", job, expectedState)
	}
	return job
}

func TestTrainingStopsWhenItsEditorLosesAccess(t *testing.T) {
	for name, scenario := range map[string]struct{ request, body string }{
		"removed":     {"DELETE " + workspacePath + "/members/%d", ""},
		"demoted":     {"PATCH " + workspacePath + "/members/%d", `{"role":"viewer"}`},
		"deactivated": {"POST /v1/users/%d/deactivate", ""},
	} {
		t.Run(name, func(t *testing.T) {
			fetched, revoked := make(chan string, 3), make(chan struct{})
			site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fetched <- r.URL.Path
				<-revoked
				fmt.Fprint(w, "Closed on Monday.")
			}))
			defer site.Close()
			f := newAgentFixture(t, servertest.WithAllowedHosts(site.Listener.Addr().String()))
			editor := f.NewMember("team", "editor@example.com", account.Editor)
			var replies []apitest.Reply
			// The first job has one source remaining to fetch; the second only has to write its memory file.
			for _, urls := range [][]string{{site.URL + "/first", site.URL + "/second"}, {site.URL + "/only"}} {
				replies = append(replies, editor.Do("POST "+trainingPath, servertest.JSON(object{"urls": urls})))
				<-fetched
			}
			f.Do(fmt.Sprintf(scenario.request, editor.ID), scenario.body)
			close(revoked)
			for _, reply := range replies {
				job := f.waitForJob(reply, "failed")
				if !strings.Contains(job.Error, "no longer an editor") || len(fetched) > 0 {
					t.Errorf("job error %q with %d later fetches, expected an access error and none", job.Error, len(fetched))
				}
				f.getMemoryFile(job).Expect(http.StatusNotFound)
			}
		})
	}
}

func TestTrainingWithoutModelStoresRetrainsAndDeletesText(t *testing.T) {
	var day atomic.Value
	day.Store("Monday")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if day.Load() == "" || r.FormValue("token") != "hush" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, "<html><script>track()</script><p>Closed on %s.</p></html>", day.Load())
	}))
	defer site.Close()
	f := newAgentFixture(t, servertest.WithAllowedHosts(site.Listener.Addr().String()))
	f.PutFile("team", "prices.md", "Tea costs 3.")
	job := f.waitForJob(f.Upload("POST "+trainingPath, object{
		"title": "../Shop\nfacts", "driveFiles": []string{"prices.md"}, "urls": []string{site.URL + "/hours?token=hush"},
	}, servertest.File{Name: "tea.txt", Content: "Milk first."}), "done")
	f.getMemoryFile(job).Expect(http.StatusOK, "# ../Shop facts\n", "- tea.txt\n- prices.md\n- "+site.URL+"/hours\n", "Milk first.", "costs 3", "Monday").
		ExpectAbsent("track()").ExpectAbsent("hush")
	if !strings.HasPrefix(job.Memory, ".agents/memories/shop-facts-") {
		t.Errorf("got %q", job.Memory)
	}
	sameTitleJob := f.waitForJob(f.Do("POST "+trainingPath, `{"title":"Shop facts","files":[{"filename":"a.md","content":"Twin."}]}`), "done")
	f.Do("GET "+trainingPath+"?limit=1", "").Expect(http.StatusOK, `"nextCursor":"`+sameTitleJob.ID).ExpectAbsent(job.ID)
	f.Do("GET "+trainingPath+"?cursor="+sameTitleJob.ID, "").Expect(http.StatusOK, job.ID).ExpectAbsent(sameTitleJob.ID).ExpectAbsent("hush")

	f.PutFile("team", "prices.md", "Tea costs 4.")
	day.Store("Friday")
	f.waitForJob(f.Do("POST "+trainingPath+"/"+job.ID+"/retrain", ""), "done")
	f.getMemoryFile(job).Expect(http.StatusOK, "Milk first.", "costs 4", "Friday").ExpectAbsent("Monday")
	day.Store("")
	if actual := f.waitForJob(f.Do("POST "+trainingPath+"/"+job.ID+"/retrain", ""), "failed"); !strings.Contains(actual.Error, "/hours answered HTTP 404") {
		t.Errorf("got %q", actual.Error)
	}
	f.getMemoryFile(job).Expect(http.StatusOK, "Friday")

	f.Do("DELETE "+trainingPath+"/"+job.ID, "").Expect(http.StatusNoContent)
	f.Do("GET "+trainingPath+"/"+job.ID, "").Expect(http.StatusNotFound)
	f.getMemoryFile(job).Expect(http.StatusNotFound)
	f.getMemoryFile(sameTitleJob).Expect(http.StatusOK, "Twin.")
}

func TestLongSourceIsChunkedToFitModel(t *testing.T) {
	factPattern := regexp.MustCompile(`Rule \d+ holds`)
	var callCount atomic.Int64
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		callCount.Add(1)
		return llmtest.Reply{
			Text:  strings.Join(factPattern.FindAllString(r.LastMessage().Text, -1), ";"),
			Usage: llm.Usage{Prompt: 10, Completion: 1}, Truncated: len(r.LastMessage().Text) > 20_000,
		}
	})
	f := newAgentFixture(t, servertest.WithModel(model))
	f.PutFile("team", "desk/agent.json", `{"model":"openai/scholar"}`)
	var source strings.Builder
	for i := range 60 {
		fmt.Fprintf(&source, "Rule %d holds. %s\n\n", i, strings.Repeat("Padding é. ", 80))
	}
	job := f.waitForJob(f.Upload("POST "+trainingPath, nil, servertest.File{Name: "rules.txt", Content: source.String()}), "done")
	if n := callCount.Load(); n < 5 || job.Done != n || job.Total != n || job.Usage.Prompt != 10*n || job.Model != "openai/scholar" {
		t.Errorf("got %+v after %d calls", job, n)
	}
	f.getMemoryFile(job).Expect(http.StatusOK, factPattern.FindAllString(source.String(), -1)...).ExpectAbsent("Padding")

	f.Do("POST "+workspacePath+"/agents/desk/sessions/default/messages/wait", `{"prompt":"Hello"}`).Expect(http.StatusOK)
	if chat := model.Requests()[job.Total]; !strings.Contains(chat.System, "Rule 59 holds") {
		t.Errorf("the next turn's system prompt is %q", chat.System)
	}
}

func TestJobExceedingBudgetLimitResumesWithoutRepeatingSteps(t *testing.T) {
	var fetches atomic.Int64
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "Visitor %d.\n\n", fetches.Add(1))
		for i := range 40 {
			fmt.Fprintf(w, "Rule %d holds. %s\n\n", i, strings.Repeat("Padding. ", 100))
		}
	}))
	defer site.Close()
	factPattern := regexp.MustCompile(`Rule \d+ holds`)
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		return llmtest.Reply{
			Text:  strings.Join(factPattern.FindAllString(r.LastMessage().Text, -1), ";"),
			Usage: llm.Usage{Prompt: 9, Completion: 1}, Truncated: len(r.LastMessage().Text) > 20_000,
		}
	})
	f := newAgentFixture(t, servertest.WithModel(model), servertest.WithAllowedHosts(site.Listener.Addr().String()))
	setTokenLimit := func(tokens int64) {
		f.Do("PUT /v1/admin/caps", fmt.Sprintf(`{"kind":"person","name":"","tokens":%d}`, tokens)).Expect(http.StatusNoContent)
	}
	setTokenLimit(20)
	job := decodeJob(f.Do("POST "+trainingPath, `{"urls":["`+site.URL+`"]}`).Expect(http.StatusAccepted))
	var wasDeferred bool
	polltest.WaitUntil(t, "the job is done, two calls at a time", func() (training.Job, bool) {
		if job = decodeJob(f.Do("GET "+trainingPath+"/"+job.ID, "")); strings.Contains(job.Error, "monthly cap") {
			wasDeferred = true
			setTokenLimit(job.Usage.Prompt + job.Usage.Completion + 20)
			f.AdvanceClock(time.Minute)
		}
		return job, job.State == "done"
	})
	// One call is truncated on the first chunk, two process its halves, and one processes the remainder.
	if calls := len(model.Requests()); !wasDeferred || calls != 4 || fetches.Load() != 1 || job.Done != job.Total {
		t.Errorf("got %+v after %d calls and %d fetches", job, calls, fetches.Load())
	}
	f.getMemoryFile(job).Expect(http.StatusOK, "Rule 0 holds", "Rule 20 holds", "Rule 39 holds")
}

func TestJobResumesAfterRestartAndStopsWhenDeleted(t *testing.T) {
	var shouldBlock atomic.Bool
	modelCalled := make(chan struct{}, 2)
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		if shouldBlock.Load() {
			modelCalled <- struct{}{}
			return llmtest.Reply{Text: "Never finished", Resume: t.Context().Done()}
		}
		return llmtest.Reply{Text: "Noted: " + r.LastMessage().Text}
	})
	f := newAgentFixture(t, servertest.WithModel(model))
	shouldBlock.Store(true)
	retained, deleted := f.Do("POST "+trainingPath, inlineFileBody), decodeJob(f.Do("POST "+trainingPath, inlineFileBody))
	<-modelCalled
	<-modelCalled
	f.Do("POST "+trainingPath+"/"+deleted.ID+"/retrain", "").Expect(http.StatusConflict)
	f.Do("DELETE "+trainingPath+"/"+deleted.ID, "").Expect(http.StatusNoContent)
	f.Restart(func() { shouldBlock.Store(false) })
	f.getMemoryFile(f.waitForJob(retained, "done")).Expect(http.StatusOK, "Noted:", "Milk first.")
	f.getMemoryFile(deleted).Expect(http.StatusNotFound)
}

func TestInvalidSourceIsRejectedByNameWithoutWrites(t *testing.T) {
	blockedServer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the outbound guard did not block the request") }))
	defer blockedServer.Close()
	f := newAgentFixture(t, servertest.WithModel(llmtest.New(t, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: " "} })))
	f.PutFile("team", ".env", "KEY=1")
	f.PutFile("team", "empty.md", "")
	if err := os.Symlink(".env", f.Path("drives", "team", "link.txt")); err != nil {
		t.Fatal(err)
	}
	for body, name := range map[string]string{
		`{}`: "nothing to learn",
		`{"files":[{"filename":"blank.txt","content":" \n"}]}`: "blank.txt",
		`{"driveFiles":["empty.md"]}`:                          "empty.md",
		`{"driveFiles":["gone.md"]}`:                           "gone.md",
		`{"driveFiles":["desk"]}`:                              "desk",
		`{"driveFiles":[".env"]}`:                              ".env",
		`{"driveFiles":["link.txt"]}`:                          "link.txt",
		`{"driveFiles":["../admin/a.md"]}`:                     "..",
		`{"urls":["notes.txt"]}`:                               "urls[0]",
	} {
		f.Do("POST "+trainingPath, body).Expect(http.StatusBadRequest, name)
	}
	f.Upload("POST "+trainingPath, nil, servertest.File{Name: "noise.bin", Content: "\x00\x01\x02\x00\xff"}).Expect(http.StatusBadRequest, "noise.bin")
	f.Upload("POST "+trainingPath, nil, servertest.File{Name: "huge.txt", Content: strings.Repeat("Many words.\n", 300_000)}).
		Expect(http.StatusRequestEntityTooLarge, "huge.txt")
	f.Do("GET "+trainingPath, "").Expect(http.StatusOK, `"items":[]`)

	for body, name := range map[string]string{`{"urls":["` + blockedServer.URL + `"]}`: blockedServer.URL, inlineFileBody: `no notes on "tea.txt"`} {
		job := f.waitForJob(f.Do("POST "+trainingPath, body), "failed")
		if f.getMemoryFile(job).Expect(http.StatusNotFound); !strings.Contains(job.Error, name) {
			t.Errorf("got %q, expected %q", job.Error, name)
		}
		f.Do("DELETE "+trainingPath+"/"+job.ID, "").Expect(http.StatusNoContent)
	}
}

func TestTrainingAuthorization(t *testing.T) {
	f := newAgentFixture(t)
	f.PutFile("team", "prices.md", "Tea costs 3.")
	const fromDrive = `{"driveFiles":["prices.md"]}`
	job := f.waitForJob(f.Do("POST "+trainingPath, fromDrive), "done")
	viewer, nonMember := f.NewMember("team", "viewer@example.com", account.Viewer), f.NewUser("stranger@example.com")
	agentsOnlyKey, writeKey := f.NewKey("team", account.ScopeAgents), f.NewKey("team", account.ScopeAgents, account.ScopeFilesWrite)

	viewer.Do("GET "+trainingPath, "").Expect(http.StatusOK, job.ID)
	for _, request := range []string{"POST " + trainingPath, "POST " + trainingPath + "/" + job.ID + "/retrain", "DELETE " + trainingPath + "/" + job.ID} {
		viewer.Do(request, inlineFileBody).Expect(http.StatusForbidden)
		nonMember.Do(request, inlineFileBody).Expect(http.StatusNotFound)
		agentsOnlyKey.Do(request, inlineFileBody).Expect(http.StatusForbidden, "files:write")
	}
	writeKey.Do("POST "+trainingPath, fromDrive).Expect(http.StatusForbidden, "files:read")
	writeKey.Do("POST "+trainingPath+"/"+job.ID+"/retrain", "").Expect(http.StatusForbidden, "files:read")
	f.waitForJob(writeKey.Do("POST "+trainingPath, inlineFileBody), "done")
	nonMember.Do("DELETE /v1/ws/"+nonMember.Workspace+"/agents/root/train/"+job.ID, "").Expect(http.StatusNotFound)
	f.Do("GET "+workspacePath+"/agents/root/train/"+job.ID, "").Expect(http.StatusNotFound)

	f.PutFile("team", "agent.json", `{"trainable":false}`)
	f.PutFile("team", "desk/agent.json", `{"trainable":false}`)
	f.Do("POST "+trainingPath, inlineFileBody).Expect(http.StatusForbidden, "trainable")
	f.Do("POST "+trainingPath+"/"+job.ID+"/retrain", "").Expect(http.StatusForbidden, "trainable")
	f.Do("GET "+workspacePath+"/agents/desk/resolved", "").Expect(http.StatusOK, job.Memory)
	root := decodeJob(f.Do("POST "+workspacePath+"/agents/root/train", inlineFileBody).Expect(http.StatusAccepted))
	polltest.WaitUntilEqual(t, "the status of the default agent's memory file", http.StatusOK, func() int {
		return f.Do("GET "+workspacePath+"/files/"+root.Memory, "").Status
	})
}

func TestJobsSurviveMoveAndArePurgedWithAnchor(t *testing.T) {
	f := newAgentFixture(t)
	job := f.waitForJob(f.Do("POST "+trainingPath, inlineFileBody), "done")
	f.Do("POST "+workspacePath+"/file-actions", `{"action":"move","from":"desk","to":"front"}`).Expect(http.StatusOK)
	f.waitForJob(f.Do("POST "+trainingPath+"/"+job.ID+"/retrain", ""), "done")
	f.getMemoryFile(job).Expect(http.StatusNotFound)
	f.Do("GET "+workspacePath+"/files/front/"+job.Memory, "").Expect(http.StatusOK, "Milk first.")

	f.Do("DELETE "+workspacePath+"/agents/desk", "")
	var anchors struct{ Items []struct{ ID string } }
	f.Do("GET "+workspacePath+"/anchors", "").Expect(http.StatusOK).Decode(&anchors)
	f.Do("DELETE "+workspacePath+"/anchors/"+anchors.Items[0].ID, "").Expect(http.StatusOK)
	f.Restart(func() {
		store, err := db.Open(t.Context(), db.Config{Dir: f.Settings.Data, URL: f.Settings.Storage.DatabaseURL}, schema.Migrations)
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		var rowCount int
		err = store.QueryRow(t.Context(), `SELECT (SELECT count(*) FROM trainings) + (SELECT count(*) FROM training_sources)`).Scan(&rowCount)
		if err != nil || rowCount != 0 {
			t.Errorf("got %d rows, %v", rowCount, err)
		}
	})
}
