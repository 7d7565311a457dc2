// Package remote implements what all HTTP model clients share: connections, retries, timeouts, error messages and
// conversation normalization. Each leaf package adds one vendor's API.
package remote

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"roost/internal/llm"
	"roost/internal/platform/backoff"
)

const (
	maxAttempts       = 4
	initialRetryDelay = 500 * time.Millisecond
	maxRetryDelay     = time.Minute // a longer Retry-After is returned to the caller without a retry
)

// Endpoint holds a provider's connection settings.
type Endpoint struct {
	Provider   string
	BaseURL    string
	Key        string
	KeySetting string       // named in the error when the key is rejected
	Client     *http.Client // from NewClient
	QuirkCache *QuirkCache
}

// JSONInstruction is in Call.System if the response format has no schema.
const JSONInstruction = "Answer with one JSON object, with no code fence or other text."

// Call is one attempt at a request. Its messages alternate, none is blank, and the first and last are not the
// assistant's. Any Native in them is this model's own, and they hold tool calls only if there are Tools. The images of tool
// results are in the following user message.
type Call struct {
	llm.Request
	Model   string
	Options llm.Options
	Quirks  Quirks

	history []llm.Message // Messages before the tool images are moved; clients do not modify it

	isToolRequired        bool // by the original request
	isReasoningRemoved    bool
	hasNoNativeToolImages bool
	needsReplyToTools     bool // a user message can't follow a tool message

	text        strings.Builder
	thinkFilter thinkFilter
	onDelta     func(llm.Delta)
}

// EmitContent is Emit for text that may start with reasoning in <think> tags, as an open-weight model's does.
func (c *Call) EmitContent(text string) { c.Emit(c.thinkFilter.filterChunk(text)) }

// Emit appends text to the reply and forwards it to the delta callback.
func (c *Call) Emit(text string) {
	if text == "" {
		return
	}
	c.text.WriteString(text)
	if c.onDelta != nil {
		c.onDelta(llm.Delta{Text: text})
	}
}

// Result is the content of a stream other than its text.
type Result struct {
	Calls  []llm.ToolCall
	Native []byte // JSON, or nil if the text and calls are all there is to replay
	Usage  llm.Usage
	Finish llm.FinishReason // empty if the stream had no finish reason; FinishStop is also valid for tool calls

	HasReasoning bool
}

// An API makes one attempt, with no retry of its own.
type API func(ctx context.Context, call *Call) (Result, error)

// NewModel returns the named model on api.
func (e Endpoint) NewModel(name string, api API) llm.Model {
	return &model{endpoint: e, name: name, api: api}
}

type model struct {
	endpoint Endpoint
	name     string
	api      API
}

func (m *model) Generate(ctx context.Context, req llm.Request, onDelta func(llm.Delta)) (llm.Reply, error) {
	options, err := llm.ParseOptions(req.Options)
	if err != nil {
		return llm.Reply{}, err
	}
	quirkCache := m.endpoint.QuirkCache
	requestKey, modelKey := newQuirkKey(m.name, options, req.ResponseFormat), quirkKey{model: m.name}
	requestEntry, modelEntry := quirkCache.loadEntry(requestKey), quirkCache.loadEntry(modelKey)
	applied := requestEntry.quirks
	var lastFound, ineffective quirkSet
	var lastRejection string
	for attempt := 1; ; {
		call := m.newCall(req, options, applied)
		call.onDelta, call.thinkFilter.omitsOpenTag = onDelta, modelEntry.omitsThinkTag
		result, err := m.api(ctx, call)
		if err == nil && result.Finish == "" {
			err = errTruncatedReply
		}
		if err == nil {
			reply := m.buildReply(call, result)
			// Only a success is cached, so an error that matched a quirk by accident affects no other request.
			quirkCache.updateEntry(requestKey, requestEntry, applied.removePerRequest()&^ineffective, false)
			quirkCache.updateEntry(modelKey, modelEntry, 0, call.thinkFilter.omitsOpenTag)
			return reply, nil
		}
		// Emitted text can't be retracted, so there is no retry after it.
		if call.text.Len() == 0 {
			if err.Error() == lastRejection {
				ineffective |= lastFound
			}
			if found := call.findQuirk(err, applied); found != 0 {
				applied, lastFound, lastRejection = applied|found, found, err.Error()
				continue
			}
			if attempt < maxAttempts && waitForRetry(ctx, err, attempt) {
				attempt++
				continue
			}
		}
		partial := llm.Message{Role: llm.RoleAssistant, Text: call.text.String()}
		return llm.Reply{Message: partial, Usage: result.Usage}, m.endpoint.WrapError(ctx, err)
	}
}

// newCall returns an attempt at req with the workarounds in quirks.
func (m *model) newCall(req llm.Request, options llm.Options, quirks quirkSet) *Call {
	call := &Call{Request: req, Model: m.name, Options: options, isToolRequired: req.ToolChoice == llm.ToolsRequired}
	if req.ResponseFormat != nil && len(req.ResponseFormat.Schema) == 0 {
		call.System += "\n\n" + JSONInstruction // OpenAI requires the word JSON, and Anthropic has no such format
	}
	call.history = call.normalizeMessages(m.endpoint.Provider)
	call.applyQuirks(quirks)
	call.Messages = call.moveToolImages()
	return call
}

func (m *model) buildReply(call *Call, result Result) llm.Reply {
	call.Emit(call.thinkFilter.flushText(result.Finish == llm.FinishStop))
	text := call.thinkFilter.removeUnopenedBlock(call.text.String())
	reply := llm.Reply{
		Message:      llm.Message{Role: llm.RoleAssistant, Text: text},
		Usage:        result.Usage,
		Finish:       result.Finish,
		HasReasoning: result.HasReasoning || call.thinkFilter.hasReasoning,
	}
	if result.Finish != llm.FinishStop {
		return reply // a truncated tool call must not run
	}
	if result.Native != nil {
		reply.Message.Native = &llm.Native{
			Provider: m.endpoint.Provider, Model: m.name, Data: result.Native,
			PrefixHash: call.hashPrefix(), DiscardsEarlier: call.isReasoningRemoved,
		}
	}
	for i, c := range result.Calls {
		if c.ID == "" || slices.ContainsFunc(result.Calls[:i], func(d llm.ToolCall) bool { return d.ID == c.ID }) {
			c.ID = NewCallID()
		}
		if strings.TrimSpace(c.Arguments) == "" {
			c.Arguments = "{}"
		}
		reply.Message.Calls = append(reply.Message.Calls, c)
		reply.Finish = llm.FinishToolCalls
	}
	return reply
}

// NewCallID generates a tool call id of nine alphanumeric characters, the only format that Mistral accepts.
func NewCallID() string { return rand.Text()[:9] }

// waitForRetry sleeps until the next attempt, and reports whether to make it.
func waitForRetry(ctx context.Context, err error, attempt int) bool {
	if ctx.Err() != nil || !isTransient(err) {
		return false
	}
	delay := backoff.GetDelay(initialRetryDelay, maxRetryDelay, attempt-1)
	delay -= mathrand.N(delay / 4)
	if r, ok := errors.AsType[*APIError](err); ok && r.retryAfter != nil {
		delay = *r.retryAfter
	}
	return delay <= maxRetryDelay && backoff.Sleep(ctx, delay)
}
