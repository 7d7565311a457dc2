//go:build services

package vendors_test

import (
	"errors"
	"strings"
	"testing"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/llm/vendors"
	"roost/internal/platform/polltest"
)

func TestChatWithRealModel(t *testing.T) {
	choice, err := resolveModel(t, vendors.Config{OpenAIBaseURL: llmtest.StartLlama(t)}, "")
	if err != nil {
		t.Fatal(err)
	}
	polltest.WaitUntil(t, "the listed context size is known", func() (llm.ContextSize, bool) {
		size := choice.DescribeContextSize(t.Context())
		return size, size == llm.ContextSize{Tokens: 8192, Source: llm.ContextFromListing}
	})
	req := newUserRequest("What is the capital of France?")
	req.Options = map[string]any{"temperature": 0, "max_tokens": 40}
	reply := mustGenerate(t, choice.Model, req)
	assertContains(t, reply.Message.Text, "Paris")

	callMessage := llm.Message{Role: llm.RoleAssistant, Calls: twoCalls}
	req.Messages = append(req.Messages, reply.Message, newUserRequest("And its weather?").Messages[0], callMessage, newToolResults(callMessage),
		newUserRequest("Write a long story about it.").Messages[0])
	req.Tools, req.Options["max_tokens"] = weatherTools, 2
	reply = mustGenerate(t, choice.Model, req)
	if u := reply.Usage; reply.Finish != llm.FinishLength || u.Completion != 2 || u.Cached == 0 || u.Prompt <= u.Cached {
		t.Errorf("%+v", reply)
	}

	req = newUserRequest("What is the temperature?")
	req.Options = map[string]any{"temperature": 0, "max_tokens": 20}
	req.ResponseFormat = &llm.ResponseFormat{Schema: []byte(`{"type":"object","properties":{"unit":{"const":"C"}},"required":["unit"]}`)}
	assertContains(t, mustGenerate(t, choice.Model, req).Message.Text, `"unit"`)

	req = newToolRequest(toolImage) // the model is text-only
	req.Options = map[string]any{"max_tokens": 2}
	mustGenerate(t, choice.Model, req)

	_, err = choice.Model.Generate(t.Context(), newUserRequest(strings.Repeat("word ", 10_000)), nil)
	if tooLong, ok := errors.AsType[*llm.TooLongError](err); !ok || tooLong.ContextSize != 8192 || tooLong.PromptTokens < 10_000 {
		t.Errorf("got %#v in %v", tooLong, err)
	}
}
