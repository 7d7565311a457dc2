package bench

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
)

var soakDuration = flag.Duration("soak", 20*time.Minute, "how long BenchmarkSoak runs")

// BenchmarkOpenStreams blocks 5,000 turns mid-response, each with a client connection and a model call, and then releases
// them all. It needs `ulimit -n` of 20,000.
func BenchmarkOpenStreams(b *testing.B) {
	const streamCount = 5000
	for b.Loop() {
		release := make(chan struct{})
		model := httptest.NewServer(llmtest.NewHandler(func(llmtest.Request) llmtest.Reply {
			return llmtest.Reply{Text: "first last", Resume: release}
		}))
		p, user := launchAndSignIn(b, "OPENAI_BASE_URL="+model.URL)
		id, peak, start := user.CreateReadyDraft(nil), watchMemory(p.Pid), time.Now()

		var opening errgroup.Group
		opening.SetLimit(loadClients)
		bodies := make([]io.ReadCloser, streamCount)
		for i := range bodies {
			opening.Go(func() (err error) {
				if bodies[i], err = openResponse(user.Client, "POST /api/v1/agents/chat/"+id, buildChatBody("hi", rand.Text())); err == nil {
					_, err = io.ReadFull(bodies[i], make([]byte, len("first")))
				}
				return err
			})
		}
		requireNoError(b, opening.Wait())
		b.ReportMetric(getElapsedMS(start), "open-ms")
		time.Sleep(10 * time.Second)

		close(release)
		dropped := 0
		for _, body := range bodies {
			if rest, _ := io.ReadAll(body); !bytes.Contains(rest, []byte(`"output":"first last"`)) {
				dropped++
			}
			body.Close()
		}
		b.ReportMetric(float64(dropped), "dropped")
		b.ReportMetric(peak(), "peak-MB")
		p.Kill()
		model.Close()
	}
}

// BenchmarkLiveDrafts reports the cost of each of 10,000 idle drafts. Each has its own document and one completed turn.
func BenchmarkLiveDrafts(b *testing.B) {
	const draftCount = 10_000
	for b.Loop() {
		p, user := launchAndSignIn(b, startScriptedModel(b))
		time.Sleep(idleDuration)
		before, start := readResidentMB(p.Pid), time.Now()
		var group errgroup.Group
		group.SetLimit(16)
		for range draftCount {
			group.Go(func() error {
				id := user.CreateDraft(retrievalConfig, newUniqueDocument())
				waitForStatus(b, user, id, isReady)
				user.Ask(id, "Which permit is needed?")
				return nil
			})
		}
		requireNoError(b, group.Wait())
		b.ReportMetric(getElapsedMS(start)/draftCount, "ms/draft")
		time.Sleep(idleDuration)
		b.ReportMetric((readResidentMB(p.Pid)-before)*1000/draftCount, "idle-KB/draft")
		p.Kill()
	}
}

// newUniqueDocument returns a 3 KB document with unique content.
func newUniqueDocument() servertest.File {
	return servertest.File{Name: "note.txt", Content: strings.Repeat("Parking needs the permit "+rand.Text()+".\n\n", 60)}
}

// BenchmarkSoak has eight clients create, chat, save, edit and delete for -soak, in five intervals. After each it waits for
// the server to be idle, and logs its resource usage.
func BenchmarkSoak(b *testing.B) {
	const intervalCount, token = 5, "a-token-for-the-metrics-of-the-soak"
	dir := b.TempDir()
	p := launchServer(b, dir, startScriptedModel(b), "ROOST_METRICS_TOKEN="+token)
	user := servertest.SignIn(b, p.Anonymous, servertest.AdminEmail)
	var rounds atomic.Int64
	for b.Loop() {
		for range intervalCount {
			var clients sync.WaitGroup
			for range 8 {
				clients.Go(func() {
					for start := time.Now(); time.Since(start) < *soakDuration/intervalCount && !b.Failed(); rounds.Add(1) {
						runAgentLifecycle(b, user)
					}
				})
			}
			clients.Wait()
			time.Sleep(idleDuration)
			descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.Pid))
			var goroutines int
			_, gauge, _ := strings.Cut(p.Anonymous.WithToken(token).Do("GET /metrics", "").Expect(200).Body, "\ngo_goroutines ")
			_, _ = fmt.Sscan(gauge, &goroutines)
			b.Logf("%d agents: %.0f MB, %d goroutines, %d descriptors, %d files",
				rounds.Load(), readResidentMB(p.Pid), goroutines, len(descriptors), countFiles(dir))
		}
	}
}

// runAgentLifecycle creates, uses and deletes one agent.
func runAgentLifecycle(b *testing.B, user servertest.User) {
	id := user.CreateDraft(retrievalConfig, newUniqueDocument())
	waitForStatus(b, user, id, isReady)
	user.Ask(id, "Which permit is needed?")
	user.Do("PUT /api/v1/agents/user/"+id, "").Expect(200)
	user.Do("PATCH /api/v1/user_agents/"+id, `{"system_prompt_template":"Be brief."}`).Expect(200)
	user.Do("POST /api/v1/agents/chat/"+id, buildChatBody("And for bicycles?", rand.Text())).Expect(200, `"turn_id"`)
	user.Do("DELETE /api/v1/user_agents/"+id, "").Expect(200)
}

func countFiles(dir string) (n int) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			n++
		}
		return nil
	})
	return n
}
