// Package quota enforces ROOST_MAX_WORKSPACE_BYTES.
//
// The database holds an estimate of each workspace's usage: its last measurement, plus the bytes charged since. A write
// that fits the estimate costs one conditional update. Deletions are not tracked, so the workspace is measured again
// before a write is rejected, and when the estimate is older than maxEstimateAge.
package quota

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

// maxEstimateAge bounds how long changes that bypass the Tracker, such as edits on disk, go uncounted.
const maxEstimateAge = time.Minute

// Tracker accounts for the storage of workspaces. It is safe for concurrent use, also by several servers. A nil Tracker
// enforces no limit, and supports every method except Measure.
type Tracker struct {
	db         *db.DB
	volume     drive.Volume
	limitBytes int64
	now        func() time.Time
	startedAt  int64    // epoch milliseconds; an earlier estimate misses the edits made while the server was down
	caches     sync.Map // workspace ID to *measurementCache
}

// NewTracker returns a Tracker that limits each workspace to limitBytes.
func NewTracker(database *db.DB, volume drive.Volume, limitBytes int64, now func() time.Time) *Tracker {
	return &Tracker{db: database, volume: volume, limitBytes: limitBytes, now: now, startedAt: now().UnixMilli()}
}

// Reserve charges ws for byteCount bytes that are about to be stored, or returns an apperr.QuotaExceeded. A byteCount of
// zero or less is rejected only if ws is over its limit. An unused reservation expires at the next measurement.
func (t *Tracker) Reserve(ctx context.Context, ws account.Workspace, byteCount int64) error {
	return t.reserveBytes(ctx, ws, max(byteCount, 0), 0)
}

// ReserveWritten is Reserve for a new directory that is already part of ws. After an error the caller must remove it.
func (t *Tracker) ReserveWritten(ctx context.Context, ws account.Workspace, directory drive.Dir) error {
	byteCount := MeasurePath(ctx, directory, ".")
	return t.reserveBytes(ctx, ws, byteCount, byteCount)
}

// reserveBytes charges byteCount bytes, of which a measurement would already find writtenBytes.
func (t *Tracker) reserveBytes(ctx context.Context, ws account.Workspace, byteCount, writtenBytes int64) error {
	if t == nil {
		return nil
	}
	const chargeIfFits = `UPDATE workspace_storage SET charged_bytes = charged_bytes + $2
		WHERE workspace_id = $1 AND base_bytes + charged_bytes + $2 <= $3 AND measured_at > $4`
	rowCount, err := t.db.Exec(ctx, chargeIfFits, ws.ID, byteCount, t.limitBytes, t.getStaleBefore())
	if err != nil || rowCount > 0 {
		return err
	}
	usage, err := t.Measure(ctx, ws)
	if err != nil {
		return err
	}
	rowCount, err = t.db.Exec(ctx, chargeIfFits, ws.ID, byteCount-writtenBytes, t.limitBytes, int64(0))
	if err != nil || rowCount > 0 {
		return err
	}
	return apperr.QuotaExceeded.New("The workspace %q uses %s of its %s storage quota (ROOST_MAX_WORKSPACE_BYTES), so this write of %s "+
		"was rejected. %s", ws.Slug, formatBytes(usage.Total()-writtenBytes), formatBytes(t.limitBytes), formatBytes(byteCount), Remedy)
}

// Remedy is the part of a quota error that says how to free space.
const Remedy = "Delete files, drafts or chats, ask an owner to prune history under Usage > Storage, " +
	"or ask an administrator to raise the quota."

// Charge adds byteCount bytes that were stored without a reservation, even if that exceeds the limit.
func (t *Tracker) Charge(ctx context.Context, workspaceID string, byteCount int64) error {
	if t == nil || byteCount <= 0 {
		return nil
	}
	_, err := t.db.Exec(ctx, `UPDATE workspace_storage SET charged_bytes = charged_bytes + $2 WHERE workspace_id = $1`,
		workspaceID, byteCount)
	return err
}

// GetFreeBytes returns how many more bytes ws may store, for a writer that cannot know its size in advance.
func (t *Tracker) GetFreeBytes(ctx context.Context, ws account.Workspace) (int64, error) {
	if t == nil {
		return math.MaxInt64, nil
	}
	var usedBytes int64
	err := t.db.QueryRow(ctx, `SELECT base_bytes + charged_bytes FROM workspace_storage WHERE workspace_id = $1 AND measured_at > $2`,
		ws.ID, t.getStaleBefore()).Scan(&usedBytes)
	// Near the limit, the deletions that the estimate misses decide the result.
	if errors.Is(err, sql.ErrNoRows) || usedBytes > t.limitBytes-t.limitBytes/10 {
		var usage Usage
		usage, err = t.Measure(ctx, ws)
		usedBytes = usage.Total()
	}
	return max(t.limitBytes-usedBytes, 0), err
}

// getStaleBefore returns the time, in epoch milliseconds, up to which measurements are too old to use.
func (t *Tracker) getStaleBefore() int64 {
	return max(t.startedAt, t.now().Add(-maxEstimateAge).UnixMilli())
}

func formatBytes(byteCount int64) string { return humanize.Bytes(uint64(max(byteCount, 0))) }
