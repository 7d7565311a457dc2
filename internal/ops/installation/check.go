package installation

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"roost/internal/platform/blob"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

// databaseState is the installation state in a database.
type databaseState struct {
	id          string
	isFinalized bool

	hasWorkspaces, hasBlobs bool // read only while isFinalized is false
}

// mismatchError reports that two stores belong to different installations.
type mismatchError struct{ store, state, otherStore, otherState string }

func (m mismatchError) Error() string {
	return fmt.Sprintf("These are not of one installation: %s has %s, but %s has %s. Correct the setting that is wrong. "+
		"To move an installation, use `roost backup` and `roost restore`.", m.store, m.state, m.otherStore, m.otherState)
}

// Check returns an error that names the settings if the stores belong to different installations. It is read-only.
func (s Stores) Check(ctx context.Context, blobs *blob.Store) error {
	_, err := s.checkWithRetry(ctx, blobs)
	return err
}

// checkWithRetry retries a mismatch once, since another server may have finalized the id between two reads.
func (s Stores) checkWithRetry(ctx context.Context, blobs *blob.Store) (isFinalized bool, err error) {
	isFinalized, err = s.checkOnce(ctx, blobs)
	if _, ok := errors.AsType[mismatchError](err); ok {
		return s.checkOnce(ctx, blobs)
	}
	return isFinalized, err
}

// checkOnce reads the database last, since it is written first.
func (s Stores) checkOnce(ctx context.Context, blobs *blob.Store) (isFinalized bool, err error) {
	m, err := readMarkers(ctx, s.Dir, blobs)
	if err != nil {
		return false, err
	}
	var r databaseState
	err = db.Inspect(ctx, s.getDatabaseConfig(), func(q db.Querier, tables []string) error {
		scanRow := func(table, query string, destinations ...any) error {
			if r.isFinalized || !slices.Contains(tables, table) {
				return nil
			}
			if err := q.QueryRow(ctx, query).Scan(destinations...); !errors.Is(err, sql.ErrNoRows) {
				return err
			}
			return nil
		}
		return errors.Join(
			scanRow("installation", `SELECT id, settled FROM installation`, &r.id, &r.isFinalized),
			scanRow("workspaces", `SELECT EXISTS (SELECT 1 FROM workspaces)`, &r.hasWorkspaces),
			scanRow("revision_blobs", `SELECT EXISTS (SELECT 1 FROM revision_blobs WHERE stored)`, &r.hasBlobs))
	})
	if err != nil {
		return false, err
	}
	if err := s.compareIDs(r, m); err != nil || r.isFinalized {
		return r.isFinalized, err
	}
	return false, s.compareContent(ctx, r, blobs)
}

// compareIDs names the store that differs from the other two first.
func (s Stores) compareIDs(r databaseState, m markers) error {
	isMismatch := func(marker string) bool { return marker != r.id && (marker != "" || r.isFinalized) }
	database, dir, blobs := s.describeStores()
	switch {
	case isMismatch(m.file) && (r.id == "" || m.file != "" && m.file == m.blob):
		return mismatchError{database, describeID(r.id), dir, describeID(m.file)}
	case isMismatch(m.file):
		return mismatchError{dir, describeID(m.file), database, describeID(r.id)}
	case isMismatch(m.blob):
		return mismatchError{blobs, describeID(m.blob), database, describeID(r.id)}
	}
	return nil
}

// compareContent prevents binding existing data that has no id to an empty store.
func (s Stores) compareContent(ctx context.Context, r databaseState, store *blob.Store) error {
	slugs, err := drive.ListSlugs(s.Dir)
	if ignoreNotExist(err) != nil {
		return fmt.Errorf("Cannot read the data directory (ROOST_DATA): %w", err)
	}
	database, dir, blobs := s.describeStores()
	switch {
	case len(slugs) > 0 && !r.hasWorkspaces:
		return mismatchError{database, "no workspaces", dir, "drives"}
	case errors.Is(err, fs.ErrNotExist) && r.hasWorkspaces:
		return mismatchError{dir, "no drives", database, "workspaces"}
	case !r.hasBlobs:
		return nil
	}
	if store != nil {
		for _, err := range store.List(ctx, "") {
			return err
		}
	}
	return mismatchError{blobs, "no blobs", database, "revisions"}
}

func (s Stores) describeStores() (database, dir, blobs string) {
	describeLocation := func(setting, value string) string {
		if value == "" {
			return "in the data directory (" + setting + " is not set)"
		}
		return "at " + setting
	}
	return "the database " + describeLocation("ROOST_DATABASE_URL", s.DatabaseURL),
		"the data directory " + s.Dir + " (ROOST_DATA)",
		"the blob store " + describeLocation("ROOST_BLOB_URL", s.BlobURL)
}

func describeID(id string) string {
	if id == "" {
		return "no installation id"
	}
	return fmt.Sprintf("the installation id %.40q", id)
}
