package revision

import (
	"context"
	"errors"
	"io/fs"
	"strconv"

	"roost/internal/agent"
	"roost/internal/platform/db"
)

// BackfillSizes records the size of each stored blob whose row has none, so that the quota counts it.
func (h *History) BackfillSizes(ctx context.Context) error {
	keys, err := db.Collect(ctx, h.DB, db.ScanValue[string], `SELECT blob_key FROM revision_blobs WHERE stored AND size IS NULL`)
	if err != nil {
		return err
	}
	for _, key := range keys {
		size, err := h.Blobs.GetSize(ctx, key)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if _, err := h.DB.Exec(ctx, `UPDATE revision_blobs SET size = $2 WHERE blob_key = $1`, key, size); err != nil {
			return err
		}
	}
	return nil
}

// reserveRollback reserves the bytes by which a rollback from state s to revision target grows the directory of agent a. It
// returns an apperr.NotFound if target has been pruned since the caller found it.
func (h *History) reserveRollback(ctx context.Context, a agent.Agent, s historyState, target Revision) error {
	target, err := h.Find(ctx, a, strconv.FormatInt(target.Number, 10))
	if err != nil {
		return err
	}
	growth := target.Summary.Bytes
	if h.Agents.GetDirectory(a).Exists() {
		head, err := h.getByNumber(ctx, a, s.head)
		if err != nil {
			return err
		}
		growth -= head.Summary.Bytes
	}
	if growth <= 0 {
		return nil
	}
	return h.Quota.Reserve(ctx, a.Workspace, growth)
}
