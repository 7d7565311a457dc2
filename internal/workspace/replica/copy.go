package replica

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
	"roost/internal/platform/job"
	"roost/internal/workspace/revision"
)

// displacedDir stores the local files that conflicted with an update.
const displacedDir = definition.LocalDir + "/displaced"

// syncCopies updates the files of the replicas that match the SQL condition to the versions that turns already read.
func (s *Service) syncCopies(ctx context.Context, condition string, args ...any) error {
	staleReplicas, err := db.Collect(ctx, s.DB, scanReplica, selectReplicas+` WHERE r.copying > '' AND `+condition, args...)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(maxConcurrency)
	for _, r := range staleReplicas {
		group.Go(job.WithRecovery(func() error { return s.syncCopy(ctx, r) }))
	}
	return group.Wait()
}

var errUpdated = apperr.Conflict.New("This agent has been updated during this turn, so its folder is no longer the one that the turn " +
	"began with. Ask the user to send another message, and try again then.")

// WithStableCopy is for a turn that must read the copy in the drive. It returns nil only if fn ran, and the copy matched
// the revision of a for that whole time.
func (s *Service) WithStableCopy(ctx context.Context, a agent.Agent, fn func()) error {
	etag := revision.ParseRef(a.Anchor.Source.Applied).ETag
	r, err := s.Get(ctx, a.Workspace, a.Anchor.Source.Replica)
	switch {
	case err != nil:
		return err
	case r.AppliedETag != etag:
		return errUpdated
	case r.copying != "":
		if err := s.syncCopy(ctx, r); err != nil {
			return err
		}
	}
	fn()
	after, err := s.Get(ctx, a.Workspace, r.ID)
	if err == nil && (after.AppliedETag != etag || after.AppliedAt != r.AppliedAt) {
		return apperr.Conflict.New("It ran, but its result is withheld. %w", errUpdated)
	}
	return err
}

// syncCopy reports no changed path: a replica's files have no history, and its index is keyed by version.
func (s *Service) syncCopy(ctx context.Context, r Replica) error {
	return s.Files.ModifyDrive(ctx, r.Workspace, func(d drive.Dir) ([]string, error) { return nil, s.syncCopyLocked(ctx, d, r) })
}

// syncCopyLocked updates one copy. The caller holds the drive's lock. An interrupted step completes before the next starts,
// so only the diff between two versions has to be applied.
func (s *Service) syncCopyLocked(ctx context.Context, d drive.Dir, stale Replica) error {
	for {
		r, err := s.Get(ctx, stale.Workspace, stale.ID)
		if errors.Is(err, ErrNotFound) || err == nil && r.copying == "" {
			return nil
		} else if err != nil {
			return err
		}
		if err := s.copyNextVersion(ctx, d, r); err != nil {
			_, flagErr := s.DB.Exec(ctx, `UPDATE replicas SET copy_failed = TRUE WHERE id = $1`, r.ID)
			return errors.Join(s.classifyError(ctx, CopyFailed, err), flagErr)
		}
		_, err = s.DB.Exec(ctx, `
			UPDATE replicas SET copied = copying, copying = NULLIF(applied, copying), copy_failed = FALSE WHERE id = $1`, r.ID)
		if err != nil {
			return err
		}
	}
}

func (s *Service) copyNextVersion(ctx context.Context, d drive.Dir, r Replica) (err error) {
	if _, err := s.Agents.ValidateDirectoryPath(r.Workspace, r.Path); err != nil {
		return err
	}
	c := copier{Service: s, dir: d.Sub(r.Path)}
	if !c.dir.Exists() { // deleted on disk, so every file must be copied
		r.copied = ""
		if _, err := s.DB.Exec(ctx, `UPDATE replicas SET copied = NULL WHERE id = $1`, r.ID); err != nil {
			return err
		} else if err := c.dir.EnsureExists(); err != nil {
			return err
		}
	}
	if c.from, err = s.loadVersion(ctx, r.copied); err != nil {
		return err
	}
	if c.to, err = s.loadVersion(ctx, r.copying); err != nil {
		return err
	}
	if growth := c.to.GetTotalBytes() - c.from.GetTotalBytes(); growth > 0 {
		if err := s.Quota.Reserve(ctx, r.Workspace, growth); err != nil {
			return err
		}
	}
	if err := c.applyDiff(ctx); err != nil {
		return err
	}
	return c.publishChangedDocuments(ctx, r)
}

// restoreMissingFiles restores the files that were deleted on disk from a copy, and returns the copy's version ID. Edited
// files are not changed. The caller holds the drive's lock.
func (s *Service) restoreMissingFiles(ctx context.Context, d drive.Dir, stale Replica) (copied string, err error) {
	r, err := s.Get(ctx, stale.Workspace, stale.ID)
	if err != nil {
		return "", err
	} else if _, err := s.Agents.ValidateDirectoryPath(r.Workspace, r.Path); err != nil {
		return "", err
	}
	c := copier{Service: s, dir: d.Sub(r.Path)}
	if c.to, err = s.loadVersion(ctx, r.copied); err != nil {
		return "", err
	} else if err := c.dir.EnsureExists(); err != nil {
		return "", err
	}
	for _, f := range c.to.Files {
		if !c.hasEntry(f.Path) {
			if err := errors.Join(c.applyChange(ctx, revision.Change{Path: f.Path, Kind: revision.Added, New: f}), ctx.Err()); err != nil {
				return "", err
			}
		}
	}
	return r.copied, nil
}

// copier updates a copy from one version to another. It can be resumed after any interruption.
type copier struct {
	*Service
	dir         drive.Dir
	from, to    *version
	conflictDir string // this run's subdirectory of displacedDir
}

