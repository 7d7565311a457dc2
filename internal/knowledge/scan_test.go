package knowledge

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestReplacementWithEqualSizeAndModTimeIsIndexed(t *testing.T) {
	x := newFixture(t)
	f, modTime := x.createSource("w", "a"), time.Now().Add(-time.Hour)
	replaceDocument := func(content string) {
		x.writeDocument(f, "a.txt", content)
		x.requireNoError(os.Chtimes(f.getDocumentPath("a.txt"), modTime, modTime))
	}
	replaceDocument("apple")
	x.syncIndex(f)
	replaceDocument("melon")
	x.assertFound(x.syncIndex(f), "melon", "a.txt")

	x.restartManager()
	replaceDocument("lemon")
	x.assertFound(x.syncIndex(f), "lemon", "a.txt")
	x.assertCounts(3, 1)

	replaceDocument("lemon") // Equal content under a new fingerprint is not extracted again.
	x.assertFound(x.syncIndex(f), "lemon", "a.txt")
	x.assertCounts(3, 1)
}

func TestBackupFilesAndDependenciesAreNotIndexed(t *testing.T) {
	x := newFixture(t)
	f := x.createSource("w", "a", "policy.md", "Refunds take 14 days.")
	for _, name := range []string{"policy.md~", "#policy.md#", "policy.md.orig", "policy.md.bak", "site/node_modules/x/README.md"} {
		x.writeDocument(f, name, "Refunds take 30 days.")
	}
	if documents := x.syncIndex(f).Documents(); len(documents) != 1 || documents[0].Name != "policy.md" {
		t.Errorf("documents = %+v, expected only policy.md", documents)
	}
}

func TestLinkedKnowledgeDirectoryIsAFailedDocument(t *testing.T) {
	x := newFixture(t)
	f := x.createSource("w", "a")
	x.requireNoError(os.Symlink(t.TempDir(), f.getDocumentPath(".")))
	documents := x.syncIndex(f).Documents()
	if len(documents) != 1 || documents[0].State != Failed || !strings.Contains(documents[0].Error, "symbolic link") {
		t.Errorf("documents = %+v, expected one failure that names the link", documents)
	}
}
