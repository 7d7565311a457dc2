package backup_test

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/ops/backup"
	"roost/internal/platform/blob/blobtest"
	"roost/internal/platform/db"
	"roost/internal/platform/db/dbtest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

const (
	secretKey = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="
	otherKey  = "HwECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHgA="
)

func TestMain(m *testing.M) {
	extract.ServeIfChild()
	m.Run()
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertErrorContains(t testing.TB, err error, substring string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), substring) {
		t.Fatalf("expected an error with %q, got %v", substring, err)
	}
}

// newLocalConfig returns an empty installation on SQLite and a blob directory.
func newLocalConfig(t testing.TB) backup.Config {
	return backup.Config{Dir: filepath.Join(t.TempDir(), "data"), SecretKey: secretKey}
}

// newConfig returns an empty installation on the engines that the test environment selects.
func newConfig(t testing.TB) backup.Config {
	config := newLocalConfig(t)
	config.DatabaseURL, config.BlobURL = dbtest.NewConfig(t).URL, blobtest.NewURL(t)
	return config
}

func getDatabaseConfig(config backup.Config) db.Config {
	return db.Config{Dir: config.Dir, URL: config.DatabaseURL}
}

func startServer(t testing.TB, config backup.Config, options ...servertest.Option) *servertest.Server {
	t.Helper()
	return servertest.Start(t, append(options, func(s *server.Settings) {
		s.Data, s.Storage.DatabaseURL, s.Storage.BlobURL = config.Dir, config.DatabaseURL, config.BlobURL
		s.Storage.SecretKey = config.SecretKey
	})...)
}

func newArchivePath(t testing.TB) string { return filepath.Join(t.TempDir(), "a ?#%.tar.zst") }

func createBackup(t testing.TB, config backup.Config) string {
	t.Helper()
	file := newArchivePath(t)
	summary, err := backup.Create(t.Context(), config, file, false)
	if requireNoError(t, err); len(summary.Warnings) > 0 {
		t.Errorf("warnings: %q", summary.Warnings)
	}
	return file
}

func restoreBackup(t testing.TB, config backup.Config, file string) backup.Summary {
	t.Helper()
	summary, err := backup.Restore(t.Context(), config, file)
	requireNoError(t, err)
	return summary
}

// dumpRows formats the rows of tables, or of all tables, in an engine-independent order and form.
func dumpRows(t testing.TB, config backup.Config, tables ...string) (lines []string) {
	t.Helper()
	s, err := db.OpenSnapshot(t.Context(), getDatabaseConfig(config))
	requireNoError(t, err)
	defer s.Close()
	if tables == nil {
		tables, err = s.ListTables(t.Context())
		requireNoError(t, err)
	}
	for _, table := range tables {
		requireNoError(t, s.ScanTable(t.Context(), table, func(_ []string, row []any) error {
			line := []byte(table)
			for _, value := range row {
				line = fmt.Appendf(line, " %T(%q)", value, fmt.Sprint(value))
			}
			lines = append(lines, string(line))
			return nil
		}))
	}
	slices.Sort(lines)
	return lines
}

// dumpFiles formats the attributes that a backup preserves, for each entry under dir.
func dumpFiles(t testing.TB, dir string) (lines []string) {
	t.Helper()
	requireNoError(t, filepath.WalkDir(dir, func(name string, e fs.DirEntry, err error) error {
		requireNoError(t, err)
		info, err := e.Info()
		requireNoError(t, err)
		content, _ := os.Readlink(name)
		if info.Mode().IsRegular() {
			data, err := os.ReadFile(name)
			requireNoError(t, err)
			content = string(data)
		}
		lines = append(lines, fmt.Sprintf("%q %v %d %q", name[len(dir):], info.Mode(), info.ModTime().UnixNano(), content))
		return nil
	}))
	return lines
}

func assertEqualLines(t testing.TB, label string, actual, expected []string) {
	t.Helper()
	if len(expected) == 0 || !slices.Equal(actual, expected) {
		t.Errorf("%s differ:\ngot  %.2000s\nexpected %.2000s", label, strings.Join(actual, "\n"), strings.Join(expected, "\n"))
	}
}

func newDraft(s *servertest.Server) string {
	return s.CreateReadyDraft(servertest.Object{"name": rand.Text(), "use_vector": true},
		servertest.File{Name: "otters.txt", Content: "Otters sleep in kelp. " + rand.Text()})
}
