package drives_test

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/server"
	"roost/internal/server/servertest"
	"roost/internal/workspace/files"
)

const (
	getFilePrefix     = "GET " + workspacePath + "/files/"
	putFilePrefix     = "PUT " + workspacePath + "/files/"
	deleteFilePrefix  = "DELETE " + workspacePath + "/files/"
	fileActionRequest = "POST " + workspacePath + "/file-actions"
)

func startServerWithLowLimits(t *testing.T) *servertest.Server {
	return startTeamServer(t, func(c *server.Settings) {
		c.Limits.MaxUploadBytes, c.Limits.MaxRevisionFiles, c.Limits.MaxRevisionBytes = 1000, 10, 2500
	})
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func buildActionJSON(kind, from, to string) string {
	return servertest.JSON(servertest.Object{"action": kind, "from": from, "to": to})
}

// assertNoFileChanges fails the test if action changes any drive, or leaves a file in the scratch directory.
func assertNoFileChanges(t *testing.T, s *servertest.Server, action func()) {
	t.Helper()
	takeSnapshot := func() map[string]string {
		state := map[string]string{}
		for _, area := range []string{"drives", "scratch"} {
			requireNoError(t, filepath.WalkDir(s.Path(area), func(name string, _ fs.DirEntry, err error) error {
				content, _ := os.ReadFile(name)
				state[name] = string(content)
				return err
			}))
		}
		return state
	}
	before := takeSnapshot()
	action()
	if after := takeSnapshot(); !maps.Equal(before, after) {
		t.Errorf("the files changed from %v to %v", before, after)
	}
}

func TestFileLifecycle(t *testing.T) {
	s := startServerWithLowLimits(t)
	s.Do(getFilePrefix+"?list=1", "").Expect(200, `{"items":[],"nextCursor":null}`)
	firstETag := s.Do(putFilePrefix+"a/b/page%20one.html", "<p>hello</p>").Expect(201, `"ok":true`, `"size":12`).Header.Get("ETag")
	const page = "a/b/page%20one.html"
	s.Do(getFilePrefix+page, "").Expect(200, "<p>hello</p>").ExpectHeader("ETag", firstETag).
		ExpectHeader("Content-Security-Policy", "default-src 'none'; sandbox").
		ExpectHeader("Content-Disposition", `attachment; filename="page one.html"`)
	s.WithHeader("Range", "bytes=3-7").Do(getFilePrefix+page, "").Expect(206, "hello").ExpectAbsent("<")
	s.WithHeader("If-None-Match", firstETag).Do(getFilePrefix+page, "").Expect(304)

	// An edit on disk that keeps the size and the time still changes the ETag.
	onDisk := s.Path("drives", "team", "a", "b", "page one.html")
	info, err := os.Stat(onDisk)
	requireNoError(t, err)
	requireNoError(t, os.WriteFile(onDisk, []byte("<p>howdy</p>"), 0))
	requireNoError(t, os.Chtimes(onDisk, info.ModTime(), info.ModTime()))
	requireNoError(t, os.Chmod(onDisk, 0o755))
	s.WithHeader("If-Match", firstETag).Do(putFilePrefix+page, "lost").Expect(412, "precondition_failed")
	s.WithHeader("If-Match", firstETag).Do(getFilePrefix+page, "").Expect(412, "precondition_failed")
	s.WithHeader("If-Match", s.Do(getFilePrefix+page, "").Header.Get("ETag")).Do(putFilePrefix+page, "new").Expect(200)
	if info, err = os.Stat(onDisk); err != nil || info.Mode().Perm() != 0o755 {
		t.Errorf("a replaced file lost its mode: %v, %v", info, err)
	}

	requireNoError(t, os.Symlink("a", s.Path("drives", "team", "alias")))
	s.Do(fileActionRequest, buildActionJSON("copy", "alias/b", "c/d")).Expect(200)
	s.Do(deleteFilePrefix+"alias", "").Expect(200)
	s.Do(getFilePrefix+page, "").Expect(200, "new")
	s.Do(deleteFilePrefix+"a/b", "").Expect(200, `"ok":true`)
	s.Do(getFilePrefix+page, "").Expect(404)
	s.Do(getFilePrefix+"c/d/page%20one.html", "").Expect(200, "new")
	s.Do(fileActionRequest, `{"action":"mkdir","path":"c/e"}`).Expect(200)
	s.Do(getFilePrefix+"c?list=1", "").Expect(200, `"path":"c/e","type":"directory"`)
}

func TestDirectoryListingIsPaginated(t *testing.T) {
	s := startServerWithLowLimits(t)
	expected := []string{"a", "b", "c", "d", "é"}
	for _, name := range slices.Backward(expected) {
		s.Do(putFilePrefix+name, "x").Expect(201)
	}
	requireNoError(t, os.WriteFile(s.Path("drives", "team", ".roost-HALF"), nil, 0o600))
	var actual []string
	for cursor := new(""); cursor != nil; {
		var page httpx.Page[files.FileEntry]
		s.Do("GET "+workspacePath+"/files?list=1&limit=2&cursor="+*cursor, "").Expect(200).Decode(&page)
		for _, entry := range page.Items {
			actual = append(actual, entry.Name)
		}
		cursor = page.NextCursor
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("listed %q, expected %q", actual, expected)
	}
}

func TestRejectedRequestsChangeNoFiles(t *testing.T) {
	s := startServerWithLowLimits(t)
	s.Do(putFilePrefix+"dir/file", "kept").Expect(201)
	requireNoError(t, os.MkdirAll(s.Path("drives", "other"), 0o700))
	requireNoError(t, os.WriteFile(s.Path("drives", "other", "secret"), []byte("theirs"), 0o600))
	requireNoError(t, os.Symlink("../other", s.Path("drives", "team", "out")))
	requireNoError(t, os.Symlink(s.Path("drives", "other", "secret"), s.Path("drives", "team", "abs")))
	requireNoError(t, os.Symlink("loop", s.Path("drives", "team", "loop")))
	viewer, reader := s.NewMember("team", "viewer@example.com", account.Viewer), s.NewKey("team", account.ScopeFilesRead)
	nonMember := s.NewUser("stranger@example.com")
	assertNoFileChanges(t, s, func() {
		for _, c := range []struct {
			request, body string
			status        int
			text          string
		}{
			{putFilePrefix + "%2e%2e/other/x", "x", 400, "'..'"},
			{putFilePrefix + "../x", "x", 400, "'..'"},
			{fileActionRequest, buildActionJSON("copy", "/dir", "x"), 400, "relative"},
			{putFilePrefix + "a%00b", "x", 400, "NUL"},
			{putFilePrefix + "new/.roost-x", "x", 400, "reserved"},
			{putFilePrefix + "new/", "x", 400, "file's name"},
			{putFilePrefix + "out/x", "x", 400, "leads outside"},
			{putFilePrefix + "abs", "x", 400, "leads outside"},
			{putFilePrefix + "dir/file/x", "x", 409, "needs a folder"},
			{putFilePrefix + "dir", "x", 409, "is a folder"},
			{putFilePrefix + "new/big", strings.Repeat("x", 1001), 413, "MAX_UPLOAD_BYTES"},
			{getFilePrefix + "out/secret", "", 400, "leads outside"},
			{getFilePrefix + "out?list=1", "", 400, "leads outside"},
			{getFilePrefix + "loop", "", 400, "too many links"},
			{getFilePrefix + "dir/file?list=1", "", 409, "not a folder"},
			{getFilePrefix + "dir?list=1&limit=0", "", 400, "limit"},
			{getFilePrefix + "dir?list=1&cursor=*", "", 400, "cursor"},
			{"GET " + workspacePath + "/zip?path=out", "", 400, "leads outside"},
			{deleteFilePrefix, "", 400, "root"},
			{"DELETE " + workspacePath + "/files", "", 400, "root"},
			{deleteFilePrefix + "out/secret", "", 400, "leads outside"},
			{deleteFilePrefix + "none", "", 404, "no file"},
			{fileActionRequest, buildActionJSON("move", "dir", "dir/in"), 400, "inside itself"},
			{fileActionRequest, buildActionJSON("move", "dir/file", "abs"), 409, "already"},
			{fileActionRequest, buildActionJSON("move", "dir", "out/dir"), 400, "leads outside"},
			{fileActionRequest, buildActionJSON("move", "none", "new/x"), 404, "no file"},
			{fileActionRequest, buildActionJSON("move", ".", "x"), 400, "root"},
			{fileActionRequest, buildActionJSON("move", "dir", ""), 400, "'to'"},
			{fileActionRequest, buildActionJSON("copy", "out/secret", "x"), 400, "leads outside"},
			{fileActionRequest, buildActionJSON("copy", "abs", "dir/file/x"), 409, "needs a folder"},
			{fileActionRequest, `{"action":"mkdir","path":"dir/file"}`, 409, "not a folder"},
		} {
			s.Do(c.request, c.body).Expect(c.status, c.text).ExpectAbsent(s.Path())
		}
		s.WithHeader("If-Match", `"old"`).Do(deleteFilePrefix+"dir/file", "").Expect(412)
		s.WithHeader("If-Match", "*").Do(putFilePrefix+"new/x", "x").Expect(412)
		viewer.Do(getFilePrefix+"dir/file", "").Expect(200, "kept")
		viewer.Do(putFilePrefix+"x", "x").Expect(403)
		reader.Do(deleteFilePrefix+"dir", "").Expect(403)
		nonMember.Do(getFilePrefix+"dir/file", "").Expect(404)

		chunked, err := s.Open(putFilePrefix+"dir/file", io.MultiReader(strings.NewReader(strings.Repeat("x", 1001))))
		requireNoError(t, err)
		defer chunked.Body.Close()
		if chunked.StatusCode != http.StatusRequestEntityTooLarge {
			t.Errorf("a long body of unknown length got %d", chunked.StatusCode)
		}
	})
}

func TestExactlyOneConcurrentConditionalWriteSucceeds(t *testing.T) {
	s := startServerWithLowLimits(t)
	writeConcurrently := func(header, value string) {
		var successCount atomic.Int32
		var writers sync.WaitGroup
		for i := range 20 {
			writers.Go(func() {
				if reply := s.WithHeader(header, value).Do(putFilePrefix+"f", fmt.Sprint(header, i)); reply.Status < 300 {
					successCount.Add(1)
				} else {
					reply.Expect(412)
				}
			})
		}
		if writers.Wait(); successCount.Load() != 1 {
			t.Errorf("%d writes succeeded with %s, expected 1", successCount.Load(), header)
		}
	}
	writeConcurrently("If-None-Match", "*")
	writeConcurrently("If-Match", s.Do(getFilePrefix+"f", "").Header.Get("ETag"))
}
