package revision

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"roost/internal/agent"
	"roost/internal/platform/db"
	"roost/internal/platform/job"
)

const (
	batchSize       = 128 // blobs in one transaction
	maxParallelPuts = 8
)

// blobSource is content to store, with its hash.
type blobSource struct {
	hash string
	size int64
	open func() (io.ReadCloser, error)
}

// A blobOwner references blobs of one workspace. It is an anchor or a pin.
type blobOwner struct{ workspaceID, id, insertQuery string }

const (
	insertHold = `INSERT INTO revision_holds (anchor_id, blob_key) VALUES ($1, $2) ON CONFLICT DO NOTHING`
	insertPin  = `INSERT INTO revision_pins (pin, blob_key) VALUES ($1, $2) ON CONFLICT DO NOTHING`
)

func newAnchorOwner(a agent.Agent) blobOwner {
	return blobOwner{a.Workspace.ID, a.Anchor.ID, insertHold}
}

// storeBlobs references each of sources from owner, and writes those that are missing from its workspace. References are
// inserted first, so that cleanup cannot delete a blob about to be used, and a crash leaves no untracked blob.
func (h *History) storeBlobs(ctx context.Context, owner blobOwner, sources []blobSource) error {
	// Sorted by hash, so that concurrent transactions cannot deadlock.
	slices.SortFunc(sources, func(a, b blobSource) int { return strings.Compare(a.hash, b.hash) })
	sources = slices.CompactFunc(sources, func(a, b blobSource) bool { return a.hash == b.hash })
	for batch := range slices.Chunk(sources, batchSize) {
		missing, err := h.addReferences(ctx, owner, batch)
		if err != nil {
			return err
		}
		var puts errgroup.Group
		puts.SetLimit(maxParallelPuts)
		var byteCount int64
		for key, c := range missing {
			byteCount += c.size
			puts.Go(func() error { return h.putBlob(ctx, key, c) })
		}
		if err := puts.Wait(); err != nil {
			return err
		}
		// A revision is never rejected by the quota: it may become the only copy of a file.
		if err := h.Quota.Charge(ctx, owner.workspaceID, byteCount); err != nil {
			return err
		}
	}
	return nil
}

// addReferences references batch from owner, and returns the sources that are not stored yet, by blob key.
func (h *History) addReferences(ctx context.Context, owner blobOwner, batch []blobSource) (map[string]blobSource, error) {
	missing := map[string]blobSource{}
	return missing, h.DB.Write(ctx, func(tx *db.Tx) error {
		for _, c := range batch {
			key, stored := path.Join("revisions", owner.workspaceID, c.hash+"-"+rand.Text()[:8]), false
			// The no-op update locks the row against cleanup and returns it.
			err := tx.QueryRow(ctx, `
				INSERT INTO revision_blobs (blob_key, workspace_id, hash) VALUES ($1, $2, $3)
				ON CONFLICT (workspace_id, hash) DO UPDATE SET stored = revision_blobs.stored RETURNING blob_key, stored`,
				key, owner.workspaceID, c.hash).Scan(&key, &stored)
			if err != nil {
				return err
			}
			if _, err := tx.Exec(ctx, owner.insertQuery, owner.id, key); err != nil {
				return err
			}
			if !stored {
				missing[key] = c
			}
		}
		return nil
	})
}

func (h *History) putBlob(ctx context.Context, key string, c blobSource) error {
	r, err := c.open()
	if err != nil {
		return err
	}
	defer r.Close()
	if err := h.Blobs.Put(ctx, key, &verifyingReader{r, sha256.New(), c.hash}); errors.Is(err, errConcurrentChange) {
		return errConcurrentChange
	} else if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	rowCount, err := h.DB.Exec(ctx, `UPDATE revision_blobs SET stored = TRUE, size = $2 WHERE blob_key = $1`, key, c.size)
	if err == nil && rowCount == 0 { // the anchor and its blobs were deleted during the write
		return errors.Join(errConcurrentChange, h.Blobs.Delete(ctx, key))
	}
	return err
}

