package mcp

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/platform/outbound"
)

// ToolInfo describes a tool that a server declares. It is also an API response type.
type ToolInfo struct {
	Name        string `json:"name" doc:"On the server, as includeTools, excludeTools and approvedTools name it."`
	Description string `json:"description" doc:"Truncated to about 300 characters."`
	IsOffered   bool   `json:"offered" doc:"includeTools and excludeTools allow it."`
}

// DescribeTools connects to s and returns all of its tools, sorted by name. Its errors are like those of Handshake.
func (p *Pool) DescribeTools(ctx context.Context, owner string, s Server) ([]ToolInfo, error) {
	const maxDescriptionTokens = 80
	if err := p.Handshake(ctx, owner, s); err != nil {
		return nil, s.hideURLPath(err)
	}
	c := p.OpenCatalog(ctx, Scope{Owner: owner}, []Server{s})
	if len(c.Failures) > 0 {
		return nil, c.Failures[0].Err
	}
	tools := make([]ToolInfo, len(c.servers[0].list.tools))
	for i, r := range c.servers[0].list.tools {
		description := llm.TruncateToTokens(r.description, maxDescriptionTokens)
		if len(description) < len(r.description) {
			description += "…"
		}
		tools[i] = ToolInfo{r.name, description, s.allowsTool(r.name)}
	}
	return tools, nil
}

// Status is the outcome of the last handshake with a server. It is zero if there was none.
type Status struct {
	Err          error    // nil if the server responded, or only needs a user's connection
	UnknownTools []string // the names in IncludeTools and ExcludeTools that the server does not declare
}

// GetStatus never waits, and never makes the first connection to s or starts a process. It retries a URL's failure older than
// toolListTTL in the background, so that the status recovers without a turn.
func (p *Pool) GetStatus(owner string, s Server) Status {
	if s.ConfigError != nil {
		return Status{Err: s.ConfigError}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	entry := p.entries[newEndpoint(owner, s).id] // not acquired, so that polling keeps no session open
	if entry == nil {
		return Status{}
	}
	switch last := entry.lastAttempt; {
	case last == nil || errors.Is(last.err, errUnconnected):
		return Status{}
	case last.err != nil:
		if s.Command == nil && time.Since(last.startedAt) > toolListTTL {
			entry.startHandshake(s.getHandshakeTimeout())
		}
		return Status{Err: s.hideURLPath(last.err)}
	default:
		return Status{UnknownTools: slices.DeleteFunc(slices.Concat(s.IncludeTools, s.ExcludeTools), func(name string) bool {
			_, found := last.tools.findTool(name)
			return found
		})}
	}
}

// hideURLPath removes the path of the URL of s from err. Some services put a secret there, and a failure is shown to users
// who cannot read agent.json.
func (s Server) hideURLPath(err error) error {
	u, parseErr := url.Parse(s.URL)
	if parseErr != nil || u.Host == "" || !strings.Contains(err.Error(), outbound.RedactURL(u)) {
		return err
	}
	return apperr.Upstream.New("%s", strings.ReplaceAll(err.Error(), outbound.RedactURL(u), u.Scheme+"://"+u.Host))
}
