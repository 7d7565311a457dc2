package replica

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/workspace/revision"
)

// Origin identifies a directory that can be followed, and can be stored as text. For a directory in a drive it is the
// anchor ID, so it survives moves, and a caller's row may reference anchors (id). Never accept one from a client.
type Origin string

const (
	builtinPrefix      = "builtin:"
	builtinWorkspaceID = "builtin" // used in the keys of built-in blobs and indexes
)

// BuiltinOrigin returns the Origin of a directory that Config.LookupBuiltin provides.
func BuiltinOrigin(name string) Origin { return Origin(builtinPrefix + name) }

// Builtin is a directory that is embedded in the binary.
type Builtin struct {
	FS     fs.FS
	Agents []agent.Declaration // Key and ID are optional; an empty Path is "."
}

// EnsureOrigin makes directory an origin, and is idempotent. It rejects the root, a missing or excluded directory, and,
// with the code IsReplica, any path in a replica. Replicas nested in directory are not replicated.
func (s *Service) EnsureOrigin(ctx context.Context, ws account.Workspace, directory string) (Origin, error) {
	directory, err := s.Agents.ValidateDirectoryPath(ws, directory)
	if err != nil {
		return "", err
	} else if revision.IsExcluded(directory) {
		return "", apperr.Invalid.New("%q never leaves this workspace: it is in .agents/local, a dependency directory or a backup.", directory)
	}
	var id string
	err = s.DB.Write(ctx, func(tx *db.Tx) error {
		if id, err = s.Agents.GetOrCreateAnchor(ctx, tx, ws, directory); err != nil {
			return err
		}
		if mount, err := s.Agents.FindMount(ctx, tx, ws, directory); err != nil {
			return err
		} else if mount != "" {
			return &Error{Code: IsReplica, cause: apperr.Conflict.New(
				"%q is part of a replica, which cannot be shared or listed onward. Clone or detach it first.", directory)}
		}
		if !s.Volume.Drive(ws.Slug).Sub(directory).Exists() {
			return apperr.NotFound.New("There is no folder at %q.", directory)
		}
		return nil
	})
	return Origin(id), err
}

// getHead returns the newest revision of o. If refresh is set, it records the directory first. Its errors have codes.
func (s *Service) getHead(ctx context.Context, o Origin, refresh bool) (revision.Head, error) {
	if name, builtin := strings.CutPrefix(string(o), builtinPrefix); builtin {
		h, err := s.getBuiltinHead(ctx, name)
		return h, s.classifyError(ctx, PullFailed, err)
	}
	h, err := s.History.GetHead(ctx, string(o), refresh)
	switch {
	case errors.Is(err, revision.ErrAnchorDeleted):
		return h, errOriginDeleted
	case apperr.KindOf(err) == apperr.Conflict:
		return h, newOriginBrokenError(err)
	}
	return h, s.classifyError(ctx, PullFailed, err)
}

// loadLatestVersion records the directory of o, and returns its version if that is valid.
func (s *Service) loadLatestVersion(ctx context.Context, o Origin, isListed bool) (revision.Head, *version, error) {
	h, err := s.getHead(ctx, o, true)
	if err != nil {
		return h, nil, err
	}
	v, err := s.loadValidVersion(ctx, h.Ref, isListed)
	return h, v, err
}

func (s *Service) getBuiltinHead(ctx context.Context, name string) (revision.Head, error) {
	h, o := revision.Head{WorkspaceID: builtinWorkspaceID}, string(BuiltinOrigin(name))
	if _, isImported := s.importedBuiltins.Load(name); !isImported {
		if err := s.importBuiltin(ctx, name); err != nil {
			return h, err
		}
		s.importedBuiltins.Store(name, true)
	}
	err := s.DB.QueryRow(ctx, `SELECT number, etag FROM replica_builtins WHERE origin = $1`, o).Scan(&h.Sequence, &h.ETag)
	return h, err
}

// importBuiltin stores the embedded directory name, and makes it the newest revision unless a newer binary imported it.
func (s *Service) importBuiltin(ctx context.Context, name string) error {
	b, found, o := Builtin{}, false, string(BuiltinOrigin(name))
	if s.LookupBuiltin != nil {
		b, found = s.LookupBuiltin(name)
	}
	if !found { // another server may have it, so its replicas are not orphaned
		return newOriginBrokenError(apperr.NotFound.New("This version of Roost has no built-in agent %q.", name))
	}
	declarations := slices.Clone(b.Agents)
	for i := range declarations {
		d := &declarations[i]
		d.Path = path.Clean(d.Path)
		d.Key = cmp.Or(d.Key, path.Join(o, d.Path))
		d.ID = cmp.Or(d.ID, d.Key)
	}
	m, etag, err := revision.BuildManifest(ctx, b.FS, declarations)
	if err != nil {
		return err
	}
	if err := s.History.Import(ctx, builtinWorkspaceID, o, b.FS, m); err != nil {
		return err
	}
	_, err = s.DB.Exec(ctx, `
		INSERT INTO replica_builtins (origin, number, etag, built) VALUES ($1, 1, $2, $3)
		ON CONFLICT (origin) DO UPDATE SET number = replica_builtins.number + 1, etag = excluded.etag, built = excluded.built
		WHERE excluded.built >= replica_builtins.built OR excluded.built = 0`, o, etag, max(s.BuildTime.Unix(), 0))
	return err
}
