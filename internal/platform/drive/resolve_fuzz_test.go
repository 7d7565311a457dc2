package drive_test

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

func FuzzResolve(f *testing.F) {
	dataDir := f.TempDir()
	volume, err := drive.OpenVolume(dataDir)
	if err != nil {
		f.Fatal(err)
	}
	d := volume.Drive("team")
	if err := d.Sub("d").EnsureExists(); err != nil {
		f.Fatal(err)
	}
	for link, target := range map[string]string{"i": "d", "d/u": "..", "o": "../other", "a": dataDir, "r": "r", "m": "none/../i"} {
		if err := os.Symlink(target, filepath.Join(dataDir, "drives", "team", link)); err != nil {
			f.Fatal(err)
		}
		f.Add(link + "/u/x")
	}
	f.Fuzz(func(t *testing.T, name string) {
		if !fs.ValidPath(name) || strings.Contains(name, "\x00") { // callers clean a path first
			return
		}
		resolved, err := d.Resolve(name)
		if err != nil {
			if apperr.KindOf(err) == "" {
				t.Fatal(err)
			}
			return
		}
		if !fs.ValidPath(resolved) {
			t.Fatalf("%q resolves to %q", name, resolved)
		}
		for ancestor := resolved; ancestor != "."; ancestor = path.Dir(ancestor) {
			if info, err := d.Lstat(ancestor); err == nil && info.Mode().Type() == fs.ModeSymlink {
				t.Errorf("%q resolves to %q, where %q is a link", name, resolved, ancestor)
			}
		}
	})
}
