package backup

import (
	"archive/tar"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"roost/internal/ops/installation"
	"roost/internal/platform/blob"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
	"roost/internal/platform/jsonopt"
)

// job is one backup in progress.
type job struct {
	Config
	outputDir    string       // the archive's directory
	live         *db.Snapshot // released, so each query sees the current state
	snapshot     *db.Snapshot
	tree         *tree
	blobs        *blobCopier
	snapshotHook func() // test hook, called just before and after each snapshot

	directoryStates             map[string]directoryState // the states from before their directories were last read
	requiredBlobs, missingBlobs []string                  // the snapshot's blobs, and those of them that are missing from the store
	summary                     Summary
}

// Create atomically writes an archive of the installation, whose servers may be running, to a new file with mode 0600. It
// includes the vault key only if withKey is set.
func Create(ctx context.Context, config Config, file string, withKey bool) (Summary, error) {
	return createArchive(ctx, config, file, withKey, func() {})
}

func createArchive(ctx context.Context, config Config, file string, withKey bool, snapshotHook func()) (Summary, error) {
	if err := config.checkSource(); err != nil {
		return Summary{}, err
	}
	if err := config.checkDestination(file); err != nil {
		return Summary{}, err
	}
	j := &job{Config: config, outputDir: filepath.Dir(file), summary: Summary{HasKey: withKey}, snapshotHook: snapshotHook}
	temp, err := os.CreateTemp(j.outputDir, ".roost-backup-*")
	if err != nil {
		return Summary{}, fmt.Errorf("Cannot write %s: %w", file, err)
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	if err := j.writeArchive(ctx, temp); ctx.Err() != nil {
		return Summary{}, fmt.Errorf("The backup was interrupted, and no archive was written: %w", ctx.Err())
	} else if err != nil {
		return Summary{}, err
	}
	if err := errors.Join(temp.Sync(), temp.Close(), config.checkDestination(file)); err != nil {
		return Summary{}, err
	}
	if err := os.Rename(temp.Name(), file); err != nil {
		return Summary{}, err
	}
	return j.summary, drive.SyncAndClose(os.Open(j.outputDir))
}

func (s Config) checkSource() error {
	if err := CheckRestored(s.Dir); err != nil {
		return err
	}
	info, err := os.Stat(filepath.Join(s.Dir, drivesDir))
	if err != nil {
		return fmt.Errorf("%s is not a Roost server's data directory (--data, ROOST_DATA): %w", s.Dir, err)
	}
	if owner := info.Sys().(*syscall.Stat_t).Uid; os.Geteuid() == 0 && owner != 0 {
		return fmt.Errorf("Run the backup as the server's user (%d). As root it would make lock files that the server cannot open.", owner)
	}
	if _, err := os.Stat(filepath.Join(s.Dir, blobsDir)); err != nil && s.BlobURL == "" {
		return fmt.Errorf("ROOST_BLOB_URL is not set, and the data directory has no blobs: %w", err)
	}
	return nil
}

func (s Config) checkDestination(file string) error {
	if _, err := os.Lstat(file); err == nil {
		return fmt.Errorf("%s already exists, and a backup replaces nothing. Give another name.", file)
	}
	dir, err := resolveAbsolutePath(filepath.Dir(file))
	if err != nil {
		return fmt.Errorf("Cannot write %s: %w", file, err)
	}
	dataDir, err := resolveAbsolutePath(s.Dir)
	for _, baseDir := range []string{draftsDir, drivesDir, workDir, blobsDir} {
		if strings.HasPrefix(dir+"/", filepath.Join(dataDir, baseDir)+"/") {
			return fmt.Errorf("%s is among the files that it would hold, where users could read it. Put it elsewhere.", file)
		}
	}
	return err
}

func resolveAbsolutePath(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

func (j *job) writeArchive(ctx context.Context, output io.Writer) error {
	store, err := blob.Open(ctx, j.Dir, j.BlobURL)
	if err != nil {
		return err
	}
	defer store.Close()
	stores := installation.Stores{Dir: j.Dir, DatabaseURL: j.DatabaseURL, BlobURL: j.BlobURL}
	if err := stores.Check(ctx, store); err != nil {
		return err
	}
	for _, s := range []**db.Snapshot{&j.live, &j.snapshot} {
		if *s, err = db.OpenSnapshot(ctx, j.getDatabaseConfig()); err != nil {
			return err
		}
		defer (*s).Close()
		(*s).Release(ctx)
	}
	m, err := j.newManifest(ctx)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(j.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	out, err := newWriter(output)
	if err != nil {
		return err
	}
	j.tree = &tree{root: root, out: out, rootNode: node{children: map[string]*node{}}, copied: map[contentIdentity]string{}}
	j.blobs = &blobCopier{store: store, out: out, spoolDir: j.outputDir, copied: map[string]string{}}
	if err := j.copyAll(ctx, out); err != nil {
		return err
	}
	m.Summary = j.summary
	body, err := json.Marshal(m, jsonopt.Stable)
	if err != nil {
		return err
	}
	return errors.Join(out.addMember(manifestName, body), out.close())
}

func (j *job) newManifest(ctx context.Context) (m manifest, err error) {
	if err := j.live.QueryRow(ctx, `SELECT sealed FROM vault_proof`).Scan(&m.Proof); err != nil {
		return m, fmt.Errorf("reading the database's record of its vault key: %w", err)
	}
	if !j.summary.HasKey {
		return m, nil
	}
	if err := checkKey(ctx, m.Proof, j.Dir, j.SecretKey); err != nil {
		return m, err
	}
	if m.Key = j.SecretKey; m.Key == "" {
		key, err := fs.ReadFile(os.DirFS(j.Dir), KeyFile)
		m.Key = string(key)
		return m, err
	}
	return m, nil
}

func (j *job) copyAll(ctx context.Context, out *writer) error {
	// The first pass may take hours. The second minimizes the work that remains while the drives are locked.
	for range 2 {
		if err := j.copyChanges(ctx); err != nil {
			return err
		}
	}
	listedKeys, err := j.blobs.listKeys(ctx)
	if err != nil {
		return err
	}
	if err := j.takeConsistentSnapshot(ctx); err != nil {
		return err
	}
	if err := j.snapshot.Detach(ctx, j.outputDir); err != nil {
		return err
	}
	if err := j.finishBlobs(ctx, listedKeys); err != nil {
		return err
	}
	if err := j.removeOrphans(ctx); err != nil {
		return err
	}
	if err := j.tree.writeHeaders(&j.tree.rootNode, "", &j.summary); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(j.blobs.copied)) {
		link := tar.Header{Typeflag: tar.TypeLink, Name: blobsDir + "/" + key, Linkname: j.blobs.copied[key], Mode: 0o600}
		if err := out.tar.WriteHeader(&link); err != nil {
			return err
		}
		j.summary.BlobCount++
	}
	j.summary.RowCount, err = out.addRows(ctx, j.snapshot)
	return err
}

// finishBlobs retains the blobs that the snapshot requires, and adds any others that existed both before and after it, such
// as incomplete vectors.
func (j *job) finishBlobs(ctx context.Context, listedKeys []string) error {
	if len(j.missingBlobs) > 0 && len(j.missingBlobs) == len(j.requiredBlobs) {
		return fmt.Errorf("The blob store has none of the database's %d blobs. Set ROOST_BLOB_URL as the server has it.", len(j.missingBlobs))
	}
	for _, key := range j.missingBlobs {
		j.summary.Warnings = append(j.summary.Warnings, fmt.Sprintf("The blob store has lost %s.", key))
	}
	requiredBlobs := newSet(j.requiredBlobs)
	maps.DeleteFunc(j.blobs.copied, func(key, _ string) bool { return !requiredBlobs[key] })
	_, err := j.blobs.copyBlobs(ctx, listedKeys)
	return err
}
