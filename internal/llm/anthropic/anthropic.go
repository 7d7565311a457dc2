// Package anthropic is the client for Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"roost/internal/llm"
	"roost/internal/llm/remote"
	"roost/internal/platform/jsonopt"
)

// Anthropic's default base URL and model.
const (
	BaseURL      = "https://api.anthropic.com"
	DefaultModel = sdk.ModelClaudeSonnet5_5
)

// buildRequestOptions returns the SDK's entire configuration. sdk.NewClient is avoided: it reads credentials from the
// environment and from disk.
func buildRequestOptions(e remote.Endpoint) []option.RequestOption {
	return []option.RequestOption{
		option.WithBaseURL(e.BaseURL), option.WithAPIKey(e.Key), option.WithHTTPClient(e.Client), option.WithMaxRetries(0),
	}
}

// NewModelLister lists the models at e, newest first. All are chat models.
func NewModelLister(e remote.Endpoint) remote.Lister {
	return func(ctx context.Context, add func(string, int) bool) error {
		service := sdk.ModelService{Options: buildRequestOptions(e)}
		pages := service.ListAutoPaging(ctx, sdk.ModelListParams{Limit: sdk.Int(100)})
		for pages.Next() {
			if model := pages.Current(); !add(model.ID, int(model.MaxInputTokens)) {
				break
			}
		}
		return pages.Err()
	}
}

// NewMessagesAPI returns the Messages API at e.
func NewMessagesAPI(e remote.Endpoint) remote.API {
	return func(ctx context.Context, call *remote.Call) (remote.Result, error) {
		service := sdk.MessageService{Options: buildRequestOptions(e)}
		stream := service.NewStreaming(ctx, buildParams(call))
		defer stream.Close()
		var r replyAccumulator
		for stream.Next() {
			event := stream.Current()
			if event.Type == "message_stop" {
				return r.buildResult()
			}
			r.addEvent(&event, call)
		}
		err := stream.Err()
		if apiErr, ok := errors.AsType[*sdk.Error](err); ok {
			err = remote.ParseAPIError(0, []byte(apiErr.RawJSON()))
		}
		return remote.Result{Usage: r.getUsage()}, err
	}
}

// block is a content block as it is stored in Native.
type block struct {
	Type      string `json:"type"`
	Body      string `json:"body,omitempty"` // the text, the thinking, the redacted data or the arguments
	Signature string `json:"signature,omitempty"`
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`

	body []byte // accumulates Body during streaming
}

func (b block) isThinking() bool { return b.Type == "thinking" || b.Type == "redacted_thinking" }

// replyAccumulator replaces the SDK's accumulator, which turns malformed arguments into {}, so that the tool would run.
type replyAccumulator struct {
	blocks                                                       []block
	stopReason                                                   sdk.StopReason
	inputTokens, cacheWriteTokens, cacheReadTokens, outputTokens int64
}

func (r *replyAccumulator) addEvent(event *sdk.MessageStreamEventUnion, call *remote.Call) {
	switch event.Type {
	case "message_start":
		u := &event.Message.Usage
		r.inputTokens, r.cacheWriteTokens, r.cacheReadTokens, r.outputTokens = u.InputTokens, u.CacheCreationInputTokens, u.CacheReadInputTokens, u.OutputTokens
	case "content_block_start":
		b := &event.ContentBlock
		r.blocks = append(r.blocks, block{
			Type: b.Type, ID: b.ID, Name: b.Name, Signature: b.Signature, body: []byte(b.Text + b.Thinking + b.Data),
		})
		call.Emit(b.Text)
	case "content_block_delta":
		if d := &event.Delta; 0 <= event.Index && event.Index < int64(len(r.blocks)) {
			b := &r.blocks[event.Index]
			b.body = append(b.body, d.Text+d.Thinking+d.PartialJSON...)
			b.Signature += d.Signature
		}
		call.Emit(event.Delta.Text)
	case "message_delta":
		u := &event.Usage // running totals, each of which may be omitted
		r.inputTokens, r.cacheWriteTokens = cmp.Or(u.InputTokens, r.inputTokens), cmp.Or(u.CacheCreationInputTokens, r.cacheWriteTokens)
		r.cacheReadTokens, r.outputTokens = cmp.Or(u.CacheReadInputTokens, r.cacheReadTokens), cmp.Or(u.OutputTokens, r.outputTokens)
		r.stopReason = event.Delta.StopReason
	}
}

func (r *replyAccumulator) getUsage() llm.Usage {
	return llm.Usage{Prompt: r.inputTokens + r.cacheWriteTokens + r.cacheReadTokens, Cached: r.cacheReadTokens, Completion: r.outputTokens}
}

func (r *replyAccumulator) buildResult() (result remote.Result, err error) {
	result.Usage = r.getUsage()
	switch r.stopReason {
	case sdk.StopReasonMaxTokens, sdk.StopReasonModelContextWindowExceeded:
		result.Finish = llm.FinishLength
	case sdk.StopReasonRefusal:
		result.Finish = llm.FinishFiltered
	default:
		result.Finish = llm.FinishStop
	}
	for i := range r.blocks {
		b := &r.blocks[i]
		b.Body = string(b.body)
		result.HasReasoning = result.HasReasoning || b.isThinking()
		if b.Type == "tool_use" {
			b.Body = cmp.Or(b.Body, "{}")
			result.Calls = append(result.Calls, llm.ToolCall{ID: b.ID, Name: b.Name, Arguments: b.Body})
		}
	}
	if result.HasReasoning {
		result.Native, err = json.Marshal(r.blocks, jsonopt.Stable)
	}
	return result, err
}
