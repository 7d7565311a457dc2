package trial_test

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/llm/llmtest"
	"roost/internal/platform/polltest"
	"roost/internal/server"
	"roost/internal/server/servertest"
	"roost/internal/tool/mcp/mcptest"
)

type bot struct {
	ID           string `json:"chatbot_id"`
	UserID       int64  `json:"user_id"`
	Name, Path   string
	Enabled      bool
	VectorConfig map[string]string `json:"vector_config"`
	Documents    []struct {
		Name, Path, URL, State string
		Size                   int
	}
	CreatedAt string `json:"created_at"`
}

// newGatedMCPServer returns an MCP server whose tools/list blocks until release is called, and a count of those requests.
func newGatedMCPServer(t *testing.T) (s *mcptest.Server, release func(), listCount *atomic.Int32) {
	gate, listCount := make(chan struct{}), new(atomic.Int32)
	s = mcptest.New(t, mcptest.Options{Setup: func(s *sdk.Server) {
		s.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
			return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
				if method == "tools/list" {
					listCount.Add(1)
					<-gate
				}
				return next(ctx, method, req)
			}
		})
	}})
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	return s, release, listCount
}

func TestCreateChatAndSaveDraft(t *testing.T) {
	t.Parallel()
	crm := mcptest.New(t, mcptest.Options{Key: "crm-secret"})
	model := llmtest.New(t, echoLastLine)
	s := servertest.Start(t, servertest.WithAllowedHosts(crm.Host), func(s *server.Settings) {
		s.Models.GeminiKey, s.Models.GeminiBaseURL = "key", model.URL
	})
	id := s.CreateDraft(object{
		"name": "trial-bot", "llm": "google", "model_config": object{"model": "gemini-2.0-flash"},
		"system_prompt_template": "Be brief.", "tools_config_plain": []string{"weather", "ddgo"},
		"mcp_config_plain": newMCPConfig(crm.URL, "crm-secret"), "use_vector": true, "vector_config": object{"rag_mode": "vector"},
	}, manualFile)
	status := s.WaitForPhase(id, "ready")
	expectEqual(t, status.Progress, struct{ Tools, MCP, RAG string }{"ready", "ready", "ready"})
	expectEqual(t, status.Documents[0].Pages, 3)
	s.Do("GET "+draftsPath+id+"/status", "").Expect(200, `"error":null`)
	s.Do("GET "+botsPath, "").Expect(200, `{"bots":[]}`)
	s.Do("GET "+draftsPath, "").Expect(200, id, `"expires_at"`)

	first := s.Ask(id, "How long does the warranty last?")
	expectEqual(t, first.Output, "You said: How long does the warranty last?")
	expectEqual(t, [2]string{first.Metadata.Provider, first.Metadata.Model}, [2]string{"google", "gemini-2.0-flash"})
	expectEqual(t, [2]any{first.Sources[0].Filename, first.Sources[0].Page}, [2]any{"manual.pdf", 3})
	expectContains(t, getLastRequest(model).LastMessage().Text, "three years")

	var saved bot
	s.Do("PUT "+draftsPath+id, "").Expect(200, `"api_key":"***"`, `"llm":"google"`).ExpectAbsent("crm-secret").Decode(&saved)
	expectEqual(t, []any{saved.ID, saved.UserID, saved.Name, saved.Enabled}, []any{id, s.ID, "trial-bot", true})
	expectContains(t, strings.Join(s.ListFiles(), "\n"), "blobs/"+saved.VectorConfig["faiss_persist_path"])
	_, err := time.Parse("2006-01-02T15:04:05", saved.CreatedAt)
	requireNoError(t, err)
	link, err := url.Parse(saved.Documents[0].URL)
	requireNoError(t, err)
	download := s.Do("GET "+link.EscapedPath(), "").Expect(200).ExpectHeader("Content-Disposition", "attachment; filename=manual.pdf")
	expectEqual(t, download.Body, strings.TrimSuffix(manualFile.Content, "\n"))
	expectEqual(t, readFile(t, s.Path("drives", s.Workspace, "agents/trial-bot/AGENTS.md")), "Be brief.")
	expectEqual(t, s.FindFilesContaining("crm-secret"), []string(nil))

	s.Do("PUT "+draftsPath+id, "").Expect(409)
	s.Do("GET "+draftsPath+id+"/status", "").Expect(404, `{"error":"Ephemeral agent not found."}`)
	s.Do("DELETE "+draftsPath+id, "").Expect(404, "Ephemeral agent not found. Use UserAgentHandler to delete persisted agents.")
	s.Do("GET "+botsPath, "").Expect(200, id)

	s.Restart(nil)
	second := s.Ask(id, "And descaling?")
	expectEqual(t, second.Metadata.SessionID, first.Metadata.SessionID)
	expectEqual(t, second.Sources[0].Page, 2)
	expectEqual(t, len(getLastRequest(model).Messages), 3)
}

