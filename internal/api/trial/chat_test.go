package trial_test

import (
	"bufio"
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/jsonopt"
	"roost/internal/server"
	"roost/internal/server/servertest"
	"roost/internal/tool/mcp/mcptest"
)

func listMessageTexts(r llmtest.Request) (texts []string) {
	for _, m := range r.Messages {
		texts = append(texts, m.Text)
	}
	return texts
}

// listToolNames returns a request's tool names, except the memory tools that accompany any others.
func listToolNames(r llmtest.Request) (names []string) {
	for _, t := range r.Tools {
		if len(r.Tools) <= 3 || !slices.Contains([]string{"remember", "forget", "search_memory"}, t.Name) {
			names = append(names, t.Name)
		}
	}
	return names
}

func TestSessionsAndContextTurns(t *testing.T) {
	t.Parallel()
	s, model := startWithModel(t, echoLastLine)
	id := s.CreateReadyDraft(object{"max_context_turns": 2})
	var last servertest.Answer
	for _, q := range []string{"one", "two", "three", "four"} {
		last = s.Ask(id, q)
	}
	expectEqual(t, listMessageTexts(getLastRequest(model)), []string{"two", "You said: two", "three", "You said: three", "four"})
	usage := last.Metadata.Usage
	if usage["prompt_tokens"] == 0 || usage["total_tokens"] != usage["prompt_tokens"]+usage["completion_tokens"] {
		t.Errorf("usage is %v", usage)
	}

	expectEqual(t, s.Chat(id, object{"query": "aside", "session_id": "mine"}).Metadata.SessionID, "mine")
	expectEqual(t, listMessageTexts(getLastRequest(model)), []string{"aside"})
	s.Chat(id, object{"query": "five", "session_id": last.Metadata.SessionID})
	expectEqual(t, listMessageTexts(getLastRequest(model))[2:], []string{"four", "You said: four", "five"})

	s.Chat(s.CreateReadyDraft(nil), object{"query": "other agent", "session_id": last.Metadata.SessionID})
	expectEqual(t, listMessageTexts(getLastRequest(model)), []string{"other agent"})

	s.Do("PATCH "+draftsPath+id, `{"max_context_turns":0}`).Expect(200)
	s.Ask(id, "six")
	expectEqual(t, listMessageTexts(getLastRequest(model)), []string{"six"})
	s.Do("POST "+chatPath+id, `{"query":" "}`).Expect(400, "'query'")
}

func TestTemplates(t *testing.T) {
	t.Parallel()
	s, model := startWithModel(t, echoLastLine)
	id := s.CreateReadyDraft(object{
		"name": "Bot {description}", "description": "D", "language": "es", "use_vector": true,
		"model_config":           object{"temperature": 0.25},
		"system_prompt_template": `I am {name}, for {user_name}, in {language}, on {current_date}. Reply as {"a": {b}} or {{c}} {`,
		"human_prompt_template":  "H[{chat_history}] C[{context}] Q[{question}]",
	}, notesFile)
	s.Ask(id, "first {name}")
	s.Ask(id, "shed code")
	r := getLastRequest(model)
	expectContains(t, r.System, "I am Bot {description}, for admin@example.com, in es, on "+time.Now().Format("2006"),
		`Reply as {"a": {b}} or {{c}} {`, "Answer in Spanish (es)")
	expectEqual(t, len(r.Messages), 1)
	expectContains(t, r.LastMessage().Text, "H[User: first {name}\nAssistant: ", "Q[shed code]")
	expectEqual(t, strings.Count(r.LastMessage().Text, "4417"), 1)
	expectContains(t, string(r.Raw), `"temperature":0.25`)
}

func TestOperationModes(t *testing.T) {
	t.Parallel()
	s, model := startWithModel(t, func(r llmtest.Request) llmtest.Reply {
		if r.ToolChoice == llm.ToolsRequired {
			return llmtest.Reply{Calls: []llm.ToolCall{{Name: "calculator", Arguments: `{"expression":"6*7"}`}}}
		}
		return llmtest.Reply{Text: "done"}
	})
	for mode, expected := range map[string][2]int{"conversational": {0, 0}, "adaptive": {1, 0}, "agentic": {1, 0}, "tool_only": {1, 1}} {
		answer := s.Ask(s.CreateReadyDraft(object{"operation_mode": mode, "tools_config_plain": []string{"calculator"}}), "hi")
		expectEqual(t, [2]int{len(listToolNames(getLastRequest(model))), len(answer.ToolCalls)}, expected)
	}
}

