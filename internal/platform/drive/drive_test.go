package drive_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"roost/internal/platform/drive"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// createTwoDrives returns the data directory, an agent directory in one drive, and another drive that holds "secret".
func createTwoDrives(t *testing.T) (dataDir string, agentDir, otherDrive drive.Dir) {
	dataDir = t.TempDir()
	v, err := drive.OpenVolume(dataDir)
	requireNoError(t, err)
	agentDir, otherDrive = v.Drive("mine").Sub("agents/a"), v.Drive("other")
	requireNoError(t, errors.Join(agentDir.EnsureExists(), otherDrive.EnsureExists(), otherDrive.WriteFile("secret", strings.NewReader("theirs"))))
	return dataDir, agentDir, otherDrive
}

func TestPathsCannotEscapeDirectory(t *testing.T) {
	dataDir, agentDir, otherDrive := createTwoDrives(t)
	requireNoError(t, os.Symlink("../../../other", filepath.Join(dataDir, "drives/mine/agents/a/link")))
	requireNoError(t, agentDir.WriteFile("own", strings.NewReader("mine")))
	for _, name := range []string{"link/secret", "../../../other/secret", filepath.Join(dataDir, "drives/other/secret")} {
		_, readErr := fs.ReadFile(agentDir, name)
		for operation, err := range map[string]error{
			"read": readErr, "write": agentDir.WriteFile(name, strings.NewReader("x")), "remove": agentDir.RemoveAll(name),
			"move from": agentDir.Move(name, agentDir, "stolen"), "move to": agentDir.Move("own", agentDir, name+"2"),
		} {
			if err == nil {
				t.Errorf("could %s %s", operation, name)
			}
		}
	}
	if agentDir.Sub("link").Exists() {
		t.Error("a symlink resolved into another drive")
	}
	if actual, err := fs.ReadFile(otherDrive, "secret"); string(actual) != "theirs" {
		t.Errorf("got %q, %v", actual, err)
	}
}

func TestFailedWriteAndMovePreserveExistingFile(t *testing.T) {
	_, agentDir, otherDrive := createTwoDrives(t)
	requireNoError(t, agentDir.WriteFile("own", strings.NewReader("mine")))
	if err := otherDrive.WriteFile("secret", io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrClosedPipe))); err == nil {
		t.Error("the write succeeded")
	}
	if err := agentDir.Move("own", otherDrive, "secret"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Move = %v, expected fs.ErrExist", err)
	}
	entries, _ := fs.ReadDir(otherDrive, ".")
	if actual, _ := fs.ReadFile(otherDrive, "secret"); string(actual) != "theirs" || len(entries) != 1 {
		t.Errorf("got %q among %v", actual, entries)
	}
}

func FuzzFileName(f *testing.F) {
	for _, label := range []string{"../a", `c:\x\.y`, "\x00", " . .", "a\u202egpj.exe", strings.Repeat("日", 200) + "." + strings.Repeat("x", 99)} {
		f.Add(label)
	}
	f.Fuzz(func(t *testing.T, label string) {
		name := drive.SanitizeFileName(label)
		if !fs.ValidPath(name) || strings.ContainsAny(name, "/\\\x00\n\u202e") || name[0] == '.' || len(name) > 230 || !utf8.ValidString(name) {
			t.Errorf("%q became %q", label, name)
		}
	})
}

func TestRemoveAllDeletesReadOnlyDirectories(t *testing.T) {
	const nobodyUID = 65534
	t.Chdir(t.TempDir())
	if os.Geteuid() == 0 && os.Chown(".", nobodyUID, nobodyUID) == nil { // root bypasses file modes
		requireNoError(t, syscall.Seteuid(nobodyUID))
		defer func() { requireNoError(t, syscall.Seteuid(0)) }()
	}
	v, err := drive.OpenVolume(".")
	requireNoError(t, err)
	requireNoError(t, os.MkdirAll("scratch/app/modules/closed", 0o700))
	requireNoError(t, os.WriteFile("scratch/app/modules/closed/file", nil, 0o400))
	requireNoError(t, errors.Join(os.Chmod("scratch/app/modules/closed", 0), os.Chmod("scratch/app/modules", 0o500)))
	requireNoError(t, v.Scratch().RemoveAll("app"))
	if v.Scratch().Sub("app").Exists() {
		t.Error("the directory still exists")
	}
}

func TestVolumeDirectoriesHaveMode0700(t *testing.T) {
	dataDir, _, _ := createTwoDrives(t)
	for _, name := range []string{"drives", "drafts", "scratch", "work"} {
		info, err := os.Stat(filepath.Join(dataDir, name))
		if requireNoError(t, err); info.Mode().Perm() != 0o700 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}