func TestNoProviderQuotesTheDocuments(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	id := s.CreateReadyDraft(object{"llm": "anthropic", "use_vector": true}, manualFile)
	answer := s.Ask(id, "How often should I descale?")
	expectEqual(t, answer.Metadata.Provider, "extractive")
	expectContains(t, answer.Output, "manual.pdf, page 2", "citric acid", "No model is configured", "OPENAI_BASE_URL")
	expectContains(t, s.Ask(id, "zebra").Output, "No passage")
	s.Do("GET /api/v1/agents/search/"+id+"?q=kettles&limit=1", "").Expect(200, `"filename":"manual.pdf"`, `"chunk_id"`)
	s.Do("GET /api/v1/agents/search/"+id, "").Expect(400, "'q'")
}

func TestProviderWithNoKeyFailsTheWarmUp(t *testing.T) {
	t.Parallel()
	s, model := startWithModel(t, echoLastLine)
	id := s.CreateDraft(object{"llm": "anthropic"})
	expectContains(t, s.WaitForPhase(id, "error").Error, "ANTHROPIC_API_KEY", "openai")
	s.Do("POST "+chatPath+id, `{"query":"hi"}`).Expect(409, "phase='error'")
	s.Do("PUT "+draftsPath+id, "").Expect(409, "Agent is not ready for promotion (phase='error').")
	expectEqual(t, len(model.Requests()), 0)

	s.Do("PATCH "+draftsPath+id, `{"llm":"openai"}`).Expect(200)
	expectEqual(t, s.WaitForPhase(id, "ready").Error, "")
}

func TestOnlyOwnerCanAccessAgent(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	owner := s.NewUser("owner@example.com")
	draft, saved := owner.CreateReadyDraft(searchableConfig, notesFile), owner.CreateReadyDraft(searchableConfig, notesFile)
	owner.Do("PUT "+draftsPath+saved, "").Expect(200)

	requestCount := 0
	for _, route := range s.Roost().API.Routes() {
		if !strings.Contains(route.Path, "{chatbot_id}") {
			continue
		}
		for _, id := range []string{draft, saved} {
			request := route.Method + " " + strings.NewReplacer("{chatbot_id}", id, "{name...}", notesFile.Name).Replace(route.Path) + "?q=code"
			s.Do(request, `{"query":"code"}`).Expect(404).ExpectAbsent("4417") // even an administrator
			s.Anonymous.Do(request, "{}").Expect(401, `{"error":"Authentication required."}`)
			requestCount++
		}
	}
	if requestCount < 20 {
		t.Errorf("tried only %d requests", requestCount)
	}
	s.Do("GET "+botsPath, "").Expect(200).ExpectAbsent(saved)
	s.Do("GET "+draftsPath, "").Expect(200).ExpectAbsent(draft)
	expectContains(t, owner.Ask(draft, "shed code").Output+owner.Ask(saved, "shed code").Output, "4417")
}

func TestDraftOperationsDuringWarmUp(t *testing.T) {
	t.Parallel()
	crm, release, _ := newGatedMCPServer(t)
	s := servertest.Start(t, servertest.WithAllowedHosts(crm.Host))
	config := object{"mcp_config_plain": newMCPConfig(crm.URL, "")}
	retained, discarded := s.CreateDraft(config), s.CreateDraft(config, notesFile)
	polltest.WaitUntilEqual(t, "the progress of the tools", "ready", func() string { return s.GetDraftStatus(retained).Progress.Tools })
	expectEqual(t, s.GetDraftStatus(retained).Progress, struct{ Tools, MCP, RAG string }{"ready", "validating", "skipped"})
	s.Do("PUT "+draftsPath+retained, "").Expect(409, "Agent is not ready for promotion (phase='warming').")
	s.Do("POST "+chatPath+retained, `{"query":"hi"}`).Expect(409)
	s.Do("DELETE "+draftsPath+discarded, "").Expect(204)

	s.Restart(release)
	s.WaitForPhase(retained, "ready")
	s.Do("GET "+draftsPath+discarded+"/status", "").Expect(404)
	expectEqual(t, s.ListFiles(), []string{"drafts/" + retained + "/AGENTS.md", "drafts/" + retained + "/agent.json"})
}