func TestModelReadsDocumentsWhenUseVectorIsOff(t *testing.T) {
	t.Parallel()
	s, model := startWithModel(t, newToolCallScript(llm.ToolCall{Name: "read_document", Arguments: `{"file":"notes.md"}`}))
	id := s.CreateDraft(nil, notesFile)
	expectEqual(t, s.WaitForPhase(id, "ready").Progress.RAG, "skipped")
	answer := s.Ask(id, "shed code?")
	expectEqual(t, model.Requests()[0].LastMessage().Text, "shed code?")
	expectEqual(t, listToolNames(getLastRequest(model)), []string{"read_document"})
	expectContains(t, answer.Output, "4417")
	expectEqual(t, answer.Sources[0].Filename, "notes.md")

	s, model = startWithModel(t, echoLastLine)
	s.Ask(s.CreateReadyDraft(object{"operation_mode": "conversational"}, notesFile), "shed code?")
	expectContains(t, getLastRequest(model).LastMessage().Text, "4417")
}

// Each provider receives its reasoning again after a restart, and each request has the previous one as its prefix.
func TestReplayFromStorage(t *testing.T) {
	t.Parallel()
	for _, provider := range []string{"google", "anthropic", "openai"} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			script := newToolCallScript(llm.ToolCall{Name: "search_documents", Arguments: `{"query":"bicycle"}`})
			model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
				reply := script(r)
				if provider != "openai" { // Chat Completions has no signatures
					reply.Signature = fmt.Sprint("signature", len(r.Messages))
				}
				return reply
			})
			s := servertest.Start(t, func(s *server.Settings) {
				s.Models = server.Models{
					GeminiKey: "g", GeminiBaseURL: model.URL, AnthropicKey: "a", AnthropicBaseURL: model.URL,
					OpenAIBaseURL: model.URL, Timeout: time.Minute,
				}
			})
			id := s.CreateReadyDraft(object{"llm": provider, "use_vector": true}, notesFile)
			s.Ask(id, "shed code?")
			s.Restart(nil)
			s.Ask(id, "office?")
			requests := model.Requests()
			expectEqual(t, len(requests), 4)
			for i, r := range requests[1:] {
				previous := requests[i]
				expectEqual(t, []any{r.System, r.Tools, r.Messages[:len(previous.Messages)]}, []any{previous.System, previous.Tools, previous.Messages})
			}
			if provider != "openai" {
				expectEqual(t, requests[3].Signatures, []string{"signature1", "signature3", "signature5"})
			}
		})
	}
}

func TestToolsRunInParallelAndFailIndependently(t *testing.T) {
	t.Parallel()
	var barrier sync.WaitGroup
	barrier.Add(2)
	crm := mcptest.New(t, mcptest.Options{Setup: func(s *sdk.Server) {
		barrierTool := &sdk.Tool{Name: "meet", InputSchema: object{"type": "object"}, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}
		s.AddTool(barrierTool, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			barrier.Done()
			barrier.Wait() // returns only if the other call is running too
			return mcptest.NewTextResult(strings.Repeat("é", 200)), nil
		})
	}})
	s, _ := startWithModel(t, newToolCallScript(
		llm.ToolCall{Name: "crm__meet"}, llm.ToolCall{Name: "crm__meet"}, llm.ToolCall{Name: "crm__fail"},
		llm.ToolCall{Name: "invented"}, llm.ToolCall{Name: "calculator", Arguments: `{"expression":"6*7"}`},
	), servertest.WithAllowedHosts(crm.Host), func(s *server.Settings) { s.Limits.MaxToolResultBytes = 101 })
	id := s.CreateReadyDraft(object{"mcp_config_plain": newMCPConfig(crm.URL, ""), "tools_config_plain": []string{"calculator"}})
	answer := s.Ask(id, "go")
	var statuses []string
	for _, call := range answer.ToolCalls {
		statuses = append(statuses, call.Status)
	}
	expectEqual(t, statuses, []string{"completed", "completed", "failed", "failed", "completed"})
	expectEqual(t, answer.ToolCalls[4].Arguments, object{"expression": "6*7"})
	expectContains(t, answer.Output, "é\n\n[Cut: this is the first 101 bytes of 400", `no tool named "invented"`, "42")
	expectEqual(t, s.GetDraftStatus(id).Phase, "ready")
}

func TestStepLimit(t *testing.T) {
	t.Parallel()
	s, model := startWithModel(t, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Calls: []llm.ToolCall{{Name: "datetime"}}} },
		func(s *server.Settings) { s.Limits.MaxSteps = 3 })
	id := s.CreateReadyDraft(object{"tools_config_plain": []string{"datetime"}})
	s.Do("POST "+chatPath+id, `{"query":"go"}`).Expect(409, "ROOST_MAX_STEPS")
	expectEqual(t, len(model.Requests()), 3)
}

