package replica

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"slices"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/workspace/revision"
)

const (
	maxCachedFileBytes = 256 << 10
	bytesPerEntry      = 200 // approximate size of a manifest entry
)

// version is a revision with its parsed agent configurations. It is immutable.
type version struct {
	revision.Ref
	revision.Manifest
	configs     map[string]definition.Config // by the key of each agent
	codeDigests map[codeScope]string
	configErr   error // of the first malformed agent
}

// loadVersion returns the version id, which is its Ref as text. The empty id is an empty directory.
func (s *Service) loadVersion(ctx context.Context, id string) (*version, error) {
	if id == "" {
		return &version{}, nil
	} else if v, ok := s.versionCache.GetIfPresent(id); ok {
		return v, nil
	}
	v := &version{Ref: revision.ParseRef(id), configs: map[string]definition.Config{}}
	var err error
	if v.Manifest, err = s.History.LoadManifest(ctx, v.Ref); err != nil {
		return nil, err
	}
	for _, d := range v.Agents {
		v.configs[d.Key], err = s.loadConfig(ctx, v, d)
		if _, malformed := errors.AsType[*definition.Problem](err); !malformed && err != nil {
			return nil, err
		} else if malformed && v.configErr == nil {
			v.configErr = apperr.Conflict.New("The agent %q has a problem: %w.", d.Slug, err)
		}
	}
	v.codeDigests = hashCode(v)
	s.versionCache.Set(id, v)
	return v, nil
}

// loadConfig reads only the files that configure an agent or can make it malformed.
func (s *Service) loadConfig(ctx context.Context, v *version, d agent.Declaration) (definition.Config, error) {
	subset := &version{Ref: v.Ref}
	for _, name := range slices.Sorted(slices.Values(definition.MainFiles)) { // in manifest order
		if f, ok := v.findFile(path.Join(d.Path, name)); ok {
			// Read first, since definition.Load would report a blob store failure as a malformed directory.
			if err := s.copyContent(ctx, io.Discard, v, f); err != nil {
				return definition.Config{}, err
			}
			subset.Files = append(subset.Files, f)
		}
	}
	b, err := definition.Load(s.newVersionFS(ctx, subset, d.Path))
	return b.Config, err
}

// loadValidVersion returns the version r if it may be installed or applied. Its errors have codes.
func (s *Service) loadValidVersion(ctx context.Context, r revision.Ref, isListed bool) (*version, error) {
	v, err := s.loadVersion(ctx, r.String())
	switch {
	case err != nil:
		return nil, s.classifyError(ctx, PullFailed, err)
	case v.configErr != nil:
		return nil, newOriginBrokenError(v.configErr)
	}
	if _, isAgent := v.findRootAgent(); isListed && !isAgent {
		return nil, newOriginBrokenError(errors.New("Its folder is no longer an agent."))
	}
	if isListed && v.WorkspaceID != builtinWorkspaceID {
		if err := s.CheckNames(v.Agents); err != nil {
			return nil, newOriginBrokenError(err)
		}
	}
	return v, nil
}

// CheckNames returns an error if one of agents has a reserved name.
func (s *Service) CheckNames(agents []agent.Declaration) error {
	for _, d := range agents {
		if name := cmp.Or(d.Name, d.Slug); s.IsReservedName != nil && s.IsReservedName(name) {
			return apperr.Conflict.New("The name %q is an official agent's.", name)
		}
	}
	return nil
}

func (v *version) findFile(name string) (revision.File, bool) {
	if i, ok := v.SearchFiles(name); ok {
		return v.Files[i], true
	}
	return revision.File{}, false
}

// listFilesUnder returns the files in directory, at any depth.
func (v *version) listFilesUnder(directory string) []revision.File {
	if directory == "." {
		return v.Files
	}
	start, _ := v.SearchFiles(directory + "/")
	end, _ := v.SearchFiles(directory + string('/'+1))
	return v.Files[start:end]
}

