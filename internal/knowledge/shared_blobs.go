package knowledge

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"

	"roost/internal/platform/db"
)

// ShareBlobs lets anchor reuse originWorkspace's text and vectors for the documents with the SHA-256 hashes, which were
// copied from there. Other documents are indexed in their own workspace, so that guessing content reveals nothing about
// another workspace.
func ShareBlobs(ctx context.Context, tx *db.Tx, anchor, originWorkspace string, hashes []string) error {
	for _, hash := range hashes {
		_, err := tx.Exec(ctx, `INSERT INTO knowledge_loans (anchor_id, hash, lender) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			anchor, hash, originWorkspace)
		if err != nil {
			return err
		}
	}
	return nil
}

// findOriginWorkspace returns the workspace whose blobs the document with content data shares, or "" if none.
func (l *IndexManager) findOriginWorkspace(ctx context.Context, f Source, data []byte) (originWorkspace string, err error) {
	if f.OriginWorkspace != "" {
		return f.OriginWorkspace, nil
	}
	err = l.cfg.DB.QueryRow(ctx, `SELECT lender FROM knowledge_loans WHERE anchor_id = $1 AND hash = $2`,
		f.Anchor, fmt.Sprintf("%x", sha256.Sum256(data))).Scan(&originWorkspace)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return originWorkspace, err
}
