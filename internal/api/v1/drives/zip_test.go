package drives_test

import (
	"archive/zip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

const uploadZipPrefix = "POST " + workspacePath + "/zip?path="

type zipEntry struct {
	name, content string
	mode          fs.FileMode
}

func buildZip(t *testing.T, entries ...zipEntry) string {
	var out strings.Builder
	w := zip.NewWriter(&out)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name}
		header.SetMode(e.mode | 0o644)
		f, err := w.CreateHeader(header)
		requireNoError(t, err)
		_, err = io.WriteString(f, e.content)
		requireNoError(t, err)
	}
	requireNoError(t, w.Close())
	return out.String()
}

func TestZipRoundTrip(t *testing.T) {
	s := startServerWithLowLimits(t)
	s.Do(uploadZipPrefix+"agents/one", buildZip(t,
		zipEntry{"AGENTS.md", "Be brief.", 0}, zipEntry{`bin\run.sh`, "true", 0o755}, zipEntry{"empty/", "", 0}, zipEntry{"caf\x82", "", 0},
		zipEntry{"__MACOSX/._AGENTS.md", "junk", 0}, zipEntry{"bin/.DS_Store", "junk", 0},
	)).Expect(200, `"files":3`)
	requireNoError(t, os.Symlink("AGENTS.md", s.Path("drives", "team", "agents", "one", "link")))

	body := s.Do("GET "+workspacePath+"/zip?path=agents/one", "").Expect(200).ExpectHeader("Content-Disposition", "attachment; filename=one.zip").Body
	archive, err := zip.NewReader(strings.NewReader(body), int64(len(body)))
	requireNoError(t, err)
	var actual []string
	for _, f := range archive.File {
		actual = append(actual, fmt.Sprint(f.Name, " ", f.Mode()&0o100 != 0))
	}
	if expected := []string{"AGENTS.md false", "bin/ true", "bin/run.sh true", "café false", "empty/ true"}; !slices.Equal(actual, expected) {
		t.Errorf("the zip contains %q, expected %q", actual, expected)
	}

	s.Do(putFilePrefix+"bin/run.sh", "old").Expect(201)
	s.Do(putFilePrefix+"bin/mine", "kept").Expect(201)
	assertNoFileChanges(t, s, func() { s.Do(uploadZipPrefix, body).Expect(409, "bin/run.sh", "overwrite=true") })
	s.Do(uploadZipPrefix+"&overwrite=true", body).Expect(200)
	s.Do(getFilePrefix+"bin/run.sh", "").Expect(200, "true")
	s.Do(getFilePrefix+"bin/mine", "").Expect(200, "kept")
}

func TestInvalidZipsWriteNothing(t *testing.T) {
	s := startServerWithLowLimits(t)
	s.Do(putFilePrefix+"in/file", "kept").Expect(201)
	requireNoError(t, os.Symlink("..", s.Path("drives", "team", "in", "link")))
	valid, maxSizeContent := zipEntry{"a", "some content", 0}, strings.Repeat("x", 1000)
	makeEntries := func(n int, pattern string) (entries []zipEntry) {
		for i := range n {
			entries = append(entries, zipEntry{name: fmt.Sprintf(pattern, i)})
		}
		return entries
	}
	assertNoFileChanges(t, s, func() {
		for _, c := range []struct {
			body   string
			status int
			text   string
		}{
			{"not a zip", 400, "not a zip"},
			{buildZip(t), 400, "empty"},
			{strings.Replace(buildZip(t, valid), "some content", "some CONTENT", 1), 400, "checksum"},
			{buildZip(t, valid, zipEntry{name: `..\x`}), 400, "'..'"},
			{buildZip(t, valid, zipEntry{name: "/x"}), 400, "relative"},
			{buildZip(t, valid, zipEntry{name: `C:\x`}), 400, "absolute"},
			{buildZip(t, valid, zipEntry{"l", "a", fs.ModeSymlink}), 400, "link"},
			{buildZip(t, valid, valid), 400, "twice"},
			{buildZip(t, valid, zipEntry{name: "a/b"}), 400, "twice"},
			{buildZip(t, valid, zipEntry{name: "file/b"}), 409, "not a folder"},
			{buildZip(t, valid, zipEntry{name: "link/b"}), 409, "link"},
			{buildZip(t, valid, zipEntry{"b", maxSizeContent + "x", 0}), 413, "MAX_UPLOAD_BYTES"},
			{buildZip(t, zipEntry{"a", maxSizeContent, 0}, zipEntry{"b", maxSizeContent, 0}, zipEntry{"c", maxSizeContent, 0}), 413, "ROOST_MAX_REVISION_BYTES"},
			{buildZip(t, makeEntries(11, "f%d")...), 413, "ROOST_MAX_REVISION_FILES"},
			{buildZip(t, makeEntries(6, "%d/deep/f")...), 413, "ROOST_MAX_REVISION_FILES"},
			{buildZip(t, makeEntries(20_000, "__MACOSX/%d")...), 413, "ROOST_MAX_REVISION_FILES"},
		} {
			s.Do(uploadZipPrefix+"in&overwrite=1", c.body).Expect(c.status, c.text)
		}
	})
}
