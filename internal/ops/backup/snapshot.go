package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

const (
	maxSnapshotAttempts = 200 // an attempt fails only if something is both created and deleted or moved around it
	lockTimeout         = 2 * time.Second
	maxLockAttempts     = 100
)

// directoryState is the database's record of a directory that changes without a drive lock. Each such change also updates a
// row, so a directory that was read between two equal states is consistent with the rows.
type directoryState struct {
	directory      string
	draftDirectory string // the directory's path until the draft is saved
	state          string
	version        int64
}

// The values of directoryState.state. Nothing depends on a directory that is pending deletion.
const (
	stateSaving          = "saving"
	statePendingDeletion = "doomed"
)

// loadDirectoryStates returns the directories of workspaces, drafts, agents that began as drafts, and sessions.
func loadDirectoryStates(ctx context.Context, q db.Querier) (map[string]directoryState, error) {
	const state = `CASE WHEN d.phase IN ('receiving', 'erasing') THEN 'doomed' WHEN d.phase = 'saving' THEN 'saving' ELSE '' END`
	states := map[string]directoryState{}
	_, err := db.Collect(ctx, q, func(row db.Row) (zero struct{}, err error) {
		var id string
		var p directoryState
		err = row.Scan(&id, &p.directory, &p.draftDirectory, &p.state, &p.version)
		p.directory = path.Clean(p.directory)
		states[id] = p
		return zero, err
	}, `SELECT 'workspace ' || id, 'drives/' || slug, '', '', 0 FROM workspaces
	    UNION ALL
	    SELECT 'anchor ' || a.id, coalesce('drives/' || w.slug || '/' || nullif(a.path, ''), 'drafts/' || a.id),
	           'drafts/' || a.id, `+state+`, coalesce(d.generation + d.updated_at, 0)
	    FROM anchors a JOIN workspaces w ON w.id = a.workspace_id LEFT JOIN drafts d ON d.id = a.id
	    WHERE a.drafted OR d.id IS NOT NULL
	    UNION ALL
	    SELECT 'session ' || s.id, 'work/' || s.anchor_id || '/' || s.id, '',
	           CASE WHEN d.phase = 'erasing' THEN 'doomed' ELSE '' END, s.last_seq
	    FROM sessions s LEFT JOIN drafts d ON d.id = s.anchor_id`)
	return states, err
}

// copyChanges copies new content, with no lock or snapshot held.
func (j *job) copyChanges(ctx context.Context) (err error) {
	if j.directoryStates, err = loadDirectoryStates(ctx, j.live); err != nil {
		return err
	}
	requiredKeys, err := listRequiredBlobs(ctx, j.live)
	if err != nil {
		return err
	}
	if _, err := j.blobs.copyBlobs(ctx, requiredKeys); err != nil {
		return err
	}
	return j.tree.refreshPaths(ctx, draftsDir, drivesDir, workDir)
}

