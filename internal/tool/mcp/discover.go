package mcp

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/agent/connection"
	"roost/internal/platform/apperr"
	"roost/internal/platform/jsonopt"
	"roost/internal/platform/outbound"
)

// Limits on one server's tool list.
const (
	maxTools     = 5000
	maxPages     = 1000
	maxListBytes = 8 << 20
)

// remoteTool is a tool as its server declares it.
type remoteTool struct {
	name, description string
	schema            jsontext.Value
	destructive       bool // by its annotations, or by MCP's defaults for those that it omits
	hasHint           bool // it declares destructiveHint
}

// discoverTools lists the tools of e over session, or over a new one if that fails. It returns the last session used, if
// any, even on error; the caller must close it.
func (p *Pool) discoverTools(
	ctx context.Context, e endpoint, session *sdk.ClientSession, timeout time.Duration,
) (*sdk.ClientSession, *toolList, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if session != nil {
		if tools, err := listTools(ctx, session); err == nil {
			return session, tools, nil
		}
	}
	ctx, observer := withObserver(ctx)
	var tools *toolList
	session, err := p.openSession(ctx, e)
	if err == nil {
		tools, err = listTools(ctx, session)
	}
	switch {
	case err == nil:
		return session, tools, nil
	case p.requiresOAuth(ctx, e, observer):
		return session, nil, errUnconnected
	}
	return session, nil, e.newError("handshake", observer.describeCause(ctx, err, e, timeout))
}

// requiresOAuth reports whether an OAuth authorization by the user could fix the observed failure.
func (p *Pool) requiresOAuth(ctx context.Context, e endpoint, observer *requestObserver) bool {
	observer.mu.Lock()
	status, err := observer.status, observer.err
	observer.mu.Unlock()
	if !e.grant.IsZero() {
		return errors.Is(err, connection.ErrEnded) || errors.Is(err, connection.ErrScope)
	}
	if e.hasKey() || status != http.StatusUnauthorized {
		return false
	}
	// True even if the server's OAuth is misconfigured: the authorization attempt will report the cause.
	return connection.SupportsOAuth(ctx, p.http, e.url)
}

func (p *Pool) openSession(ctx context.Context, e endpoint) (*sdk.ClientSession, error) {
	if e.command != nil {
		return p.openStdioSession(ctx, e)
	}
	serverURL, err := outbound.ParseURL(e.url)
	if err != nil {
		return nil, err
	}
	var connected atomic.Bool
	client := *p.http
	roundTripper := transport{
		base: p.http.Transport, origin: getOrigin(serverURL), key: e.key, grant: e.grant, headers: e.headers, secrets: e.secrets,
		// After a timeout the SDK blocks for seconds to notify the server, unless that request fails immediately.
		isAbandoned: func() bool { return !connected.Load() && ctx.Err() != nil },
	}
	client.Transport = &roundTripper
	session, err := p.client.Connect(ctx, &sdk.StreamableClientTransport{
		Endpoint:             e.url,
		HTTPClient:           &client,
		MaxRetries:           2,    // these resume an interrupted response stream, and never repeat a request
		DisableStandaloneSSE: true, // so that an idle session holds no socket
	}, nil)
	if err != nil && getObserver(ctx).suggestsLegacySSE() {
		legacyClient, legacyRoundTripper := client, roundTripper
		legacyClient.Transport, legacyRoundTripper.isLegacySSE = &legacyRoundTripper, true
		legacy := &sdk.SSEClientTransport{Endpoint: e.url, HTTPClient: &legacyClient, MaxEventSize: maxReplyBytes}
		if legacySession, legacyErr := p.client.Connect(ctx, legacy, nil); legacyErr == nil {
			session, err = legacySession, nil
		}
	}
	connected.Store(err == nil)
	return session, err
}

// listTools returns the server's instructions and every page of its tools. The SDK's iterator would loop forever on a
// repeated cursor.
func listTools(ctx context.Context, session *sdk.ClientSession) (*toolList, error) {
	handshake := session.InitializeResult()
	capabilities := cmp.Or(handshake.Capabilities, &sdk.ServerCapabilities{})
	list := &toolList{instructions: strings.TrimSpace(handshake.Instructions), hasResources: capabilities.Resources != nil}
	if capabilities.Tools == nil {
		return list, nil
	}
	tools, size := map[string]remoteTool{}, 0
	for cursor, seenCursors := "", map[string]bool{}; !seenCursors[cursor]; {
		seenCursors[cursor] = true
		page, err := session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, err
		}
		for _, t := range page.Tools {
			if t.Name == "" {
				continue
			}
			r := remoteTool{name: t.Name, description: cmp.Or(t.Description, t.Title), schema: jsontext.Value(`{"type":"object"}`)}
			if schema, ok := t.InputSchema.(map[string]any); ok {
				r.schema, _ = json.Marshal(schema, jsonopt.Stable) // it was just decoded from JSON
			}
			hints := cmp.Or(t.Annotations, &sdk.ToolAnnotations{})
			r.hasHint = hints.DestructiveHint != nil
			r.destructive = !hints.ReadOnlyHint && (!r.hasHint || *hints.DestructiveHint)
			tools[r.name] = r
			size += len(r.name) + len(r.description) + len(r.schema)
		}
		cursor = page.NextCursor // "" after the last page, which is already in seenCursors
		size += len(cursor)
		if len(tools) > maxTools || size > maxListBytes || len(seenCursors) > maxPages {
			return nil, apperr.TooLarge.New("The server's tool list is over the limit of %d tools, %d pages or %d MiB",
				maxTools, maxPages, maxListBytes>>20)
		}
	}
	list.tools = slices.SortedFunc(maps.Values(tools), func(a, b remoteTool) int { return cmp.Compare(a.name, b.name) })
	return list, nil
}
