package revision

import (
	"bytes"
	"context"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"roost/internal/agent"
)

// maxDiffBytes is the size of the largest file whose lines are compared.
const maxDiffBytes = 512 << 10

// Compare returns the changes between revisions from and to, sorted by path. The zero Revision is an empty directory.
func (h *History) Compare(ctx context.Context, a agent.Agent, from, to Revision) ([]Change, error) {
	fromManifest, toManifest, err := h.readManifestPair(ctx, a, from.manifestHash, to.manifestHash)
	return Diff(fromManifest, toManifest), err
}

func (h *History) readManifestPair(ctx context.Context, a agent.Agent, firstHash, secondHash string) (first, second Manifest, err error) {
	if first, err = h.readManifest(ctx, a.Workspace.ID, firstHash); err == nil {
		second, err = h.readManifest(ctx, a.Workspace.ID, secondHash)
	}
	return first, second, err
}

// Omission says why a change has no diff.
type Omission string

// The reasons for having no diff.
const (
	Binary   Omission = "binary"
	TooLarge Omission = "too_large"
	Purged   Omission = "purged" // the file was deleted, and its content purged from the origin's history
)

// GetUnifiedDiff returns c as a unified diff, or the reason why there is none.
func (h *History) GetUnifiedDiff(ctx context.Context, a agent.Agent, c Change) (string, Omission, error) {
	return h.GetUnifiedDiffIn(ctx, a.Workspace.ID, c)
}

// GetUnifiedDiffIn is GetUnifiedDiff for a change between two revisions stored in workspaceID.
func (h *History) GetUnifiedDiffIn(ctx context.Context, workspaceID string, c Change) (string, Omission, error) {
	if max(c.Old.Size, c.New.Size) > maxDiffBytes {
		return "", TooLarge, nil
	}
	labels, texts := [2]string{"/dev/null", "/dev/null"}, [2]string{}
	for i, f := range [2]File{c.Old, c.New} {
		if f.Hash == "" {
			continue
		}
		data, err := h.readBlob(ctx, workspaceID, f.Hash)
		if err != nil {
			return "", "", err
		} else if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
			return "", Binary, nil
		}
		labels[i], texts[i] = [2]string{"a/", "b/"}[i]+f.Path, string(data)
	}
	// Not udiff.Unified, which exits the process on an error.
	edits := udiff.Lines(texts[0], texts[1])
	diff, err := udiff.ToUnified(labels[0], labels[1], texts[0], edits, udiff.DefaultContextLines)
	return diff, "", err
}
