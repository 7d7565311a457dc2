package revision

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"roost/internal/agent"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

// Rollback restores the directory of a to revision target, and returns the resulting revision. The current state is
// recorded first. Directories of nested agents and excluded paths are not modified. A missing directory is recreated.
// ifMatch, unless empty, must be the current etag.
//
// Once the first file has changed, the rollback completes even if ctx is canceled or the server stops.
func (h *History) Rollback(ctx context.Context, a agent.Agent, target Revision, ifMatch string) (Revision, error) {
	if a.IsReplica() {
		return Revision{}, agent.ErrReadOnly(a.Anchor.Path)
	}
	l, err := h.lockAnchor(ctx, a.Anchor.ID, blocking)
	if err != nil {
		return Revision{}, err
	}
	defer l.Unlock()
	// Do most of the recording before the drive lock blocks other writers.
	s, err := h.recordLocked(ctx, a, l)
	if err != nil && !errors.Is(err, errDirectoryMissing) {
		return Revision{}, err
	}
	s, err = h.withDriveLock(ctx, a, l, func() (historyState, error) {
		s, err := h.recordWithRetry(ctx, a, l, s, 0)
		switch {
		case err != nil && !errors.Is(err, errDirectoryMissing):
			return s, err
		case ifMatch != "" && ifMatch != s.etag:
			return s, apperr.PreconditionFailed.New("The folder has changed since the revision in If-Match.")
		}
		if err := h.reserveRollback(ctx, a, s, target); err != nil {
			return s, err
		}
		s.restoringNumber = target.Number
		return h.runRollback(context.WithoutCancel(ctx), a, l, s)
	})
	if err != nil {
		return Revision{}, err
	}
	return h.getByNumber(ctx, a, s.head)
}

// withDriveLock runs fn with the drive locked, so that a rollback cannot overwrite an unrecorded edit.
func (h *History) withDriveLock(ctx context.Context, a agent.Agent, l *anchorLock, fn func() (historyState, error)) (historyState, error) {
	if err := l.beginSlowWork(); err != nil {
		return historyState{}, err
	}
	unlock, err := h.Volume.Lock(ctx, a.Workspace.Slug)
	if err != nil {
		return historyState{}, err
	}
	s, err := fn()
	return s, errors.Join(err, unlock())
}

// runRollback claims and executes the rollback to s.restoringNumber. It can be resumed after any interruption.
func (h *History) runRollback(ctx context.Context, a agent.Agent, l *anchorLock, s historyState) (historyState, error) {
	if s.leaseOwner != "" && s.leaseOwner != h.LeaseOwner {
		return s, errRestoring
	}
	s.leaseOwner = h.LeaseOwner
	s, err := h.saveState(ctx, a, s, nil)
	if err != nil {
		return s, err
	}
	restoreErr := h.restoreFiles(ctx, a, l, s)
	if restoreErr != nil && apperr.KindOf(restoreErr) == "" {
		return s, restoreErr // an internal error, so the poller retries
	}
	if s, err = h.loadState(ctx, a); err == nil {
		s.restoringNumber, s.leaseOwner = 0, ""
		s, err = h.saveState(ctx, a, s, nil)
	}
	return s, errors.Join(restoreErr, err)
}

