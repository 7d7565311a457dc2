package revision

import (
	"context"
	"errors"
	"slices"

	"roost/internal/agent"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

// Purge removes the file or directory path from the revisions of a, and deletes the content that only they referenced. It
// returns the number of changed revisions. They keep their numbers and etags, which turns refer to. The newest revision is
// skipped if it matches the directory.
func (h *History) Purge(ctx context.Context, a agent.Agent, path string) (purgedCount int, err error) {
	if a.IsReplica() {
		return 0, agent.ErrReadOnly(a.Anchor.Path)
	}
	l, err := h.lockAnchor(ctx, a.Anchor.ID, blocking)
	if err != nil {
		return 0, err
	}
	defer l.Unlock()
	l.MarkSlow()
	s, err := h.recordLocked(ctx, a, l)
	if err != nil && !errors.Is(err, errDirectoryMissing) {
		return 0, err
	}
	p := purgePlan{path: path, retainedHashes: map[string]bool{}}
	if err == nil && s.diagnostic == "" {
		p.skippedNumber = s.head
	}
	revisions, err := db.Collect(ctx, h.DB, scanRevision, selectRevisions+` ORDER BY number`, a.Anchor.ID)
	if err != nil {
		return 0, err
	}
	if err := h.planPurge(ctx, a, revisions, &p); err != nil || p.changedCount == 0 {
		return 0, err
	}
	headChanged := s.etag != p.headHash
	if headChanged {
		s.etag, s.fingerprint, s.definitionFingerprint = p.headHash, 0, 0
	}
	_, err = h.saveState(ctx, a, s, func(tx *db.Tx) error {
		if headChanged {
			if _, err := tx.Exec(ctx, `UPDATE histories SET stamps = NULL WHERE anchor_id = $1`, a.Anchor.ID); err != nil {
				return err
			}
		}
		return p.applyChanges(ctx, tx, a)
	})
	if err != nil {
		return 0, err
	}
	return p.changedCount, errors.Join(h.DeleteUnreferencedBlobs(ctx), h.DB.PurgeDeletedData(ctx))
}

// HasContent reports whether the history of anchorID references f, as it does until a purge, prune or deletion.
func (h *History) HasContent(ctx context.Context, anchorID, workspaceID string, f File) (exists bool, err error) {
	err = h.DB.QueryRow(ctx, `
		SELECT EXISTS (SELECT 1 FROM revision_blobs b JOIN revision_holds h ON h.blob_key = b.blob_key
		               WHERE h.anchor_id = $1 AND b.workspace_id = $2 AND b.hash = $3)`, anchorID, workspaceID, f.Hash).Scan(&exists)
	return exists, err
}

type purgePlan struct {
	path          string // "" matches no file
	skippedNumber int64  // the revision that is not modified

	changedCount   int         // revisions that lose a file
	rows           []purgedRow // every revision, after the purge
	headHash       string      // the newest revision's manifest
	retainedHashes map[string]bool
}

type purgedRow struct {
	number                int64
	manifestHash, summary string
}

// planPurge stores the new manifests, which nothing uses until the plan is committed.
func (h *History) planPurge(ctx context.Context, a agent.Agent, revisions []Revision, p *purgePlan) error {
	var previous Manifest
	for _, r := range revisions {
		m, err := h.GetManifest(ctx, a, r)
		if err != nil {
			return err
		}
		fileCount := len(m.Files)
		m.Files = slices.DeleteFunc(m.Files, func(f File) bool {
			return p.path != "" && r.Number != p.skippedNumber && drive.IsWithin(f.Path, p.path)
		})
		if len(m.Files) < fileCount {
			p.changedCount++
			if r.manifestHash, err = h.storeManifest(ctx, newAnchorOwner(a), m); err != nil {
				return err
			}
		}
		for _, f := range m.Files {
			p.retainedHashes[f.Hash] = true
		}
		p.retainedHashes[r.manifestHash], p.headHash = true, r.manifestHash
		p.rows, previous = append(p.rows, purgedRow{r.Number, r.manifestHash, encodeSummary(previous, m)}), m
	}
	return nil
}

func (p *purgePlan) applyChanges(ctx context.Context, tx *db.Tx, a agent.Agent) error {
	for _, r := range p.rows {
		_, err := tx.Exec(ctx, `UPDATE revisions SET manifest = $3, summary = $4 WHERE anchor_id = $1 AND number = $2`,
			a.Anchor.ID, r.number, r.manifestHash, r.summary)
		if err != nil {
			return err
		}
	}
	type blobReference struct{ key, hash string }
	references, err := db.Collect(ctx, tx, func(row db.Row) (reference blobReference, err error) {
		err = row.Scan(&reference.key, &reference.hash)
		return reference, err
	}, `SELECT b.blob_key, b.hash FROM revision_holds h JOIN revision_blobs b ON b.blob_key = h.blob_key
		WHERE h.anchor_id = $1`, a.Anchor.ID)
	for _, reference := range references {
		if err == nil && !p.retainedHashes[reference.hash] {
			_, err = tx.Exec(ctx, `UPDATE revision_holds SET anchor_id = NULL WHERE anchor_id = $1 AND blob_key = $2`,
				a.Anchor.ID, reference.key)
		}
	}
	return err
}