// takeConsistentSnapshot leaves j.snapshot at a state whose directories and blobs have all been copied. Writes to drives
// block meanwhile: for one stat of each file, and for the copy of the changes since the last copyChanges.
func (j *job) takeConsistentSnapshot(ctx context.Context) error {
	unlock, err := j.lockDrives(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := j.tree.refreshPaths(ctx, drivesDir); err != nil {
		return err
	}
	for range maxSnapshotAttempts {
		j.snapshot.Release(ctx)
		j.snapshotHook()
		if err := j.snapshot.Renew(ctx); err != nil {
			return err
		}
		j.snapshotHook()
		j.summary.CreatedAt, j.summary.SchemaVersion = time.Now().UTC().Truncate(time.Second), j.snapshot.Version
		directoriesMatch, err := j.reconcileDirectories(ctx)
		if err != nil {
			return err
		}
		if blobsMatch, err := j.reconcileBlobs(ctx); err != nil || directoriesMatch && blobsMatch {
			return err
		}
	}
	return errors.New("Agents were created and deleted too fast for the backup to take a consistent snapshot. Try again.")
}

// lockDrives locks every drive. If one lock takes longer than lockTimeout, it releases them all and retries.
func (j *job) lockDrives(ctx context.Context) (unlock func(), err error) {
	volume, err := drive.OpenVolume(j.Dir)
	if err != nil {
		return nil, err
	}
	slugs, err := db.Collect(ctx, j.live, db.ScanValue[string], `SELECT slug FROM workspaces ORDER BY slug`)
	if err != nil {
		return nil, err
	}
	var releaseFuncs []func() error
	unlock = func() {
		for _, release := range releaseFuncs {
			_ = release() // The end of the process releases it too.
		}
		releaseFuncs = nil
	}
	for attempt := 0; len(releaseFuncs) < len(slugs); {
		next := len(releaseFuncs)
		timeoutCtx, cancel := context.WithTimeout(ctx, lockTimeout)
		release, err := volume.Lock(timeoutCtx, slugs[next])
		cancel()
		if err == nil {
			releaseFuncs = append(releaseFuncs, release)
			continue
		}
		unlock()
		if attempt++; ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) || attempt == maxLockAttempts {
			return nil, fmt.Errorf("waiting for writes to the drive %s to pause: %w", slugs[next], err)
		}
		slugs[0], slugs[next] = slugs[next], slugs[0] // wait for this drive with no other lock held
	}
	return unlock, nil
}

// reconcileDirectories rescans each directory whose state has changed, and reports whether none of them moved meanwhile.
func (j *job) reconcileDirectories(ctx context.Context) (bool, error) {
	current, err := loadDirectoryStates(ctx, j.snapshot)
	if err != nil {
		return false, err
	}
	var changed []string
	stale := map[string]bool{}
	for id, previous := range j.directoryStates {
		if current[id].directory != previous.directory {
			stale[previous.directory] = true
		}
	}
	for id, p := range current {
		if p != j.directoryStates[id] {
			changed, stale[p.directory], stale[p.draftDirectory] = append(changed, id), true, true
		}
	}
	delete(stale, "")
	// Drafts sort before drives, so a directory that is moving from one to the other is not missed in both.
	if err := j.tree.refreshPaths(ctx, slices.Sorted(maps.Keys(stale))...); err != nil {
		return false, err
	}
	j.directoryStates = current
	if len(changed) == 0 {
		return true, nil
	}
	latest, err := loadDirectoryStates(ctx, j.live)
	return !slices.ContainsFunc(changed, func(id string) bool {
		p, q := current[id], latest[id]
		return p.state != statePendingDeletion && (p.directory != q.directory || p.state != q.state)
	}), err
}

// reconcileBlobs copies the blobs that the snapshot requires, and reports whether none was garbage-collected first.
func (j *job) reconcileBlobs(ctx context.Context) (ok bool, err error) {
	if j.requiredBlobs, err = listRequiredBlobs(ctx, j.snapshot); err != nil {
		return false, err
	}
	if j.missingBlobs, err = j.blobs.copyBlobs(ctx, j.requiredBlobs); err != nil || len(j.missingBlobs) == 0 {
		return err == nil, err
	}
	// A blob that is missing and still required was not garbage-collected: the installation has lost it.
	latest, err := listRequiredBlobs(ctx, j.live)
	stillRequired := newSet(latest)
	return !slices.ContainsFunc(j.missingBlobs, func(key string) bool { return !stillRequired[key] }), err
}

// removeOrphans excludes the directories that no row of the snapshot owns, which nothing would ever delete.
func (j *job) removeOrphans(ctx context.Context) error {
	ids, err := db.Collect(ctx, j.snapshot, db.ScanValue[string], `SELECT id FROM anchors`)
	anchors := newSet(ids)
	j.tree.removeChildren(workDir, func(id string) bool { return !anchors[id] })
	j.tree.removeChildren(draftsDir, func(id string) bool {
		p := j.directoryStates["anchor "+id]
		return !anchors[id] || p.state == stateSaving && j.tree.findNode(p.directory) != nil // it was read at both the source and the destination
	})
	return err
}

func newSet(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
