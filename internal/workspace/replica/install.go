package replica

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"uuid"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/knowledge"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

// InstallRequest holds the parameters of Install.
type InstallRequest struct {
	Origin    Origin
	Workspace account.Workspace
	Path      string // unvalidated; must not exist
	UserID    int64  // the installing user, who acknowledges the first revision and whose role bounds its apps

	// One of these is the source. A listing's origin must be an agent; a share's need not be.
	ShareID, ListingID string
	// IsClone creates a clone, which is Detached from the start.
	IsClone bool

	// BeforeCommit, if set, runs last in the transaction that completes the install, with the drive's lock held. It should
	// check that the share or listing is still valid. Its error reverts the install, and is returned unchanged.
	BeforeCommit func(tx *db.Tx, r Replica) error
}

// Install copies an origin's current directory into a workspace, and registers its agents and apps under new anchors. It is
// atomic, even across a crash, and overwrites nothing. Every error but BeforeCommit's and ctx's has a Code.
func (s *Service) Install(ctx context.Context, request InstallRequest) (r Replica, err error) {
	if request.Path, err = s.checkPath(ctx, request); err != nil {
		return r, s.classifyError(ctx, InstallFailed, err)
	}
	head, v, err := s.loadLatestVersion(ctx, request.Origin, request.ListingID != "")
	if err != nil {
		return r, err
	}
	job := installation{Service: s, request: request, id: uuid.New().String(), sequence: head.Sequence, v: v}
	err = s.Files.WithScratch(func(scratch drive.Dir, staged string) error {
		if err := s.writeVersion(ctx, scratch, staged, v, getMarkerName(job.id)); err != nil {
			return err
		}
		return s.Files.ModifyDrive(ctx, request.Workspace, func(d drive.Dir) ([]string, error) {
			if err := s.Quota.Reserve(ctx, request.Workspace, v.GetTotalBytes()); err != nil {
				return nil, err
			}
			if err := job.installStaged(context.WithoutCancel(ctx), scratch, staged, d); err != nil {
				return nil, err
			}
			return []string{request.Path}, nil
		})
	})
	if job.callbackErr != nil {
		return r, job.callbackErr
	} else if job.result.ID == "" {
		return r, s.classifyInstallError(ctx, request.Origin, err)
	}
	s.logFailure(ctx, "clean up after an install", errors.Join(err, s.publishDocuments(ctx, request.Workspace, job.anchors)))
	s.NotifyRevision(string(request.Origin)) // the origin may have changed during the install
	return job.result, nil
}

// checkPath validates request.Path before the origin is read. It is checked again under the lock.
func (s *Service) checkPath(ctx context.Context, request InstallRequest) (string, error) {
	name, err := agent.CleanPath(request.Path)
	if err == nil && name != "." {
		if _, err := s.Volume.Drive(request.Workspace.Slug).Lstat(name); err == nil {
			return "", newPathExistsError(name)
		}
	}
	if name, err = s.Agents.ValidateDirectoryPath(request.Workspace, request.Path); apperr.KindOf(err) != "" {
		return "", &Error{Code: InvalidPath, cause: err}
	} else if err != nil {
		return "", err
	}
	return name, s.checkMountPath(ctx, s.DB, request.Workspace, name)
}

// checkMountPath rejects a path in another replica, or among another agent's definition files.
func (s *Service) checkMountPath(ctx context.Context, q db.Querier, ws account.Workspace, name string) error {
	if err := s.Agents.CheckMountable(ctx, q, ws, name); apperr.KindOf(err) != "" {
		return &Error{Code: InvalidPath, cause: err}
	} else if err != nil {
		return err
	}
	switch mount, err := s.Agents.FindMount(ctx, q, ws, name); mount {
	case "":
		return err
	case name:
		return newPathExistsError(name)
	default:
		return &Error{Code: InvalidPath, cause: apperr.Invalid.New("%q is inside the replica at %q. Choose another path.", name, mount)}
	}
}

