package backup_test

import (
	"os"
	"path/filepath"
	"testing"

	"roost/internal/ops/backup"
	"roost/internal/platform/db/schema"
	"roost/internal/server"
)

func TestInstallationIDIsRestoredAndChecked(t *testing.T) {
	checkInstallationID(t, newConfig(t), newConfig(t))
}

func checkInstallationID(t *testing.T, source, target backup.Config) {
	startServer(t, source).Roost().Close()
	restoreBackup(t, target, createBackup(t, source))
	assertEqualLines(t, "ids", dumpRows(t, target, "installation"), dumpRows(t, source, "installation"))
	s := startServer(t, target)
	s.Roost().Close()

	unrelated := seedInstallation(t, newLocalConfig(t), schema.Migrations)
	requireNoError(t, os.Rename(filepath.Join(unrelated.Dir, "roost.db"), filepath.Join(target.Dir, "roost.db")))
	target.DatabaseURL, s.Settings.Storage.DatabaseURL = "", ""
	file := newArchivePath(t)
	_, err := backup.Create(t.Context(), target, file, false)
	assertErrorContains(t, err, "(ROOST_DATABASE_URL is not set) has no installation id")
	assertEmpty(t, backup.Config{Dir: filepath.Dir(file)})
	_, err = server.Open(t.Context(), s.Settings, s.Roost().Options)
	assertErrorContains(t, err, "(ROOST_DATABASE_URL is not set) has no installation id")
}