func TestDiscardAndExpiryDeleteAllData(t *testing.T) {
	t.Parallel()
	for name, deleteAgent := range map[string]func(*servertest.Server, string){
		"discard": func(s *servertest.Server, id string) { s.Do("DELETE "+draftsPath+id, "").Expect(204) },
		"expiry":  func(s *servertest.Server, _ string) { s.AdvanceClock(24*time.Hour + time.Second) },
		"delete": func(s *servertest.Server, id string) {
			s.Do("PUT "+draftsPath+id, "").Expect(200)
			s.Do("DELETE "+botsPath+"/"+id, "").Expect(200, `"deleted":true`, id)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := servertest.Start(t)
			id := s.CreateReadyDraft(searchableConfig, notesFile)
			expectContains(t, s.Ask(id, "What is the shed code, marmalade?").Output, "4417")
			deleteAgent(s, id)
			for _, request := range []string{"GET " + draftsPath + id + "/status", "PUT " + draftsPath + id, "DELETE " + draftsPath + id, "POST " + chatPath + id} {
				s.Do(request, `{"query":"hi"}`).Expect(404)
			}
			polltest.WaitUntil(t, "the files and the chat are deleted", func() ([]string, bool) {
				paths := slices.Concat(s.ListFiles(), s.FindFilesContaining("marmalade"), s.FindFilesContaining("bicycle"))
				return paths, len(paths) == 0
			})
		})
	}
}

func TestSaveDiscardAndExpiryAreMutuallyExclusive(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	for round := range 20 {
		id := s.CreateReadyDraft(nil, notesFile)
		var successCount atomic.Int32
		var requests sync.WaitGroup
		for _, method := range []string{"PUT ", "DELETE ", "PUT ", "DELETE "} {
			requests.Go(func() {
				switch reply := s.Do(method+draftsPath+id, ""); reply.Status {
				case 200, 204:
					successCount.Add(1)
				case 404, 409:
				default:
					t.Errorf("%s: %d %s", method, reply.Status, reply.Body)
				}
			})
		}
		expiring := round%4 == 3
		if expiring {
			s.AdvanceClock(25 * time.Hour)
		}
		requests.Wait()
		if n := successCount.Load(); n > 1 || (n == 0 && !expiring) {
			t.Errorf("%d requests succeeded", n)
		}
		if reply := s.Do("GET "+botsPath+"/"+id, ""); reply.Status == 200 {
			reply.Expect(200, notesFile.Name).ExpectAbsent("problem")
		}
	}
}

func TestSaveNeverOverwrites(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	requireNoError(t, os.MkdirAll(s.Path("drives", s.Workspace, "agents/cafe-helper"), 0o755))
	var mu sync.Mutex
	var paths []string
	var saves sync.WaitGroup
	for _, name := range []string{"Café Helper", "café helper!", "CAFE/helper", "root", "../助手"} {
		id := s.CreateReadyDraft(object{"name": name})
		saves.Go(func() {
			var saved bot
			s.Do("PUT "+draftsPath+id, "").Expect(200).Decode(&saved)
			mu.Lock()
			defer mu.Unlock()
			paths = append(paths, saved.Path)
		})
	}
	saves.Wait()
	slices.Sort(paths)
	expectEqual(t, paths, []string{"agents/agent", "agents/cafe-helper-2", "agents/cafe-helper-3", "agents/cafe-helper-4", "agents/root-2"})
}

func TestUnreadableDocuments(t *testing.T) {
	t.Parallel()
	s, model := startWithModel(t, echoLastLine)
	corrupt := file{Name: "broken.pdf", Content: "%PDF-1.7\nnothing follows"}
	status := s.WaitForPhase(s.CreateDraft(searchableConfig, corrupt, file{Name: "empty.txt"}), "error")
	expectContains(t, status.Error, "broken.pdf", "empty.txt")
	expectEqual(t, status.Progress.RAG, "building")

	id := s.CreateDraft(searchableConfig, corrupt, notesFile)
	status = s.WaitForPhase(id, "ready")
	expectEqual(t, [2]string{status.Documents[0].State, status.Documents[1].State}, [2]string{"failed", "ready"})
	expectContains(t, status.Documents[0].Error, "broken.pdf")
	s.Ask(id, "hi")
	expectContains(t, getLastRequest(model).System, "broken.pdf")

	before := s.ListFiles()
	s.Upload("PUT "+botsPath, object{"name": "x"}, corrupt).Expect(400, "broken.pdf")
	expectEqual(t, s.ListFiles(), before)
}

