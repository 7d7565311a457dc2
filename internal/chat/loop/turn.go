package loop

import (
	"context"
	"iter"
	"strings"
	"sync"

	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/session"
)

// Turn is the sender's handle to a turn. The loop never blocks on a reader, so a slow reader cannot stall it.
type Turn struct {
	session.Turn

	anchorID string
	cancel   context.CancelFunc
	stored   *storedTurn // set if the input is a repeat, whose turn may have run on any server

	updated chan struct{} // signaled when Events has unread output
	done    chan struct{}
	outcome Outcome // set before done is closed

	mu     sync.Mutex
	text   []byte // all model output so far
	events []positionedEvent
}

// positionedEvent is a non-text event and the text offset at which it occurred.
type positionedEvent struct {
	offset int
	event  session.Event
}

// Outcome is how a turn ended.
type Outcome struct {
	End     session.Event // the terminal event
	Err     error         // the cause, if it failed
	Sources []search.Passage
	Calls   []Call
}

// Call is a tool call of the turn.
type Call struct {
	llm.ToolCall
	Result *llm.ToolResult // nil while it waits for approval
}

func newTurn(id session.Turn, anchorID string, cancel context.CancelFunc) *Turn {
	return &Turn{Turn: id, anchorID: anchorID, cancel: cancel, updated: make(chan struct{}, 1), done: make(chan struct{})}
}

// Wait returns the outcome after it is committed. If ctx ends first, it returns ctx's cause and the turn continues.
func (t *Turn) Wait(ctx context.Context) (Outcome, error) {
	if t.stored != nil {
		return t.stored.replayEvents(ctx, func(session.Event) bool { return true })
	}
	select {
	case <-t.done:
		return t.outcome, nil
	case <-ctx.Done():
		return Outcome{}, context.Cause(ctx)
	}
}

// Stop interrupts the turn if it has not ended, and does not wait for that. For a repeated input it does nothing.
func (t *Turn) Stop() { t.cancel() }

// Events yields Delta events as the text arrives, and Context, Assistant and ToolResult events among them, from the
// turn's start until its end or ctx's. The deltas add up to the turn's result, except as getResult says.
// It serves one reader.
func (t *Turn) Events(ctx context.Context) iter.Seq[session.Event] {
	return func(yield func(session.Event) bool) {
		if t.stored != nil {
			_, _ = t.stored.replayEvents(ctx, yield) // Wait reports the error
			return
		}
		var textOffset, eventCount int
		for ctx.Err() == nil {
			hasEnded := t.isDone()
			t.mu.Lock()
			text, events := t.text, t.events[eventCount:] // both are append-only, so these slices are safe to read
			t.mu.Unlock()

			yieldTextUpTo := func(end int) bool {
				delta := text[textOffset:end]
				textOffset = end
				return len(delta) == 0 || yield(session.Event{Type: session.Delta, Text: string(delta)})
			}
			for _, m := range events {
				if !yieldTextUpTo(m.offset) || !yield(m.event) {
					return
				}
			}
			eventCount += len(events)
			if !yieldTextUpTo(len(text)) || hasEnded {
				return
			}
			select {
			case <-t.updated:
			case <-t.done:
			case <-ctx.Done():
			}
		}
	}
}

func (t *Turn) isDone() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

func (t *Turn) appendText(text string) {
	t.mu.Lock()
	t.text = append(t.text, text...)
	t.mu.Unlock()
	t.notifyReader()
}

func (t *Turn) appendEvent(e session.Event) {
	t.mu.Lock()
	t.events = append(t.events, positionedEvent{len(t.text), e})
	t.mu.Unlock()
	t.notifyReader()
}

func (t *Turn) notifyReader() {
	select {
	case t.updated <- struct{}{}:
	default:
	}
}

// getResult joins the turn's messages. Unlike the deltas, they never have reasoning that preceded an unopened </think>.
func (t *Turn) getResult() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var texts []string
	for _, m := range t.events {
		if m.event.Type == session.Assistant && m.event.Text != "" {
			texts = append(texts, m.event.Text)
		}
	}
	return strings.Join(texts, paragraphBreak)
}

// setOutcome builds the outcome from the turn's events, and unblocks Wait.
func (t *Turn) setOutcome(end session.Event, err error, resumed []llm.ToolCall) {
	o := Outcome{End: end, Err: err}
	o.End.Exposure = nil // not for clients
	for _, call := range resumed {
		o.Calls = append(o.Calls, Call{ToolCall: call})
	}
	cited := map[string]bool{}
	for _, m := range t.events {
		if m.event.Type == session.Context { // a rebuilt plan's replaces the earlier one
			o.Sources, cited = nil, map[string]bool{}
		}
		for _, p := range m.event.Sources {
			if !cited[p.ChunkID] {
				cited[p.ChunkID] = true
				o.Sources = append(o.Sources, p)
			}
		}
		for _, call := range m.event.Calls {
			o.Calls = append(o.Calls, Call{ToolCall: call})
		}
		for i, call := range o.Calls {
			if result := m.event.Tool; result != nil && call.Result == nil && call.ID == result.CallID {
				o.Calls[i].Result = result
			}
		}
	}
	t.outcome = o
	close(t.done)
}