// verifyingReader fails at EOF unless the data has expectedHash, so a blob's content always matches its key.
type verifyingReader struct {
	r            io.Reader
	hasher       hash.Hash
	expectedHash string
}

func (v *verifyingReader) Read(p []byte) (int, error) {
	n, err := v.r.Read(p)
	v.hasher.Write(p[:n])
	if err == io.EOF && hex.EncodeToString(v.hasher.Sum(nil)) != v.expectedHash {
		err = errConcurrentChange
	}
	return n, err
}

func (h *History) openBlob(ctx context.Context, workspaceID, hash string) (io.ReadCloser, error) {
	var key string
	err := h.DB.QueryRow(ctx, `SELECT blob_key FROM revision_blobs WHERE workspace_id = $1 AND hash = $2`,
		workspaceID, hash).Scan(&key)
	if err != nil {
		return nil, err
	}
	return h.Blobs.Open(ctx, key)
}

func (h *History) readBlob(ctx context.Context, workspaceID, hash string) ([]byte, error) {
	r, err := h.openBlob(ctx, workspaceID, hash)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// NewCleanupJob returns the job that runs DeleteUnreferencedBlobs while any blob is unreferenced.
func (h *History) NewCleanupJob() job.Kind {
	return job.NewSingleton("delete_unreferenced_blobs",
		`SELECT 1 FROM revision_holds WHERE anchor_id IS NULL UNION ALL SELECT 1 FROM revision_trash`, nil, h.DeleteUnreferencedBlobs)
}

// DeleteUnreferencedBlobs deletes the blobs that no history or pin references. A no-op costs two indexed reads.
func (h *History) DeleteUnreferencedBlobs(ctx context.Context) error {
	err := h.drainKeys(ctx, `SELECT blob_key FROM revision_holds WHERE anchor_id IS NULL LIMIT $1`, func(keys []string) error {
		return h.execForEachKey(ctx, keys,
			`UPDATE revision_blobs SET stored = stored WHERE blob_key = $1`, // waits for a concurrent addReferences
			`DELETE FROM revision_holds WHERE blob_key = $1 AND anchor_id IS NULL`,
			`INSERT INTO revision_trash (blob_key) SELECT blob_key FROM revision_blobs
			 WHERE blob_key = $1 AND NOT EXISTS (SELECT 1 FROM revision_holds WHERE blob_key = $1)
			 AND NOT EXISTS (SELECT 1 FROM revision_pins WHERE blob_key = $1)`,
			`DELETE FROM revision_blobs WHERE blob_key IN (SELECT blob_key FROM revision_trash WHERE blob_key = $1)`)
	})
	if err != nil {
		return err
	}
	return h.drainKeys(ctx, `SELECT blob_key FROM revision_trash LIMIT $1`, func(keys []string) error {
		for _, key := range keys {
			if err := h.Blobs.Delete(ctx, key); err != nil {
				return err
			}
		}
		return h.execForEachKey(ctx, keys, `DELETE FROM revision_trash WHERE blob_key = $1`)
	})
}

// drainKeys calls handle with sorted batches of the keys that query returns, until it returns none.
func (h *History) drainKeys(ctx context.Context, query string, handle func(keys []string) error) error {
	for {
		keys, err := db.Collect(ctx, h.DB, db.ScanValue[string], query, batchSize)
		if err != nil || len(keys) == 0 {
			return err
		}
		slices.Sort(keys)
		if err := handle(keys); err != nil {
			return err
		}
	}
}

// execForEachKey runs the statements for each key, in one transaction.
func (h *History) execForEachKey(ctx context.Context, keys []string, statements ...string) error {
	return h.DB.Write(ctx, func(tx *db.Tx) error {
		for _, key := range keys {
			for _, statement := range statements {
				if _, err := tx.Exec(ctx, statement, key); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
