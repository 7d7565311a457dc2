package main

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
	"roost/internal/tool/mcp/mcptest"
)

// TestMain lets the test binary run as the roost command.
func TestMain(m *testing.M) {
	extract.ServeIfChild()
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-test.") {
		main()
	}
	os.Exit(m.Run())
}

// noRaceExitDelay disables the race detector's one-second sleep at exit.
const noRaceExitDelay = "GORACE=atexit_sleep_ms=0"

type object = servertest.Object

var manualPDF = servertest.File{Name: "manual.pdf", Content: string(extracttest.BuildPDF("Welcome.", "The warranty lasts three years."))}

func launchAndSignIn(t *testing.T, dir string, env ...string) (*servertest.Process, servertest.User) {
	t.Helper()
	p := servertest.Launch(t, os.Args[0], dir, append(env, noRaceExitDelay)...)
	return p, servertest.SignIn(t, p.Anonymous, servertest.AdminEmail)
}

func newMCPConfig(url string) []object { return []object{{"type": "http", "name": "crm", "url": url}} }

// readBlobModTimes detects repeated extraction of a document, which would rewrite its blob.
func readBlobModTimes(t *testing.T, dir string) map[string]int64 {
	times := map[string]int64{}
	if err := fs.WalkDir(os.DirFS(dir), "blobs/knowledge", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			times[name] = info.ModTime().UnixNano()
		}
		return err
	}); err != nil || len(times) == 0 {
		t.Fatalf("found %d blobs: %v", len(times), err)
	}
	return times
}

func TestServerRecoversAfterKill(t *testing.T) {
	t.Parallel()
	var stalling atomic.Bool
	stalled, released := make(chan string, 8), make(chan struct{})
	crm := mcptest.New(t, mcptest.Options{Setup: func(s *sdk.Server) {
		s.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
			return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
				if stalling.Load() && strings.HasPrefix(method, "tools/") {
					stalled <- method
					<-released
				}
				return next(ctx, method, req)
			}
		})
	}})
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		if strings.HasSuffix(r.LastMessage().Text, "call it") {
			return llmtest.Reply{Calls: []llm.ToolCall{{Name: "crm__echo", Arguments: `{"message":"once"}`}}}
		}
		return llmtest.Reply{Text: "Noted."}
	})
	dir, env := t.TempDir(), []string{"OPENAI_BASE_URL=" + model.URL, "ROOST_ALLOW_HOSTS=" + crm.Host}
	p, user := launchAndSignIn(t, dir, env...)
	config := object{"use_vector": true, "mcp_config_plain": newMCPConfig(crm.URL)}
	saved := user.CreateReadyDraft(config, manualPDF)
	user.Ask(saved, "My name is Sam.")
	user.Do("PUT /api/v1/agents/user/"+saved, "").Expect(200)
	blobs := readBlobModTimes(t, dir)

	// Kill the server with an open tool call, a message queued behind it, and a draft in warm-up.
	stalling.Store(true)
	for _, query := range []string{"call it", "queued"} {
		resp, err := user.Open("POST /api/v1/agents/chat/"+saved, strings.NewReader(servertest.JSON(object{"query": query, "stream": true})))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
	}
	warming := user.CreateDraft(config, manualPDF)
	<-stalled
	<-stalled
	p.Kill()
	stalling.Store(false)
	close(released)

	p, user = launchAndSignIn(t, dir, env...)
	user.WaitForPhase(warming, "ready")
	if answer := user.Ask(saved, "How long is the warranty?"); len(answer.Sources) == 0 || answer.Sources[0].Page != 2 {
		t.Errorf("sources are %+v", answer.Sources)
	}
	requests := model.Requests()
	for _, expected := range []string{"My name is Sam.", "Outcome unknown", `"content":"queued"`, "three years"} {
		if sent := string(requests[len(requests)-1].Raw); !strings.Contains(sent, expected) {
			t.Errorf("the model was not sent %q in %s", expected, sent)
		}
	}
	if calls := crm.Calls(); len(calls) > 1 {
		t.Errorf("the open call was repeated: %v", calls)
	}
	if after := readBlobModTimes(t, dir); !maps.Equal(blobs, after) {
		t.Errorf("the document was extracted again: %v, then %v", blobs, after)
	}
	if err := p.Signal(syscall.SIGTERM); err != nil {
		t.Errorf("SIGTERM: %v", err)
	}
}

func TestInvalidSettingsFailStartup(t *testing.T) {
	t.Parallel()
	lockedDir := t.TempDir()
	launchAndSignIn(t, lockedDir)
	for setting, expected := range map[string]string{
		"ROOST_DATA=" + lockedDir: "another",
		"ROOST_DRAFT_TTL=soon":    "ROOST_DRAFT_TTL",
		"ROOST_MAX_STEPS=0":       "ROOST_MAX_STEPS",
		"ROOST_MODEL=acme/big":    "acme",
		"ROOST_SECRET_KEY=short":  "ROOST_SECRET_KEY",
	} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "serve", "--listen", "127.0.0.1:0")
		cmd.Env = []string{"ROOST_DATA=" + t.TempDir(), setting}
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(strings.ToLower(string(out)), strings.ToLower(expected)) {
			t.Errorf("%s: got %v: %s", setting, err, out)
		}
	}
}
