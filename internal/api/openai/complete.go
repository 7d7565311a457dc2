package openai

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/chat/loop"
	"roost/internal/chat/turn"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/session"
)

// completion is a complete response, or a chunk of one.
type completion struct {
	ID      string             `json:"id"`
	Object  string             `json:"object" enum:"chat.completion,chat.completion.chunk"`
	Created int64              `json:"created" doc:"In seconds."`
	Model   string             `json:"model"`
	Choices []completionChoice `json:"choices"`
	Usage   *completionUsage   `json:"usage,omitempty"`
	Roost   *completionExtras  `json:"roost,omitempty" doc:"In a stream, it comes with finish_reason."`
}

type completionChoice struct {
	Index        int               `json:"index"`
	Message      *completionText   `json:"message,omitempty"`
	Delta        *completionDelta  `json:"delta,omitzero" doc:"In a stream, in place of message."`
	FinishReason *llm.FinishReason `json:"finish_reason"`
}

type completionText struct {
	Role      string               `json:"role" enum:"assistant"`
	Content   *string              `json:"content" doc:"Null if there are only tool_calls, or a refusal."`
	Refusal   string               `json:"refusal,omitempty" doc:"The approval notice, if response_format requires JSON."`
	ToolCalls []completionToolCall `json:"tool_calls,omitempty"`
}

// completionDelta is a completionText whose fields are all optional.
type completionDelta struct {
	Role      string               `json:"role,omitempty" enum:"assistant"`
	Content   *string              `json:"content,omitempty"`
	Refusal   string               `json:"refusal,omitempty"`
	ToolCalls []completionToolCall `json:"tool_calls,omitempty"`
}

type completionUsage struct {
	PromptTokens        int64 `json:"prompt_tokens"`
	CompletionTokens    int64 `json:"completion_tokens"`
	TotalTokens         int64 `json:"total_tokens"`
	PromptTokensDetails struct {
		CachedTokens int64 `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

// completionExtras holds the fields that OpenAI's schema lacks.
type completionExtras struct {
	SessionID string           `json:"session_id"`
	Citations []search.Passage `json:"citations"`
	Approval  *turn.Pause      `json:"approval,omitempty"`

	UnavailableServers []session.UnavailableServer `json:"unavailable_servers,omitempty" doc:"The MCP servers whose tools the turn lacked."`
}

func (h handler) createCompletion(w http.ResponseWriter, r *http.Request) error {
	c, err := h.startCall(w, r)
	if err == nil {
		defer c.turn.Stop() // these clients can stop a turn only by disconnecting
		if c.Stream {
			err = c.streamCompletion(w)
		} else {
			err = c.writeCompletion(w)
		}
	}
	// OpenAI's clients retry after a 409, a 429 or a 5xx. Conflicts and budget limits here do not clear within seconds, and
	// no tool may run twice.
	appErr, ok := errors.AsType[*apperr.Error](err)
	if ok && (httpx.StatusOf(appErr) == http.StatusConflict || appErr.Kind == apperr.OverBudget) || c.calledTools {
		w.Header().Set("X-Should-Retry", "false")
	}
	return err
}

// completionCall is one request and its turn.
type completionCall struct {
	completionRequest
	ctx         context.Context // the request's, in the agent's workspace
	agent       agent.Agent
	relayed     turn.Relayed
	turns       *turn.Service
	turn        *loop.Turn
	created     int64
	calledTools bool
}

func (h handler) startCall(w http.ResponseWriter, r *http.Request) (c completionCall, err error) {
	body, err := h.api.ReadJSON(w, r)
	if err != nil {
		return c, err
	}
	if err := httpx.Unmarshal(body, &c.completionRequest); err != nil {
		return c, err
	}
	if c.relayed, err = c.toRelayed(); err != nil {
		return c, err
	}
	if c.ctx, c.agent, err = h.findAgent(r.Context(), c.Model); err != nil {
		return c, err
	}
	c.created, c.turns = h.Now().Unix(), h.Turns
	c.turn, err = h.Turns.StartRelayed(c.ctx, httpx.Principal(c.ctx), c.agent, c.relayed)
	return c, err
}

func (c *completionCall) writeCompletion(w http.ResponseWriter) error {
	reply, message, _, err := c.waitForCompletion()
	if err != nil {
		return err
	}
	reply.Object = "chat.completion"
	reply.Choices[0].Message = &message
	return httpx.WriteJSON(w, http.StatusOK, reply)
}

func (c *completionCall) newChunk(choices ...completionChoice) completion {
	return completion{ID: "chatcmpl-" + c.turn.ID(), Object: "chat.completion.chunk", Created: c.created, Model: c.Model, Choices: choices}
}

// waitForCompletion waits for the turn, rechecks the caller's access, and returns the final chunk and the complete message.
// notice is the suffix of the message's content that the turn did not stream.
func (c *completionCall) waitForCompletion() (finalChunk completion, message completionText, notice string, err error) {
	outcome, err := c.turn.Wait(c.ctx)
	c.calledTools = len(outcome.Calls) > 0
	if err = cmp.Or(err, httpx.RecheckAccess(c.ctx), outcome.Err); err != nil {
		return finalChunk, message, "", err
	}
	if outcome.End.Type == session.Interrupted { // no finish_reason represents this, and a partial answer must not appear complete
		return finalChunk, message, "", apperr.Conflict.New("The turn was interrupted before the answer was complete.")
	}
	pause := turn.NewPause(httpx.Principal(c.ctx), c.agent, c.turn.Turn, outcome.End, httpx.ServerURL(c.ctx))
	message.Role, notice = "assistant", pause.FormatNotice(outcome.End.Result)
	if c.relayed.ResponseFormat != nil {
		message.Refusal, notice = notice, ""
	}
	finishReason, usage := llm.FinishStop, outcome.End.Usage
	if outcome.End.Finish == llm.FinishLength || outcome.End.Finish == llm.FinishFiltered {
		finishReason = outcome.End.Finish
	}
	for _, call := range c.relayed.ListClientCalls(c.turn.Turn, outcome) {
		message.ToolCalls, finishReason = append(message.ToolCalls, newToolCall(call)), llm.FinishToolCalls
	}
	if text := outcome.End.Result + notice; text != "" || message.Refusal == "" && len(message.ToolCalls) == 0 {
		message.Content = &text
	}
	finalChunk = c.newChunk(completionChoice{FinishReason: &finishReason})
	finalChunk.Usage = &completionUsage{PromptTokens: usage.Prompt, CompletionTokens: usage.Completion, TotalTokens: usage.Prompt + usage.Completion}
	finalChunk.Usage.PromptTokensDetails.CachedTokens = usage.Cached
	citations, err := c.turns.ListCitations(c.ctx, c.relayed, c.turn.Turn, outcome)
	finalChunk.Roost = &completionExtras{c.turn.SessionID, citations, pause, outcome.End.UnavailableServers}
	return finalChunk, message, notice, err
}
