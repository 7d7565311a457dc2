package revision

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

// PruneOptions selects the revisions that Prune deletes.
type PruneOptions struct {
	AnchorID string // "" selects every history of the workspace, including those of unregistered directories
	KeepDays int    // keep the revisions that were the newest at any time in this many days
	// IncludeDeleted deletes the complete history of each directory that no longer exists.
	IncludeDeleted bool
}

// PruneResult is what a Prune deleted.
type PruneResult struct {
	RevisionCount int
	FreedBytes    int64
}

// Prune deletes old revisions in ws, and the blobs that only they reference. It keeps the newest revision of each
// directory. Blobs that replicas pin stay stored, but no longer count against the quota of ws. Each history is pruned
// atomically, so a failed Prune can be retried.
func (h *History) Prune(ctx context.Context, ws account.Workspace, options PruneOptions) (result PruneResult, err error) {
	const filter = ` AND a.workspace_id = $1 AND $2 IN ('', a.id)`
	directories, err := db.Collect(ctx, h.DB, scanTrackedDirectory, selectDirectories+` WHERE a.replica_id IS NULL AND h.head > 0`+filter,
		ws.ID, options.AnchorID)
	if err != nil {
		return result, err
	}
	watched, err := db.Collect(ctx, h.DB, scanTrackedDirectory, selectWatched+filter, ws.ID, options.AnchorID)
	if err != nil {
		return result, err
	}
	isWatched := map[string]bool{}
	for _, directory := range watched {
		isWatched[directory.Anchor.ID] = true
	}
	for _, directory := range directories {
		pruned, err := h.pruneHistory(ctx, directory.Agent, isWatched[directory.Anchor.ID], options)
		if err != nil {
			return result, fmt.Errorf("prune the history of %q: %w", directory.Anchor.Path, err)
		}
		result.RevisionCount += pruned.RevisionCount
		result.FreedBytes += pruned.FreedBytes
	}
	return result, h.DeleteUnreferencedBlobs(ctx)
}

// pruneHistory prunes the history of agent a. If recordFirst is set it first records the directory, so that the newest
// revision does not retain files that were just deleted.
func (h *History) pruneHistory(ctx context.Context, a agent.Agent, recordFirst bool, options PruneOptions) (result PruneResult, err error) {
	l, err := h.lockAnchor(ctx, a.Anchor.ID, blocking)
	if err != nil {
		return result, err
	}
	defer l.Unlock()
	l.MarkSlow()
	if recordFirst { // a directory that cannot be recorded keeps its last revision
		if _, err := h.recordLocked(ctx, a, l); err != nil && apperr.KindOf(err) != apperr.Conflict {
			return result, err
		}
	}
	s, err := h.loadState(ctx, a)
	if err != nil {
		return result, err
	} else if s.restoringNumber != 0 {
		return result, errRestoring
	}
	retained, prunedNumbers, err := h.selectPrunable(ctx, a, options)
	if err != nil || len(prunedNumbers) == 0 {
		return result, err
	}
	// A purge that matches no path recomputes the summaries, and releases the blobs that the given revisions do not need.
	plan := purgePlan{retainedHashes: map[string]bool{}}
	if err := h.planPurge(ctx, a, retained, &plan); err != nil {
		return result, err
	}
	if len(retained) == 0 {
		s = historyState{version: s.version}
	}
	_, err = h.saveState(ctx, a, s, func(tx *db.Tx) error {
		for _, number := range prunedNumbers {
			if _, err := tx.Exec(ctx, `DELETE FROM revisions WHERE anchor_id = $1 AND number = $2`, a.Anchor.ID, number); err != nil {
				return err
			}
		}
		result = PruneResult{RevisionCount: len(prunedNumbers)}
		if result.FreedBytes, err = commitPrune(ctx, tx, a, plan); err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Change{
			Action: audit.HistoryPruned, WorkspaceID: a.Workspace.ID, Target: audit.Target{ID: a.Anchor.ID, Name: a.Anchor.Path},
			Details: audit.Details{"revisions": strconv.Itoa(len(prunedNumbers))},
		})
	})
	return result, err
}

// commitPrune commits plan, and returns the size of the blobs that this leaves without a hold.
func commitPrune(ctx context.Context, tx *db.Tx, a agent.Agent, plan purgePlan) (freedBytes int64, err error) {
	const sumUnreferenced = `SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) FROM revision_blobs b
		WHERE blob_key IN (SELECT blob_key FROM revision_holds WHERE anchor_id IS NULL) AND workspace_id = $1
		AND NOT EXISTS (SELECT 1 FROM revision_holds h WHERE h.blob_key = b.blob_key AND h.anchor_id IS NOT NULL)`
	var bytesBefore, bytesAfter int64
	if err := tx.QueryRow(ctx, sumUnreferenced, a.Workspace.ID).Scan(&bytesBefore); err != nil {
		return 0, err
	}
	if err := plan.applyChanges(ctx, tx, a); err != nil {
		return 0, err
	}
	err = tx.QueryRow(ctx, sumUnreferenced, a.Workspace.ID).Scan(&bytesAfter)
	return max(bytesAfter-bytesBefore, 0), err
}

// selectPrunable splits the history of agent a into the revisions to retain, oldest first, and the numbers of the others.
func (h *History) selectPrunable(
	ctx context.Context, a agent.Agent, options PruneOptions,
) (retained []Revision, prunedNumbers []int64, err error) {
	revisions, err := db.Collect(ctx, h.DB, scanRevision, selectRevisions+` ORDER BY number`, a.Anchor.ID)
	if err != nil {
		return nil, nil, err
	}
	_, statErr := h.Agents.GetDirectory(a).Stat(".")
	pruneAll := options.IncludeDeleted && errors.Is(statErr, fs.ErrNotExist)
	cutoff := h.Now().Add(-time.Duration(options.KeepDays) * 24 * time.Hour).UnixMilli()
	for i, r := range revisions {
		isRecent := i == len(revisions)-1 || revisions[i+1].CreatedAt > cutoff
		if isRecent && !pruneAll {
			retained = append(retained, r)
		} else {
			prunedNumbers = append(prunedNumbers, r.Number)
		}
	}
	return retained, prunedNumbers, nil
}