func (h *History) restoreFiles(ctx context.Context, a agent.Agent, l *anchorLock, s historyState) error {
	dir := h.Agents.GetDirectory(a)
	if err := dir.EnsureExists(); err != nil {
		return newWriteError(".", err)
	}
	// After a crash, this preserves the edits made while the server was down.
	s, err := h.recordWithRetry(ctx, a, l, s, 0)
	if err != nil {
		return err
	} else if s.diagnostic != "" {
		return apperr.Conflict.New("A rollback would lose the folder's present state. %s", s.diagnostic)
	}
	targetRevision, err := h.getByNumber(ctx, a, s.restoringNumber)
	if err != nil {
		return err
	}
	current, targetManifest, err := h.readManifestPair(ctx, a, s.etag, targetRevision.manifestHash)
	if err != nil {
		return err
	}
	dirLayout, err := h.loadLayout(ctx, a)
	if err != nil {
		return err
	}
	nested, err := h.Agents.GetNested(ctx, a)
	if err != nil {
		return err
	}
	// A link is never removed, and is replaced only if its target would have the wrong content.
	regular := Manifest{Files: slices.DeleteFunc(slices.Clone(current.Files), func(f File) bool { return isDefinitionLink(dir, f.Path) })}
	var changes []Change
	for _, c := range Diff(regular, targetManifest.withoutExcluded()) {
		switch {
		case dirLayout.isInReplica(c.Path):
			return agent.ErrReadOnly(c.Path)
		case nested.Contains(c.Path), c.Kind == Added && isRestoredByLink(dir, targetManifest, c.New):
			continue
		case c.Kind == Added && nested.HasAgentUnder(c.Path):
			return apperr.Conflict.New("The file %q cannot be restored: the directory at that path contains another agent. Move it first.", c.Path)
		case c.Kind == Added:
			if err := checkRestorePath(dir, current, c.Path); err != nil {
				return err
			}
		}
		changes = append(changes, c)
	}
	if err := h.applyChanges(ctx, a, changes); err != nil {
		return err
	}
	_, err = h.recordWithRetry(ctx, a, l, s, targetRevision.Number)
	return err
}

// checkRestorePath rejects file if restoring it would replace, or write through, an entry that is in no revision.
func checkRestorePath(dir drive.Dir, current Manifest, file string) error {
	checkEntry := func(name string, mode fs.FileMode) error {
		if _, recorded := current.SearchFiles(name); recorded || mode.IsDir() && !isExcludedName(name) {
			return nil
		}
		return apperr.Conflict.New("%q cannot be restored: %q conflicts with it, and is in no revision. Move it first.", file, name)
	}
	for name := file; name != "."; name = path.Dir(name) {
		info, err := dir.Lstat(name)
		switch {
		case err != nil: // the entry is absent, or the check of a parent reports the error
			continue
		case name == file && info.IsDir():
			err = fs.WalkDir(dir, name, func(name string, d fs.DirEntry, err error) error {
				if err != nil {
					return newWriteError(name, err)
				}
				return checkEntry(name, d.Type())
			})
		default:
			err = checkEntry(name, info.Mode())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// applyChanges removes before it writes, since a file may replace a directory or vice versa. It prunes empty directories
// last, because removing and recreating a directory would suspend its shares.
func (h *History) applyChanges(ctx context.Context, a agent.Agent, changes []Change) error {
	dir := h.Agents.GetDirectory(a)
	for _, c := range changes {
		if c.Kind == Removed {
			if err := dir.RemoveAll(c.Path); err != nil {
				return newWriteError(c.Path, err)
			}
		}
	}
	for _, c := range changes {
		if c.Kind != Removed {
			if err := h.restoreFile(ctx, a, c.New); err != nil {
				return err
			}
		}
	}
	for _, c := range changes {
		if _, err := dir.Lstat(c.Path); errors.Is(err, fs.ErrNotExist) && dir.Sub(path.Dir(c.Path)).Exists() {
			if err := dir.Prune(c.Path); err != nil {
				return newWriteError(c.Path, err)
			}
		}
	}
	return nil
}

func (h *History) restoreFile(ctx context.Context, a agent.Agent, f File) error {
	content, err := h.openBlob(ctx, a.Workspace.ID, f.Hash)
	if errors.Is(err, fs.ErrNotExist) { // not retryable
		return newWriteError(f.Path, errors.New("its content is missing from the blob store"))
	} else if err != nil {
		return err
	}
	defer content.Close()
	dir := h.Agents.GetDirectory(a)
	if info, statErr := dir.Lstat(f.Path); statErr == nil && info.IsDir() {
		err = dir.RemoveAll(f.Path) // checkRestorePath found only empty directories in it
	}
	if err == nil {
		err = dir.MkdirAll(path.Dir(f.Path))
	}
	if err == nil {
		err = dir.WriteFile(f.Path, content)
	}
	if err == nil {
		err = dir.SetExecutable(f.Path, f.Executable)
	}
	if err != nil {
		return newWriteError(f.Path, err)
	}
	return nil
}

func newWriteError(name string, err error) error {
	return apperr.Conflict.New("The rollback stopped at %q: %v.", name, unwrapPathError(err))
}
