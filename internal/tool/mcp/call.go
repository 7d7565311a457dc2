package mcp

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/agent/definition"
	"roost/internal/platform/apperr"
	"roost/internal/tool"
)

// bindTool returns the tool at index in the list of s. It looks up its session on each run, so it survives an idle close or
// a restart.
func (c *Catalog) bindTool(s *catalogServer, index int) tool.Tool {
	r := s.list.tools[index]
	t := tool.Tool{
		Name: s.selection.names[index], Description: r.description, Schema: r.schema, MCP: definition.MCPTool{Server: s.Name, Name: r.name},
		Run: func(ctx context.Context, args jsontext.Value) (tool.Result, error) {
			return c.callTool(ctx, s, r.name, args)
		},
	}
	needsApproval := s.Approve == ApproveAlways || (r.destructive && s.Approve != ApproveNever)
	if needsApproval && !slices.Contains(s.ApprovedTools, r.name) {
		t.Approval = func(jsontext.Value) string {
			question := fmt.Sprintf("Run %q on the MCP server %q?", r.name, s.Name)
			if r.destructive && r.hasHint {
				question += " The server says that it may delete or overwrite data."
			} else if r.destructive {
				question += " The server does not say whether it deletes or overwrites data."
			}
			return question
		}
	}
	return t
}

func (c *Catalog) callTool(ctx context.Context, s *catalogServer, name string, args jsontext.Value) (tool.Result, error) {
	var reply *sdk.CallToolResult
	err := c.pool.sendRequest(ctx, c.scope.Owner, s.Server, func(ctx context.Context, session *sdk.ClientSession) (err error) {
		reply, err = session.CallTool(ctx, &sdk.CallToolParams{Name: name, Arguments: args})
		return err
	})
	if err != nil {
		return tool.Result{}, s.wrapUnconnected(err)
	}
	builder := resultBuilder{catalog: c, server: s, isError: reply.IsError}
	builder.addToolReply(ctx, reply)
	result := builder.buildResult()
	if reply.IsError {
		return tool.Result{}, apperr.Upstream.New("%s", cmp.Or(newEndpoint(c.scope.Owner, s.Server).redactSecrets(result.Output), "The tool failed."))
	}
	result.Output = cmp.Or(result.Output, "The tool ran and returned nothing.")
	return result, nil
}

// sendRequest calls send with a session of s. It retries once, on a new session, only if the server definitely did not process
// the request.
func (p *Pool) sendRequest(ctx context.Context, owner string, s Server, send func(context.Context, *sdk.ClientSession) error) error {
	entry, err := p.acquireEntry(owner, s)
	if err != nil {
		return err
	}
	defer p.releaseEntry(entry)
	if s.Command.isOutdated(ctx) {
		return entry.key.newError("call", errOutdated.Error())
	}
	p.mu.Lock()
	process := entry.process
	p.mu.Unlock()
	s.Command.stopIfMountIsStale(ctx, process) // the loop below then starts a new one
	ctx, cancel := context.WithTimeout(ctx, s.getCallTimeout())
	defer cancel()
	defer context.AfterFunc(entry.ctx, cancel)()

	var staleSession *sdk.ClientSession
	for {
		session, err := entry.getSession(ctx, s.getHandshakeTimeout(), staleSession)
		if err != nil {
			return err
		}
		observedCtx, observer := withObserver(ctx)
		switch err := send(observedCtx, session); {
		case err == nil:
			return nil
		case p.requiresOAuth(ctx, entry.key.endpoint, observer):
			return errUnconnected
		case staleSession != nil || observer.mayHaveRun() || ctx.Err() != nil:
			cause := observer.describeCause(ctx, err, entry.key.endpoint, s.getCallTimeout())
			if observer.mayHaveRun() && getServerError(err) == nil {
				cause += ". The tool may have run."
			}
			if getServerError(err) == nil && !errors.Is(ctx.Err(), context.Canceled) {
				p.mu.Lock()
				entry.hasFailedCall = true
				p.mu.Unlock()
			}
			return entry.key.newError("call", cause)
		}
		staleSession = session
	}
}
