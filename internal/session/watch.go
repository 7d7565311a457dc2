package session

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"roost/internal/platform/db"
)

// watchers notifies this server's subscribers to a session when it changes.
type watchers struct {
	mu             sync.Mutex
	bySession      map[string][]chan struct{}
	remoteSessions [2]map[string]bool // sessions with subscribers on other servers: since rotatedAt, and in the previous period
	rotatedAt      time.Time
}

const (
	changedTopic  db.Topic = "session-changed"
	followedTopic db.Topic = "session-followed"
)

// ListenForNotifications subscribes to other servers' notifications of session changes and of their subscribers.
func (s *Store) ListenForNotifications() {
	s.DB.Subscribe(changedTopic, s.watchers.notifySession)
	s.DB.Subscribe(followedTopic, s.watchers.recordRemoteSubscriber)
	s.DB.Subscribe(db.ListeningTopic, func(string) { s.watchers.notifyAll() })
}

func (s *Store) publishChange(sessionID string) {
	s.watchers.notifySession(sessionID)
	s.DB.Publish(changedTopic, sessionID)
}

// recordRemoteSubscriber records a subscriber on another server, at least until its next heartbeat is due.
func (w *watchers) recordRemoteSubscriber(sessionID string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.rotatedAt) > 2*heartbeatInterval {
		w.remoteSessions, w.rotatedAt = [2]map[string]bool{{}, w.remoteSessions[0]}, time.Now()
	}
	w.remoteSessions[0][sessionID] = true
}

func (w *watchers) notifyAll() {
	w.mu.Lock()
	ids := slices.Collect(maps.Keys(w.bySession))
	w.mu.Unlock()
	for _, id := range ids {
		w.notifySession(id)
	}
}

func (w *watchers) addSubscriber(sessionID string) (notified <-chan struct{}, unsubscribe func()) {
	c := make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bySession == nil {
		w.bySession = map[string][]chan struct{}{}
	}
	w.bySession[sessionID] = append(w.bySession[sessionID], c)
	return c, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		remaining := slices.DeleteFunc(w.bySession[sessionID], func(other chan struct{}) bool { return other == c })
		if w.bySession[sessionID] = remaining; len(remaining) == 0 {
			delete(w.bySession, sessionID)
		}
	}
}

func (w *watchers) notifySession(sessionID string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.bySession[sessionID] {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}

// HasSubscribers reports whether sessionID has a subscriber on this server, or recently had one on another.
func (s *Store) HasSubscribers(sessionID string) bool {
	w := &s.watchers
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.bySession[sessionID]) > 0 ||
		(w.remoteSessions[0][sessionID] || w.remoteSessions[1][sessionID]) && time.Since(w.rotatedAt) < 4*heartbeatInterval
}

// heartbeatInterval is the maximum time between a subscriber's reads of the session.
const heartbeatInterval = 5 * time.Second

// Follow passes the rows after sequence number after to visit, in order and as they are stored, until visit returns an
// error or true. While idle it calls visit with no rows every heartbeatInterval. It reads only the database, so a slow
// subscriber blocks nothing. If the session is deleted the error is ErrNotFound.
func (s *Store) Follow(ctx context.Context, o Owner, sessionID string, after int64, visit func([]Row) (isComplete bool, err error)) error {
	const batchSize = 200
	notified, unsubscribe := s.watchers.addSubscriber(sessionID)
	defer unsubscribe()
	var lastHeartbeat time.Time
	for {
		if time.Since(lastHeartbeat) >= heartbeatInterval {
			s.DB.Publish(followedTopic, sessionID)
			lastHeartbeat = time.Now()
		}
		rows, err := s.ListRows(ctx, sessionID, Range{After: after, Deltas: true}, batchSize)
		if err == nil && len(rows) == 0 {
			_, err = s.GetSession(ctx, o, sessionID)
		}
		if err != nil {
			return err
		}
		if isComplete, err := visit(rows); isComplete || err != nil {
			return err
		}
		if len(rows) > 0 {
			after = rows[len(rows)-1].Seq
		}
		if len(rows) < batchSize {
			select {
			case <-notified:
			case <-time.After(heartbeatInterval):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// AwaitClosed blocks until t has ended or been deleted.
func (s *Store) AwaitClosed(ctx context.Context, t Turn) error {
	const pollInterval = time.Second
	notified, unsubscribe := s.watchers.addSubscriber(t.SessionID)
	defer unsubscribe()
	for {
		var isOpen bool
		err := s.DB.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM turns WHERE session_id = $1 AND input_seq = $2 AND state = 'open')`,
			t.SessionID, t.InputSeq).Scan(&isOpen)
		if err != nil || !isOpen {
			return err
		}
		select {
		case <-notified:
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
