package files

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"path"
	"strings"
	"testing"

	"roost/internal/platform/apperr"
)

func FuzzZipIndex(f *testing.F) {
	for _, names := range []string{"a/b.txt a/ c", `a\b ../c`, "a a/b", "C:/a", "caf\x82 __MACOSX/a ./b"} {
		var archive bytes.Buffer
		w := zip.NewWriter(&archive)
		for name := range strings.FieldsSeq(names) {
			if _, err := w.CreateHeader(&zip.FileHeader{Name: name}); err != nil {
				f.Fatal(err)
			}
		}
		if err := w.Close(); err != nil {
			f.Fatal(err)
		}
		f.Add(archive.Bytes())
	}
	s := &Service{MaxFileBytes: 100, MaxDirectoryFiles: 3, MaxDirectoryBytes: 150}
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := s.readIndex(bytes.NewReader(data), int64(len(data)), s.newTreeLimiter("zip"))
		if kind := apperr.KindOf(err); err != nil && kind != apperr.Invalid && kind != apperr.TooLarge {
			t.Fatalf("a bad zip became an internal error: %v", err)
		}
		files, size := map[string]bool{}, uint64(0)
		for _, e := range entries {
			if !fs.ValidPath(e.name) || files[e.name] {
				t.Fatalf("%q would be unpacked", e.name)
			}
			if !e.isDirectory {
				files[e.name], size = true, size+e.file.UncompressedSize64
			}
		}
		for _, e := range entries {
			if files[path.Dir(e.name)] {
				t.Errorf("%q is inside a file", e.name)
			}
		}
		if len(files) > s.MaxDirectoryFiles || size > uint64(s.MaxDirectoryBytes) {
			t.Errorf("%d files of %d bytes would be unpacked", len(files), size)
		}
	})
}
