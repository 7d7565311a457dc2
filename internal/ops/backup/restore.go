package backup

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"roost/internal/ops/installation"
	"roost/internal/platform/blob"
	"roost/internal/platform/db"
	"roost/internal/platform/db/schema"
	"roost/internal/platform/drive"
)

// markerFile exists in the data directory for the whole duration of a restore's writes. It contains a digest of
// ROOST_BLOB_URL, by which a retry recognizes the previous attempt's blobs.
const markerFile = "restore.unfinished"

// restoredEntries lists what a restore creates in the data directory, except the key and the marker.
var restoredEntries = []string{draftsDir, drivesDir, workDir, blobsDir, "scratch", "roost.db", "roost.db-journal", installation.MarkerName}

// CheckRestored returns an error if a restore into dir is in progress or was interrupted.
func CheckRestored(dir string) error {
	if _, err := os.Lstat(filepath.Join(dir, markerFile)); err == nil {
		return fmt.Errorf("A restore into %s has not finished. Wait for it, or run `roost restore` again.", dir)
	}
	return nil
}

// restoreJob is one restore in progress.
type restoreJob struct {
	Config
	*index
	archive  *os.File
	bucket   *blob.Store // nil unless BlobURL is set
	writeKey bool        // the archive has the only available key
}

// Restore loads the archive file into an empty installation, and migrates it. It writes nothing until it has verified the
// whole archive and the vault key. On a later failure it rolls back; if that fails too, no server starts there until
// another restore has succeeded.
func Restore(ctx context.Context, config Config, file string) (Summary, error) {
	archive, err := os.Open(file)
	if err != nil {
		return Summary{}, fmt.Errorf("Cannot read the backup: %w", err)
	}
	defer archive.Close()
	if info, err := archive.Stat(); err != nil || !info.Mode().IsRegular() {
		return Summary{}, fmt.Errorf("%s is not an ordinary file. A restore reads its archive twice.", file)
	}
	r := &restoreJob{Config: config, archive: archive}
	if config.BlobURL != "" {
		if r.bucket, err = blob.Open(ctx, config.Dir, config.BlobURL); err != nil {
			return Summary{}, err
		}
		defer r.bucket.Close()
	}
	if err := r.checkPreconditions(ctx); err != nil {
		return Summary{}, err
	}
	if err := r.writeWithRollback(ctx); err != nil {
		return Summary{}, err
	}
	d, err := db.Open(ctx, config.getDatabaseConfig(), schema.Migrations)
	if err != nil {
		return Summary{}, fmt.Errorf("The backup is restored, but not migrated, which a server will try again: %w", err)
	}
	return r.Summary, d.Close()
}

func (r *restoreJob) checkPreconditions(ctx context.Context) (err error) {
	if err := r.checkDir(); err != nil {
		return err
	}
	if r.DatabaseURL != "" {
		if err := db.CheckEmpty(ctx, r.DatabaseURL); err != nil {
			return err
		}
	}
	if r.index, err = inspectArchive(ctx, r.archive); err != nil {
		return fmt.Errorf("Cannot restore %s: %w. Nothing was written.", r.archive.Name(), err)
	}
	if latestVersion, err := db.GetLatestVersion(schema.Migrations); err != nil {
		return err
	} else if r.SchemaVersion > latestVersion {
		return fmt.Errorf("The backup's schema is at version %d, and this Roost knows only %d. Restore it with a newer Roost.",
			r.SchemaVersion, latestVersion)
	}
	key := r.SecretKey
	if _, err := os.Lstat(filepath.Join(r.Dir, KeyFile)); key == "" && err != nil && r.HasKey {
		key, r.writeKey = r.Key, true
	}
	if err := checkKey(ctx, r.Proof, r.Dir, key); err != nil {
		return fmt.Errorf("The backup needs the vault key of the server that it was taken from. %w", err)
	}
	return r.checkBucket(ctx)
}

func (r *restoreJob) checkDir() error {
	entries, err := os.ReadDir(r.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("Cannot use the data directory: %w", err)
	}
	archive, err := r.archive.Stat()
	allowed := []string{KeyFile, "cache", "lost+found"}
	if CheckRestored(r.Dir) != nil {
		allowed = append(append(allowed, markerFile), restoredEntries...)
	}
	for _, e := range entries {
		if info, _ := e.Info(); !slices.Contains(allowed, e.Name()) && !os.SameFile(info, archive) {
			return fmt.Errorf("The data directory %s is not empty: it holds %s. Give a new one (--data, ROOST_DATA).", r.Dir, e.Name())
		}
	}
	return err
}

func (r *restoreJob) getMarkerContent() []byte {
	return fmt.Appendf(nil, "%x\n", sha256.Sum256([]byte(r.BlobURL)))
}

