package agent

import (
	"context"
	"database/sql"
	"errors"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

// ContentMatch is the result of comparing a directory's files with its newest revision.
type ContentMatch int

// The values of ContentMatch.
const (
	ContentUnknown ContentMatch = iota
	ContentEqual
	ContentDifferent
)

// ErrContentRequired means that the volume was copied or restored, so only its content can identify a directory.
var ErrContentRequired = errors.New("the volume identity changed; content must be compared")

var errMoveInProgress = apperr.Conflict.New("A folder in this drive is being moved. Try again in a moment.")

// VerifyDirectory runs OnReplace for anchorID if its directory has disappeared or been replaced since the last call, and
// stores the new identity. Call it after reading the directory and before using what was read.
//
// After a copy or restore of the volume every identity is new. A directory then counts as the same if content is
// ContentEqual, and ContentUnknown returns ErrContentRequired. An anchor with no stored identity gets one only from a
// call with ContentUnknown, so recording an agent that was never an origin writes nothing.
func (s *Store) VerifyDirectory(ctx context.Context, ws account.Workspace, anchorID string, content ContentMatch) error {
	stored, current, err := s.readIdentities(ctx, s.DB, ws, anchorID, content)
	if err != nil || stored == current {
		return err
	}
	// The server is the actor of a suspension, not the user whose request detected it.
	ctx = audit.WithOrigin(ctx, audit.Origin{Actor: audit.Actor{Kind: audit.Server}, Now: s.Now})
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		if err := lockWorkspace(ctx, tx, ws); err != nil {
			return err
		}
		stored, current, err := s.readIdentities(ctx, tx, ws, anchorID, content)
		if err != nil || stored == current {
			return err
		}
		// A move renames the directory before it updates the anchor's path. Its row is visible until it has the lock.
		var moving bool
		if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM file_moves WHERE workspace_id = $1)`, ws.ID).Scan(&moving); err != nil {
			return err
		} else if moving && (stored.VolumeID != "" || current.DirectoryID == "") { // a first identity is valid during a move
			return errMoveInProgress
		}
		replaced := true
		switch {
		case current.DirectoryID == "":
		case stored.VolumeID == "":
			replaced = false
		case stored.VolumeID != current.VolumeID && content == ContentUnknown:
			return ErrContentRequired
		case stored.VolumeID != current.VolumeID:
			replaced = content == ContentDifferent
		}
		_, err = tx.Exec(ctx, `UPDATE anchors SET directory_id = $2, volume_id = $3 WHERE id = $1`,
			anchorID, current.DirectoryID, current.VolumeID)
		if err == nil && replaced {
			err = s.OnReplace.Publish(ctx, AnchorEvent{tx, anchorID})
		}
		return err
	})
}

// readIdentities returns the stored identity of anchorID and the one on disk. They are equal if there is nothing to verify.
func (s *Store) readIdentities(ctx context.Context, q db.Querier, ws account.Workspace, anchorID string, content ContentMatch,
) (stored, current drive.Identity, err error) {
	var directory string
	err = q.QueryRow(ctx, `SELECT path, directory_id, volume_id FROM anchors WHERE id = $1 AND path IS NOT NULL`, anchorID).
		Scan(&directory, &stored.DirectoryID, &stored.VolumeID)
	if errors.Is(err, sql.ErrNoRows) {
		return stored, stored, nil
	} else if err != nil || stored.VolumeID == "" && content != ContentUnknown {
		return stored, stored, err
	}
	if current, err = s.Volume.Drive(ws.Slug).Sub(directory).ReadIdentity(); err != nil {
		err = apperr.Conflict.New("The folder cannot be opened. Check its permissions and any links in its path.")
	}
	return stored, current, err
}
