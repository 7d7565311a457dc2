package drives

import (
	"context"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/platform/apperr"
	"roost/internal/workspace/revision"
)

// maxPageBytes is the total diff size at which a comparison page ends early.
const maxPageBytes = 1 << 20

type diffInput struct {
	RevisionParams
	Against string `query:"against" doc:"The number or etag of the revision to start from. The default is the one before."`
	httpx.Paging
}

type fileVersion struct {
	Size       int64 `json:"size"`
	Executable bool  `json:"executable"`
}

// FileChange is how one file differs between two revisions.
type FileChange struct {
	Path    string            `json:"path"`
	Change  revision.Kind     `json:"change" enum:"added,removed,changed"`
	Old     *fileVersion      `json:"old,omitempty" doc:"Absent if the file was added."`
	New     *fileVersion      `json:"new,omitempty" doc:"Absent if the file was removed."`
	Diff    string            `json:"diff" doc:"A unified diff. Empty if omitted, or if no line differs."`
	Omitted revision.Omission `json:"omitted,omitempty" enum:"binary,too_large,purged" doc:"Why there is no diff."`
}

func newFileVersion(f revision.File) *fileVersion {
	if f.Hash == "" {
		return nil
	}
	return &fileVersion{f.Size, f.Executable}
}

func (h historyHandler) diffRevision(ctx context.Context, in *diffInput) (*httpx.Reply[httpx.Page[FileChange]], error) {
	a, changes, err := h.listChanges(ctx, in)
	if err != nil {
		return nil, err
	}
	page, err := PaginateChanges(in.Paging, changes, func(c revision.Change) (string, revision.Omission, error) {
		return h.history.GetUnifiedDiff(ctx, a, c)
	})
	return &httpx.Reply[httpx.Page[FileChange]]{Body: page}, err
}

// PaginateChanges returns one page of changes, and calls getDiff only for the changes on that page.
func PaginateChanges(
	paging httpx.Paging, changes []revision.Change, getDiff func(revision.Change) (string, revision.Omission, error),
) (page httpx.Page[FileChange], err error) {
	offset, err := paging.ParseIntCursor()
	if err != nil {
		return page, err
	} else if offset < 0 || offset > int64(len(changes)) {
		return page, apperr.Invalid.New("Parameter 'cursor' must be the nextCursor of the page before.")
	}
	diffBytes := 0
	for i, c := range changes[offset:] {
		if i == paging.Limit || diffBytes >= maxPageBytes {
			page.NextCursor = new(strconv.FormatInt(offset+int64(i), 10))
			break
		}
		item := FileChange{Path: c.Path, Change: c.Kind, Old: newFileVersion(c.Old), New: newFileVersion(c.New)}
		if item.Diff, item.Omitted, err = getDiff(c); err != nil {
			return page, err
		}
		page.Items, diffBytes = append(page.Items, item), diffBytes+len(item.Diff)
	}
	return page, nil
}

func (h historyHandler) listChanges(ctx context.Context, in *diffInput) (agent.Agent, []revision.Change, error) {
	a, to, err := h.findRevision(ctx, in.RevisionParams)
	if err != nil {
		return a, nil, err
	}
	var from revision.Revision
	if in.Against != "" {
		from, err = h.history.Find(ctx, a, in.Against)
	} else {
		var previous []revision.Revision // after a prune, its number need not be to.Number-1
		if previous, err = h.history.List(ctx, a, to.Number, 1); len(previous) > 0 {
			from = previous[0]
		}
	}
	if err != nil {
		return a, nil, err
	}
	changes, err := h.history.Compare(ctx, a, from, to)
	visibility := getVisibility(ctx)
	return a, slices.DeleteFunc(changes, func(c revision.Change) bool { return visibility.Hides(path.Join(a.Anchor.Path, c.Path)) }), err
}

func describeFile(op *huma.Operation, _ huma.Registry) {
	httpx.DescribeFile(op)
	delete(op.Responses, "206") // blobs do not support range reads
}

// downloadFile serves the file as a sandboxed attachment, so a browser never executes its content.
func (h historyHandler) downloadFile(w http.ResponseWriter, r *http.Request) error {
	name, err := agent.CleanPath(r.PathValue("path"))
	if err != nil {
		return err
	}
	a, rev, err := h.findRevision(r.Context(), RevisionParams{r.PathValue("slug"), r.PathValue("revision")})
	if err != nil {
		return err
	}
	if err := getVisibility(r.Context()).Check(path.Join(a.Anchor.Path, name)); err != nil {
		return err
	}
	f, content, err := h.history.Open(r.Context(), a, rev, name)
	if err != nil {
		return err
	}
	defer content.Close()
	header := w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Length", strconv.FormatInt(f.Size, 10))
	httpx.SetAttachmentHeaders(w, path.Base(name))
	header.Set("ETag", `"`+f.Hash+`"`)
	_, err = io.Copy(w, content)
	return err
}