func (r *restoreJob) checkBucket(ctx context.Context) error {
	if r.bucket == nil {
		return nil
	}
	previousMarker, _ := os.ReadFile(filepath.Join(r.Dir, markerFile))
	isRetry := slices.Equal(previousMarker, r.getMarkerContent())
	for key, err := range r.bucket.List(ctx, "") {
		if err != nil {
			return err
		} else if !isRetry || r.kinds[blobsDir+"/"+key] == 0 {
			return fmt.Errorf("The bucket at ROOST_BLOB_URL is not empty: it holds %s. Give another bucket or prefix.", key)
		}
	}
	return nil
}

func (r *restoreJob) writeWithRollback(ctx context.Context) error {
	if err := os.MkdirAll(r.Dir, 0o700); err != nil {
		return err
	}
	// The lock is on the directory, since the marker is temporary. Another restore may have finished since the check.
	lock := flock.New(r.Dir, flock.SetFlag(os.O_RDONLY))
	if locked, err := lock.TryLock(); err == nil && !locked { // Some network file systems lock no directories.
		return fmt.Errorf("Another restore is writing to %s.", r.Dir)
	}
	defer lock.Close()
	if err := r.checkDir(); err != nil {
		return err
	}
	root, err := os.OpenRoot(r.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := writeSynced(root, markerFile, r.getMarkerContent()); err != nil {
		return err
	}
	if err = r.clearDataDir(); err == nil {
		err = r.writeData(ctx, root)
	}
	if err != nil {
		if undoErr := r.rollBack(context.WithoutCancel(ctx), root); undoErr != nil {
			return fmt.Errorf("The restore failed: %w\nNo server will start in %s until it is run again, "+
				"since it could not be undone: %w", err, r.Dir, undoErr)
		}
		return fmt.Errorf("The restore failed, and was undone: %w", err)
	}
	return errors.Join(root.Remove(markerFile), drive.SyncAndClose(root.Open(".")))
}

func writeSynced(root *os.Root, name string, content []byte) error {
	if err := root.WriteFile(name, content, 0o600); err != nil {
		return err
	}
	return errors.Join(drive.SyncAndClose(root.Open(name)), drive.SyncAndClose(root.Open(".")))
}

// writeData commits the database last, since that is the one irreversible step.
func (r *restoreJob) writeData(ctx context.Context, root *os.Root) error {
	loader, err := db.BeginLoad(ctx, r.getDatabaseConfig(), schema.Migrations, r.SchemaVersion)
	if err != nil {
		return err
	}
	defer loader.Close()
	u := unpacker{index: r.index, root: root, store: r.bucket, loader: loader}
	if u.store == nil {
		if u.store, err = blob.Open(ctx, r.Dir, ""); err != nil {
			return err
		}
		defer u.store.Close()
	}
	if _, err := r.archive.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := u.unpackArchive(ctx, r.archive); err != nil {
		return err
	}
	if err := installation.RestoreMarker(ctx, r.Dir, u.store); err != nil {
		return err
	}
	if r.writeKey {
		if err := writeSynced(root, KeyFile, []byte(strings.TrimSpace(r.Key)+"\n")); err != nil {
			return err
		}
	}
	if loader.SanitizedCount > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf(
			"In %d texts, U+FFFD replaced NUL or invalid UTF-8, which PostgreSQL cannot hold.", loader.SanitizedCount))
	}
	return loader.Commit(ctx)
}

// clearDataDir removes what this attempt or the previous one wrote to the data directory.
func (r *restoreJob) clearDataDir() error {
	volume, err := drive.OpenVolume(r.Dir)
	if err != nil {
		return err
	}
	// drive.Dir can remove read-only directories.
	for _, baseDir := range []drive.Dir{volume.Drafts(), volume.Drive("."), volume.Work()} {
		entries, _ := fs.ReadDir(baseDir, ".") // If that fails, so does the removal below.
		for _, e := range entries {
			err = errors.Join(err, baseDir.RemoveAll(e.Name()))
		}
	}
	for _, name := range restoredEntries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(r.Dir, name)))
	}
	return err
}

func (r *restoreJob) rollBack(ctx context.Context, root *os.Root) error {
	if r.DatabaseURL != "" { // A commit whose response was lost may have succeeded, and its rows need the files and blobs.
		if err := db.CheckEmpty(ctx, r.DatabaseURL); err != nil {
			return err
		}
	}
	for name := range r.kinds {
		if key, isBlob := parseBlobKey(name); isBlob && r.bucket != nil {
			if err := r.bucket.Delete(ctx, key); err != nil && !errors.Is(err, fs.ErrInvalid) {
				return err
			}
		}
	}
	if err := r.clearDataDir(); err != nil {
		return err
	}
	if r.writeKey {
		if err := root.RemoveAll(KeyFile); err != nil {
			return err
		}
	}
	return root.Remove(markerFile)
}
