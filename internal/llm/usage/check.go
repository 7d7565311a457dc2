package usage

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"roost/internal/llm"
	"roost/internal/platform/apperr"
)

// HasBudgetLimit reports, without I/O, whether Check could reject s.
func (m *Meter) HasBudgetLimit(s Scope) bool {
	r := m.rules.Load()
	return slices.ContainsFunc(s.listPayers(), func(p Payer) bool { return r.getLimits(p) != Limits{} })
}

// Check returns apperr.OverBudget if the user or workspace of s has reached a budget limit, or has only a cost limit while
// choice has no price. It reads one row per payer that has a limit.
func (m *Meter) Check(ctx context.Context, s Scope, choice llm.Choice) error {
	r := m.rules.Load()
	for _, payer := range s.listPayers() {
		limits := r.getLimits(payer)
		if limits == (Limits{}) {
			continue
		}
		possessive := "Your"
		if payer.Kind == Workspace {
			possessive = "This workspace's"
		}
		if _, hasPrice := r.prices[formatModelName(choice)]; !hasPrice && limits.Tokens == nil {
			return apperr.OverBudget.New("%s monthly cap of %s cannot count the model %q, which has no price. "+
				"An administrator can price it, or add a token cap, under Budgets.", possessive, formatDollars(*limits.Cost), formatModelName(choice))
		}
		now := m.Now()
		spent, err := m.getSpent(ctx, monthKey{GetMonth(now), payer})
		if err != nil {
			return fmt.Errorf("check budget limit: %w", err)
		}
		var limit string
		switch {
		case limits.Tokens != nil && spent.Tokens >= *limits.Tokens:
			limit = fmt.Sprintf("%d tokens", *limits.Tokens)
		case limits.Cost != nil && spent.Cost >= *limits.Cost:
			limit = formatDollars(*limits.Cost)
		default:
			continue
		}
		resetTime := GetMonth(now).getEndTime()
		rejection := apperr.OverBudget.New("%s monthly cap of %s is used up. It resets on %s at 00:00 UTC, "+
			"or an administrator can raise it under Budgets.", possessive, limit, resetTime.Format("2 January 2006"))
		rejection.RetryAfter = resetTime.Sub(now)
		return rejection
	}
	return nil
}

func formatDollars(amount float64) string { return "$" + strconv.FormatFloat(amount, 'f', -1, 64) }