func TestApproval(t *testing.T) {
	t.Parallel()
	crm := mcptest.New(t, mcptest.Options{})
	s, model := startWithModel(t, newToolCallScript(llm.ToolCall{Name: "crm__erase"}, llm.ToolCall{Name: "crm__echo", Arguments: `{"message":"hi"}`}),
		servertest.WithAllowedHosts(crm.Host))
	id := s.CreateReadyDraft(object{"mcp_config_plain": newMCPConfig(crm.URL, "")})
	s.Do("POST "+chatPath+id, `{"approve":true}`).Expect(409)

	paused := s.Ask(id, "go")
	expectEqual(t, [3]string{paused.Status, paused.ToolCalls[0].Status, paused.ToolCalls[1].Status}, [3]string{"paused", "pending", "completed"})
	expectContains(t, s.Chat(id, object{"approve": false}).Output, "did not approve")

	s.Ask(id, "again")
	s.Ask(id, "never mind that; once more") // a new message is not an approval
	expectContains(t, string(getLastRequest(model).Raw), "did not approve")
	expectEqual(t, crm.Calls(), []string{"echo", "echo", "echo"})

	s.Restart(nil)
	approved := s.Chat(id, object{"session_id": paused.Metadata.SessionID, "approve": true})
	expectEqual(t, [2]string{approved.Status, approved.Output}, [2]string{"", "Results: Erased. | Echo: hi"})
	s.Do("POST "+chatPath+id, `{"approve":true}`).Expect(409)
	expectEqual(t, crm.Calls()[3:], []string{"erase"})
}

func TestStreams(t *testing.T) {
	t.Parallel()
	s, _ := startWithModel(t, func(r llmtest.Request) llmtest.Reply {
		switch {
		case r.LastMessage().Text == "break":
			return llmtest.Reply{Text: "one two three four", Disconnect: true}
		case r.LastMessage().Role == llm.RoleUser:
			return llmtest.Reply{Text: "Let me see.", Calls: []llm.ToolCall{{Name: "calculator", Arguments: `{"expression":"6*7"}`}}}
		}
		return llmtest.Reply{Text: "It is 42."}
	})
	id := s.CreateReadyDraft(object{"tools_config_plain": []string{"calculator"}})
	const expected = "Let me see.\n\nIt is 42."
	expectEqual(t, s.Ask(id, "go").Output, expected)

	text, last, _ := strings.Cut(s.Do("POST "+chatPath+id, `{"query":"go","stream":true}`).Expect(200).Body, "\n\x00")
	var answer servertest.Answer
	requireNoError(t, json.Unmarshal([]byte(last), &answer, jsonopt.Lenient))
	expectEqual(t, [3]string{text, answer.Output, answer.Response}, [3]string{expected, expected, expected})

	events := s.WithHeader("Accept", "text/event-stream")
	body := events.Do("POST "+chatPath+id, `{"query":"go","stream":true}`).Expect(200).ExpectHeader("Content-Type", "text/event-stream").Body
	var streamed strings.Builder
	var names []string
	for event := range strings.SplitSeq(strings.TrimSpace(body), "\n\n") {
		name, data, _ := strings.Cut(strings.TrimPrefix(event, "event: "), "\ndata: ")
		var delta struct{ Text string }
		requireNoError(t, json.Unmarshal([]byte(data), &delta, jsonopt.Lenient))
		if streamed.WriteString(delta.Text); name != "delta" {
			names = append(names, name)
		}
	}
	expectEqual(t, streamed.String(), expected)
	expectEqual(t, names, []string{"tool_call", "tool_result", "done"})

	s.Do("POST "+chatPath+id, `{"query":"break"}`).Expect(502, `{"error":"`)
	s.Do("POST "+chatPath+id, `{"query":"break","stream":true}`).Expect(200, "one two", "\n\x00{\"error\":\"")
	events.Do("POST "+chatPath+id, `{"query":"break","stream":true}`).Expect(200, "event: error\n")
	expectEqual(t, s.Ask(id, "go").Output, expected)
}

// newPausingScript is echoLastLine, except that its answer to "slow" pauses until resume is closed.
func newPausingScript(resume chan struct{}) func(llmtest.Request) llmtest.Reply {
	return func(r llmtest.Request) llmtest.Reply {
		reply := echoLastLine(r)
		if r.LastMessage().Text == "slow" {
			reply.Resume = resume
		}
		return reply
	}
}

// startSlowTurn returns once the first word of a paused answer has arrived.
func startSlowTurn(t *testing.T, s *servertest.Server, id string) io.ReadCloser {
	resp, err := s.Open("POST "+chatPath+id, strings.NewReader(`{"query":"slow","stream":true}`))
	requireNoError(t, err)
	_, err = bufio.NewReaderSize(resp.Body, 16).Peek(3)
	requireNoError(t, err)
	return resp.Body
}

