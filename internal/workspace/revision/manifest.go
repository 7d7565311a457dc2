package revision

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"io"
	"slices"

	"roost/internal/agent"
	"roost/internal/platform/apperr"
	"roost/internal/platform/jsonopt"
)

// File is one file of a revision.
type File struct {
	Path       string `json:"path"` // relative to the agent's directory
	Hash       string `json:"hash"` // SHA-256, in hex
	Size       int64  `json:"size"`
	Executable bool   `json:"executable,omitempty"`
}

// Manifest is the content of a revision. It has no timestamps, so equal states have equal etags.
type Manifest struct {
	Files  []File              `json:"files,omitempty"`  // sorted by path
	Agents []agent.Declaration `json:"agents,omitempty"` // sorted by path

	Excluded []File `json:"-"` // the stored files that LoadManifest removed from Files
}

func (m Manifest) isEmpty() bool { return len(m.Files)+len(m.Agents)+len(m.Excluded) == 0 }

// GetTotalBytes returns the sum of the sizes of the manifest's files.
func (m Manifest) GetTotalBytes() (byteCount int64) {
	for _, f := range m.Files {
		byteCount += f.Size
	}
	return byteCount
}

// encodeJSON returns the canonical encoding of m, and its hash.
func (m Manifest) encodeJSON() (data []byte, hash string) {
	data, _ = json.Marshal(m, jsonopt.Stable) // strings and numbers always encode
	sum := sha256.Sum256(data)
	return data, hex.EncodeToString(sum[:])
}

func isHash(text string) bool {
	sum, err := hex.DecodeString(text)
	return err == nil && len(sum) == sha256.Size
}

// SearchFiles returns the index in m.Files at which path is, or would be inserted.
func (m Manifest) SearchFiles(path string) (i int, found bool) {
	return slices.BinarySearchFunc(m.Files, path, func(f File, path string) int { return cmp.Compare(f.Path, path) })
}

// GetManifest returns a revision's files.
func (h *History) GetManifest(ctx context.Context, a agent.Agent, r Revision) (Manifest, error) {
	return h.readManifest(ctx, a.Workspace.ID, r.manifestHash)
}

// readManifest reads the manifest with hash. The empty manifest, which every new workspace has, needs no blob.
func (h *History) readManifest(ctx context.Context, workspaceID, hash string) (m Manifest, err error) {
	if _, emptyHash := m.encodeJSON(); hash == "" || hash == emptyHash {
		return m, nil
	}
	data, err := h.readBlob(ctx, workspaceID, hash)
	if err != nil {
		return m, err
	}
	err = json.Unmarshal(data, &m)
	return m, err
}

func (h *History) storeManifest(ctx context.Context, owner blobOwner, m Manifest) (hash string, err error) {
	data, hash := m.encodeJSON()
	if m.isEmpty() {
		return hash, nil
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
	return hash, h.storeBlobs(ctx, owner, []blobSource{{hash, int64(len(data)), open}})
}

// Open returns a file as it was in a revision. The caller must close the content.
func (h *History) Open(ctx context.Context, a agent.Agent, r Revision, path string) (File, io.ReadCloser, error) {
	m, err := h.GetManifest(ctx, a, r)
	if err != nil {
		return File{}, nil, err
	}
	i, found := m.SearchFiles(path)
	if !found {
		return File{}, nil, apperr.NotFound.New("Revision %d has no file %q.", r.Number, path)
	}
	content, err := h.openBlob(ctx, a.Workspace.ID, m.Files[i].Hash)
	return m.Files[i], content, err
}

// Kind is the type of a Change.
type Kind string

// The kinds of change.
const (
	Added   Kind = "added"
	Removed Kind = "removed"
	Changed Kind = "changed"
)

// Change is one file's difference between two revisions.
type Change struct {
	Path     string
	Kind     Kind
	Old, New File // zero if the file is absent on that side
}

// Diff returns the changes between manifests from and to, sorted by path.
func Diff(from, to Manifest) (changes []Change) {
	for oldFiles, newFiles := from.Files, to.Files; len(oldFiles)+len(newFiles) > 0; {
		switch {
		case len(newFiles) == 0 || len(oldFiles) > 0 && oldFiles[0].Path < newFiles[0].Path:
			changes, oldFiles = append(changes, Change{Path: oldFiles[0].Path, Kind: Removed, Old: oldFiles[0]}), oldFiles[1:]
		case len(oldFiles) == 0 || newFiles[0].Path < oldFiles[0].Path:
			changes, newFiles = append(changes, Change{Path: newFiles[0].Path, Kind: Added, New: newFiles[0]}), newFiles[1:]
		default:
			if oldFiles[0] != newFiles[0] {
				changes = append(changes, Change{Path: newFiles[0].Path, Kind: Changed, Old: oldFiles[0], New: newFiles[0]})
			}
			oldFiles, newFiles = oldFiles[1:], newFiles[1:]
		}
	}
	return changes
}

// maxSummaryPaths limits the length of Summary.Paths.
const maxSummaryPaths = 5

// Summary is a revision's size, and how it differs from the one before.
type Summary struct {
	Files                   int
	Bytes                   int64
	Added, Removed, Changed int
	Paths                   []string // the first few that differ
}

// encodeSummary returns the stored JSON form of the Summary of m relative to previous.
func encodeSummary(previous, m Manifest) string {
	s := Summary{Files: len(m.Files), Bytes: m.GetTotalBytes()}
	counts := map[Kind]*int{Added: &s.Added, Removed: &s.Removed, Changed: &s.Changed}
	for _, c := range Diff(previous, m) {
		*counts[c.Kind]++
		if len(s.Paths) < maxSummaryPaths {
			s.Paths = append(s.Paths, c.Path)
		}
	}
	data, _ := json.Marshal(s, jsonopt.Stable) // strings and numbers always encode
	return string(data)
}
