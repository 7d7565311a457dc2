// Package memory owns an agent's long-term memory: observations, their access rules, and search over them and over a user's
// message history.
package memory

import (
	"database/sql"
	"encoding/json/v2"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"roost/internal/agent/definition"
	"roost/internal/knowledge/embedder"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// MaxContentRunes bounds one observation.
const MaxContentRunes = 4000

// ErrNotFound is also returned for an observation that is not visible in the scope.
var ErrNotFound = apperr.NotFound.New("Memory not found.")

// Store persists observations. It is safe for concurrent use, and must not be copied.
type Store struct {
	DB       *db.DB
	Embedder embedder.Embedder // nil to search by keywords alone
	Log      *slog.Logger
	Now      func() time.Time

	indexes              indexCache
	embedderBackoffUntil atomic.Int64 // Unix nanoseconds
}

// Scope is one principal's view of one agent's memory.
type Scope struct {
	Anchor, Workspace string
	Owner             string // a principal's ID
	Mode              string // agent.json's "memory"; "" is personal
	Editor            bool   // may edit and delete non-personal observations
}

// IsOff reports whether the agent's memory is disabled.
func (s Scope) IsOff() bool { return s.Mode == definition.MemoryOff }

// Visibility determines for whom an observation is recalled.
type Visibility string

// The visibilities. The first two are set by the agent's mode at the time of the observation.
const (
	Personal  Visibility = "personal"  // its owner
	Shared    Visibility = "shared"    // its owner, and everyone while the mode is shared
	Workspace Visibility = "workspace" // everyone
)

// getVisibility returns the visibility of the owner's new observations.
func (s Scope) getVisibility() Visibility {
	if s.Mode == definition.MemoryShared {
		return Shared
	}
	return Personal
}

// getVisibleCondition returns the SQL condition for observations visible in s, with its anchor as $1 and its owner as $2.
func (s Scope) getVisibleCondition() string {
	if s.getVisibility() == Shared {
		return `anchor_id = $1 AND (owner = $2 OR audience <> 'personal')`
	}
	return `anchor_id = $1 AND (owner = $2 OR audience = 'workspace')`
}

// IsAuthor reports whether o came from the messages of the scope's owner.
func (s Scope) IsAuthor(o Observation) bool { return o.Owner == s.Owner && o.Visibility != Workspace }

// CanModify reports whether the scope may edit or delete the visible observation o.
func (s Scope) CanModify(o Observation) bool {
	return s.IsAuthor(o) || s.Editor && o.Visibility != Personal
}

// Observation is one remembered fact.
type Observation struct {
	ID, Content string
	CreatedAt   int64   // Unix milliseconds
	SessionID   string  // it is deleted with this session; "" if it came from none
	Seqs        []int64 // the messages of that session that it came from
	Owner       string
	Visibility  Visibility
	Requested   bool // explicitly saved by a user, so it is never condensed

	serial int64
}

const selectObservations = `SELECT id, content, created_at, session_id, seqs, owner, audience, serial, requested FROM observations `

func scanObservation(row db.Row) (o Observation, err error) {
	var session sql.NullString
	var seqs []byte
	err = row.Scan(&o.ID, &o.Content, &o.CreatedAt, &session, &seqs, &o.Owner, &o.Visibility, &o.serial, &o.Requested)
	if err != nil {
		return o, err
	}
	o.SessionID = session.String
	err = json.Unmarshal(seqs, &o.Seqs)
	return o, err
}

// CleanContent returns the stored form of an observation's text, or an apperr.Invalid error.
func CleanContent(text string) (string, error) {
	switch text = strings.TrimSpace(text); {
	case text == "":
		return "", apperr.Invalid.New("A memory's content is empty.")
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return "", apperr.Invalid.New("A memory's content must be UTF-8 text with no NUL character.")
	case utf8.RuneCountInString(text) > MaxContentRunes:
		return "", apperr.Invalid.New("A memory's content is longer than %d characters.", MaxContentRunes)
	}
	return text, nil
}

// FormatDate returns the UTC date of unixMillis.
func FormatDate(unixMillis int64) string {
	return time.UnixMilli(unixMillis).UTC().Format(time.DateOnly)
}

func toNullString(text string) sql.NullString { return sql.NullString{String: text, Valid: text != ""} }