func (s *Service) classifyInstallError(ctx context.Context, o Origin, err error) error {
	if _, isFetchError := errors.AsType[*fetchError](err); !isFetchError {
		return s.classifyError(ctx, InstallFailed, err)
	} else if _, headErr := s.getHead(ctx, o, false); GetErrorCode(headErr) == OriginDeleted {
		return headErr
	}
	return s.classifyError(ctx, PullFailed, err)
}

// getMarkerName names a hidden file that marks a directory as replica id's, so that revertInstall removes no other.
func getMarkerName(id string) string { return drive.GetTempName(id) }

// writeVersion durably creates directory in d with the files of v, and an empty file for each of emptyFiles.
func (s *Service) writeVersion(ctx context.Context, d drive.Dir, directory string, v *version, emptyFiles ...string) error {
	return d.WriteBatch(func(b *drive.Batch) error {
		for _, name := range emptyFiles {
			if err := b.AddFile(path.Join(directory, name), 0, func(*os.File) error { return nil }); err != nil {
				return err
			}
		}
		for _, f := range v.Files {
			err := b.AddFile(path.Join(directory, f.Path), fileInfo{file: f}.Mode(), func(dest *os.File) error { return s.copyContent(ctx, dest, v, f) })
			if err = errors.Join(err, ctx.Err()); err != nil {
				return err
			}
		}
		return nil
	})
}

// installation is the part of an install that holds the drive's lock.
type installation struct {
	*Service
	request  InstallRequest
	id       string
	sequence int64
	v        *version

	result      Replica
	anchors     []agent.Anchor
	callbackErr error // from BeforeCommit
}

// installStaged records the intent, moves the staged directory into d, and then commits the rest in one transaction.
func (j *installation) installStaged(ctx context.Context, scratch drive.Dir, staged string, d drive.Dir) error {
	if err := j.DB.Write(ctx, func(tx *db.Tx) error { return j.reservePath(ctx, tx) }); err != nil {
		return err
	}
	var r Replica
	err := scratch.Move(staged, d, j.request.Path)
	if errors.Is(err, fs.ErrExist) {
		err = newPathExistsError(j.request.Path)
	} else if err == nil {
		err = j.DB.Write(ctx, func(tx *db.Tx) (err error) {
			r, err = j.completeInstall(ctx, tx)
			return err
		})
	}
	if err != nil {
		j.logFailure(ctx, "undo an install", j.revertInstall(ctx, d, j.request.Workspace, j.id))
		return err
	}
	j.result = r
	return d.RemoveAll(path.Join(j.request.Path, getMarkerName(j.id)))
}

