// Package memorytest provides tests and benchmarks with a memory store and message history.
package memorytest

import (
	"crypto/rand"
	"encoding/json/v2"
	"log/slog"
	"testing"
	"time"

	"roost/internal/memory"
	"roost/internal/platform/db"
	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/jsonopt"
	"roost/internal/session"
)

// Store is a memory.Store with its own database. Its helpers fail the test on error.
type Store struct {
	*memory.Store
	t testing.TB
}

// Open returns an empty store with no embedder.
func Open(t testing.TB) Store {
	s := Store{&memory.Store{DB: dbtest.Open(t), Log: slog.New(slog.DiscardHandler), Now: time.Now}, t}
	s.Exec(`INSERT INTO workspaces (id, slug, name, personal, created_at) VALUES ('ws', 'ws', '', FALSE, 0)`)
	return s
}

// Exec runs one statement.
func (s Store) Exec(query string, args ...any) {
	s.t.Helper()
	if _, err := s.DB.Exec(s.t.Context(), query, args...); err != nil {
		s.t.Fatal(err)
	}
}

// NewScope returns an owner's scope on a new anchor.
func (s Store) NewScope(owner string) memory.Scope {
	scope := memory.Scope{Anchor: rand.Text(), Workspace: "ws", Owner: owner}
	s.Exec(`INSERT INTO anchors (id, workspace_id, created_at) VALUES ($1, 'ws', 0)`, scope.Anchor)
	return scope
}

// InsertSession stores a session of alternating user and assistant messages, and returns its ID.
func (s Store) InsertSession(scope memory.Scope, createdAt time.Time, messages ...string) string {
	id := rand.Text()
	s.Exec(`INSERT INTO sessions
		(id, anchor_id, workspace_id, owner, agent_id, agent_slug, agent_name, cwd, title, search, last_seq, created_at, updated_at)
		VALUES ($1, $2, 'ws', $3, '', '', '', '', '', '', $4, $5, $5)`, id, scope.Anchor, scope.Owner, len(messages), createdAt.UnixMilli())
	for i, text := range messages {
		e := session.Event{Type: []session.Type{session.User, session.Assistant}[i%2], Text: text}
		body, err := json.Marshal(e, jsonopt.Stable)
		if err != nil {
			s.t.Fatal(err)
		}
		s.Exec(`INSERT INTO events (session_id, seq, input_seq, type, created_at, search, body, sources)
			VALUES ($1, $2, $3, $4, $5, '', $6, '')`, id, i+1, i-i%2+1, string(e.Type), createdAt.UnixMilli(), string(body))
	}
	return id
}

// Observe applies a change as an observer would.
func (s Store) Observe(scope memory.Scope, add []memory.Observation, replace ...string) {
	s.t.Helper()
	ctx := s.t.Context()
	if err := s.DB.Write(ctx, func(tx *db.Tx) error { return s.Apply(ctx, tx, scope, add, replace) }); err != nil {
		s.t.Fatal(err)
	}
}

// MustSearch is Search that fails the test on error.
func (s Store) MustSearch(scope memory.Scope, q memory.Query) []memory.Hit {
	s.t.Helper()
	hits, err := s.Search(s.t.Context(), scope, q)
	if err != nil {
		s.t.Fatal(err)
	}
	return hits
}