func (v *version) findRootAgent() (agent.Declaration, bool) {
	return v.findDeclaration(func(d agent.Declaration) bool { return d.Path == "." })
}

func (v *version) findAgent(key string) (agent.Declaration, bool) {
	return v.findDeclaration(func(d agent.Declaration) bool { return d.Key == key })
}

func (v *version) findDeclaration(match func(agent.Declaration) bool) (agent.Declaration, bool) {
	if i := slices.IndexFunc(v.Agents, match); i >= 0 {
		return v.Agents[i], true
	}
	return agent.Declaration{}, false
}

func (v *version) listDocumentHashes(d agent.Declaration) (hashes []string) {
	for _, f := range v.listFilesUnder(path.Join(d.Path, definition.KnowledgeDir)) {
		hashes = append(hashes, f.Hash)
	}
	return hashes
}

// openContent opens file f of v. Small files are cached for all turns and replicas.
func (s *Service) openContent(ctx context.Context, v *version, f revision.File) (io.ReadCloser, error) {
	key := v.WorkspaceID + f.Hash
	data, ok := s.contentCache.GetIfPresent(key)
	if !ok {
		content, err := s.History.OpenContent(ctx, v.Ref, f)
		if err != nil {
			// Not wrapped: a missing blob must not be mistaken for a file that does not exist.
			return nil, &fetchError{f.Path + ": " + err.Error()}
		} else if f.Size > maxCachedFileBytes {
			return content, nil
		}
		defer content.Close()
		if data, err = io.ReadAll(content); err != nil {
			return nil, &fetchError{f.Path + ": " + err.Error()}
		}
		s.contentCache.Set(key, data)
	}
	return io.NopCloser(bytes.NewReader(data)), nil
}

// fetchError is a failure to get a file from the blob store.
type fetchError struct{ cause string }

func (e *fetchError) Error() string { return "fetching " + e.cause }

func (s *Service) copyContent(ctx context.Context, dest io.Writer, v *version, f revision.File) error {
	content, err := s.openContent(ctx, v, f)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(dest, content)
	return err
}

// pinVersion ensures that v has a row, and that its blobs are pinned. The caller must reference the row in tx.
func (s *Service) pinVersion(ctx context.Context, tx *db.Tx, v *version) error {
	rowCount, err := tx.Exec(ctx, `INSERT INTO replica_versions (id) VALUES ($1) ON CONFLICT DO NOTHING`, v.String())
	if err != nil || rowCount == 0 {
		return err
	}
	if err := s.History.Pin(ctx, tx, v.String(), v.Ref, v.Manifest); err != nil {
		return &fetchError{"the revision: " + err.Error()}
	}
	return nil
}

const (
	isUnusedVersion = `NOT EXISTS (SELECT 1 FROM replicas WHERE applied = replica_versions.id)
		AND NOT EXISTS (SELECT 1 FROM replicas WHERE acknowledged = replica_versions.id)
		AND NOT EXISTS (SELECT 1 FROM replicas WHERE copied = replica_versions.id)
		AND NOT EXISTS (SELECT 1 FROM replicas WHERE copying = replica_versions.id)`
	unusedVersionsQuery = `SELECT id FROM replica_versions WHERE ` + isUnusedVersion
)

// deleteUnusedVersions deletes and unpins the versions that no replica references.
func (s *Service) deleteUnusedVersions(ctx context.Context) error {
	ids, err := db.Collect(ctx, s.DB, db.ScanValue[string], unusedVersionsQuery)
	for _, id := range ids {
		err := s.DB.Write(ctx, func(tx *db.Tx) error {
			rowCount, err := tx.Exec(ctx, `DELETE FROM replica_versions WHERE id = $1 AND `+isUnusedVersion, id)
			if err != nil || rowCount == 0 {
				return err
			}
			return s.History.Unpin(ctx, tx, id)
		})
		if err != nil && !db.IsForeignKeyViolation(err) { // another server has just referenced it
			return err
		}
	}
	return err
}
