package loader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/knowledge"
	"roost/internal/platform/apperr"
	"roost/internal/workspace/revision"
)

// ErrStaleSnapshot means that a replica's index is of a different revision than the snapshot's definition.
var ErrStaleSnapshot = errors.New("the replica was updated after its definition was loaded")

// NewIndexSpec returns the document source and the search mode for agent a and config c.
func (l *Loader) NewIndexSpec(a agent.Agent, c definition.Config) knowledge.Source {
	applied := revision.ParseRef(a.Anchor.Source.Applied)
	spec := knowledge.Source{Anchor: a.Anchor.ID, Workspace: a.Workspace.ID, FS: l.GetFS(a), OriginWorkspace: applied.WorkspaceID, Revision: applied.ETag}
	switch {
	// In conversational mode the model has no tools, so retrieval is its only access to the documents.
	case !c.Knowledge.IsSearchable() && c.OperationMode != definition.ModeConversational:
		spec.Mode = knowledge.Unsearched
	case c.Knowledge.Mode == definition.KnowledgePageIndex:
		spec.Mode = knowledge.PageIndex
	}
	return spec
}

// OpenIndex sets snapshot.Index. After ErrStaleSnapshot, the caller must load a new snapshot.
func (l *Loader) OpenIndex(ctx context.Context, snapshot *Snapshot) error {
	open := func() (err error) {
		spec := l.NewIndexSpec(snapshot.Agent, snapshot.Config)
		snapshot.Index, err = l.Knowledge.Open(ctx, spec)
		if err == nil && snapshot.Agent.IsReplica() && snapshot.Index.Revision() != spec.Revision {
			return ErrStaleSnapshot
		}
		return err
	}
	if snapshot.Agent.IsReplica() {
		return open()
	}
	return l.retryIfMoved(ctx, &snapshot.Agent, open)
}

// View is the current state of an agent's directory, for display.
type View struct {
	definition.Definition
	Documents            []knowledge.Document
	Vectors, VectorsNote string // see knowledge.IndexManager.Vectors
	Problem              error  // why the agent cannot run, if its directory is missing or malformed
}

// Inspect returns the View of a. It starts indexing new documents, and does not wait for that.
func (l *Loader) Inspect(ctx context.Context, a agent.Agent) (v View, err error) {
	if v.Definition, v.Problem = l.LoadDefinition(a); v.Problem != nil && apperr.KindOf(v.Problem) == "" {
		return v, v.Problem
	}
	spec := l.NewIndexSpec(a, v.Config)
	if v.Documents, err = l.Knowledge.ListDocuments(ctx, spec); err == nil {
		v.Vectors, v.VectorsNote, err = l.Knowledge.GetVectorState(ctx, spec)
	}
	if err != nil && !l.Agents.GetDirectory(a).Exists() {
		v.Problem, v.Vectors, err = newMissingError(a), "off", nil
	}
	return v, err
}

// SyncDocuments indexes the changed documents of a, and waits for completion.
func (l *Loader) SyncDocuments(ctx context.Context, a agent.Agent) (*knowledge.Index, error) {
	return l.Knowledge.Sync(ctx, l.GetDocumentSource(a))
}

// GetDocumentSource is NewIndexSpec for the current definition of a.
func (l *Loader) GetDocumentSource(a agent.Agent) knowledge.Source {
	b, _ := l.LoadDefinition(a) // a malformed agent.json stops chats, but not indexing
	return l.NewIndexSpec(a, b.Config)
}

// WarmDocuments indexes the agent's documents. It fails if there are some and none can be read.
func (l *Loader) WarmDocuments(ctx context.Context, a agent.Agent) error {
	b, err := l.LoadDefinition(a)
	if err != nil {
		return err
	}
	return l.CheckDocuments(ctx, a, b.Config, nil)
}

// CheckDocuments is WarmDocuments, but under a given configuration and, unless names is nil, for those documents only.
func (l *Loader) CheckDocuments(ctx context.Context, a agent.Agent, c definition.Config, names []string) error {
	const maxReportedFailures = 5
	index, err := l.Knowledge.Sync(ctx, l.NewIndexSpec(a, c))
	if err != nil {
		return err
	}
	var failures []string
	for _, doc := range index.Documents() {
		if names != nil && !slices.Contains(names, doc.Name) {
			continue
		}
		if doc.Error == "" {
			return nil
		}
		failures = append(failures, doc.Error)
	}
	if len(failures) == 0 {
		return nil
	}
	if omittedCount := len(failures) - maxReportedFailures; omittedCount > 0 {
		failures = append(failures[:maxReportedFailures], fmt.Sprintf("%d more could not be read either.", omittedCount))
	}
	return apperr.Invalid.New("%s", strings.Join(failures, " "))
}
