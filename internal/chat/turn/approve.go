package turn

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/session"
	"roost/internal/workspace/files"
	"roost/internal/workspace/loader"
)

// ToolApprover adds MCP tools to an agent's approvedTools, for an answer with alwaysAllow.
type ToolApprover struct {
	Authorizer *Authorizer
	Sessions   *session.Store
	Files      *files.Service
	Loader     *loader.Loader
}

// checkCanApproveTools returns an error unless principal, whose role in the workspace is role, may add to the
// approvedTools of agent a.
func checkCanApproveTools(principal account.Principal, role account.Role, a agent.Agent, local *Local) error {
	switch {
	case !role.AtLeast(account.Editor) || principal.App != nil || !principal.HasScope(account.ScopeFilesWrite):
		return apperr.Forbidden.New("Field 'alwaysAllow' changes agent.json, so it needs the role editor and, for a key, " +
			"the scope 'files:write'. An app cannot use it.")
	case a.IsReplica():
		return agent.ErrReadOnly(a.Anchor.Path)
	case local != nil:
		return apperr.Forbidden.New("Add the tool to approvedTools in agent.json instead.")
	}
	return nil
}

// ListApprovableTools returns the tools that an answer with alwaysAllow adds to approvedTools: those of the question that
// it answers, in the session at a ByID address. It returns none if answer repeats an earlier input.
func (p *ToolApprover) ListApprovableTools(ctx context.Context, request Request) ([]definition.MCPTool, error) {
	address, answer := request.Session, request.Input
	role, err := p.Authorizer.checkRole(ctx, request, account.Viewer)
	if err != nil {
		return nil, err
	}
	if err := checkCanApproveTools(request.Principal, role, address.Agent, nil); err != nil {
		return nil, err
	}
	if seq, err := p.Sessions.FindInputSeq(ctx, address.Name, answer.RequestID); err != nil || seq > 0 {
		return nil, err
	}
	ask, err := p.Sessions.GetPendingAsk(ctx, address.Name, answer)
	if err == nil && len(ask.ApprovableTools) == 0 {
		err = apperr.Conflict.New("Field 'alwaysAllow' does not apply: this question has no approvableTools.")
	}
	return ask.ApprovableTools, err
}

// SaveApprovedTools adds tools to approvedTools in the agent.json of a, an agent in a drive. It never overwrites a
// concurrent edit of that file.
func (p *ToolApprover) SaveApprovedTools(ctx context.Context, a agent.Agent, tools []definition.MCPTool) (err error) {
	const maxAttempts = 5
	for range maxAttempts {
		if err = p.rewriteApprovedTools(ctx, a, tools); apperr.KindOf(err) != apperr.PreconditionFailed {
			return err
		}
	}
	return apperr.Conflict.New("This agent's agent.json is being edited concurrently. Try again.")
}

func (p *ToolApprover) rewriteApprovedTools(ctx context.Context, a agent.Agent, tools []definition.MCPTool) error {
	def, err := p.Loader.LoadDefinition(a)
	if err != nil {
		return err
	}
	configPath, visibility := path.Join(a.Anchor.Path, definition.ConfigFile), files.HideCredentials
	if def.UsesMCPFile { // a regular file, since LoadDefinition follows no link to it
		configPath, visibility = path.Join(a.Anchor.Path, definition.MCPFile), files.ShowCredentials
	}
	file, err := p.Files.Open(a.Workspace, configPath, visibility)
	if err != nil {
		return err
	}
	data, err := io.ReadAll(io.LimitReader(file, definition.MaxFileBytes+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	} else if len(data) > definition.MaxFileBytes {
		return apperr.Conflict.New("This agent's agent.json exceeds %d bytes.", definition.MaxFileBytes)
	}
	for _, t := range tools {
		if data, err = definition.ApproveToolInText(data, t.Server, t.Name); err != nil {
			return err
		}
	}
	_, err = p.Files.Put(ctx, a.Workspace, files.WriteRequest{Path: configPath, Content: bytes.NewReader(data), IfMatch: file.ETag})
	return err
}
