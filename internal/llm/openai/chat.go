package openai

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/packages/ssestream"

	"roost/internal/llm"
	"roost/internal/llm/remote"
	"roost/internal/platform/jsonopt"
)

// NewChatAPI returns the Chat Completions API at e, which needs no key. The SDK sends the request and frames the stream,
// but the bodies use local types: the SDK's lack reasoning_content, can't distinguish a missing index from 0, and use
// several times the CPU.
func NewChatAPI(e remote.Endpoint) remote.API {
	client := sdk.Client{Options: buildRequestOptions(e)}
	return func(ctx context.Context, call *remote.Call) (remote.Result, error) {
		body, err := json.Marshal(newChatRequest(call), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return remote.Result{}, err
		}
		var res *http.Response
		if err := client.Post(ctx, "chat/completions", body, &res); err != nil {
			return remote.Result{}, err
		}
		defer res.Body.Close()
		var reply chatAccumulator
		if err := reply.readResponse(res, call); err != nil {
			return reply.Result, err
		}
		return reply.buildResult()
	}
}

// chatChunk is an event of a stream, or an entire unstreamed reply.
type chatChunk struct {
	Choices []struct {
		Delta   chatDelta  `json:"delta"`
		Message *chatDelta `json:"message"`
		Error   any        `json:"error"` // OpenRouter
		Finish  string     `json:"finish_reason"`
	} `json:"choices"`
	Usage *struct {
		Prompt     int64 `json:"prompt_tokens"`
		Completion int64 `json:"completion_tokens"`
		Details    struct {
			Cached int64 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"usage"`
	Error any `json:"error"`
}

type chatAccumulator struct {
	remote.Result
	reasoningContent, reasoning []byte
	details, thinkingBlocks     []*reasoningDetail
	calls                       []*partialCall
}

type partialCall struct {
	index        *int
	id, name     string
	arguments    []byte
	extraContent map[string]any
}

var lenientOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// readResponse detects the format from res, because some servers ignore the request's stream parameter, and some label a
// stream as JSON.
func (r *chatAccumulator) readResponse(res *http.Response, call *remote.Call) error {
	contentType := res.Header.Get("Content-Type")
	if strings.HasPrefix(contentType, "text/html") {
		return errors.New("it answered with a web page, so its base URL may lack /v1")
	}
	if !strings.HasPrefix(contentType, "application/json") {
		return r.readStream(ssestream.NewDecoder(res), call)
	}
	body := bufio.NewReader(res.Body)
	if head, _ := body.Peek(len("data:")); string(head) == "data:" {
		return r.readStream(ssestream.NewDecoder(&http.Response{Body: io.NopCloser(body)}), call)
	}
	data, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	var chunk chatChunk
	if err := r.addChunk(data, &chunk, call); err != nil {
		return err
	}
	if len(chunk.Choices) == 0 {
		return remote.ParseAPIError(0, data)
	}
	if message := chunk.Choices[0].Message; message != nil {
		r.addDelta(message, call)
	}
	r.Finish = cmp.Or(r.Finish, llm.FinishStop)
	return nil
}

func (r *chatAccumulator) buildResult() (result remote.Result, err error) {
	result = r.Result
	native := chatNative{Reasoning: chatReasoning{
		ReasoningContent: string(r.reasoningContent),
		ReasoningDetails: encodeReasoningDetails(r.details),
		ThinkingBlocks:   encodeReasoningDetails(r.thinkingBlocks),
	}}
	for _, c := range r.calls {
		result.Calls = append(result.Calls, llm.ToolCall{ID: c.id, Name: c.name, Arguments: string(c.arguments)})
		native.ExtraContent = append(native.ExtraContent, c.extraContent)
	}
	hasReplayedReasoning := len(r.reasoningContent)+len(r.details)+len(r.thinkingBlocks) > 0
	// Chat templates read this field only beside tool calls, and the other fields duplicate it.
	if len(r.calls) > 0 && !hasReplayedReasoning {
		native.Reasoning.Reasoning = string(r.reasoning)
	}
	result.HasReasoning = r.HasReasoning || hasReplayedReasoning || len(r.reasoning) > 0
	if hasReplayedReasoning || native.Reasoning.Reasoning != "" ||
		slices.ContainsFunc(r.calls, func(c *partialCall) bool { return c.extraContent != nil }) {
		result.Native, err = json.Marshal(native, jsonopt.Stable)
	}
	return result, err
}

func (r *chatAccumulator) readStream(events ssestream.Decoder, call *remote.Call) error {
	var chunk chatChunk
	for events.Next() {
		data := bytes.TrimSpace(events.Event().Data)
		if string(data) == "[DONE]" {
			r.Finish = cmp.Or(r.Finish, llm.FinishStop)
			return nil
		}
		if len(data) == 0 {
			continue
		}
		if err := r.addChunk(data, &chunk, call); err != nil {
			return err
		}
	}
	return events.Err()
}

// addChunk decodes data into chunk, whose memory it reuses, and accumulates it.
func (r *chatAccumulator) addChunk(data []byte, chunk *chatChunk, call *remote.Call) error {
	*chunk = chatChunk{Choices: chunk.Choices[:0]}
	if err := json.Unmarshal(data, chunk, lenientOptions); err != nil {
		return fmt.Errorf("its reply is malformed: %w", err)
	}
	if chunk.Error != nil {
		return remote.ParseAPIError(0, data)
	}
	if u := chunk.Usage; u != nil {
		r.Usage = llm.Usage{Prompt: u.Prompt, Cached: u.Details.Cached, Completion: u.Completion}
	}
	if len(chunk.Choices) == 0 {
		return nil
	}
	choice := &chunk.Choices[0]
	if choice.Error != nil {
		body, _ := json.Marshal(map[string]any{"error": choice.Error}, jsonopt.Stable) // it was decoded from JSON
		return remote.ParseAPIError(0, body)
	}
	r.addDelta(&choice.Delta, call)
	switch choice.Finish {
	case "":
	case "length", "model_length":
		r.Finish = llm.FinishLength
	case "content_filter":
		r.Finish = llm.FinishFiltered
	case "error", "abort", "insufficient_system_resource":
		return fmt.Errorf("it aborted with the finish reason %q", choice.Finish)
	default:
		r.Finish = llm.FinishStop
	}
	return nil
}

func (r *chatAccumulator) addDelta(delta *chatDelta, call *remote.Call) {
	call.EmitContent(delta.Content.text + delta.Refusal)
	r.HasReasoning = r.HasReasoning || delta.Content.hasThinking
	r.reasoningContent = append(r.reasoningContent, delta.ReasoningContent...)
	r.reasoning = append(r.reasoning, delta.Reasoning.text...)
	for _, fragment := range delta.ReasoningDetails {
		r.details = appendReasoningDetail(r.details, fragment)
	}
	for _, fragment := range delta.ThinkingBlocks {
		r.thinkingBlocks = appendReasoningDetail(r.thinkingBlocks, fragment)
	}
	for _, d := range delta.Calls {
		c := r.findOrCreateCall(d)
		c.id, c.name = cmp.Or(c.id, d.ID), cmp.Or(c.name, d.Function.Name)
		c.arguments = append(c.arguments, d.Function.Arguments...)
		if d.ExtraContent != nil {
			c.extraContent = d.ExtraContent
		}
	}
}

// findOrCreateCall returns the call that d continues, or a new one. Servers differ: some omit the index, some always send
// index 0, some omit the id, and some repeat the id and name in each delta.
func (r *chatAccumulator) findOrCreateCall(d callDelta) *partialCall {
	hasName := d.Function.Name != ""
	for _, c := range slices.Backward(r.calls) {
		if d.Index != nil && c.index != nil && *d.Index != *c.index {
			continue
		}
		if d.ID != "" && c.id != "" && d.ID != c.id && (hasName || d.Index == nil) {
			continue
		}
		if hasName && d.Function.Arguments != "" && jsontext.Value(c.arguments).IsValid() {
			break // c is complete, so d starts a new call
		}
		if hasName && d.Index == nil && d.ID == "" && c.name != "" {
			break
		}
		return c
	}
	r.calls = append(r.calls, &partialCall{index: d.Index})
	return r.calls[len(r.calls)-1]
}
