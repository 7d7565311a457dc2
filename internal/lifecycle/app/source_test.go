package app

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account/accounttest"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/drive"
)

// fixture is a service with one workspace. It starts no process.
type fixture struct {
	*Service
	owner     agent.Agent // not registered
	directory string      // the workspace's drive
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	dataDirectory, database := t.TempDir(), dbtest.Open(t)
	volume, err := drive.OpenVolume(dataDirectory)
	requireNoError(t, err)
	workspace := accounttest.CreateUser(t, database, "ada@example.com").Home
	service := New(Config{
		DB: database, Volume: volume, Agents: &agent.Store{DB: database, Volume: volume, Now: time.Now, MaxAgents: 100},
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Now: time.Now, MaxFiles: 12, MaxBytes: 100,
	})
	t.Cleanup(service.Close)
	return fixture{service, agent.Agent{Workspace: workspace, Slug: "desk"}, filepath.Join(dataDirectory, "drives", workspace.Slug)}
}

// newApp returns an app with these files, in an agent directory named after t, and the app's directory on the host.
func (f fixture) newApp(t *testing.T, names ...string) (app Registered, directory string) {
	app.Agent, app.Path, app.Command = f.owner, "web", "serve"
	app.Agent.Anchor.Path = t.Name()
	directory = filepath.Join(f.directory, t.Name(), "web")
	for _, name := range names {
		requireNoError(t, writeFile(filepath.Join(directory, name), "first"))
	}
	return app, directory
}

func writeFile(name, content string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644))
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSourceExclusions(t *testing.T) {
	f := newFixture(t)
	for _, test := range []struct {
		name, installCommand string
		expected             []string
	}{
		{"without an install command", "", []string{".env.example", "lib", "lib/node_modules", "lib/node_modules/a.js", "main.js"}},
		{"with an install command", "npm ci", []string{".env.example", "lib", "main.js"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			app, directory := f.newApp(t, "main.js", ".env.example", "lib/node_modules/a.js",
				".env", "lib/id_rsa", ".git/config", ".agents/answers.json", drive.GetTempName("main.js"))
			requireNoError(t, syscall.Mkfifo(filepath.Join(directory, "pipe"), 0o600))
			app.InstallCommand = test.installCommand
			scanned, err := f.scanSource(t.Context(), app)
			requireNoError(t, err)
			var actual []string
			for _, entry := range scanned.entries {
				actual = append(actual, entry.name)
			}
			if !slices.Equal(actual, test.expected) {
				t.Errorf("listed %q, expected %q", actual, test.expected)
			}
		})
	}
}

func TestSourceLimits(t *testing.T) {
	f := newFixture(t)
	for name, test := range map[string]struct {
		fileCount, fileSize int
		expected            apperr.Kind
	}{
		"at the file limit":   {12, 1, ""},
		"over the file limit": {13, 1, apperr.TooLarge},
		"at the byte limit":   {2, 50, ""},
		"over the byte limit": {2, 51, apperr.TooLarge},
		"missing directory":   {0, 0, apperr.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			app, directory := f.newApp(t)
			for index := range test.fileCount {
				requireNoError(t, writeFile(filepath.Join(directory, strconv.Itoa(index)), strings.Repeat("a", test.fileSize)))
			}
			if _, err := f.scanSource(t.Context(), app); apperr.KindOf(err) != test.expected {
				t.Errorf("the error is %v, expected kind %q", err, test.expected)
			}
		})
	}
}

// The fingerprint decides whether the content is read, and the version whether the app is installed again.
func TestSourceFingerprintAndVersion(t *testing.T) {
	f := newFixture(t)
	for name, test := range map[string]struct {
		change                             func(app *Registered, directory string) error
		fingerprintChanges, versionChanges bool
	}{
		"excluded file": {func(_ *Registered, directory string) error { return writeFile(directory+"/.env", "A=1") }, false, false},
		"modification time": {func(_ *Registered, directory string) error {
			return os.Chtimes(directory+"/main.js", time.Time{}, time.Unix(1, 0))
		}, true, false},
		"content":         {func(_ *Registered, directory string) error { return writeFile(directory+"/main.js", "second") }, true, true},
		"executable bit":  {func(_ *Registered, directory string) error { return os.Chmod(directory+"/main.js", 0o755) }, true, true},
		"empty directory": {func(_ *Registered, directory string) error { return os.Mkdir(directory+"/empty", 0o755) }, true, true},
		"file name": {func(_ *Registered, directory string) error {
			return os.Rename(directory+"/main.js", directory+"/new.js")
		}, true, true},
		"link target": {func(_ *Registered, directory string) error {
			return errors.Join(os.Remove(directory+"/link"), os.Symlink("other.js", directory+"/link"))
		}, true, true},
		"command":         {func(app *Registered, _ string) error { app.Command = "other"; return nil }, true, true},
		"install command": {func(app *Registered, _ string) error { app.InstallCommand = "make"; return nil }, true, true},
		"restart count":   {func(app *Registered, _ string) error { app.Restarts++; return nil }, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			app, directory := f.newApp(t, "main.js")
			requireNoError(t, os.Symlink("main.js", directory+"/link"))
			hashSource := func() (fingerprint, version string) {
				scanned, err := f.scanSource(t.Context(), app)
				requireNoError(t, err)
				version, err = scanned.computeVersion(t.Context(), app)
				requireNoError(t, err)
				return scanned.fingerprint, version
			}
			oldFingerprint, oldVersion := hashSource()
			requireNoError(t, test.change(&app, directory))
			fingerprint, version := hashSource()
			if changed := fingerprint != oldFingerprint; changed != test.fingerprintChanges {
				t.Errorf("fingerprint changed: %t, expected %t", changed, test.fingerprintChanges)
			}
			if changed := version != oldVersion; changed != test.versionChanges {
				t.Errorf("version changed: %t, expected %t", changed, test.versionChanges)
			}
		})
	}
}