func TestTurnContinuesAfterClientDisconnects(t *testing.T) {
	t.Parallel()
	resume := make(chan struct{})
	s, model := startWithModel(t, newPausingScript(resume))
	id := s.CreateReadyDraft(nil)
	requireNoError(t, startSlowTurn(t, s, id).Close())

	queued, err := s.Open("POST "+chatPath+id, strings.NewReader(`{"query":"next","stream":true}`))
	requireNoError(t, err)
	defer queued.Body.Close()
	expectEqual(t, len(model.Requests()), 1)
	close(resume)
	_, err = io.ReadAll(queued.Body)
	requireNoError(t, err)
	expectEqual(t, listMessageTexts(getLastRequest(model)), []string{"slow", "You said: slow", "next"})
}

func TestInterrupt(t *testing.T) {
	t.Parallel()
	s, model := startWithModel(t, newPausingScript(make(chan struct{})))
	id := s.CreateReadyDraft(nil)
	stream := startSlowTurn(t, s, id)
	defer stream.Close()
	s.Do("POST "+chatPath+id+"/interrupt", "").Expect(200, `"interrupted":true`)
	rest, err := io.ReadAll(stream)
	requireNoError(t, err)
	expectContains(t, string(rest), `"status":"interrupted"`)
	s.Do("POST "+chatPath+id+"/interrupt", "").Expect(200, `"interrupted":false`)

	s.Ask(id, "next")
	expectEqual(t, listMessageTexts(getLastRequest(model)), []string{"slow", "You ", "next"})

	discarded := startSlowTurn(t, s, id)
	defer discarded.Close()
	s.Do("DELETE "+draftsPath+id, "").Expect(204)
	rest, err = io.ReadAll(discarded)
	requireNoError(t, err)
	expectContains(t, string(rest), `"status":"interrupted"`)
}

func TestConcurrentMessagesShareOneSessionInOrder(t *testing.T) {
	t.Parallel()
	s, model := startWithModel(t, echoLastLine)
	id := s.CreateReadyDraft(object{"max_context_turns": 100, "use_vector": true}, notesFile)
	var senders sync.WaitGroup
	for i := range 20 {
		senders.Go(func() { expectEqual(t, s.Ask(id, fmt.Sprint("m", i)).Output, fmt.Sprint("You said: m", i)) })
	}
	s.Do("PUT "+draftsPath+id, "").Expect(200) // the directory moves while turns are queued
	senders.Wait()
	for i, r := range model.Requests() {
		expectEqual(t, len(r.Messages), 2*i+1)
	}
}

// replyWithContextLimit is a model script with a 300-byte context. It calls a tool for each message, and summarizes on
// request.
func replyWithContextLimit(r llmtest.Request) llmtest.Reply {
	switch {
	case strings.Contains(r.System, "keep the notes"):
		return llmtest.Reply{Text: fmt.Sprint("Notes: Lisbon ", strings.Contains(r.LastMessage().Text, "Lisbon"))}
	case len(strings.Join(listMessageTexts(r), "")) > 300:
		return llmtest.Reply{Status: 400, Text: "The request exceeds the model's maximum context length."}
	case r.LastMessage().Role == llm.RoleUser:
		return llmtest.Reply{Calls: []llm.ToolCall{{Name: "calculator", Arguments: `{"expression":"1"}`}}}
	}
	return llmtest.Reply{Text: "ok"}
}

// The scripted model rejects a call without a result, so every answer also verifies the pairing.
func TestLongSessionIsCompacted(t *testing.T) {
	t.Parallel()
	for name, tokens := range map[string]int{"proactively": 200, "when the provider rejects": 60_000} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, model := startWithModel(t, replyWithContextLimit, func(s *server.Settings) { s.Limits.HistoryTokens = tokens })
			id := s.CreateReadyDraft(object{"max_context_turns": 1000, "tools_config_plain": []string{"calculator"}})
			s.Ask(id, "I live in Lisbon.")
			for i := range 30 {
				if i == 20 {
					s.Restart(nil)
				}
				expectEqual(t, s.Ask(id, fmt.Sprint("message number ", i)).Output, "ok")
			}
			expectContains(t, getLastRequest(model).Messages[0].Text, "Notes: Lisbon true")
			rejected := slices.ContainsFunc(model.Requests(), func(r llmtest.Request) bool { return replyWithContextLimit(r).Status != 0 })
			expectEqual(t, rejected, tokens > 200)

			s.Do("POST "+chatPath+id, servertest.JSON(object{"query": strings.Repeat("x", 400)})).Expect(502)
			expectEqual(t, s.Ask(id, "still there?").Output, "ok")
		})
	}
}
