package backup_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/klauspost/compress/zstd"

	"roost/internal/ops/backup"
	"roost/internal/platform/blob"
	"roost/internal/platform/blob/blobtest"
	"roost/internal/platform/db"
	"roost/internal/platform/db/schema"
	"roost/internal/platform/drive"
	"roost/internal/platform/vault"
)

// seedInstallation creates a database, a key and a file, without a server.
func seedInstallation(t testing.TB, config backup.Config, migrations fs.FS, statements ...string) backup.Config {
	t.Helper()
	requireNoError(t, os.MkdirAll(config.Dir, 0o700))
	d, err := db.Open(t.Context(), getDatabaseConfig(config), migrations)
	requireNoError(t, err)
	defer d.Close()
	_, err = vault.Open(t.Context(), d, config.Dir, config.SecretKey)
	requireNoError(t, err)
	for _, statement := range append([]string{
		`INSERT INTO workspaces (id, slug, name, personal, created_at) VALUES ('w', 'team', 'Team', TRUE, 9007199254740993)`,
		`INSERT INTO anchors (id, workspace_id, path, created_at) VALUES ('a', 'w', 'hr', 1)`,
	}, statements...) {
		_, err := d.Exec(t.Context(), statement)
		requireNoError(t, err)
	}
	_, err = drive.OpenVolume(config.Dir)
	requireNoError(t, err)
	writeFile(t, config, "drives/team/hr/AGENTS.md", "Be kind.", 0o644)
	putBlob(t, config, "other/small", "a blob")
	return config
}

func writeFile(t testing.TB, config backup.Config, name, content string, mode fs.FileMode) string {
	t.Helper()
	name = filepath.Join(config.Dir, name)
	requireNoError(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o750), os.WriteFile(name, []byte(content), mode)))
	return name
}

func putBlob(t testing.TB, config backup.Config, key, content string) {
	t.Helper()
	store, err := blob.Open(t.Context(), config.Dir, config.BlobURL)
	requireNoError(t, err)
	requireNoError(t, errors.Join(store.Put(t.Context(), key, strings.NewReader(content)), store.Close()))
}

// assertEmpty fails unless all stores of config are empty.
func assertEmpty(t *testing.T, config backup.Config) {
	t.Helper()
	if entries, _ := os.ReadDir(config.Dir); len(entries) > 0 {
		t.Errorf("the data directory holds %v", entries)
	}
	if config.DatabaseURL != "" {
		requireNoError(t, db.CheckEmpty(t.Context(), config.DatabaseURL))
	}
	if config.BlobURL != "" {
		blobtest.ForEachBlob(t, config.BlobURL, func(_ *blob.Store, key string) error { return errors.New("the bucket holds " + key) })
	}
}

// editMigrations returns a copy of the migrations that edit has modified.
func editMigrations(t *testing.T, edit func(files fstest.MapFS)) fs.FS {
	names, err := fs.Glob(schema.Migrations, "*.sql")
	requireNoError(t, err)
	files := fstest.MapFS{}
	for _, name := range names {
		data, err := schema.Migrations.ReadFile(name)
		requireNoError(t, err)
		files[name] = &fstest.MapFile{Data: data}
	}
	edit(files)
	return files
}

func TestRestorePreservesFilesRowsAndBlobs(t *testing.T) {
	checkRoundTrip(t, newConfig(t), newConfig(t))
}

