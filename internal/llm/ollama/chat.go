package ollama

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"strings"

	"roost/internal/llm"
	"roost/internal/llm/remote"
	"roost/internal/platform/jsonopt"
)

// Chat is a remote.API on /api/chat.
func (c *Client) Chat(ctx context.Context, call *remote.Call) (remote.Result, error) {
	info, err := c.getLookup(call.Model).Get(ctx)
	if err != nil {
		return remote.Result{}, c.explainError(err, call.Model)
	}
	contextSize := info.selectContextSize(c.getSetting(call.Model)).Tokens
	call.UseNativeToolImages()
	body, err := c.endpoint.Send(ctx, c.rootURL+"/api/chat", newChatRequest(call, info, contextSize))
	if err != nil {
		return remote.Result{}, c.explainError(err, call.Model)
	}
	defer body.Close()
	return readStream(body, call)
}

type chatChunk struct {
	Message      message `json:"message"`
	Done         bool    `json:"done"`
	DoneReason   string  `json:"done_reason"`
	PromptTokens int64   `json:"prompt_eval_count"`
	CachedTokens int64   `json:"prompt_eval_cached_count"`
	ReplyTokens  int64   `json:"eval_count"`
	Error        string  `json:"error"`
}

// readStream reads newline-delimited chunks up to the one that is done.
func readStream(body io.Reader, call *remote.Call) (result remote.Result, err error) {
	var thinking strings.Builder
	decoder := jsontext.NewDecoder(body, jsonopt.Lenient)
	for {
		var chunk chatChunk
		if err := json.UnmarshalDecode(decoder, &chunk); errors.Is(err, io.EOF) {
			return result, nil // the missing finish reason marks the reply as truncated
		} else if err != nil {
			return result, fmt.Errorf("reading its stream: %w", err)
		}
		if chunk.Error != "" {
			return result, &remote.APIError{Message: chunk.Error}
		}
		call.EmitContent(chunk.Message.Content)
		thinking.WriteString(chunk.Message.Thinking)
		for _, c := range chunk.Message.Calls {
			arguments := string(c.Function.Arguments)
			if arguments == "null" {
				arguments = "{}"
			}
			result.Calls = append(result.Calls, llm.ToolCall{ID: c.ID, Name: c.Function.Name, Arguments: arguments})
		}
		if !chunk.Done {
			continue
		}
		result.Usage = llm.Usage{Prompt: chunk.PromptTokens, Cached: chunk.CachedTokens, Completion: chunk.ReplyTokens}
		if result.Finish = llm.FinishStop; chunk.DoneReason == "length" {
			result.Finish = llm.FinishLength
		}
		if result.HasReasoning = thinking.Len() > 0; result.HasReasoning {
			result.Native, err = json.Marshal(nativeMessage{Thinking: thinking.String()}, jsonopt.Stable)
		}
		return result, err
	}
}
