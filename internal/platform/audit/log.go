package audit

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"time"

	"roost/internal/platform/db"
	"roost/internal/platform/job"
)

// Log lists entries, and deletes expired ones.
type Log struct {
	DB        *db.DB
	Now       func() time.Time
	Retention time.Duration // ROOST_AUDIT_RETENTION
}

// Filter selects entries. A zero field matches all.
type Filter struct {
	WorkspaceSlug string
	Action        Action
	ActorEmail    string
	Since, Until  int64  // epoch milliseconds; Until is excluded
	Before        string // an entry's id
}

// List returns up to limit entries, newest first.
func (l *Log) List(ctx context.Context, f Filter, limit int) ([]Entry, error) {
	query, args := f.buildQuery(limit)
	return db.Collect(ctx, l.DB, scanEntry, query, args...)
}

// buildQuery includes only the conditions in use, so that the planner can choose their index.
func (f Filter) buildQuery(limit int) (query string, args []any) {
	query, args = `SELECT `+columns+` FROM audit WHERE id > $1`, []any{getIDPrefix(f.Since), limit}
	addCondition := func(condition, value string) {
		if value != "" {
			args = append(args, value)
			query += ` AND ` + fmt.Sprintf(condition, len(args))
		}
	}
	addCondition(`workspace_id = (SELECT id FROM workspaces WHERE slug = $%d)`, f.WorkspaceSlug)
	addCondition(`action = $%d`, string(f.Action))
	addCondition(`actor_email = $%d`, f.ActorEmail)
	before := f.Before
	if until := getIDPrefix(f.Until); f.Until != 0 && (before == "" || until < before) {
		before = until
	}
	addCondition(`id < $%d`, before)
	return query + ` ORDER BY id DESC LIMIT $2`, args
}

func scanEntry(row db.Row) (e Entry, err error) {
	var details string
	err = row.Scan(&e.ID, &e.CreatedAt, &e.Action, &e.Actor.Kind, &e.Actor.ID, &e.Actor.Name, &e.Actor.Email, &e.WorkspaceID,
		&e.WorkspaceSlug, &e.Target.ID, &e.Target.Name, &details, &e.Address, &e.RequestID, &e.AttemptCount)
	if err != nil {
		return e, err
	}
	return e, json.Unmarshal([]byte(details), &e.Details)
}

// NewExpiryJob returns the job that deletes entries older than Retention, in batches that do not stall other writers.
func (l *Log) NewExpiryJob() job.Kind {
	const expired = `SELECT id FROM audit WHERE id < $1 ORDER BY id LIMIT 1000`
	getArgs := func() []any { return []any{getIDPrefix(l.Now().Add(-l.Retention).UnixMilli())} }
	return job.NewSingleton("expire_audit_entries", expired, getArgs, func(ctx context.Context) error {
		_, err := l.DB.Exec(ctx, `DELETE FROM audit WHERE id IN (`+expired+`)`, getArgs()...)
		return err
	})
}