func checkRoundTrip(t *testing.T, source, target backup.Config) {
	seedInstallation(t, source, schema.Migrations, // Anchors and replicas refer to each other.
		`INSERT INTO replicas (id, workspace_id, anchor_id, path, origin, share_id, listing_id, user_id, acknowledged_by, once,
		 phase, number, applied_etag, acknowledged_etag, applied_at, created_at)
		 VALUES ('r', 'w', 'a', '007', 'é<"', '', '', 1, 1, FALSE, 'following', 1, '', '', 1, -1)`,
		`UPDATE anchors SET replica_id = 'r'`, `UPDATE user_ids SET last_id = 7`)
	d, err := db.Open(t.Context(), getDatabaseConfig(source), schema.Migrations)
	requireNoError(t, err)
	_, err = d.Exec(t.Context(), `INSERT INTO setup_tokens (token_hash) VALUES ($1), ($2)`, []byte{}, []byte{0, 255})
	requireNoError(t, errors.Join(err, d.Close()))

	large := strings.Repeat("0123456789", 500_000)
	putBlob(t, source, "other/large", large)
	outside := writeFile(t, newLocalConfig(t), "outside", "not for the archive", 0o600)
	script := writeFile(t, source, "drives/team/hr/"+strings.Repeat("long é ", 30), "#!/bin/sh", 0o751)
	agentDir := filepath.Dir(script)
	writeFile(t, source, "drives/team/hr/empty", "", 0o400)
	writeFile(t, source, "work/a/app-1/data/state", "the app's", 0o600)
	requireNoError(t, errors.Join(os.Chtimes(script, time.Time{}, time.Unix(1e9, 123456789)), os.Link(script, agentDir+"/twin"),
		os.Symlink(outside, agentDir+"/out"), os.Symlink("..", agentDir+"/up"), os.Symlink("nowhere", agentDir+"/dangling"), os.Mkdir(agentDir+"/shut", 0o500)))
	excluded := []string{"scratch/x", "locks/x", "cache/x", "work/a/app-1/code/x", "work/a/app-1/installed", "work/erased/x"}
	for _, name := range excluded {
		writeFile(t, source, name, "x", 0o600)
	}
	requireNoError(t, syscall.Mkfifo(filepath.Join(source.Dir, "work/a/pipe"), 0o600))

	file := createBackup(t, source)
	if outputFiles := dumpFiles(t, filepath.Dir(file)); len(outputFiles) != 2 || !strings.Contains(outputFiles[1], " -rw------- ") {
		t.Errorf("wrote %.100q", outputFiles)
	}
	restoreBackup(t, target, file)
	assertEqualLines(t, "rows", dumpRows(t, target), dumpRows(t, source))
	for _, directory := range []string{"/drives", "/work/a/app-1/data"} {
		assertEqualLines(t, directory, dumpFiles(t, target.Dir+directory), dumpFiles(t, source.Dir+directory))
	}
	for _, name := range append(excluded, "work/a/pipe", backup.KeyFile) {
		if _, err := os.Lstat(filepath.Join(target.Dir, name)); err == nil {
			t.Errorf("%s was restored", name)
		}
	}
	store, err := blob.Open(t.Context(), target.Dir, target.BlobURL)
	requireNoError(t, err)
	defer store.Close()
	if actual, err := store.Get(t.Context(), "other/large"); string(actual) != large {
		t.Errorf("the large blob has %d bytes: %v", len(actual), err)
	}
	d, err = db.Open(t.Context(), getDatabaseConfig(target), schema.Migrations)
	requireNoError(t, err)
	defer d.Close()
	if _, err := d.Exec(t.Context(), `UPDATE anchors SET workspace_id = 'none'`); !db.IsForeignKeyViolation(err) {
		t.Errorf("a foreign key no longer holds: %v", err)
	}
}

func TestVaultKeyIsExcludedByDefault(t *testing.T) {
	source, target := newConfig(t), newConfig(t)
	source.SecretKey, target.SecretKey = "", ""
	file := createBackup(t, seedInstallation(t, source, schema.Migrations))
	generated, err := os.ReadFile(filepath.Join(source.Dir, backup.KeyFile))
	requireNoError(t, err)
	if bytes.Contains(decompressFile(t, file), bytes.TrimSpace(generated)) {
		t.Error("the key is in the archive")
	}
	_, err = backup.Restore(t.Context(), target, file)
	assertErrorContains(t, err, "Set ROOST_SECRET_KEY to it, or restore "+filepath.Join(target.Dir, backup.KeyFile))
	wrongKeyConfig := target
	wrongKeyConfig.SecretKey = otherKey
	_, err = backup.Restore(t.Context(), wrongKeyConfig, file)
	assertErrorContains(t, err, "ROOST_SECRET_KEY does not match")
	assertEmpty(t, target)
	writeFile(t, target, backup.KeyFile, string(generated), 0o600)
	restoreBackup(t, target, file)

	file, target = newArchivePath(t), backup.Config{Dir: t.TempDir()}
	_, err = backup.Create(t.Context(), source, file, true)
	requireNoError(t, err)
	restoreBackup(t, target, file)
	if actual, err := os.ReadFile(filepath.Join(target.Dir, backup.KeyFile)); !bytes.Equal(actual, generated) {
		t.Errorf("the key was not restored: %v", err)
	}
}

func decompressFile(t *testing.T, file string) []byte {
	data, err := os.ReadFile(file)
	requireNoError(t, err)
	decoder, err := zstd.NewReader(nil)
	requireNoError(t, err)
	defer decoder.Close()
	data, err = decoder.DecodeAll(data, nil)
	requireNoError(t, err)
	return data
}

// editArchive returns a valid archive in which old is replaced by replacement, of the same length.
func editArchive(t *testing.T, file, old, replacement string) []byte {
	encoder, err := zstd.NewWriter(nil)
	requireNoError(t, err)
	return encoder.EncodeAll(bytes.Replace(decompressFile(t, file), []byte(old), []byte(replacement), 1), nil)
}

