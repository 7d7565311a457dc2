package agents

import (
	"context"
	"errors"

	"roost/internal/agent"
	"roost/internal/api/httpx"
)

type unregisteredAnchor struct {
	ID    string `json:"id"`
	Path  string `json:"path"`
	State string `json:"state" enum:"active,broken" doc:"It is broken while its folder is missing."`
}

func (h agentHandler) listAnchors(ctx context.Context, in *httpx.Paging) (*httpx.Reply[httpx.Page[unregisteredAnchor]], error) {
	ws := getWorkspace(ctx)
	anchors, err := h.Agents.ListUnregistered(ctx, ws, in.Cursor, in.Limit+1)
	return httpx.NewPageReply(*in, anchors, func(a agent.Anchor) unregisteredAnchor {
		return unregisteredAnchor{ID: a.ID, Path: a.Path, State: string(h.Agents.GetState(ws, a))}
	}, func(a agent.Anchor) string { return a.Path }), err
}

type anchorInput struct {
	ID string `path:"anchorId"`
}

func (h agentHandler) purgeAnchor(ctx context.Context, in *anchorInput) (*httpx.Reply[removed], error) {
	ctx = context.WithoutCancel(ctx) // once the rows are deleted, nothing would retry the index cleanup or the database scrub
	if err := h.Agents.DeleteUnregistered(ctx, getWorkspace(ctx), in.ID, h.Cleaner.ReleaseAgent); err != nil {
		return nil, err
	}
	return &httpx.Reply[removed]{Body: removed{OK: true}}, errors.Join(h.Knowledge.DeleteUnreferenced(ctx), h.DB.PurgeDeletedData(ctx))
}

type deletePreviewInput struct {
	Path string `query:"path" required:"true" doc:"A directory, relative to the drive root."`
}

func (h agentHandler) previewDelete(ctx context.Context, in *deletePreviewInput) (*httpx.Reply[agent.DeletePreview], error) {
	directory, err := agent.CleanPath(in.Path)
	if err != nil {
		return nil, err
	}
	preview, err := h.Agents.PreviewDelete(ctx, getWorkspace(ctx), directory)
	return &httpx.Reply[agent.DeletePreview]{Body: preview}, err
}
