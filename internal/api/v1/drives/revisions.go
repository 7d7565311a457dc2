package drives

import (
	"cmp"
	"context"
	"math"
	"path"
	"slices"
	"strconv"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/platform/apperr"
	"roost/internal/workspace/revision"
)

type revisionSummary struct {
	Number       int64    `json:"number" doc:"Counts from 1 for each agent."`
	ETag         string   `json:"etag" doc:"Equal folders have equal etags."`
	CreatedAt    int64    `json:"createdAt"`
	RestoredFrom *int64   `json:"restoredFrom" doc:"The revision that a rollback restored. Null for an edit."`
	Files        int      `json:"files"`
	Bytes        int64    `json:"bytes"`
	Added        int      `json:"added" doc:"Files added since the revision before."`
	Removed      int      `json:"removed"`
	Changed      int      `json:"changed"`
	Paths        []string `json:"paths" doc:"The first five files that differ from the revision before."`
}

func newRevisionSummary(r revision.Revision) revisionSummary {
	s := r.Summary
	out := revisionSummary{
		Number: r.Number, ETag: r.ETag, CreatedAt: r.CreatedAt,
		Files: s.Files, Bytes: s.Bytes, Added: s.Added, Removed: s.Removed, Changed: s.Changed, Paths: s.Paths,
	}
	if r.Restored != 0 {
		out.RestoredFrom = &r.Restored
	}
	return out
}

type listRevisionsInput struct {
	Slug string `path:"slug" doc:"The agent's slug, or root."`
	httpx.Paging
}

type revisionPage struct {
	httpx.Page[revisionSummary]
	Problem *string `json:"problem" doc:"Why the folder's present state is not the newest revision. Null if it is."`
}

func (h historyHandler) listRevisions(ctx context.Context, in *listRevisionsInput) (*httpx.Reply[revisionPage], error) {
	before, err := in.ParseIntCursor()
	if err != nil {
		return nil, err
	}
	a, err := h.findAgent(ctx, in.Slug)
	if err != nil {
		return nil, err
	}
	var page revisionPage
	if diagnostic, err := h.history.Refresh(ctx, a); err != nil {
		return nil, err
	} else if diagnostic != "" {
		page.Problem = &diagnostic
	}
	rows, err := h.history.List(ctx, a, cmp.Or(before, math.MaxInt64), in.Limit+1)
	for i := range rows {
		rows[i].Summary.Paths = slices.DeleteFunc(rows[i].Summary.Paths, func(name string) bool {
			return getVisibility(ctx).Hides(path.Join(a.Anchor.Path, name))
		})
	}
	page.Page = httpx.NewPage(in.Paging, rows, newRevisionSummary, func(r revision.Revision) string { return strconv.FormatInt(r.Number, 10) })
	return &httpx.Reply[revisionPage]{Body: page}, err
}

type rollbackInput struct {
	RevisionParams
	IfMatch httpx.IfMatch `header:"If-Match" doc:"The etag that the folder must have now."`
}

type rolledBack struct {
	Revision revisionSummary `json:"revision" doc:"The newest revision. None is added if the folder was already so."`
}

func (h historyHandler) rollBackToRevision(ctx context.Context, in *rollbackInput) (*httpx.Reply[rolledBack], error) {
	if httpx.Principal(ctx).App != nil {
		return nil, apperr.Forbidden.New("An app cannot roll back, since that changes what defines an agent.")
	}
	a, target, err := h.findRevision(ctx, in.RevisionParams)
	if err != nil {
		return nil, err
	}
	r, err := h.history.Rollback(ctx, a, target, in.IfMatch.ETag())
	return &httpx.Reply[rolledBack]{Body: rolledBack{newRevisionSummary(r)}}, err
}

type purgeRequest struct {
	Path string `json:"path" minLength:"1" doc:"A file or folder, from the agent's folder."`
}

type purgeInput struct {
	Slug string `path:"slug" doc:"The agent's slug, or root."`
	Body purgeRequest
}

type purged struct {
	Revisions int `json:"revisions" doc:"How many revisions lost a file."`
}

func (h historyHandler) purgeFromRevisions(ctx context.Context, in *purgeInput) (*httpx.Reply[purged], error) {
	path, err := agent.CleanPath(in.Body.Path)
	if err != nil {
		return nil, err
	} else if path == "." {
		return nil, apperr.Invalid.New("Field 'path' must name a file or folder inside the agent's folder.")
	}
	a, err := h.findAgent(ctx, in.Slug)
	if err != nil {
		return nil, err
	}
	revisionCount, err := h.history.Purge(ctx, a, path)
	return &httpx.Reply[purged]{Body: purged{revisionCount}}, err
}
