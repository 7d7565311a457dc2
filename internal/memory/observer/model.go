package observer

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"slices"
	"strings"
	"time"

	"roost/internal/agent/definition"
	"roost/internal/llm"
	"roost/internal/memory"
	"roost/internal/platform/jsonopt"
)

const (
	callTimeout = 10 * time.Minute
	maxNotes    = 200 // per response
)

// errInvalidResponse does not quote the response, which may hold user content and would reach the log.
var errInvalidResponse = errors.New("model response is not the requested JSON")

// item is a message or an observation in the model's input.
type item struct {
	N    int    `json:"n,omitempty"`
	ID   string `json:"id,omitempty"`
	Date string `json:"date"`
	Text string `json:"text"`
}

func toNumberedItems(sources []memory.Observation) (items []item) {
	for i, s := range sources {
		items = append(items, item{N: i + 1, Date: memory.FormatDate(s.CreatedAt), Text: s.Content})
	}
	return items
}

// note is one entry of the model's response.
type note struct {
	Text     string
	From     []int
	Replaces []string
}

// toObservation converts n, and returns the inputs that it cites. The date, session and seqs come from the newest cited
// session. A note that cites none, or whose text is invalid, has no sources and must be dropped.
func (n note) toObservation(inputs []memory.Observation) (o memory.Observation, sources []memory.Observation) {
	content, err := memory.CleanContent(n.Text)
	if err != nil {
		return o, nil
	}
	o.Content = content
	for i, s := range inputs {
		if slices.Contains(n.From, i+1) {
			if sources = append(sources, s); s.CreatedAt >= o.CreatedAt {
				o.CreatedAt, o.SessionID = s.CreatedAt, s.SessionID
			}
		}
	}
	for _, s := range sources {
		if s.SessionID == o.SessionID {
			o.Seqs = append(o.Seqs, s.Seqs...)
		}
	}
	slices.Sort(o.Seqs)
	o.Seqs = slices.Compact(o.Seqs)
	return o, sources
}

// callModel calls the model on behalf of p.senderID. It returns no notes if memory is off before or after the call.
func (o *Observer) callModel(ctx context.Context, p *progress, scope memory.Scope, prompt string, input any) ([]note, error) {
	agent, err := o.LoadAgentConfig(ctx, scope.Workspace, scope.Anchor)
	if err != nil || agent.Memory == definition.MemoryOff {
		return nil, err
	}
	text, err := json.Marshal(input, jsonopt.Stable)
	if err != nil {
		return nil, err
	}
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	model, err := o.ResolveModel(callCtx, p.senderID, scope, cmp.Or(o.Model, agent.Model))
	if err != nil {
		return nil, err
	}
	request := llm.Request{System: prompt, Messages: []llm.Message{{Role: llm.RoleUser, Text: string(text)}}}
	// The notes can be half as long as the input.
	if size := model.GetContextSize(callCtx); size > 0 && request.EstimateTokens() > size*2/3 {
		return nil, &llm.TooLongError{ContextSize: size}
	}
	reply, err := model.Model.Generate(callCtx, request, func(llm.Delta) {})
	if err != nil {
		return nil, err
	}
	if agent, err = o.LoadAgentConfig(ctx, scope.Workspace, scope.Anchor); err != nil || agent.Memory == definition.MemoryOff {
		return nil, err
	}
	return parseNotes(reply.Message.Text)
}

// parseNotes allows text or a code fence around the JSON, as models often add them.
func parseNotes(response string) ([]note, error) {
	var parsed struct{ Notes []note }
	_, rest, _ := strings.Cut(response, "{")
	decoder := jsontext.NewDecoder(strings.NewReader("{"+rest), jsonopt.Lenient)
	if json.UnmarshalDecode(decoder, &parsed) != nil || parsed.Notes == nil || len(parsed.Notes) > maxNotes {
		return nil, errInvalidResponse
	}
	return parsed.Notes, nil
}
