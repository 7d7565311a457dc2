package loop

import (
	"context"
	"slices"
	"sync"
	"time"

	"roost/internal/session"
)

// The maximum delay before streamed text is stored, which bounds what a crash can lose. Session followers see only stored
// text, so a followed session flushes sooner, and flushes its first delta immediately.
const (
	deltaInterval    = 250 * time.Millisecond
	followedInterval = 40 * time.Millisecond
)

// recorder writes a turn's events in order and batches commits: a short turn without tools takes one.
type recorder struct {
	store *session.Store
	turn  session.Turn

	writeMu sync.Mutex // held across a commit, to preserve the order
	err     error      // the first failure; nothing is written after it

	mu       sync.Mutex
	pending  []session.Event
	delta    []byte
	hasDelta bool        // at least one delta has been added
	timer    *time.Timer // set while there is something to write
}

// addEvent queues e. It discards unwritten deltas, because the event that follows them has the complete message.
func (r *recorder) addEvent(e session.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending, r.delta = append(r.pending, e), nil
	r.scheduleFlush()
}

func (r *recorder) addDelta(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.delta = append(r.delta, text...)
	if r.scheduleFlush(); !r.hasDelta && r.store.HasSubscribers(r.turn.SessionID) {
		r.timer.Reset(0)
	}
	r.hasDelta = true
}

func (r *recorder) scheduleFlush() {
	if r.timer != nil {
		return
	}
	interval := deltaInterval
	if r.store.HasSubscribers(r.turn.SessionID) {
		interval = followedInterval
	}
	r.timer = time.AfterFunc(interval, func() { _ = r.flushEvents() }) // the next flush returns the same error
}

// flushEvents commits all queued events, even if the turn was interrupted.
func (r *recorder) flushEvents() error {
	r.writeMu.Lock()
	defer r.writeMu.Unlock()

	r.mu.Lock()
	events := r.pending
	if len(r.delta) > 0 {
		events = append(slices.Clip(events), session.Event{Type: session.Delta, Text: string(r.delta)})
	}
	if r.timer != nil {
		r.timer.Stop()
	}
	r.pending, r.delta, r.timer = nil, nil, nil
	r.mu.Unlock()

	if r.err == nil && len(events) > 0 {
		r.err = r.store.Append(context.Background(), r.turn, events...)
	}
	return r.err
}