func (c *copier) applyDiff(ctx context.Context) error {
	// The local files of a moved agent are staged at the root, since another agent may take over its old path.
	moves := c.listLocalMoves()
	for _, m := range moves {
		if c.hasEntry(m.from) && !c.hasEntry(m.tempPath) {
			if err := c.dir.Move(m.from, c.dir, m.tempPath); err != nil {
				return err
			} else if err := c.dir.Prune(m.from); err != nil {
				return err
			}
		}
	}
	// Removals come first, since a file may replace a directory or vice versa.
	changes := revision.Diff(c.from.Manifest, c.to.Manifest)
	changes = append(revision.Diff(revision.Manifest{Files: c.from.Excluded}, revision.Manifest{}), changes...)
	for _, isRemovalPass := range []bool{true, false} {
		for _, change := range changes {
			if (change.Kind == revision.Removed) == isRemovalPass {
				if err := errors.Join(c.applyChange(ctx, change), ctx.Err()); err != nil {
					return err
				}
			}
		}
	}
	for _, m := range moves {
		if c.hasEntry(m.tempPath) {
			if _, err := c.displaceConflict(m.to); err != nil {
				return err
			} else if err := c.dir.Move(m.tempPath, c.dir, m.to); err != nil {
				return err
			}
		}
	}
	return nil
}

type localMove struct{ from, tempPath, to string }

func (c *copier) listLocalMoves() (moves []localMove) {
	for _, d := range c.to.Agents {
		if previous, ok := c.from.findAgent(d.Key); ok && previous.Path != d.Path {
			tempPath := drive.GetTempName(fmt.Sprintf("%x", sha256.Sum256([]byte(d.Key))))
			moves = append(moves, localMove{path.Join(previous.Path, definition.LocalDir), tempPath, path.Join(d.Path, definition.LocalDir)})
		}
	}
	return moves
}

func (c *copier) hasEntry(name string) bool {
	_, err := c.dir.Lstat(name)
	return err == nil
}

func (c *copier) applyChange(ctx context.Context, change revision.Change) error {
	if change.Kind == revision.Removed {
		// Only a regular file is removed: any other entry is local, or is from an earlier run of this step.
		currentPath, entryInfo, err := c.findFirstNonDirectory(change.Path)
		if err != nil || currentPath != change.Path || entryInfo == nil || !entryInfo.Mode().IsRegular() {
			return err
		} else if _, err := c.displaceConflict(change.Path, change.Old.Hash); err != nil {
			return err
		}
		return c.dir.Prune(change.Path)
	}
	f := change.New
	currentHash, err := c.displaceConflict(f.Path, change.Old.Hash, f.Hash)
	if err != nil {
		return err
	}
	if currentHash != f.Hash {
		content, err := c.openContent(ctx, c.to, f)
		if err != nil {
			return err
		}
		defer content.Close()
		if err := c.dir.MkdirAll(path.Dir(f.Path)); err != nil {
			return err
		} else if err := c.dir.WriteFile(f.Path, content); err != nil {
			return err
		}
	}
	return c.dir.SetExecutable(f.Path, f.Executable)
}

// findFirstNonDirectory walks name without following links, and returns where it stopped. entryInfo is nil if absent.
func (c *copier) findFirstNonDirectory(name string) (currentPath string, entryInfo fs.FileInfo, err error) {
	for part := range strings.SplitSeq(name, "/") {
		currentPath = path.Join(currentPath, part)
		if entryInfo, err = c.dir.Lstat(currentPath); errors.Is(err, fs.ErrNotExist) {
			return currentPath, nil, nil
		} else if err != nil || !entryInfo.IsDir() {
			break
		}
	}
	return currentPath, entryInfo, err
}

// displaceConflict moves the entry at name, or a non-directory parent of it, to c.conflictDir, unless it is a file with one
// of expectedHashes. It then returns that hash.
func (c *copier) displaceConflict(name string, expectedHashes ...string) (hash string, err error) {
	currentPath, entryInfo, err := c.findFirstNonDirectory(name)
	if err != nil || entryInfo == nil {
		return "", err
	}
	if currentPath == name && entryInfo.Mode().IsRegular() {
		if hash, err = hashFile(c.dir, name); err != nil || slices.Contains(expectedHashes, hash) {
			return hash, err
		}
	}
	if c.conflictDir == "" {
		c.conflictDir = path.Join(displacedDir, c.Now().UTC().Format("2006-01-02-150405-")+strings.ToLower(rand.Text()[:4]))
	}
	c.Log.Warn("an update found a local edit in a replica, and moved it", "path", currentPath, "to", c.conflictDir)
	return "", c.dir.Move(currentPath, c.dir, path.Join(c.conflictDir, currentPath))
}

func hashFile(directory fs.FS, name string) (string, error) {
	f, err := directory.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

func (c *copier) publishChangedDocuments(ctx context.Context, r Replica) error {
	changed := map[string]bool{}
	for _, d := range c.to.Agents {
		var previousHashes []string
		if previous, ok := c.from.findAgent(d.Key); ok {
			previousHashes = c.from.listDocumentHashes(previous)
		}
		if !slices.Equal(previousHashes, c.to.listDocumentHashes(d)) {
			changed[d.Key] = true
		}
	}
	if len(changed) == 0 {
		return nil
	}
	anchors, err := c.Agents.ListReplicaAnchors(ctx, c.DB, r.ID)
	if err != nil {
		return err
	}
	return c.publishDocuments(ctx, r.Workspace, slices.DeleteFunc(anchors, func(a agent.Anchor) bool { return !changed[a.Source.Key] }))
}
