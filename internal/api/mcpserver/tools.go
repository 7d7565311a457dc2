package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/chat/turn"
	"roost/internal/knowledge"
	"roost/internal/knowledge/search"
	"roost/internal/platform/apperr"
	"roost/internal/session"
)

const (
	agentsPerPage = 50
	maxPassages   = 50
)

type listArgs struct {
	Query  string `json:"query,omitempty" jsonschema:"Only agents whose slug or name has this text."`
	Cursor string `json:"cursor,omitempty" jsonschema:"The next_cursor of the page before."`
}

type listResult struct {
	Agents     []agentSummary `json:"agents"`
	NextCursor string         `json:"next_cursor,omitempty" jsonschema:"Left out on the last page."`
}

type agentSummary struct {
	Slug        string `json:"slug"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Unavailable string `json:"unavailable,omitempty" jsonschema:"Why it cannot be asked now."`
}

// listAgents reads the agent directories of one page only.
func (h toolHandler) listAgents(ctx context.Context, in listArgs) (listResult, error) {
	page, query := listResult{Agents: []agentSummary{}}, strings.ToLower(strings.TrimSpace(in.Query))
	for after := in.Cursor; ; {
		batch, err := h.Agents.ListAfter(ctx, httpx.Workspace(ctx).Workspace, after, 2*agentsPerPage)
		if err != nil || len(batch) == 0 {
			return page, err
		}
		for _, a := range batch {
			after = a.Slug
			matches := strings.Contains(a.Slug, query) || strings.Contains(strings.ToLower(a.Label()), query)
			if !matches || turn.CheckAvailable(httpx.Principal(ctx), a) != nil {
				continue
			}
			if len(page.Agents) == agentsPerPage {
				page.NextCursor = page.Agents[agentsPerPage-1].Slug
				return page, nil
			}
			page.Agents = append(page.Agents, h.describeAgent(ctx, a))
		}
	}
}

func (h toolHandler) describeAgent(ctx context.Context, a agent.Agent) agentSummary {
	snapshot, loadErr := h.Authorizer.LoadOnboarded(ctx, a)
	item := agentSummary{Slug: a.Slug, Name: a.Label(), Description: snapshot.Config.Description}
	if apperr.KindOf(loadErr) != "" {
		item.Unavailable = loadErr.Error()
	} else if loadErr != nil {
		item.Unavailable = "Its folder cannot be read."
	}
	return item
}

func (h toolHandler) findAgent(ctx context.Context, slug string) (agent.Agent, error) {
	a, err := h.Agents.GetBySlug(ctx, httpx.Workspace(ctx).Workspace, slug)
	if errors.Is(err, agent.ErrNotFound) {
		return a, apperr.NotFound.New("No agent has the slug %.100q. list_agents lists them.", slug)
	}
	return a, err
}

type askArgs struct {
	Agent     string `json:"agent" jsonschema:"The agent's slug. The workspace's default agent is root."`
	Message   string `json:"message"`
	SessionID string `json:"session_id,omitempty" jsonschema:"Continues that conversation with the same agent. Left out, a new one starts."`
}

type askResult struct {
	Answer    string       `json:"answer"`
	Status    session.Type `json:"status" jsonschema:"complete; ask, if a person must approve something first; or interrupted."`
	SessionID string       `json:"session_id"`
	Sources   []source     `json:"sources,omitempty"`
	Approval  *turn.Pause  `json:"approval,omitempty"`
}

// source omits the passage text, which the answer already summarizes, to save the caller's context.
type source struct {
	Filename string `json:"filename"`
	Page     int    `json:"page_number"`
}

// askAgent offers no way to approve a tool call, because its caller is also a model.
func (h toolHandler) askAgent(ctx context.Context, in askArgs) (out askResult, err error) {
	if strings.TrimSpace(in.Message) == "" {
		return out, httpx.Field("message").Reject("must not be empty")
	}
	principal, address := httpx.Principal(ctx), session.Address{Kind: session.New}
	if in.SessionID != "" {
		address.Kind, address.Name = session.ByID, in.SessionID
	}
	if address.Agent, err = h.findAgent(ctx, in.Agent); err != nil {
		return out, err
	}
	request := turn.Request{Principal: principal, Session: address, Input: session.Input{Type: session.User, Text: in.Message}}
	activeTurn, err := h.Turns.Start(ctx, request, nil)
	if err != nil {
		return out, err
	}
	outcome, err := activeTurn.Wait(ctx)
	if err = cmp.Or(err, httpx.RecheckAccess(ctx), outcome.Err); err != nil {
		return out, err
	}
	pause := turn.NewPause(principal, address.Agent, activeTurn.Turn, outcome.End, httpx.ServerURL(ctx))
	out = askResult{Answer: outcome.End.Result + pause.FormatNotice(outcome.End.Result), Status: outcome.End.Type, SessionID: activeTurn.SessionID, Approval: pause}
	cited := map[source]bool{}
	for _, p := range outcome.Sources {
		if s := (source{p.Filename, p.Page}); !cited[s] {
			cited[s], out.Sources = true, append(out.Sources, s)
		}
	}
	return out, nil
}

type searchArgs struct {
	Agent string `json:"agent" jsonschema:"The agent's slug."`
	Query string `json:"query"`
	Limit int    `json:"limit,omitempty" jsonschema:"How many passages, from 1 to 50. The default is 8."`
}

type searchResult struct {
	Passages []search.Passage `json:"passages"`
}

func (h toolHandler) searchKnowledge(ctx context.Context, in searchArgs) (searchResult, error) {
	if strings.TrimSpace(in.Query) == "" {
		return searchResult{}, httpx.Field("query").Reject("must not be empty")
	} else if in.Limit < 0 || in.Limit > maxPassages {
		return searchResult{}, apperr.Invalid.New("Field 'limit' must be from 1 to %d.", maxPassages)
	}
	a, err := h.findAgent(ctx, in.Agent)
	if err == nil {
		err = turn.CheckAvailable(httpx.Principal(ctx), a)
	}
	if err != nil {
		return searchResult{}, err
	}
	passages, err := h.Searcher.Search(ctx, a, in.Query, cmp.Or(in.Limit, turn.PassagesPerQuestion), knowledge.Hybrid)
	return searchResult{append([]search.Passage{}, passages...)}, err
}
