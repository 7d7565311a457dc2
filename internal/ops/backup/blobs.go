package backup

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"roost/internal/platform/blob"
	"roost/internal/platform/db"
)

// listRequiredBlobs lists the blobs that rows refer to. Each is immutable, and was complete before its row committed.
func listRequiredBlobs(ctx context.Context, q db.Querier) ([]string, error) {
	return db.Collect(ctx, q, db.ScanValue[string], `
		SELECT blob_key FROM revision_blobs WHERE stored
		UNION SELECT blob_key FROM knowledge_files WHERE blob_key IS NOT NULL
		UNION SELECT text_key || '+' || embedder FROM knowledge_vectors
		      WHERE complete AND text_key IN (SELECT blob_key FROM knowledge_files)`)
}

// blobCopier copies blobs into an archive, each once.
type blobCopier struct {
	store    *blob.Store
	out      *writer
	spoolDir string // a directory for blobs too large for memory

	mu     sync.Mutex
	copied map[string]string // members, by key
}

func (c *blobCopier) listKeys(ctx context.Context) (keys []string, err error) {
	for key, err := range c.store.List(ctx, "") {
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// copyBlobs copies keys, and returns those that are missing from the store.
func (c *blobCopier) copyBlobs(ctx context.Context, keys []string) (missing []string, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrency)
	for _, key := range keys {
		c.mu.Lock()
		_, isCopied := c.copied[key]
		c.mu.Unlock()
		if isCopied {
			continue
		}
		group.Go(func() error {
			member, err := c.copyBlob(ctx, key)
			c.mu.Lock()
			defer c.mu.Unlock()
			if err == nil {
				c.copied[key] = member
			} else if errors.Is(err, fs.ErrNotExist) {
				missing, err = append(missing, key), nil
			}
			return err
		})
	}
	err = group.Wait()
	return missing, err
}

// copyBlob reads a blob to its end first, since a member starts with its size.
func (c *blobCopier) copyBlob(ctx context.Context, key string) (member string, err error) {
	r, err := c.store.Open(ctx, key)
	if err != nil {
		return "", err
	}
	defer r.Close()
	head, err := io.ReadAll(io.LimitReader(r, maxBufferedBlobBytes))
	if err != nil {
		return "", err
	}
	content, size := io.Reader(bytes.NewReader(head)), int64(len(head))
	if size == maxBufferedBlobBytes {
		tail, err := os.CreateTemp(c.spoolDir, ".roost-blob-*")
		if err != nil {
			return "", err
		}
		defer tail.Close()
		if err := os.Remove(tail.Name()); err != nil {
			return "", err
		}
		tailSize, err := io.Copy(tail, contextReader{ctx, r})
		if err != nil {
			return "", err
		}
		content, size = io.MultiReader(content, io.NewSectionReader(tail, 0, tailSize)), size+tailSize
	}
	return c.out.addContent(tar.Header{Size: size, Mode: 0o600}, content)
}