func TestMCPHandshakeFailures(t *testing.T) {
	t.Parallel()
	crm := mcptest.New(t, mcptest.Options{Key: "right"})
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	requireNoError(t, closed.Close())
	unlisted := mcptest.New(t, mcptest.Options{})
	s := servertest.Start(t, servertest.WithAllowedHosts(crm.Host, closed.Addr().String()))

	unreachableURL := "http://" + closed.Addr().String()
	status := s.WaitForPhase(s.CreateDraft(object{"mcp_config_plain": newMCPConfig(unreachableURL, "")}), "error")
	expectEqual(t, status.Error, "MCP handshake failed for "+unreachableURL+": Connection refused")
	expectEqual(t, status.Progress.MCP, "validating")
	expectContains(t, s.WaitForPhase(s.CreateDraft(object{"mcp_config_plain": newMCPConfig(unlisted.URL, "")}), "error").Error, "ROOST_ALLOW_HOSTS")

	id := s.CreateDraft(object{"mcp_config_plain": newMCPConfig(crm.URL, "wrong-key")})
	expectAbsent(t, s.WaitForPhase(id, "error").Error, "wrong-key")
	s.Do("PATCH "+draftsPath+id, servertest.JSON(object{"mcp_config_plain": newMCPConfig(crm.URL, "right")})).Expect(200)
	s.WaitForPhase(id, "ready")
}

func TestEditWarmsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	crm, release, listCount := newGatedMCPServer(t)
	release()
	s, model := startWithModel(t, echoLastLine, servertest.WithAllowedHosts(crm.Host))
	id := s.CreateReadyDraft(object{"use_vector": true, "mcp_config_plain": newMCPConfig(crm.URL, "key")}, manualFile)

	s.Do("PATCH "+draftsPath+id, servertest.JSON(object{"system_prompt_template": "Speak like a pirate.", "mcp_config_plain": newMCPConfig(crm.URL, "***")})).
		Expect(200, `"phase":"ready"`)
	s.Ask(id, "hi")
	expectContains(t, getLastRequest(model).System, "pirate")

	s.Upload("PATCH "+draftsPath+id, object{"documents_remove": []string{"knowledge/manual.pdf"}}, notesFile).Expect(200)
	expectEqual(t, len(s.WaitForPhase(id, "ready").Documents), 1)
	s.Do("GET /api/v1/agents/search/"+id+"?q=warranty+shed", "").Expect(200, "4417").ExpectAbsent("warranty")
	expectEqual(t, listCount.Load(), int32(1))
}

func TestDraftLimit(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, func(s *server.Settings) { s.Limits.MaxDrafts, s.Limits.MaxAgents = 2, 1 })
	first, second := s.CreateReadyDraft(nil), s.CreateReadyDraft(nil)
	s.Do("POST "+draftsPath, `{"name":"x"}`).Expect(429, "ROOST_MAX_DRAFTS")
	s.NewUser("other@example.com").CreateReadyDraft(nil)

	s.Do("PUT "+draftsPath+first, "").Expect(200)
	s.Do("PUT "+draftsPath+second, "").Expect(409, "ROOST_MAX_AGENTS")
	expectEqual(t, s.GetDraftStatus(second).Phase, "ready")
	s.Do("POST "+strings.TrimSuffix(draftsPath, "/"), `{"name":"x"}`).Expect(201, `"status":"creating"`)
}

func TestCatalog(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	var entries []map[string]string
	s.Do("GET /api/v1/tools/catalog", "").Expect(200).Decode(&entries)
	var slugs []string
	for _, entry := range entries {
		expectEqual(t, entry["dotted_path"], "roost.tools."+entry["slug"])
		slugs = append(slugs, entry["slug"])
	}
	expectEqual(t, fmt.Sprint(slugs), "[calculator datetime ddgo shell weather web_fetch wikipedia zipcode]")
	s.Anonymous.Do("GET /api/v1/tools/catalog", "").Expect(401)
}
