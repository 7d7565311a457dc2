package local

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"

	"roost/internal/lifecycle/eval"
	"roost/internal/platform/jsonopt"
	"roost/internal/session"
)

// Evaluate asks the question of c in a new conversation, and returns the failed assertions. Every approval is declined, so
// that an eval changes nothing; a declined call still counts as made.
func (a *Agent) Evaluate(ctx context.Context, c eval.Case) (r Reply, failures []string, err error) {
	conversation, declinedCount := a.NewConversation(), 0
	defer func() { err = errors.Join(err, conversation.Close()) }()
	conversation.Approve = func(context.Context, []session.Approval) (bool, error) {
		if declinedCount++; declinedCount == maxDeclined {
			conversation.Approve = nil
		}
		return false, nil
	}
	switch r, err = conversation.Send(ctx, c.Ask); {
	case err != nil || ctx.Err() != nil:
		return r, nil, errors.Join(err, ctx.Err())
	case r.Status == session.Ask:
		return r, []string{"the agent kept asking for approval"}, nil
	case r.Status != session.Complete:
		return r, []string{"there was no answer: " + r.Error}, nil
	}
	answer := eval.Answer{Text: r.Answer}
	for _, p := range r.Sources {
		answer.Sources = append(answer.Sources, eval.Source{File: p.Filename, Page: p.Page})
	}
	for _, call := range r.Calls {
		answer.Calls = append(answer.Calls, eval.Call{Tool: call.Name, With: parseArguments(call.Arguments)})
	}
	return r, c.Score(answer), nil
}

// maxDeclined ends an eval whose model keeps requesting approval. Each answer starts a turn with a new step limit.
const maxDeclined = 3

// parseArguments converts a call's arguments to strings, as an eval writes them. It returns none unless they are a JSON
// object.
func parseArguments(arguments string) map[string]string {
	var raw map[string]jsontext.Value
	_ = json.Unmarshal([]byte(arguments), &raw, jsonopt.Lenient)
	texts := map[string]string{}
	for name, value := range raw {
		text := string(value)
		_ = json.Unmarshal(value, &text, jsonopt.Lenient) // other types keep their JSON text
		texts[name] = text
	}
	return texts
}
