package blob_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"roost/internal/platform/blob"
)

// suite applies to every backend. Each test gets an empty store.
var suite = map[string]func(*testing.T, *blob.Store){
	"round trip":   testRoundTrip,
	"missing keys": testMissingKeys,
	"failed put":   testFailedPut,
	"list":         testList,
	"long list":    testLongList,
	"invalid keys": testInvalidKeys,
}

func TestDirectory(t *testing.T) {
	for name, test := range suite {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			test(t, openStore(t, dir, ""))
			if entries, err := os.ReadDir(filepath.Join(dir, "blobs", ".staging")); len(entries) > 0 || err != nil {
				t.Errorf("staging holds %v, %v", entries, err)
			}
		})
	}
}

func openStore(t *testing.T, dir, url string) *blob.Store {
	t.Helper()
	s, err := blob.Open(t.Context(), dir, url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func putBlob(t *testing.T, s *blob.Store, key string, content []byte) {
	t.Helper()
	if err := s.Put(t.Context(), key, iotest.HalfReader(bytes.NewReader(content))); err != nil {
		t.Fatal(err)
	}
}

func assertContent(t *testing.T, s *blob.Store, key string, expected []byte) {
	t.Helper()
	if actual, err := s.Get(t.Context(), key); err != nil || !bytes.Equal(actual, expected) {
		t.Errorf("Get(%q) = %d bytes, %v; expected %d", key, len(actual), err, len(expected))
	}
}

func assertKeys(t *testing.T, s *blob.Store, prefix string, expected ...string) {
	t.Helper()
	var actual []string
	for key, err := range s.List(t.Context(), prefix) {
		if err != nil {
			t.Fatal(err)
		}
		actual = append(actual, key)
	}
	if slices.Sort(actual); !slices.Equal(actual, expected) {
		t.Errorf("List(%q) = %q; expected %q", prefix, actual, expected)
	}
}

func testRoundTrip(t *testing.T, s *blob.Store) {
	const key = "ws/sha256:a+b=c@d.json"
	large := make([]byte, 20<<20) // several parts of a multipart upload
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	for _, content := range [][]byte{[]byte("small"), large, nil} {
		putBlob(t, s, key, content)
		assertContent(t, s, key, content)
		r, err := s.Open(t.Context(), key)
		if err != nil {
			t.Fatal(err)
		}
		if actual, err := io.ReadAll(r); errors.Join(err, r.Close()) != nil || !bytes.Equal(actual, content) {
			t.Errorf("Open returned %d bytes, %v; expected %d", len(actual), err, len(content))
		}
	}
	assertKeys(t, s, "", key)
}

func testMissingKeys(t *testing.T, s *blob.Store) {
	putBlob(t, s, "dir/kept", nil)
	putBlob(t, s, "dir/gone", nil)
	for _, key := range []string{"dir/gone", "dir/gone", "never/there"} {
		if err := s.Delete(t.Context(), key); err != nil {
			t.Error(err)
		}
		_, openErr := s.Open(t.Context(), key)
		_, getErr := s.Get(t.Context(), key)
		if !errors.Is(openErr, fs.ErrNotExist) || !errors.Is(getErr, fs.ErrNotExist) {
			t.Errorf("%s: Open: %v; Get: %v", key, openErr, getErr)
		}
	}
	assertKeys(t, s, "", "dir/kept")
}

// callbackReader calls itself on Read, and returns io.EOF.
type callbackReader func()

func (f callbackReader) Read([]byte) (int, error) { f(); return 0, io.EOF }

func testFailedPut(t *testing.T, s *blob.Store) {
	original := []byte("old")
	putBlob(t, s, "key", original)
	assertUnchanged := func() {
		assertContent(t, s, "key", original)
		assertKeys(t, s, "", "key")
	}
	// A client disconnect causes ErrUnexpectedEOF, which must not be treated as the end of the content.
	for _, readErr := range []error{errors.New("too large"), io.ErrUnexpectedEOF} {
		for _, size := range []int{10, 20 << 20} {
			body := io.MultiReader(bytes.NewReader(make([]byte, size)), callbackReader(assertUnchanged), iotest.ErrReader(readErr))
			if err := s.Put(t.Context(), "key", body); !errors.Is(err, readErr) {
				t.Errorf("%v after %d bytes: %v", readErr, size, err)
			}
			assertUnchanged()
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	body := io.MultiReader(strings.NewReader("new"), callbackReader(cancel))
	if err := s.Put(ctx, "key", body); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	assertUnchanged()
}

func testList(t *testing.T, s *blob.Store) {
	keys := []string{"a/b/c", "a/bc", "a/d", "ab", "b"}
	for _, key := range keys {
		putBlob(t, s, key, nil)
	}
	for prefix, expected := range map[string][]string{
		"": keys, "a": keys[:4], "a/": keys[:3], "a/b": keys[:2], "a/b/": keys[:1], "a/b/c": keys[:1], "none/": nil, "b/": nil,
	} {
		assertKeys(t, s, prefix, expected...)
	}
	for _, err := range s.List(t.Context(), "") {
		if err != nil {
			t.Error(err)
		}
		break // The runtime panics if List continues.
	}
}

func testLongList(t *testing.T, s *blob.Store) {
	const count = 1010 // more than one S3 page
	for i := range count {
		putBlob(t, s, fmt.Sprint(i), nil)
	}
	listedCount := 0
	for key, err := range s.List(t.Context(), "") {
		if listedCount++; errors.Join(err, s.Delete(t.Context(), key)) != nil {
			t.Fatalf("listing and deleting %q: %v", key, err)
		}
	}
	if listedCount != count {
		t.Errorf("listed %d of %d", listedCount, count)
	}
	assertKeys(t, s, "")
}

func testInvalidKeys(t *testing.T, s *blob.Store) {
	longKey := strings.Repeat("a/", 300) + "a"
	for _, key := range []string{"", ".", "../x", "/x", "a//b", "a/", ".staging/x", `a\b`, "a\x00b", longKey} {
		if err := s.Put(t.Context(), key, strings.NewReader("x")); !errors.Is(err, fs.ErrInvalid) {
			t.Errorf("Put(%q): %v", key, err)
		}
	}
	assertKeys(t, s, "")
}

func TestDirectoryKeyIsTreatedAsMissing(t *testing.T) {
	s := openStore(t, t.TempDir(), "")
	putBlob(t, s, "dir/kept", nil)
	if _, err := s.Open(t.Context(), "dir"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Open: %v", err)
	}
	if err := s.Delete(t.Context(), "dir"); err != nil {
		t.Errorf("Delete: %v", err)
	}
	assertKeys(t, s, "", "dir/kept")
}

func TestOpenDeletesStaleStagingFiles(t *testing.T) {
	dir := t.TempDir()
	openStore(t, dir, "")
	staging := filepath.Join(dir, "blobs", ".staging")
	for name, age := range map[string]time.Duration{"stranded": 2 * time.Hour, "uploading": 0} {
		path, modified := filepath.Join(staging, name), time.Now().Add(-age)
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, modified, modified)); err != nil {
			t.Fatal(err)
		}
	}
	openStore(t, dir, "")
	if entries, err := os.ReadDir(staging); len(entries) != 1 || entries[0].Name() != "uploading" {
		t.Errorf("staging holds %v, %v", entries, err)
	}
}

func TestInvalidURLErrorNamesSettingAndOmitsSecret(t *testing.T) {
	for _, url := range []string{"gs://bucket", "s3://me:hunter2@bucket", "s3://bucket/path", "s3://bucket?secret=hunter2", "%"} {
		_, err := blob.Open(t.Context(), "", url)
		if err == nil || !strings.Contains(err.Error(), "ROOST_BLOB_URL") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", url, err)
		}
	}
}
