package replica

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"

	"roost/internal/auth/account"
	"roost/internal/platform/db"
	"roost/internal/platform/job"
	"roost/internal/workspace/revision"
)

// maxConcurrency is how many replicas are processed at once. They mostly wait for the disk, and their commits are batched.
const maxConcurrency = 16

// Pull records origin o, and synchronously updates its replicas and their copies. Watch does the same in the background. A
// replica that cannot be updated keeps its version and gets a LastError; Pull returns the first such error, with its Code.
func (s *Service) Pull(ctx context.Context, o Origin) error {
	err := s.pullOrigin(ctx, o, pullRescan)
	return cmp.Or(err, s.syncCopies(ctx, `TRUE`))
}

// A replicaGroup is the replicas of an origin that an update treats identically.
type replicaGroup struct {
	origin   Origin
	applied  string
	isListed bool
	code     Code
}

const (
	// isSuspended is the condition that the share or listing of replica r is suspended.
	isSuspended = `(EXISTS (SELECT 1 FROM shares s WHERE s.id = r.share_id AND s.suspended)
		OR EXISTS (SELECT 1 FROM listings l WHERE l.id = r.listing_id AND l.suspended))`
	isPullable = ` r.origin = $1 AND r.phase = 'following' AND NOT r.paused AND NOT ` + isSuspended
	isInGroup  = isPullable + ` AND r.applied = $2 AND (r.listing_id <> '') = $3 AND r.error_code = $4`
)

func (g replicaGroup) buildArgs(extraArgs ...any) []any {
	return append([]any{string(g.origin), g.applied, g.isListed, string(g.code)}, extraArgs...)
}

// pullMode selects the work of a pull. Each mode includes the previous ones.
type pullMode int

const (
	pullDefault     pullMode = iota
	pullRetryFailed          // also the replicas whose last pull failed
	pullRescan               // also records the origin's directory first
)

