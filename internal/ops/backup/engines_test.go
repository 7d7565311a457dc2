//go:build services

package backup_test

import (
	"strings"
	"testing"

	"roost/internal/ops/backup"
	"roost/internal/platform/db/schema"
)

// newClusterConfig returns an empty installation on PostgreSQL and S3.
func newClusterConfig(t testing.TB) backup.Config {
	config := newConfig(t)
	if config.DatabaseURL == "" || config.BlobURL == "" {
		t.Fatal("set ROOST_TEST_DATABASE_URL and ROOST_TEST_BLOB_URL")
	}
	return config
}

func TestRestoreFromSQLiteToPostgreSQLAndS3(t *testing.T) {
	checkBackupUnderLoad(t, newLocalConfig(t), newClusterConfig(t))
	checkRoundTrip(t, newLocalConfig(t), newClusterConfig(t))
	checkInstallationID(t, newLocalConfig(t), newClusterConfig(t))
	checkBackupKeepsPendingTrainings(t, newLocalConfig(t), newClusterConfig(t))
}

func TestRestoreFromPostgreSQLAndS3ToSQLite(t *testing.T) {
	checkBackupUnderLoad(t, newClusterConfig(t), newLocalConfig(t))
	checkRoundTrip(t, newClusterConfig(t), newLocalConfig(t))
	checkInstallationID(t, newClusterConfig(t), newLocalConfig(t))
	checkBackupKeepsPendingTrainings(t, newClusterConfig(t), newLocalConfig(t))
}

func TestRestoreRejectsNonEmptyDatabaseOrBucket(t *testing.T) {
	used := seedInstallation(t, newClusterConfig(t), schema.Migrations)
	file, target := createBackup(t, used), newLocalConfig(t)
	_, err := backup.Restore(t.Context(), backup.Config{Dir: target.Dir, SecretKey: secretKey, DatabaseURL: used.DatabaseURL}, file)
	assertErrorContains(t, err, "ROOST_DATABASE_URL is not empty")
	_, err = backup.Restore(t.Context(), backup.Config{Dir: target.Dir, SecretKey: secretKey, BlobURL: used.BlobURL}, file)
	assertErrorContains(t, err, "ROOST_BLOB_URL is not empty")
	assertEmpty(t, target)
}

func TestInvalidTextIsPreservedOnSQLiteAndSanitizedOnPostgreSQL(t *testing.T) {
	source := seedInstallation(t, newLocalConfig(t), schema.Migrations, `UPDATE workspaces SET name = CAST(x'6100ff62' AS TEXT)`)
	file, sqliteTarget, postgresTarget := createBackup(t, source), newLocalConfig(t), newClusterConfig(t)
	restoreBackup(t, sqliteTarget, file)
	assertEqualLines(t, "rows", dumpRows(t, sqliteTarget), dumpRows(t, source))
	summary := restoreBackup(t, postgresTarget, file)
	if row := dumpRows(t, postgresTarget, "workspaces")[0]; len(summary.Warnings) != 1 || !strings.Contains(row, "a\uFFFD\uFFFDb") {
		t.Errorf("restored %s with warnings %q", row, summary.Warnings)
	}
}
