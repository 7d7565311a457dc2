package llm

import (
	"strings"

	"roost/internal/platform/apperr"
)

// TurnProgress is what a model produced in a turn before a reply.
type TurnProgress struct {
	HasText, HasToolCalls bool
}

// IsTruncated reports whether a token limit or a content filter ended r.
func (r Reply) IsTruncated() bool { return r.Finish == FinishLength || r.Finish == FinishFiltered }

// CheckAnswer returns an error that names the cause if r has neither text nor tool calls. A model that has already written
// text in the turn may stop without more.
func (r Reply) CheckAnswer(earlier TurnProgress) error {
	var cause string
	switch {
	case strings.TrimSpace(r.Message.Text) != "" || len(r.Message.Calls) > 0:
		return nil
	case r.Finish == FinishFiltered:
		cause = "The model declined to answer, or its provider's content filter blocked the answer."
	case r.Finish == FinishLength && r.HasReasoning:
		cause = "The model reached its token limit while reasoning, before it answered. Raise max_tokens or lower reasoning_effort."
	case r.Finish == FinishLength:
		cause = "The model reached its token limit before it answered. Raise max_tokens or shorten the conversation."
	case earlier.HasText:
		return nil
	case r.HasReasoning:
		cause = "The model returned only reasoning and no answer."
	default:
		cause = "The model returned an empty reply."
	}
	if earlier.HasToolCalls {
		cause += " Its earlier tool calls in this turn were not undone."
	}
	return apperr.Upstream.New("%s", cause)
}
