// Package installation manages the id that binds a database, a data directory and a blob store, so that a wrong setting
// stops a server before it mixes one installation's rows with another's files.
//
// The first start commits the id to the database, writes it to the other two, and then sets installation.settled. The next
// start completes an interrupted one.
package installation

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"

	"roost/internal/platform/blob"
	"roost/internal/platform/db"
	"roost/internal/platform/db/schema"
)

// Stores locates an installation's data.
type Stores struct {
	Dir         string // ROOST_DATA
	DatabaseURL string // ROOST_DATABASE_URL
	BlobURL     string // ROOST_BLOB_URL
}

func (s Stores) getDatabaseConfig() db.Config { return db.Config{Dir: s.Dir, URL: s.DatabaseURL} }

// Open returns the migrated database and the blob store, which the caller must close, and assigns an id to stores that have
// none. It runs Check before it creates or migrates anything. Servers may call it concurrently.
func (s Stores) Open(ctx context.Context) (d *db.DB, blobs *blob.Store, err error) {
	blobs, err = blob.OpenExisting(ctx, s.Dir, s.BlobURL)
	if err != nil && !errors.Is(err, blob.ErrNoStore) {
		return nil, nil, err
	}
	isFinalized, err := s.checkWithRetry(ctx, blobs)
	if err == nil {
		err = os.MkdirAll(s.Dir, 0o700)
	}
	if err == nil {
		d, err = db.Open(ctx, s.getDatabaseConfig(), schema.Migrations)
	}
	if err == nil && blobs == nil {
		blobs, err = blob.Open(ctx, s.Dir, s.BlobURL)
	}
	if err == nil && !isFinalized {
		err = s.finalizeID(ctx, d, blobs)
	}
	if err == nil {
		return d, blobs, nil
	}
	if d != nil {
		err = errors.Join(err, d.Close())
	}
	if blobs != nil {
		err = errors.Join(err, blobs.Close())
	}
	return nil, nil, err
}

// finalizeID writes to the blob store inside a transaction. No server is serving yet, and the row lock ensures that only
// one directory and one bucket get the id when servers with different settings start concurrently.
func (s Stores) finalizeID(ctx context.Context, d *db.DB, blobs *blob.Store) error {
	_, err := d.Exec(ctx, `INSERT INTO installation (one, id, settled) VALUES (1, $1, FALSE) ON CONFLICT DO NOTHING`, rand.Text())
	if err != nil {
		return err
	}
	return d.Write(ctx, func(tx *db.Tx) error {
		var r databaseState
		err := tx.QueryRow(ctx, `UPDATE installation SET settled = settled RETURNING id, settled`).Scan(&r.id, &r.isFinalized)
		if err != nil {
			return err
		}
		m, err := readMarkers(ctx, s.Dir, blobs)
		if err != nil {
			return err
		}
		if err := s.compareIDs(r, m); err != nil || r.isFinalized {
			return err
		}
		if err := m.writeMissing(ctx, s.Dir, blobs, r.id); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `UPDATE installation SET settled = TRUE`)
		return err
	})
}

// RestoreMarker writes the id from the restored blobs, if they have one, to the data directory dir.
func RestoreMarker(ctx context.Context, dir string, blobs *blob.Store) error {
	m, err := readMarkers(ctx, dir, blobs)
	if err != nil || m.blob == "" {
		return err
	}
	return m.writeMissing(ctx, dir, blobs, m.blob)
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