func TestInvalidArchiveLeavesTargetUnchanged(t *testing.T) {
	file, target := createBackup(t, seedInstallation(t, newConfig(t), schema.Migrations)), newConfig(t)
	archive, err := os.ReadFile(file)
	requireNoError(t, err)
	damaged := bytes.Clone(archive)
	damaged[len(damaged)-1] ^= 1
	for expectedError, content := range map[string][]byte{
		"truncated":          archive[:len(archive)-1],
		"damaged":            damaged,
		"not a Roost backup": []byte("some other file altogether"),
		"newer Roost's":      editArchive(t, file, "roost-backup 1", "roost-backup 2"),
		"was undone":         editArchive(t, file, `["a","w"`, `["a","x"`), // a foreign key fails, when all else is written
	} {
		_, err := backup.Restore(t.Context(), target, writeFile(t, newLocalConfig(t), "bad", string(content), 0o600))
		assertErrorContains(t, err, expectedError)
		assertEmpty(t, target)
	}
	restoreBackup(t, target, file)

	before := dumpFiles(t, target.Dir)
	_, err = backup.Restore(t.Context(), target, file)
	assertErrorContains(t, err, target.Dir+" is not empty")
	assertEqualLines(t, "files", dumpFiles(t, target.Dir), before)
}

func TestInterruptedRestoreBlocksStartUntilRetried(t *testing.T) {
	source, target := seedInstallation(t, newConfig(t), schema.Migrations), newConfig(t)
	for _, name := range []string{"restore.unfinished", "roost.db", "drives/team/half"} {
		writeFile(t, target, name, "half", 0o600)
	}
	assertErrorContains(t, backup.CheckRestored(target.Dir), "has not finished")
	restoreBackup(t, target, createBackup(t, source))
	requireNoError(t, backup.CheckRestored(target.Dir))
	assertEqualLines(t, "files", dumpFiles(t, target.Dir+"/drives"), dumpFiles(t, source.Dir+"/drives"))
}

func TestRestoreMigratesOlderSchemaAndRejectsNewer(t *testing.T) {
	newer := editMigrations(t, func(files fstest.MapFS) {
		files["9999_future.sql"] = &fstest.MapFile{Data: []byte("-- +goose Up\nCREATE TABLE future (id TEXT);")}
	})
	target := newConfig(t)
	_, err := backup.Restore(t.Context(), target, createBackup(t, seedInstallation(t, newConfig(t), newer)))
	assertErrorContains(t, err, "version 9999")
	assertEmpty(t, target)

	older := editMigrations(t, func(files fstest.MapFS) {
		for name := range files {
			if name > "0017" { // which adds columns to anchors
				delete(files, name)
			}
		}
	})
	if summary := restoreBackup(t, target, createBackup(t, seedInstallation(t, newConfig(t), older))); summary.SchemaVersion != 16 {
		t.Errorf("the archive's schema is %d", summary.SchemaVersion)
	}
	tables := []string{"workspaces", "anchors", "replicas"}
	assertEqualLines(t, "rows", dumpRows(t, target, tables...), dumpRows(t, seedInstallation(t, newConfig(t), schema.Migrations), tables...))
}

func TestFailedBackupWritesNothing(t *testing.T) {
	source, file := seedInstallation(t, newConfig(t), schema.Migrations), newArchivePath(t)
	tryBackup := func(config backup.Config, file string) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err := backup.CreateWithHook(ctx, config, file, true, cancel)
		return err
	}
	wrongKeyConfig := source
	wrongKeyConfig.SecretKey = otherKey
	assertErrorContains(t, tryBackup(wrongKeyConfig, file), "ROOST_SECRET_KEY does not match")
	assertErrorContains(t, tryBackup(newLocalConfig(t), file), "not a Roost server's data directory")
	assertErrorContains(t, tryBackup(source, source.Dir+"/drives/team/hr/AGENTS.md"), "already exists")
	assertErrorContains(t, tryBackup(source, source.Dir+"/drives/team/backup"), "users could read it")
	assertErrorContains(t, tryBackup(source, file+"/no/such/folder"), "Cannot write")
	assertErrorContains(t, tryBackup(source, file), "canceled")

	insertMissingBlob := `INSERT INTO revision_blobs (blob_key, workspace_id, hash, stored) VALUES ('revisions/lost', 'w', 'h', TRUE)`
	_, err := backup.Create(t.Context(), seedInstallation(t, newConfig(t), schema.Migrations, insertMissingBlob), file, false)
	assertErrorContains(t, err, "ROOST_BLOB_URL")
	assertEmpty(t, backup.Config{Dir: filepath.Dir(file)})
}
