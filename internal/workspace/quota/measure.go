package quota

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"roost/internal/auth/account"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

// A measurement that takes longer than slowMeasurement is reused for backoffFactor times its duration, so that a client
// that retries a rejected write cannot keep a core busy.
const (
	slowMeasurement = time.Second
	backoffFactor   = 10
)

// Usage is the storage of one workspace, in bytes.
type Usage struct {
	DriveBytes    int64 `json:"driveBytes"`
	HistoryBytes  int64 `json:"historyBytes" doc:"The content of all revisions. Equal content counts once, and content that only replicas use does not count."`
	SessionBytes  int64 `json:"sessionBytes" doc:"Sessions' attachments and outputs, and apps' data."`
	DraftBytes    int64 `json:"draftBytes" doc:"Only a personal workspace has drafts."`
	TrainingBytes int64 `json:"trainingBytes" doc:"The stored sources of training jobs."`
	LimitBytes    int64 `json:"limitBytes" doc:"ROOST_MAX_WORKSPACE_BYTES."`
}

// Total returns the bytes that count against the limit.
func (u Usage) Total() int64 {
	return u.DriveBytes + u.HistoryBytes + u.SessionBytes + u.DraftBytes + u.TrainingBytes
}

// measurementCache serializes the measurements of one workspace on one server, and holds the latest.
type measurementCache struct {
	mu         sync.Mutex
	usage      Usage
	validUntil time.Time // for calls that began before this time
}

// Measure walks the directories of ws, resets its estimate to the result, and returns that.
func (t *Tracker) Measure(ctx context.Context, ws account.Workspace) (Usage, error) {
	requestedAt := time.Now()
	entry, _ := t.caches.LoadOrStore(ws.ID, new(measurementCache))
	cache := entry.(*measurementCache)
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if requestedAt.Before(cache.validUntil) {
		return cache.usage, nil
	}
	startedAt := time.Now()
	usage, err := t.refreshEstimate(ctx, ws)
	if err != nil {
		return Usage{}, fmt.Errorf("measure the storage of workspace %q: %w", ws.Slug, err)
	}
	cache.usage, cache.validUntil = usage, startedAt
	if duration := time.Since(startedAt); duration > slowMeasurement {
		cache.validUntil = time.Now().Add(backoffFactor * duration)
	}
	return usage, nil
}

func (t *Tracker) refreshEstimate(ctx context.Context, ws account.Workspace) (Usage, error) {
	usage := Usage{LimitBytes: t.limitBytes}
	// chargedBytes is read before the walk, so that writes during the walk stay in the estimate.
	var chargedBytes int64
	err := t.db.QueryRow(ctx, `SELECT
		COALESCE((SELECT charged_bytes FROM workspace_storage WHERE workspace_id = $1), 0),
		(SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) FROM revision_blobs b WHERE workspace_id = $1
		 AND EXISTS (SELECT 1 FROM revision_holds h WHERE h.blob_key = b.blob_key AND h.anchor_id IS NOT NULL)),
		(SELECT CAST(COALESCE(SUM(octet_length(s.content)), 0) AS BIGINT) FROM anchors a
		 JOIN trainings t ON t.anchor_id = a.id JOIN training_sources s ON s.training_id = t.id WHERE a.workspace_id = $1)`,
		ws.ID).Scan(&chargedBytes, &usage.HistoryBytes, &usage.TrainingBytes)
	if err != nil {
		return usage, err
	}
	anchorIDs, err := db.Collect(ctx, t.db, db.ScanValue[string], `SELECT id FROM anchors WHERE workspace_id = $1`, ws.ID)
	if err != nil {
		return usage, err
	}
	for _, id := range anchorIDs {
		usage.SessionBytes += MeasurePath(ctx, t.volume.Work(), id)
		usage.DraftBytes += MeasurePath(ctx, t.volume.Drafts(), id)
	}
	usage.DriveBytes = MeasurePath(ctx, t.volume.Drive(ws.Slug), ".")
	if err := ctx.Err(); err != nil {
		return usage, err
	}
	_, err = t.db.Exec(ctx, `INSERT INTO workspace_storage (workspace_id, base_bytes, measured_at) VALUES ($1, $2, $3)
		ON CONFLICT (workspace_id) DO UPDATE SET base_bytes = excluded.base_bytes, measured_at = excluded.measured_at`,
		ws.ID, usage.Total()-chargedBytes, t.now().UnixMilli())
	return usage, err
}

// MeasurePath returns the total size of the regular files at or under name in directory. It follows no symbolic link,
// skips what is missing or unreadable, and returns a partial sum if ctx ends.
func MeasurePath(ctx context.Context, directory drive.Dir, name string) int64 {
	root, err := directory.OpenRoot()
	if err != nil {
		return 0
	}
	defer root.Close()
	return measureEntry(ctx, root, name)
}

// measureEntry does not use fs.WalkDir, which cannot enter a directory whose name is not valid UTF-8.
func measureEntry(ctx context.Context, parent *os.Root, name string) (byteCount int64) {
	info, err := parent.Lstat(name)
	if err == nil && info.Mode().IsRegular() {
		return info.Size()
	} else if err != nil || !info.IsDir() || ctx.Err() != nil {
		return 0
	}
	root, err := parent.OpenRoot(name)
	if err != nil {
		return 0
	}
	defer root.Close()
	entries, _ := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		byteCount += measureEntry(ctx, root, entry.Name())
	}
	return byteCount
}
