//go:build services

package blob_test

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"roost/internal/platform/blob"
)

func newBucketURL(t *testing.T) string {
	t.Helper()
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	url := os.Getenv("ROOST_TEST_BLOB_URL")
	if url == "" {
		t.Fatal("ROOST_TEST_BLOB_URL is not set")
	}
	return url + "&prefix=" + rand.Text() + "/"
}

func TestBucket(t *testing.T) {
	for name, test := range suite {
		t.Run(name, func(t *testing.T) { test(t, openStore(t, "", newBucketURL(t))) })
	}
}

func TestOpenRejectsInvalidCredential(t *testing.T) {
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
	_, err := blob.Open(t.Context(), "", newBucketURL(t))
	if err == nil || !strings.Contains(err.Error(), "ROOST_BLOB_URL") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("error = %v", err)
	}
}
