// Package blobtest gives each test a blob store of its own: a directory or, when ROOST_TEST_BLOB_URL is set, a prefix
// in that bucket, which is emptied when the test ends.
package blobtest

import (
	"context"
	"crypto/rand"
	"os"
	"testing"

	"roost/internal/platform/blob"
)

// NewURL returns a ROOST_BLOB_URL for a fresh store, which is "" for the directory.
func NewURL(t testing.TB) string {
	t.Helper()
	bucket := os.Getenv("ROOST_TEST_BLOB_URL")
	if bucket == "" {
		return ""
	}
	url := bucket + "&prefix=" + rand.Text() + "/"
	t.Cleanup(func() {
		ctx := context.Background() // t.Context is already cancelled.
		ForEachBlob(t, url, func(store *blob.Store, key string) error { return store.Delete(ctx, key) })
	})
	return url
}

// ForEachBlob visits every blob in the bucket at url.
func ForEachBlob(t testing.TB, url string, visit func(store *blob.Store, key string) error) {
	t.Helper()
	store, err := blob.Open(context.Background(), "", url)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	for key, err := range store.List(context.Background(), "") {
		if err == nil {
			err = visit(store, key)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}
