// Package loader loads what an agent runs on: its definition and its document index. It reads them from the agent's
// directory or, for a replica, from the applied revision.
package loader

import (
	"context"
	"errors"
	"io/fs"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/knowledge"
	"roost/internal/platform/apperr"
	"roost/internal/workspace/replica"
)

// Loader loads agents. It is safe for concurrent use, and must not be copied.
type Loader struct {
	Agents        *agent.Store
	Replicas      *replica.Service
	Knowledge     *knowledge.IndexManager
	DisableMemory bool // overrides the memory mode of every definition

	definitions definition.Cache
}

// Snapshot is an agent and its definition at one point in time.
type Snapshot struct {
	definition.Definition
	Agent agent.Agent
	Index *knowledge.Index // nil until OpenIndex
}

// GetFS returns the directory of a or, for a replica, the revision that was applied when a was looked up. An index
// outlives the request that opened it, so no context bounds the reads.
func (l *Loader) GetFS(a agent.Agent) fs.FS {
	if a.IsReplica() {
		return l.Replicas.GetFS(context.Background(), a)
	}
	return l.Agents.GetDirectory(a)
}

// LoadDefinition returns the current definition of a, without a replica's unacknowledged permissions. A missing or
// malformed directory is an apperr.Conflict.
func (l *Loader) LoadDefinition(a agent.Agent) (definition.Definition, error) {
	b, err := l.definitions.Load(a.Anchor.ID, l.GetFS(a))
	if l.DisableMemory {
		b.Config.Memory = definition.MemoryOff
	}
	if err == nil && a.IsReplica() {
		b.Config, err = l.Replicas.RestrictConfig(context.Background(), a, b.Config)
	}
	if diagnostic, ok := errors.AsType[*definition.Problem](err); ok {
		return b, NewMalformedError(diagnostic)
	} else if errors.Is(err, fs.ErrNotExist) {
		return b, newMissingError(a)
	}
	return b, err
}

// LoadSnapshot is LoadDefinition for an agent that may have been moved, or updated from its origin, since its lookup.
func (l *Loader) LoadSnapshot(ctx context.Context, a agent.Agent) (snapshot Snapshot, err error) {
	if a.IsReplica() {
		if a.Anchor, err = l.Agents.GetAnchor(ctx, a.Workspace, a.Anchor.ID); err != nil {
			return snapshot, err
		}
	}
	snapshot.Agent = a
	err = l.retryIfMoved(ctx, &snapshot.Agent, func() (err error) {
		snapshot.Definition, err = l.LoadDefinition(snapshot.Agent)
		return err
	})
	return snapshot, err
}

// retryIfMoved calls read. If that fails because the directory of a is gone, it reloads a.Anchor and calls read again.
func (l *Loader) retryIfMoved(ctx context.Context, a *agent.Agent, read func() error) error {
	directory := l.Agents.GetDirectory(*a) // before read, since saving a draft changes the result of GetDirectory
	err := read()
	if err != nil && ctx.Err() == nil && !directory.Exists() {
		if a.Anchor, err = l.Agents.GetAnchor(ctx, a.Workspace, a.Anchor.ID); err == nil {
			err = read()
		}
	}
	return err
}

// Evict removes the definition and the indexes of anchorID from this server's caches.
func (l *Loader) Evict(anchorID string) {
	l.definitions.Evict(anchorID)
	l.Knowledge.Evict(anchorID)
}

func newMissingError(a agent.Agent) error {
	return apperr.Conflict.New("This agent's folder %q is missing from the drive.", a.Anchor.Path)
}

// NewMalformedError returns the apperr.Conflict for an agent that cannot run because of diagnostic.
func NewMalformedError(diagnostic *definition.Problem) error {
	return apperr.Conflict.New("This agent's folder has a problem: %w.", diagnostic)
}
