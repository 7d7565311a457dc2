// Package audit records sign-ins, and changes to the permissions of users and agents.
package audit

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"maps"
	"time"
	"uuid"

	"roost/internal/platform/db"
	"roost/internal/platform/jsonopt"
	"roost/internal/platform/logging"
)

// Details are the attributes of a change. They never contain a secret or chat content.
type Details map[string]string

// Target is the object of a change.
type Target struct{ ID, Name string }

// Change is the part of an Entry that the caller supplies.
type Change struct {
	Action      Action
	WorkspaceID string // empty for a server-wide change
	Target      Target
	Details     Details // empty values are omitted
}

// Entry is a recorded change.
type Entry struct {
	Change
	ID            string // sorts by time
	CreatedAt     int64  // epoch milliseconds
	Actor         Actor
	WorkspaceSlug string
	Address       string
	RequestID     string
	AttemptCount  int64 // the number of attempts aggregated in this entry
}

// Record inserts an entry in tx, so that it commits atomically with the change.
func Record(ctx context.Context, tx *db.Tx, c Change) error {
	return newEntry(ctx, c).insertRow(ctx, tx)
}

// RecordIf is Record, unless the preceding statement returned err or zero rowsChanged.
func RecordIf(ctx context.Context, tx *db.Tx, c Change, rowsChanged int64, err error) error {
	if err != nil || rowsChanged == 0 {
		return err
	}
	return Record(ctx, tx, c)
}

// Identical attempts within attemptWindow share an entry. Beyond maxAttemptEntries in that window, so do attempts that
// differ only in their address.
const (
	attemptWindow     = time.Hour
	maxAttemptEntries = 100
)

// RecordAttempt is Record for events that an unauthenticated client can trigger. The number of entries per attemptWindow is
// bounded, provided that the client does not control c.Target and c.Details.
func RecordAttempt(ctx context.Context, tx *db.Tx, c Change) error {
	e := newEntry(ctx, c)
	const recent = ` FROM audit WHERE action = $1 AND id > $2`
	since := getIDPrefix(e.CreatedAt - attemptWindow.Milliseconds())
	var entryCount int
	if err := tx.QueryRow(ctx, `SELECT COUNT(*)`+recent, string(c.Action), since).Scan(&entryCount); err != nil {
		return err
	} else if entryCount >= maxAttemptEntries {
		e.Address = ""
	}
	n, err := tx.Exec(ctx, `UPDATE audit SET times = times + 1 WHERE id = (
		SELECT MAX(id)`+recent+` AND target_id = $3 AND details = $4 AND address = $5)`,
		string(c.Action), since, c.Target.ID, e.Details.encodeJSON(), e.Address)
	if err != nil || n > 0 {
		return err
	}
	return e.insertRow(ctx, tx)
}

func newEntry(ctx context.Context, c Change) Entry {
	o := getOrigin(ctx)
	if o.Now == nil {
		o.Now = time.Now
	}
	e := Entry{Change: c, CreatedAt: o.Now().UnixMilli(), Actor: o.Actor, RequestID: logging.GetRequestID(ctx)}
	// A version 7 UUID keeps one server's entries in order within a millisecond. crypto/rand never fails.
	unique := uuid.NewV7()
	e.ID = fmt.Sprintf("%s%x", getIDPrefix(e.CreatedAt), unique[:])
	if o.Address.IsValid() {
		e.Address = o.Address.String()
	}
	e.Details = Details{}
	maps.Copy(e.Details, c.Details)
	maps.DeleteFunc(e.Details, func(_, value string) bool { return value == "" })
	if o.isInTurn {
		e.Details["via"] = "agent"
	}
	return e
}

// getIDPrefix returns a string that sorts before the ids of epochMillis, and after all earlier ids.
func getIDPrefix(epochMillis int64) string {
	return fmt.Sprintf("%012x", min(max(epochMillis, 0), 1<<48-1))
}

func (d Details) encodeJSON() string {
	data, _ := json.Marshal(d, jsonopt.Stable) // strings always encode
	return string(data)
}

const columns = `id, created_at, action, actor_kind, actor_id, actor_name, actor_email, workspace_id, workspace_slug,
	target_id, target_name, details, address, request_id, times`

func (e Entry) insertRow(ctx context.Context, tx *db.Tx) error {
	_, err := tx.Exec(ctx, `INSERT INTO audit (`+columns+`)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, COALESCE((SELECT slug FROM workspaces WHERE id = $8), ''), $9, $10, $11, $12, $13, 1)`,
		e.ID, e.CreatedAt, string(e.Action), string(e.Actor.Kind), e.Actor.ID, e.Actor.Name, e.Actor.Email, e.WorkspaceID,
		e.Target.ID, e.Target.Name, e.Details.encodeJSON(), e.Address, e.RequestID)
	return err
}
