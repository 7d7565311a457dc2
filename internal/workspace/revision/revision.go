// Package revision owns the history of agent directories. A revision is an immutable manifest of a directory's files by
// content hash, and of the agents and apps declared in it. The manifest's hash is its etag. Manifests and content are blobs
// of the directory's workspace.
package revision

import (
	"context"
	"database/sql"
	"encoding/json/v2"
	"errors"
	"log/slog"
	"path"
	"strconv"
	"strings"
	"time"

	"roost/internal/agent"
	"roost/internal/platform/apperr"
	"roost/internal/platform/blob"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
	"roost/internal/platform/hook"
	"roost/internal/platform/keylock"
	"roost/internal/workspace/quota"
)

// Config holds the dependencies and limits of a History.
type Config struct {
	DB         *db.DB
	Blobs      *blob.Store
	Agents     *agent.Store
	Volume     drive.Volume
	Quota      *quota.Tracker
	Log        *slog.Logger
	Now        func() time.Time
	LeaseOwner string // this server's lease ID
	MaxFiles   int    // ROOST_MAX_REVISION_FILES
	MaxBytes   int64  // ROOST_MAX_REVISION_BYTES
}

// History records, reads and restores revisions. It is safe for concurrent use, by several servers too.
type History struct {
	Config

	// OnRecord is published with the id of each anchor that has a new revision. Handlers must not block or fail.
	OnRecord hook.Hook[string]

	locks keylock.Map
	queue *pathQueue
}

// New returns a History. It detects changes on disk only after Watch is called.
func New(c Config) *History { return &History{Config: c, queue: newPathQueue()} }

// Revision is one state of a directory. A recurring state has a new number and the same etag.
type Revision struct {
	Number    int64 // starts at 1 in each directory
	ETag      string
	Restored  int64 // the revision that a rollback restored, or zero
	Summary   Summary
	CreatedAt int64 // epoch milliseconds

	manifestHash string // equals ETag until a purge removes a file
}

// GetCurrentETag returns the etag of the revision that a turn starting now runs on. It detects an edit of the agent's
// definition files immediately, and otherwise costs one query and a stat of each of those files.
//
// It returns "" for a draft, for a directory that is missing or cannot be recorded, and when recording would be slow and is
// queued instead.
func (h *History) GetCurrentETag(ctx context.Context, a agent.Agent) (etag string, err error) {
	if a.IsReplica() { // it has no history of its own
		return ParseRef(a.Anchor.Source.Applied).ETag, nil
	} else if a.Slug == "" {
		return "", nil
	}
	s, err := h.loadState(ctx, a)
	if err != nil {
		return "", err
	}
	if s.restoringNumber != 0 || s.definitionFingerprint != computeDefinitionFingerprint(h.Agents.GetDirectory(a)) {
		s, err = h.recordIfChanged(ctx, a, nonBlocking)
	}
	switch {
	case errors.Is(err, keylock.ErrSlow):
		h.queue.addPath(drivePath{a.Workspace.ID, a.Anchor.Path})
		return "", nil
	case apperr.KindOf(err) == apperr.Conflict:
		return "", nil
	case err != nil || s.diagnostic != "":
		return "", err
	}
	return s.etag, nil
}

// Refresh records the directory of a. If it cannot be recorded, diagnostic is the user-facing reason.
func (h *History) Refresh(ctx context.Context, a agent.Agent) (diagnostic string, err error) {
	if a.IsReplica() {
		return "", nil
	}
	s, err := h.recordIfChanged(ctx, a, blocking)
	if apperr.KindOf(err) == apperr.Conflict {
		return err.Error(), nil
	}
	return s.diagnostic, err
}

const selectRevisions = `SELECT number, etag, manifest, restored, summary, created_at FROM revisions WHERE anchor_id = $1`

func scanRevision(row db.Row) (r Revision, err error) {
	var summary []byte
	if err := row.Scan(&r.Number, &r.ETag, &r.manifestHash, &r.Restored, &summary, &r.CreatedAt); err != nil {
		return r, err
	}
	err = json.Unmarshal(summary, &r.Summary)
	return r, err
}

// List returns up to limit revisions whose numbers are below before, newest first.
func (h *History) List(ctx context.Context, a agent.Agent, before int64, limit int) ([]Revision, error) {
	return db.Collect(ctx, h.DB, scanRevision, selectRevisions+` AND number < $2 ORDER BY number DESC LIMIT $3`,
		a.Anchor.ID, before, limit)
}

// Find returns the revision with this number, or the newest with this etag.
func (h *History) Find(ctx context.Context, a agent.Agent, ref string) (r Revision, err error) {
	if number, parseErr := strconv.ParseInt(ref, 10, 64); parseErr == nil {
		r, err = h.getByNumber(ctx, a, number)
	} else if err = sql.ErrNoRows; isHash(ref) {
		r, err = scanRevision(h.DB.QueryRow(ctx, selectRevisions+` AND $2 IN (etag, manifest) ORDER BY number DESC LIMIT 1`,
			a.Anchor.ID, ref))
	}
	if errors.Is(err, sql.ErrNoRows) {
		err = apperr.NotFound.New("This agent has no revision %q.", ref)
	}
	return r, err
}

func (h *History) getByNumber(ctx context.Context, a agent.Agent, number int64) (Revision, error) {
	return scanRevision(h.DB.QueryRow(ctx, selectRevisions+` AND number = $2`, a.Anchor.ID, number))
}

// EnsureVersioned reports whether the newest revision has the file name, relative to the directory of a, with the
// SHA-256 hash. If not, it records the directory and checks again, unless recording would be slow. For the default agent
// it uses the history of the nearest agent above the file. Any failure counts as false.
func (h *History) EnsureVersioned(ctx context.Context, a agent.Agent, name, hash string) bool {
	if a.IsRoot() {
		nearest, err := h.Agents.Resolve(ctx, a.Workspace, path.Dir(name))
		if err != nil {
			h.logFailure(ctx, "resolve the agent of a file", err)
			return false
		}
		if a = nearest; !a.IsRoot() {
			name = strings.TrimPrefix(name, a.Anchor.Path+"/")
		}
	}
	if a.IsReplica() || IsExcluded(name) {
		return false
	}
	containsFile := func(s historyState, err error) bool {
		var m Manifest
		if err == nil {
			m, err = h.readManifest(ctx, a.Workspace.ID, s.etag)
		}
		if !errors.Is(err, keylock.ErrSlow) {
			h.logFailure(ctx, "look up a file's revision", err)
		}
		i, found := m.SearchFiles(name)
		return found && m.Files[i].Hash == hash
	}
	return containsFile(h.loadState(ctx, a)) || containsFile(h.recordIfChanged(ctx, a, nonBlocking))
}