func (j *installation) reservePath(ctx context.Context, tx *db.Tx) error {
	request := j.request
	if vacant, err := j.Agents.IsPathAvailable(ctx, tx, request.Workspace, request.Path); err != nil {
		return err
	} else if !vacant {
		return newPathExistsError(request.Path)
	}
	if err := j.checkMountPath(ctx, tx, request.Workspace, request.Path); err != nil {
		return err
	}
	if err := j.pinVersion(ctx, tx, j.v); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO replicas (id, workspace_id, path, origin, share_id, listing_id, user_id, acknowledged_by, once, phase, number,
			applied_etag, acknowledged_etag, applied, acknowledged, copied, applied_at, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $7, $8, 'installing', $9, $10, $10, $11, $11, $11, $12, $12)`,
		j.id, request.Workspace.ID, request.Path, string(request.Origin), request.ShareID, request.ListingID, request.UserID, request.IsClone, j.sequence,
		j.v.ETag, j.v.String(), j.getNowMillis())
	return err
}

func (j *installation) completeInstall(ctx context.Context, tx *db.Tx) (r Replica, err error) {
	ws := j.request.Workspace
	if r, err = lockReplica(ctx, tx, ws, j.id); err != nil {
		return r, err
	}
	if r.AnchorID, err = j.Agents.CreateReplicaAnchor(ctx, tx, ws, j.id, j.request.Path); err != nil {
		return r, err
	}
	if _, err := tx.Exec(ctx, `UPDATE replicas SET anchor_id = $2, phase = 'following' WHERE id = $1`, j.id, r.AnchorID); err != nil {
		return r, err
	}
	if err := j.syncDeclarations(ctx, tx, r, &version{}, j.v, j.v); err != nil {
		return r, err
	}
	if j.anchors, err = j.Agents.ListReplicaAnchors(ctx, tx, j.id); err != nil {
		return r, err
	}
	if j.request.IsClone {
		if err := j.detachRows(ctx, tx, r, j.v); err != nil {
			return r, err
		}
	}
	if r, err = getReplica(ctx, tx, ws, j.id); err == nil && j.request.BeforeCommit != nil {
		j.callbackErr = j.request.BeforeCommit(tx, r)
		err = j.callbackErr
	}
	if err != nil {
		return r, err
	} else if r.IsClone {
		return r, r.recordAudit(ctx, tx, audit.Cloned)
	}
	return r, r.recordAudit(ctx, tx, audit.Subscribed)
}

// recordAudit adds action on r to its workspace's audit log.
func (r Replica) recordAudit(ctx context.Context, tx *db.Tx, action audit.Action) error {
	return audit.Record(ctx, tx, audit.Change{
		Action: action, WorkspaceID: r.Workspace.ID, Target: audit.Target{ID: r.ID, Name: r.Path},
		Details: audit.Details{"share": r.ShareID, "listing": r.ListingID, "etag": r.AppliedETag},
	})
}

func (s *Service) syncDeclarations(ctx context.Context, tx *db.Tx, r Replica, previous, current, acknowledged *version) error {
	return s.Agents.ApplyMirror(ctx, tx, agent.Mirror{
		Workspace: r.Workspace, Replica: r.ID, RootAnchorID: r.AnchorID, RegisteredBy: r.acknowledgedBy,
		Previous: previous.Agents, Current: listAllowedAgents(current, acknowledged),
	})
}

// revertInstall reverts replica id if it is installing. The caller holds the drive's lock, so no install is running.
func (s *Service) revertInstall(ctx context.Context, d drive.Dir, ws account.Workspace, id string) error {
	r, err := s.Get(ctx, ws, id)
	if errors.Is(err, ErrNotFound) || err == nil && r.phase != phaseInstalling {
		return nil
	} else if err != nil {
		return err
	}
	if _, err := d.Lstat(path.Join(r.Path, getMarkerName(id))); err == nil {
		err := s.Files.WithScratch(func(scratch drive.Dir, trash string) error { return d.Move(r.Path, scratch, trash) })
		if err != nil {
			return err
		}
	}
	_, err = s.DB.Exec(ctx, `DELETE FROM replicas WHERE id = $1`, id)
	return err
}

// publishDocuments publishes OnDocuments for each of anchors that is an agent.
func (s *Service) publishDocuments(ctx context.Context, ws account.Workspace, anchors []agent.Anchor) error {
	for _, anchor := range anchors {
		a, err := s.Agents.GetByAnchor(ctx, ws, anchor.ID)
		if err == nil && a.Slug != "" {
			err = s.OnDocuments.Publish(ctx, a)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// PopulateDraft copies the files of o, which must be an agent, into draft, and shares that agent's index with it. The
// draft's anchor must exist, and its directory be missing or empty; after an error the caller deletes the draft. No agent
// or app is registered. Every error but ctx's has a Code.
func (s *Service) PopulateDraft(ctx context.Context, o Origin, draft agent.Agent) (rootAgent agent.Declaration, err error) {
	_, v, err := s.loadLatestVersion(ctx, o, true)
	if err != nil {
		return rootAgent, err
	}
	rootAgent, _ = v.findRootAgent()
	directory := s.Agents.GetDirectory(draft)
	err = s.DB.Write(ctx, func(tx *db.Tx) error {
		return knowledge.ShareBlobs(ctx, tx, draft.Anchor.ID, v.WorkspaceID, v.listDocumentHashes(rootAgent))
	})
	if err == nil {
		err = directory.EnsureExists()
	}
	if err == nil {
		err = s.writeVersion(ctx, directory, ".", v)
	}
	if err == nil {
		err = directory.Sync()
	}
	return rootAgent, s.classifyInstallError(ctx, o, err)
}
