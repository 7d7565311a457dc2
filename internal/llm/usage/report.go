package usage

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"roost/internal/platform/db"
)

// Line is the usage for one day, user, agent, model and purpose.
type Line struct {
	Day, Email, Workspace, AnchorID, Agent, Model string
	Purpose                                       Purpose
	Amount
}

// ListLines returns payer's daily usage in month, or all usage for the zero Payer. It includes every call completed on this
// server, and those that other servers have flushed.
func (m *Meter) ListLines(ctx context.Context, payer Payer, month Month) ([]Line, error) {
	if err := m.Flush(ctx); err != nil {
		return nil, err
	}
	where, args := ``, []any{string(month) + "-01", string(month) + "-31"}
	switch payer.Kind {
	case User:
		where, args = `AND d.user_id = CAST(CAST($3 AS TEXT) AS BIGINT)`, append(args, payer.ID)
	case Workspace:
		where, args = `AND d.workspace_id = $3`, append(args, payer.ID)
	}
	return db.Collect(ctx, m.DB, func(row db.Row) (l Line, err error) {
		err = row.Scan(&l.Day, &l.Email, &l.Workspace, &l.AnchorID, &l.Agent, &l.Model, &l.Purpose,
			&l.Calls, &l.UnreportedCalls, &l.PromptTokens, &l.CachedTokens, &l.CompletionTokens, &l.UnpricedTokens, &l.Cost)
		return l, err
	}, `
		SELECT day, COALESCE(u.email, ''), COALESCE(w.slug, ''), anchor_id, agent_name, model, purpose,
		       calls, unreported_calls, prompt_tokens, cached_tokens, completion_tokens, unpriced_tokens, cost
		FROM usage_days d LEFT JOIN users u ON u.id = d.user_id LEFT JOIN workspaces w ON w.id = d.workspace_id
		WHERE day BETWEEN $1 AND $2 `+where+` ORDER BY 1, 2, 3, 4, 6, 7`, args...)
}

// Report aggregates a month's usage. Days is sorted by date, and the other lists by descending token count.
type Report struct {
	Month      Month   `json:"month" example:"2027-01"`
	Total      Amount  `json:"total"`
	Days       []Group `json:"days" doc:"Only those with a call."`
	People     []Group `json:"people"`
	Workspaces []Group `json:"workspaces"`
	Agents     []Group `json:"agents"`
	Models     []Group `json:"models"`
	Purposes   []Group `json:"purposes"`
	Cap        *Limits `json:"cap,omitempty" doc:"The cap now in force, if the report is of this month and one payer who has a cap."`
	ResetsAt   int64   `json:"resetsAt" doc:"The month's end, in epoch milliseconds."`
}

// Group is the aggregated usage for one grouping key.
type Group struct {
	Name      string `json:"name"`
	Workspace string `json:"workspace,omitempty" doc:"An agent's."`
	Amount
}

// BuildReport aggregates the result of ListLines.
func (m *Meter) BuildReport(ctx context.Context, payer Payer, month Month) (Report, error) {
	lines, err := m.ListLines(ctx, payer, month)
	if err != nil {
		return Report{}, err
	}
	groupByName := func(name func(Line) string) []Group {
		return groupLines(lines, func(l Line) (string, Group) { return name(l), Group{Name: name(l)} })
	}
	r := Report{
		Month: month, ResetsAt: month.getEndTime().UnixMilli(),
		Days:       groupByName(func(l Line) string { return l.Day }),
		People:     groupByName(func(l Line) string { return l.Email }),
		Workspaces: groupByName(func(l Line) string { return l.Workspace }),
		Models:     groupByName(func(l Line) string { return l.Model }),
		Purposes:   groupByName(func(l Line) string { return string(l.Purpose) }),
		Agents:     groupLines(lines, func(l Line) (string, Group) { return l.AnchorID, Group{Name: l.Agent, Workspace: l.Workspace} }),
	}
	slices.SortFunc(r.Days, func(a, b Group) int { return cmp.Compare(a.Name, b.Name) })
	for _, day := range r.Days {
		r.Total = r.Total.addAmount(day.Amount)
	}
	if limits := m.rules.Load().getLimits(payer); limits != (Limits{}) && month == GetMonth(m.Now()) {
		r.Cap = &limits
	}
	return r, nil
}

// groupLines sums lines by key. Each group takes its most recent non-empty name.
func groupLines(lines []Line, label func(Line) (key string, g Group)) []Group {
	byKey := map[string]Group{}
	for _, l := range lines {
		key, g := label(l)
		g.Name, g.Amount = cmp.Or(g.Name, byKey[key].Name), byKey[key].addAmount(l.Amount)
		byKey[key] = g
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b Group) int {
		return cmp.Or(cmp.Compare(b.getTotalTokens(), a.getTotalTokens()), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Workspace, b.Workspace))
	})
}
