package clients

import (
	"encoding/json/v2"
	"io"
	"maps"
	"strings"
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/chat/turn"
	"roost/internal/knowledge/search"
	"roost/internal/platform/jsonopt"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

const completionsRoute = "POST /v1/chat/completions"

type completion struct {
	Choices []struct {
		Message, Delta struct {
			Role, Content string
			ToolCalls     []toolCall `json:"tool_calls"`
		}
		FinishReason string `json:"finish_reason"`
	}
	Usage object
	Roost struct {
		SessionID string `json:"session_id"`
		Citations []search.Passage
		Approval  turn.Pause
	}
}

func (c completion) getText() string { return c.Choices[0].Message.Content }

// buildRequest returns a request body for the agent hr, with contents as alternating user and assistant messages.
func buildRequest(fields object, contents ...any) string {
	messages := []object{}
	for i, content := range contents {
		messages = append(messages, object{"role": []string{"user", "assistant"}[i%2], "content": content})
	}
	body := object{"model": "acme/hr", "messages": messages}
	maps.Copy(body, fields)
	return servertest.JSON(body)
}

func createCompletion(c apitest.Client, fields object, contents ...any) (reply completion) {
	c.Do(completionsRoute, buildRequest(fields, contents...)).Expect(200).Decode(&reply)
	return reply
}

func newImagePart(url string) []object {
	return []object{{"type": "image_url", "image_url": object{"url": url}}}
}

func TestCompletionRunsAgentTurn(t *testing.T) {
	f := newFixture(t)
	reply := createCompletion(f.NewKey("acme", "sessions"), object{"max_completion_tokens": 50, "messages": []object{
		{"role": "developer", "content": "Use metric units."},
		{"role": "assistant", "content": "Welcome."},
		{"role": "user", "content": newImagePart(newImageURL())},
		{"role": "assistant", "content": "A black square."},
		{"role": "user", "content": "Some context."},
		{"role": "user", "content": append(newImagePart(newImageURL()), object{"type": "text", "text": "How long is parental leave?"})},
	}})
	f.expectEqual(reply.getText(), "You said: How long is parental leave?")
	f.expectEqual(reply.Usage["total_tokens"], 35.0)
	f.expectEqual(reply.Roost.Citations[0].Filename, "leave.md")
	modelRequest := f.getLastModelRequest()
	f.expectContains(modelRequest.System, "questions on leave", "Use metric units.")
	f.expectContains(modelRequest.LastMessage().Text, "Some context.", "sixteen weeks")
	f.expectContains(string(modelRequest.Raw), `"temperature":0.2`, `tokens":50`)
	f.expectEqual([]any{len(modelRequest.Messages), len(modelRequest.Messages[2].Images), len(modelRequest.LastMessage().Images)}, []any{5, 1, 1})

	createCompletion(f.Client, nil, newImagePart(newImageURL()))
	f.expectEqual(len(f.getLastModelRequest().LastMessage().Images), 1)
	f.expectEqual(createCompletion(f.Client, nil, "ramble").Choices[0].FinishReason, "length")
}

func TestStreamingCompletion(t *testing.T) {
	f := newFixture(t)
	body := f.Do(completionsRoute, buildRequest(object{"stream": true, "stream_options": object{"include_usage": true}}, "parental leave")).
		Expect(200).ExpectHeader("Content-Type", "text/event-stream").Body
	events := strings.Split(strings.TrimSpace(body), "\n\n")
	f.expectEqual(events[len(events)-1], "data: [DONE]")
	chunks, text := make([]completion, len(events)-1), ""
	for i := range chunks {
		f.expectEqual(json.Unmarshal([]byte(strings.TrimPrefix(events[i], "data: ")), &chunks[i], jsonopt.Lenient), nil)
		for _, choice := range chunks[i].Choices {
			text += choice.Delta.Content
		}
	}
	end, usage := chunks[len(chunks)-2], chunks[len(chunks)-1]
	f.expectEqual([]any{text, chunks[0].Choices[0].Delta.Role}, []any{"You said: parental leave", "assistant"})
	f.expectEqual([]any{end.Choices[0].FinishReason, len(end.Roost.Citations), len(usage.Choices), usage.Usage["prompt_tokens"]}, []any{"stop", 1, 0, 30.0})

	streamed := object{"stream": true}
	f.Do(completionsRoute, buildRequest(streamed, "hi")).Expect(200, "[DONE]").ExpectAbsent("usage")
	f.Do(completionsRoute, buildRequest(streamed, "fail")).Expect(502, "overloaded", `"type":"server_error"`)
	f.Do(completionsRoute, buildRequest(streamed, "break")).Expect(200, "one", `data: {"error":{`).ExpectAbsent("[DONE]")

	resp, err := f.Open(completionsRoute, strings.NewReader(buildRequest(streamed, "hang")))
	if err != nil {
		t.Fatal(err)
	}
	_, err = io.ReadFull(resp.Body, make([]byte, 1))
	f.expectEqual([]error{err, resp.Body.Close()}, []error{nil, nil})
	f.WaitForText("GET "+sessionsPath+"?q=hang", `"idle"`)
}

func TestUnsupportedParametersAreRejectedByName(t *testing.T) {
	f := newFixture(t)
	createCompletion(f.Client, object{
		"n": 1, "tools": []any{}, "tool_choice": "auto", "stop": nil, "logprobs": false, "logit_bias": object{}, "store": false, "top_p": 1,
		"response_format": object{"type": "text"}, "user": "u1", "stream_options": nil, "presence_penalty": 0, "audio": nil,
	}, "hi")
	withMessage := func(m object) object { return object{"messages": []object{m}} }
	for param, fields := range map[string]object{
		"n": {"n": 2}, "functions": {"functions": []object{{"name": "f"}}}, "logprobs": {"logprobs": true}, "colour": {"colour": "red"},
		"response_format.type": {"response_format": object{"type": "xml"}}, "temperature": {"temperature": 3},
		"stream": {"stream": "yes"}, "model": {"model": ""},
		"messages":                             withMessage(object{"role": "assistant", "content": "Hello"}),
		"messages[0].role":                     withMessage(object{"role": "function", "content": "42"}),
		"messages[0].tool_call_id":             withMessage(object{"role": "tool", "content": "42", "tool_call_id": "1"}),
		"tools":                                {"tools": newTools(make([]string, 129)...)},
		"tools[0].type":                        {"tools": []object{{"type": "custom"}}},
		"tools[0].function":                    {"tools": []object{{"type": "function", "function": object{"name": "f", "description": strings.Repeat("a", 70_000)}}}},
		"tools[0].function.name":               {"tools": newTools("a b")},
		"tools[1].function.name":               {"tools": newTools("f", "f")},
		"tool_choice":                          {"tools": newTools("f"), "tool_choice": newTools("g")[0]},
		"response_format.json_schema.schema":   {"response_format": object{"type": "json_schema", "json_schema": object{"name": "n"}}},
		"messages[0].content":                  withMessage(object{"role": "user", "content": 7}),
		"messages[0].tool_calls":               withMessage(object{"role": "assistant", "tool_calls": []object{{"id": "1", "function": object{"name": "f"}}}}),
		"messages[0].content[0].type":          withMessage(object{"role": "user", "content": []object{{"type": "input_audio"}}}),
		"messages[0].content[0].image_url.url": withMessage(object{"role": "user", "content": newImagePart("data:image/png;base64,aGk=")}),
	} {
		f.Do(completionsRoute, buildRequest(fields, "hi")).Expect(400, `"param":"`+param+`"`, `"type":"invalid_request_error"`)
	}
	f.Do(completionsRoute, buildRequest(nil, newImagePart(f.model.URL+"/a.png"))).Expect(400, "fetches no images")
	f.Do(completionsRoute, buildRequest(nil, "hi", "Hello", " ")).Expect(400, "not empty")
	for _, body := range []string{"", "[]", "{", "null", buildRequest(nil, "a\x00b")} {
		f.Do(completionsRoute, body).Expect(400, `"code":"invalid_request"`)
	}
	f.expectEqual(len(f.model.Requests()), 1)
}

func TestResentHistoryReusesSession(t *testing.T) {
	f := newFixture(t)
	key := f.NewPersonalKey("acme", "sessions")
	first := createCompletion(key, nil, "My pet is a gecko.")
	id, history := first.Roost.SessionID, []any{"My pet is a gecko.", first.getText() + "\n", "It is green."}
	f.Restart(nil)
	f.expectEqual(createCompletion(key, nil, history...).Roost.SessionID, id)
	f.expectEqual(createCompletion(key, nil, history...).Roost.SessionID, id) // regenerates the answer
	f.expectEqual(len(f.getLastModelRequest().Messages), 3)
	f.expectEqual(strings.Count(f.Do("GET "+sessionsPath+"/"+id+"/history", "").Body, `"text":"My pet is a gecko."`), 1)

	f.expectEqual(createCompletion(key, object{"user": "someone else"}, history...).Roost.SessionID == id, false)
	f.expectEqual(createCompletion(f.NewKey("acme", "sessions"), nil, history...).Roost.SessionID == id, false)
	f.expectEqual(createCompletion(key, nil, "My pet is a gecko.", "An answer that nobody gave.", "Go on.").Roost.SessionID == id, false)
	f.Do("GET "+sessionsPath, "").Expect(200, `"items":[]`)
	f.Do("GET "+sessionsPath+"?all=true", "").Expect(200, id)
	f.Do("GET "+sessionsPath+"?q=gecko", "").Expect(200, id)

	f.Do("POST "+sessionsPath+"/"+id+"/messages/wait", `{"prompt":"Carrying on here."}`).Expect(200)
	f.expectEqual(createCompletion(key, nil, history...).Roost.SessionID == id, false)
}

func TestMemoryIndexesOnlyNewMessagesOnce(t *testing.T) {
	f := newFixture(t, func(s *server.Settings) { s.Limits.HistoryTokens = 1000 })
	syntheticHistory := []any{"My pet is a quokka. " + strings.Repeat("Really. ", 1000), "Noted.", "My other pet is a gecko."}
	createCompletion(f.Client, nil, syntheticHistory...)
	id := createCompletion(f.Client, nil, syntheticHistory...).Roost.SessionID
	f.expectContains(f.getLastModelRequest().Messages[0].Text, "Notes on the earlier part")
	f.Do("POST "+sessionsPath+"/"+id+"/messages/wait", `{"prompt":"Carrying on here."}`).Expect(200)
	f.expectEqual(strings.Contains(string(f.getLastModelRequest().Raw), "Notes on the earlier part"), false)

	searchResult := createCompletion(f.Client, nil, `call search_memory {"query":"pet"}`).getText()
	f.expectEqual(strings.Count(searchResult, "gecko")-strings.Count(searchResult, "You said: My other pet"), 1)
	f.expectEqual(strings.Contains(searchResult, "quokka"), false)

	imageMessage := append(newImagePart(newImageURL()), object{"type": "text", "text": "This is my axolotl."})
	f.expectEqual(createCompletion(f.Client, nil, imageMessage).Roost.SessionID, createCompletion(f.Client, nil, imageMessage).Roost.SessionID)
	searchResult = createCompletion(f.Client, nil, `call search_memory {"query":"axolotl"}`).getText()
	f.expectEqual(strings.Count(searchResult, "my axolotl")-strings.Count(searchResult, "You said: This is my axolotl"), 1)
}

func TestWorkspaceKeyHasNoEndUserMemory(t *testing.T) {
	f := newFixture(t)
	const search = `call search_memory {"query":"pet"}`
	key, ada, bob := f.NewKey("acme", "sessions"), object{"user": "ada"}, object{"user": "bob"}
	createCompletion(key, ada, "My pet is a quokka.")
	f.expectEqual(strings.Contains(createCompletion(key, bob, search).getText(), "quokka"), false)
	f.expectEqual(strings.Contains(createCompletion(key, nil, search).getText(), "quokka"), false)
	createCompletion(key, nil, "My pet is a wombat.") // a client need not name its users
	f.expectEqual(strings.Contains(createCompletion(key, nil, search).getText(), "wombat"), false)

	createCompletion(f.Client, ada, "My pet is a gecko.")
	f.expectContains(createCompletion(f.Client, ada, search).getText(), "gecko")
}

func TestModelAccessControl(t *testing.T) {
	f := newFixture(t)
	key := f.NewKey("acme", "sessions")
	f.Do("GET /v1/models", "").Expect(200, `"id":"acme/hr"`, `"id":"acme/root"`, f.Workspace+"/root").ExpectAbsent("acme/off")
	key.Do("GET /v1/models", "").Expect(200, `"id":"acme/hr"`).ExpectAbsent(f.Workspace + "/root")
	key.Do("GET /v1/models/acme%2Fhr", "").Expect(200, `"id":"acme/hr"`)
	for _, model := range []string{"gpt-4o", "acme/none", "acme", "/", f.Workspace + "/root"} {
		key.Do(completionsRoute, buildRequest(object{"model": model}, "hi")).Expect(404, `"code":"model_not_found"`)
	}
	key.Do(completionsRoute, buildRequest(object{"model": "acme/off"}, "hi")).Expect(409, "agent_disabled").ExpectHeader("X-Should-Retry", "false")
	key.Do(completionsRoute, buildRequest(object{"model": "acme/locked"}, "hi")).Expect(409, "onboarding_required")
	f.NewUser("stranger@example.com").Do(completionsRoute, buildRequest(nil, "hi")).Expect(404, "model_not_found")
	f.NewKey("acme", "agents").Do(completionsRoute, buildRequest(nil, "hi")).Expect(403, "'sessions'")
	f.Anonymous.Do(completionsRoute, buildRequest(nil, "hi")).Expect(401, `"code":"invalid_api_key"`)
	key.Do("POST /v1/responses", "{}").Expect(404, `{"error":{"message":`)
	f.expectEqual(len(f.model.Requests()), 0)

	viewer := f.NewMember("acme", "viewer@example.com", "viewer")
	f.expectContains(createCompletion(viewer.Client, nil, rewriteCommand).getText(), "Only an editor")
}

func TestApprovalIsAnsweredThroughSessionAPI(t *testing.T) {
	f := newFixture(t)
	workspaceKey := f.NewKey("acme", "sessions", "files:read", "files:write")
	reply := createCompletion(workspaceKey, nil, rewriteCommand)
	f.expectEqual(reply.Roost.Approval.URL, "") // no user could open it
	f.expectContains(reply.getText(), "needs approval", "AGENTS.md", reply.Roost.Approval.AnswerURL)
	_, route, _ := strings.Cut(reply.Roost.Approval.AnswerURL, "/v1/")
	workspaceKey.Do("POST /v1/"+route+"/wait", `{"approve":false}`).Expect(200)

	personalKey := f.NewPersonalKey("acme", "sessions", "files:read", "files:write")
	personalKey.Do(completionsRoute, buildRequest(object{"stream": true}, rewriteCommand)).Expect(200, "needs approval", "/w/acme/s/", "[DONE]")
	reply = createCompletion(personalKey, nil, rewriteCommand)
	f.expectContains(reply.getText(), "/w/acme/s/"+reply.Roost.SessionID)
	createCompletion(personalKey, nil, rewriteCommand, reply.getText(), "Never mind.") // the approval stays pending
	f.Do("GET "+workspacePath+"/files/hr/AGENTS.md", "").ExpectAbsent("Rewritten.")
	f.Do("POST "+sessionsPath+"/"+reply.Roost.SessionID+"/answer/wait", `{"approve":true}`).Expect(200, `"complete"`)
	f.Do("GET "+workspacePath+"/files/hr/AGENTS.md", "").Expect(200, "Rewritten.")
}