// pullOrigin switches the replicas of o to its newest revision. It does not update their copies.
func (s *Service) pullOrigin(ctx context.Context, o Origin, mode pullMode) (firstErr error) {
	groups, err := db.Collect(ctx, s.DB, func(row db.Row) (replicaGroup, error) {
		g := replicaGroup{origin: o}
		err := row.Scan(&g.applied, &g.isListed, &g.code)
		return g, err
	}, `SELECT DISTINCT r.applied, r.listing_id <> '', r.error_code FROM replicas r WHERE`+isPullable+` AND (r.error_code = '' OR $2)`,
		string(o), mode >= pullRetryFailed)
	if err != nil || len(groups) == 0 {
		return err
	}
	head, headErr := s.getHead(ctx, o, mode == pullRescan)
	if GetErrorCode(headErr) == OriginDeleted {
		_, err := s.DB.Exec(ctx, orphanByOriginQuery, string(o), string(OriginDeleted))
		return cmp.Or(err, headErr)
	}
	for _, g := range groups {
		if headErr != nil {
			err = s.setGroupError(ctx, g, headErr)
		} else {
			err = s.updateGroup(ctx, g, head)
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

// setGroupError records and returns cause, the reason why g is not up to date. A nil cause clears the error.
func (s *Service) setGroupError(ctx context.Context, g replicaGroup, cause error) error {
	if code := GetErrorCode(cause); code != g.code && ctx.Err() == nil {
		if _, err := s.DB.Exec(ctx, `UPDATE replicas AS r SET error_code = $5 WHERE`+isInGroup, g.buildArgs(string(code))...); err != nil {
			return err
		}
	}
	return cause
}

// switchVersionQuery applies an update. Its condition on number makes updates monotonic.
const switchVersionQuery = `UPDATE replicas AS r SET applied = $5, applied_etag = $6, number = $7, applied_at = $8, error_code = '',
	copying = COALESCE(copying, $5) WHERE r.number < $7 AND` + isInGroup

func (s *Service) updateGroup(ctx context.Context, g replicaGroup, head revision.Head) error {
	if g.applied == head.String() {
		return s.setGroupError(ctx, g, nil)
	}
	next, err := s.loadValidVersion(ctx, head.Ref, g.isListed)
	if err != nil {
		return s.setGroupError(ctx, g, err)
	}
	previous, err := s.loadVersion(ctx, g.applied)
	if err != nil {
		return s.setGroupError(ctx, g, s.classifyError(ctx, PullFailed, err))
	}
	defer s.copyTrigger.Send()
	u := groupUpdate{s, previous, next, g.buildArgs(next.String(), next.ETag, head.Sequence, s.getNowMillis())}
	if !reflect.DeepEqual(previous.Agents, next.Agents) {
		return u.applyToEachReplica(ctx, g)
	}
	err = s.DB.Write(ctx, func(tx *db.Tx) error { // only files differ, so one statement updates the whole group
		if err := s.pinVersion(ctx, tx, next); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, switchVersionQuery, u.args...)
		return err
	})
	if err != nil {
		return s.setGroupError(ctx, g, s.classifyError(ctx, PullFailed, err))
	}
	return nil
}

// groupUpdate is the transition of a replicaGroup from one version to the next.
type groupUpdate struct {
	*Service
	previous, next *version
	args           []any // of switchVersionQuery
}

// applyToEachReplica uses one transaction per replica, since only some workspaces may be at their agent limit.
func (u groupUpdate) applyToEachReplica(ctx context.Context, g replicaGroup) error {
	replicas, err := db.Collect(ctx, u.DB, scanReplica, selectReplicas+` WHERE`+isInGroup, g.buildArgs()...)
	if err != nil {
		return err
	}
	var workers errgroup.Group
	workers.SetLimit(maxConcurrency)
	for _, r := range replicas {
		workers.Go(job.WithRecovery(func() error {
			cause := u.classifyError(ctx, PullFailed, u.applyToReplica(ctx, r))
			if cause == nil || GetErrorCode(cause) == g.code {
				return cause
			}
			_, err := u.DB.Exec(ctx, `UPDATE replicas AS r SET error_code = $5 WHERE r.id = $6 AND`+isInGroup,
				g.buildArgs(string(GetErrorCode(cause)), r.ID)...)
			return cmp.Or(err, cause)
		}))
	}
	return workers.Wait()
}

// errConcurrentUpdate means that a replica changed between loading its versions and the write that depends on them.
var errConcurrentUpdate = errors.New("replica modified concurrently")

func (u groupUpdate) applyToReplica(ctx context.Context, r Replica) error {
	return u.modifyReplica(ctx, r.Workspace, r.ID, func(tx *db.Tx, r Replica, _, acknowledged *version) error {
		if err := u.pinVersion(ctx, tx, u.next); err != nil {
			return err
		}
		rowCount, err := tx.Exec(ctx, switchVersionQuery+` AND r.id = $9`, append(slices.Clip(u.args), r.ID)...)
		if err != nil || rowCount == 0 {
			return err
		}
		return u.syncDeclarations(ctx, tx, r, u.previous, u.next, acknowledged)
	})
}

// modifyReplica runs change in a transaction with replica id locked. Its versions are loaded beforehand, since no blob may
// be fetched in a transaction.
func (s *Service) modifyReplica(ctx context.Context, ws account.Workspace, id string,
	change func(tx *db.Tx, r Replica, applied, acknowledged *version) error,
) error {
	for {
		loaded, applied, acknowledged, err := s.getWithVersions(ctx, ws, id)
		if err != nil {
			return err
		}
		err = s.DB.Write(ctx, func(tx *db.Tx) error {
			r, err := lockReplica(ctx, tx, ws, id)
			if err != nil {
				return err
			} else if r.applied != loaded.applied || r.acknowledged != loaded.acknowledged {
				return errConcurrentUpdate
			}
			return change(tx, r, applied, acknowledged)
		})
		if !errors.Is(err, errConcurrentUpdate) {
			return err
		}
	}
}

// getWithVersions returns replica id with its versions, which are empty once it is detached.
func (s *Service) getWithVersions(ctx context.Context, ws account.Workspace, id string) (r Replica, applied, acknowledged *version, err error) {
	if r, err = s.Get(ctx, ws, id); err == nil {
		applied, acknowledged, err = s.loadVersions(ctx, r.applied, r.acknowledged)
	}
	return r, applied, acknowledged, err
}
