//go:build services

package definition_test

import (
	"os"
	"path/filepath"
	"testing"

	"roost/internal/agent/definition"
)

func TestPublishedSkillsLoadUnchanged(t *testing.T) {
	dir := t.TempDir()
	published := os.DirFS(filepath.Join(os.Getenv("ROOST_REFERENCE_DIR"), "data", "skills"))
	if err := os.CopyFS(filepath.Join(dir, definition.SkillsDir), published); err != nil {
		t.Fatalf("ROOST_REFERENCE_DIR must hold data/skills/: %v", err)
	}
	b, err := definition.Load(os.DirFS(dir))
	if err != nil || len(b.Skills) != 5 || b.Diagnostics != nil {
		t.Fatalf("got %d skills, %+v, %v", len(b.Skills), b.Diagnostics, err)
	}
	for _, s := range b.Skills {
		if s.Name != filepath.Base(s.Dir) || s.Body == "" {
			t.Errorf("got %+v", s)
		}
	}
}
