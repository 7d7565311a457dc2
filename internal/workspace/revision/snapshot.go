package revision

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"roost/internal/agent"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// ErrAnchorDeleted means that the anchor no longer exists.
var ErrAnchorDeleted = apperr.NotFound.New("The folder has been deleted.")

// Ref identifies a revision independently of its history. It grants read access, so it is never accepted from a client.
type Ref struct {
	WorkspaceID string // the workspace that stores its blobs
	ETag        string
}

// String returns the format that ParseRef parses.
func (r Ref) String() string { return r.WorkspaceID + "@" + r.ETag }

// ParseRef parses the result of Ref.String. An empty text is the zero Ref.
func ParseRef(text string) (r Ref) {
	r.WorkspaceID, r.ETag, _ = strings.Cut(text, "@")
	return r
}

// Head is the newest revision of a directory.
type Head struct {
	Ref
	Sequence int64 // increases with every change, not necessarily by one
}

// GetHead returns the newest revision of the directory of anchorID. It records the directory first if refresh is set or it
// has no revision. A directory that is missing, cannot be recorded or is at an excluded path is an apperr.Conflict.
//
// GetHead verifies the directory's identity, so a caller that then finds a share or listing not suspended may use the
// result.
func (h *History) GetHead(ctx context.Context, anchorID string, refresh bool) (Head, error) {
	f, err := scanTrackedDirectory(h.DB.QueryRow(ctx, selectDirectories+` WHERE a.id = $1`, anchorID))
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return Head{}, ErrAnchorDeleted
	case err != nil:
		return Head{}, err
	}
	err = h.Agents.VerifyDirectory(ctx, f.Workspace, anchorID, agent.ContentUnknown)
	volumeChanged := errors.Is(err, agent.ErrContentRequired)
	switch {
	case err != nil && !volumeChanged:
		return Head{}, err
	case f.isDeleting || !h.Agents.GetDirectory(f.Agent).Exists():
		return Head{}, errDirectoryMissing
	case IsExcluded(f.Anchor.Path):
		return Head{}, apperr.Conflict.New("The folder has been moved to a path that is excluded from sharing.")
	}
	s, err := h.loadState(ctx, f.Agent)
	if err == nil && (refresh || volumeChanged || s.head == 0) {
		s, err = h.recordIfChanged(ctx, f.Agent, blocking)
	}
	if err == nil && s.diagnostic != "" {
		err = apperr.Conflict.New("%s", s.diagnostic)
	}
	if err == nil && volumeChanged { // recordIfChanged verifies the directory only if its fingerprint has changed
		err = h.Agents.VerifyDirectory(ctx, f.Workspace, anchorID, agent.ContentEqual)
	}
	return Head{Ref{f.Workspace.ID, s.etag}, s.version}, err
}

// LoadManifest returns the manifest of r for use outside its workspace: without the files that IsExcluded matches.
func (h *History) LoadManifest(ctx context.Context, r Ref) (Manifest, error) {
	m, err := h.readManifest(ctx, r.WorkspaceID, r.ETag)
	return m.withoutExcluded(), err
}

// OpenContent opens file f of revision r. The caller must close it.
func (h *History) OpenContent(ctx context.Context, r Ref, f File) (io.ReadCloser, error) {
	return h.openBlob(ctx, r.WorkspaceID, f.Hash)
}

// BuildManifest returns the manifest and etag of a directory outside any drive. It stores nothing.
func BuildManifest(ctx context.Context, directory fs.FS, agents []agent.Declaration) (m Manifest, etag string, err error) {
	m.Agents = agents
	err = walkTree(directory, ".", func(name string, info fs.FileInfo) (err error) {
		if !info.IsDir() {
			f := newFile(name, info)
			f.Hash, err = computeHash(ctx, newOpener(directory, name), f.Size)
			m.Files = append(m.Files, f)
		}
		return err
	})
	slices.SortFunc(m.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	_, etag = m.encodeJSON()
	return m, etag, err
}

func newOpener(directory fs.FS, name string) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return directory.Open(name) }
}

// Import stores directory, whose manifest m is from BuildManifest, under pin.
func (h *History) Import(ctx context.Context, workspaceID, pin string, directory fs.FS, m Manifest) error {
	owner, sources := blobOwner{workspaceID, pin, insertPin}, make([]blobSource, len(m.Files))
	for i, f := range m.Files {
		sources[i] = blobSource{f.Hash, f.Size, newOpener(directory, f.Path)}
	}
	if err := h.storeBlobs(ctx, owner, sources); err != nil {
		return err
	}
	_, err := h.storeManifest(ctx, owner, m)
	return err
}

// Pin retains the blobs of r under the name pin until Unpin, even if its history is deleted. It fails if one is missing.
func (h *History) Pin(ctx context.Context, tx *db.Tx, pin string, r Ref, m Manifest) error {
	hashes := make([]string, 0, len(m.Files)+1)
	for _, f := range m.Files {
		hashes = append(hashes, f.Hash)
	}
	if !m.isEmpty() {
		hashes = append(hashes, r.ETag)
	}
	slices.Sort(hashes)
	placeholders := make([]string, batchSize)
	for i := range placeholders {
		placeholders[i] = fmt.Sprint("$", i+3)
	}
	statement := `INSERT INTO revision_pins (pin, blob_key) SELECT $1, blob_key FROM revision_blobs
		WHERE workspace_id = $2 AND stored AND hash IN (` + strings.Join(placeholders, ", ") + `)`
	for batch := range slices.Chunk(slices.Compact(hashes), batchSize) {
		args := []any{pin, r.WorkspaceID}
		for i := range batchSize { // a short batch is padded with repeats, so that only one statement is prepared
			args = append(args, batch[i%len(batch)])
		}
		if n, err := tx.Exec(ctx, statement, args...); err != nil {
			return err
		} else if n != int64(len(batch)) {
			return fmt.Errorf("some content of the revision %s is no longer stored", r.ETag)
		}
	}
	return nil
}

// Unpin deletes pin, and marks its blobs that no history references for cleanup.
func (h *History) Unpin(ctx context.Context, tx *db.Tx, pin string) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO revision_holds (blob_key) SELECT blob_key FROM revision_pins p WHERE pin = $1
		AND NOT EXISTS (SELECT 1 FROM revision_holds h WHERE h.blob_key = p.blob_key AND h.anchor_id IS NOT NULL)`, pin)
	if err == nil {
		_, err = tx.Exec(ctx, `DELETE FROM revision_pins WHERE pin = $1`, pin)
	}
	return err
}
