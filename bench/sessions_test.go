package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"roost/internal/api/httpx/apitest"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
)

// createWorkspace creates a workspace with agentCount agents and fileCount drive files, and returns its route prefix.
func createWorkspace(b *testing.B, user servertest.User, dataDir string, agentCount, fileCount int) string {
	slug := fmt.Sprintf("w%d-%d", agentCount, fileCount)
	user.Do("POST /v1/workspaces", servertest.JSON(object{"slug": slug, "name": slug})).Expect(201)
	var group errgroup.Group
	group.SetLimit(32)
	for i := range agentCount {
		group.Go(func() error {
			user.Do("POST /v1/ws/"+slug+"/agents", fmt.Sprintf(`{"path":"agents/a%[1]d","slug":"a%[1]d"}`, i)).Expect(201)
			return nil
		})
	}
	for i := range fileCount {
		dir := filepath.Join(dataDir, "drives", slug, "archive", fmt.Sprint(i/1000))
		requireNoError(b, os.MkdirAll(dir, 0o755))
		requireNoError(b, os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), nil, 0o644))
	}
	requireNoError(b, group.Wait())
	user.Do("PUT /v1/ws/"+slug+"/files/agents/a1/AGENTS.md", "Be brief.").Expect(201)
	return "/v1/ws/" + slug
}

// BenchmarkSessions times session creation and the first turn, in a small workspace and in large ones, interleaved.
func BenchmarkSessions(b *testing.B) {
	dir := b.TempDir()
	user := servertest.SignIn(b, launchServer(b, dir, startScriptedModel(b)).Anonymous, servertest.AdminEmail)
	prefixes := map[string]string{
		"small": createWorkspace(b, user, dir, 10, 0), "10k-agents": createWorkspace(b, user, dir, 10_000, 0), "100k-files": createWorkspace(b, user, dir, 10, 100_000),
	}
	times := map[string]*samples{}
	for b.Loop() {
		for name, prefix := range prefixes {
			for cwd, label := range map[string]string{"agents/a1/deep/down": name + "-ms", "": name + "-root-ms"} {
				if times[label] == nil {
					times[label] = new(samples)
				}
				times[label].measureCall(func() {
					user.Do("POST "+prefix+"/agent/sessions/wait", servertest.JSON(object{"prompt": "hi", "cwd": cwd})).Expect(200, `"complete"`)
				})
			}
		}
	}
	for label, s := range times {
		b.ReportMetric(s.getMedianMS(), label)
	}
}

// BenchmarkFirstToken compares the time to the first byte through Roost with that of a direct model request.
func BenchmarkFirstToken(b *testing.B) {
	model := httptest.NewServer(llmtest.NewHandler(func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "word"} }))
	b.Cleanup(model.Close)
	_, user := launchAndSignIn(b, "OPENAI_BASE_URL="+model.URL)
	var registered struct{ Agent struct{ ID string } }
	user.Do("POST /v1/ws/"+user.Workspace+"/agents", `{"path":"a","slug":"a"}`).Expect(201).Decode(&registered)
	measureFirstByte := func(s *samples, c apitest.Client, request, body string) {
		start := time.Now()
		resp, err := c.Open(request, strings.NewReader(body))
		requireNoError(b, err)
		defer resp.Body.Close()
		_, err = io.ReadFull(resp.Body, make([]byte, 1))
		requireNoError(b, err)
		*s = append(*s, time.Since(start))
		_, _ = io.Copy(io.Discard, resp.Body)
	}
	direct := apitest.NewClient(b, model.URL)
	var proxied, baseline samples
	for i := 0; b.Loop(); i++ {
		measureFirstByte(&proxied, user.Client, "POST /api/v1/agents/chat/"+registered.Agent.ID,
			fmt.Sprintf(`{"query":"hi","stream":true,"session_id":"%d"}`, i/10))
		measureFirstByte(&baseline, direct, "POST /chat/completions", `{"model":"m","stream":true,"messages":[{"role":"user","content":"hi"}]}`)
	}
	b.ReportMetric(proxied.getMedianMS(), "roost-ms")
	b.ReportMetric(baseline.getMedianMS(), "model-ms")
}

// BenchmarkLongSession times a turn at about message 20 of a session and at message 2,000, interleaved. "whole" sends the
// full history, up to ROOST_HISTORY_TOKENS; "window" sends the five exchanges that /api/v1 defaults to. The scripted
// model's request decoding time is reported separately.
func BenchmarkLongSession(b *testing.B) {
	setting, getDecodeTime := startTimedModel(b)
	_, user := launchAndSignIn(b, setting)
	for name, turns := range map[string]int{"whole": 1_000_000, "window": 5} {
		b.Run(name, func(b *testing.B) {
			id := user.CreateReadyDraft(object{"max_context_turns": turns})
			sendMessages := func(session string, count int) {
				for range count {
					user.Chat(id, object{"query": "Tell me a little more about that, please.", "session_id": session})
				}
			}
			sendMessages("long", 1000)
			var early, late, model samples
			measureTurn := func(session string) time.Duration {
				start := time.Now()
				sendMessages(session, 1)
				return time.Since(start) - getDecodeTime()
			}
			for i := 0; b.Loop(); i++ {
				sendMessages(fmt.Sprint(i), 10)
				early, late = append(early, measureTurn(fmt.Sprint(i))), append(late, measureTurn("long"))
				model = append(model, getDecodeTime())
			}
			b.ReportMetric(early.getMedianMS(), "at-20-ms")
			b.ReportMetric(late.getMedianMS(), "at-2000-ms")
			b.ReportMetric(model.getMedianMS(), "model-at-2000-ms")
		})
	}
}

// startTimedModel starts a scripted model for one caller at a time. getDecodeTime returns the time spent decoding the last
// request, after its body was fully read.
func startTimedModel(b *testing.B) (setting string, getDecodeTime func() time.Duration) {
	var elapsed atomic.Int64
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := bytes.NewBuffer(make([]byte, 0, r.ContentLength+bytes.MinRead))
		if _, err := body.ReadFrom(r.Body); err != nil {
			b.Error(err)
		}
		r.Body = io.NopCloser(body)
		start := time.Now()
		llmtest.NewHandler(func(llmtest.Request) llmtest.Reply {
			elapsed.Store(int64(time.Since(start)))
			return llmtest.Reply{Text: strings.Repeat("word ", 20)}
		}).ServeHTTP(w, r)
	}))
	b.Cleanup(model.Close)
	return "OPENAI_BASE_URL=" + model.URL, func() time.Duration { return time.Duration(elapsed.Load()) }
}
