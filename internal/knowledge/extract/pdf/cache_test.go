package pdf

import (
	"context"
	"os"
	"path/filepath"
	"testing"
)

func TestEmptyCacheLockIsExclusive(t *testing.T) {
	c := newCache(t.TempDir())
	dir, unlock, err := c.lockDir(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	cancelledCtx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := c.lockDir(cancelledCtx); err == nil {
		t.Fatal("expected the second lock to block")
	}

	entry := filepath.Join(dir, "wazero-v1", "code")
	if err := os.MkdirAll(filepath.Dir(entry), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(entry+".tmp", nil, 0o600); err != nil || c.isPopulated() {
		t.Fatalf("a partial entry counts as populated, or %v", err)
	}
	if err := os.Rename(entry+".tmp", entry); err != nil {
		t.Fatal(err)
	}
	unlock()
	for range 2 { // a populated cache does not block
		if _, _, err := c.lockDir(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}
