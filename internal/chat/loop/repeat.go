package loop

import (
	"context"
	"errors"
	"slices"

	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/session"
)

// storedTurn reads a turn from the database, for a repeated input.
type storedTurn struct {
	store *session.Store
	owner session.Owner
	id    session.Turn
}

func newRepeatedTurn(store *session.Store, address session.Address, id session.Turn) *Turn {
	owner := session.Owner{WorkspaceID: address.Agent.Workspace.ID, Principal: address.Owner, Editor: address.Owner == session.Editors}
	return &Turn{Turn: id, cancel: func() {}, stored: &storedTurn{store, owner, id}}
}

// replayEvents passes yield the events that Turn.Events yields, with one Delta for each assistant message, until the turn
// ends or yield returns false. It returns the outcome if the turn ended.
func (s *storedTurn) replayEvents(ctx context.Context, yield func(session.Event) bool) (Outcome, error) {
	rows, _, err := s.store.Replay(ctx, s.id, 0)
	if err != nil && !errors.Is(err, session.ErrTurnGone) { // Follow reports a deleted session
		return Outcome{}, err
	}
	var resumed []llm.ToolCall // the calls that an Answer input approved or declined
	if earlier := buildExchanges(slices.DeleteFunc(rows, func(row session.Row) bool { return row.InputSeq == s.id.InputSeq })); len(earlier) > 0 {
		resumed = earlier[0].listOpenCalls()
	}
	replayed, separator := newTurn(s.id, "", nil), ""
	err = s.store.Follow(ctx, s.owner, s.id.SessionID, s.id.InputSeq, func(rows []session.Row) (isComplete bool, _ error) {
		for _, row := range rows {
			e := row.Event
			if row.InputSeq != s.id.InputSeq || e.Type == session.Delta {
				continue
			}
			if e.Type.IsTerminal() {
				var cause error
				if e.Type == session.Failed { // only the message is stored, not the kind
					cause = apperr.Conflict.New("%s", e.Error)
				}
				replayed.setOutcome(e, cause, resumed)
				return true, nil
			}
			if e.Type == session.Assistant && e.Text != "" {
				if !yield(session.Event{Type: session.Delta, Text: separator + e.Text}) {
					return true, nil
				}
				separator = paragraphBreak
			}
			if replayed.appendEvent(e); !yield(e) {
				return true, nil
			}
		}
		return false, nil
	})
	return replayed.outcome, err
}
