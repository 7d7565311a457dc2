//go:build services

package installation_test

import (
	"errors"
	"slices"
	"sync"
	"testing"
)

func newClusterStores(t *testing.T) stores {
	s := newEmptyStores(t)
	if s.DatabaseURL == "" || s.BlobURL == "" {
		t.Fatal("set ROOST_TEST_DATABASE_URL and ROOST_TEST_BLOB_URL")
	}
	return s
}

func openConcurrently(t *testing.T, configs ...stores) []error {
	errs := make([]error, len(configs))
	var starts sync.WaitGroup
	for i, s := range configs {
		starts.Go(func() { errs[i] = openAndClose(t, s) })
	}
	starts.Wait()
	return errs
}

func TestMismatchErrorNamesSetting(t *testing.T) {
	local, foreign, unused := newClusterStores(t), newClusterStores(t), newClusterStores(t)
	requireNoError(t, errors.Join(openAndClose(t, local), openAndClose(t, foreign)))
	for _, mismatched := range []stores{foreign, unused, {Dir: t.TempDir()}} {
		assertRejected(t, stores{Dir: mismatched.Dir, DatabaseURL: local.DatabaseURL, BlobURL: local.BlobURL}, "ROOST_DATA")
		assertRejected(t, stores{Dir: local.Dir, DatabaseURL: mismatched.DatabaseURL, BlobURL: local.BlobURL}, "ROOST_DATABASE_URL")
		assertRejected(t, stores{Dir: local.Dir, DatabaseURL: local.DatabaseURL, BlobURL: mismatched.BlobURL}, "ROOST_BLOB_URL")
	}
	assertRejected(t, stores{Dir: unused.Dir, BlobURL: local.BlobURL}, "ROOST_BLOB_URL")
	requireNoError(t, openAndClose(t, local))
}

func TestConcurrentOpensShareOneID(t *testing.T) {
	s := newClusterStores(t)
	requireNoError(t, errors.Join(openConcurrently(t, slices.Repeat([]stores{s}, 6)...)...))
	requireNoError(t, openAndClose(t, s))
}

func TestOnlyOneOfTwoVolumesOrBucketsGetsTheID(t *testing.T) {
	for _, changeSetting := range []func(*stores){
		func(s *stores) { s.Dir = t.TempDir() },
		func(s *stores) { s.BlobURL = newClusterStores(t).BlobURL },
	} {
		a := newClusterStores(t)
		b := a
		changeSetting(&b)
		if errs := openConcurrently(t, a, b); (errs[0] == nil) == (errs[1] == nil) {
			t.Errorf("expected one rejection, got %v", errs)
		}
	}
}
