package usage

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

// ChangedTopic tells other servers to call Refresh.
const ChangedTopic db.Topic = "usage-rules"

// Price is a model's price, in dollars per million tokens.
type Price struct {
	Model  string  `json:"model" maxLength:"200" doc:"provider/name, as usage shows it."`
	Input  float64 `json:"input" minimum:"0" maximum:"1000000" doc:"Dollars for a million prompt tokens that were not cached."`
	Cached float64 `json:"cached" minimum:"0" maximum:"1000000"`
	Output float64 `json:"output" minimum:"0" maximum:"1000000"`
}

func (p Price) computeCost(a Amount) float64 {
	return (float64(a.PromptTokens-a.CachedTokens)*p.Input + float64(a.CachedTokens)*p.Cached + float64(a.CompletionTokens)*p.Output) / 1e6
}

// Kind is a kind of payer.
type Kind string

// The kinds of payer. Every call counts against one of each.
const (
	User      Kind = "person"
	Workspace Kind = "workspace"
)

// Payer is a user or a workspace. An empty ID denotes the default for Kind.
type Payer struct {
	Kind Kind
	ID   string
}

// NewUserPayer returns the Payer for userID.
func NewUserPayer(userID int64) Payer { return Payer{User, strconv.FormatInt(userID, 10)} }

// Limits bound a month's spending.
type Limits struct {
	Tokens *int64   `json:"tokens,omitempty" minimum:"0" doc:"Prompt and completion tokens. Absent for no limit."`
	Cost   *float64 `json:"cost,omitempty" minimum:"0" doc:"Dollars. Absent for no limit."`
}

// Cap is a payer's budget limit. A payer-specific Cap replaces the default entirely.
type Cap struct {
	Kind Kind   `json:"kind" enum:"person,workspace"`
	Name string `json:"name" doc:"An email or a workspace's slug. Empty for the default of all who have no cap of their own."`
	Limits
}

// rules is an immutable snapshot of the prices and budget limits.
type rules struct {
	prices       map[string]Price
	budgetLimits map[Payer]Cap
}

func (r *rules) getLimits(p Payer) Limits {
	if budgetLimit, ok := r.budgetLimits[p]; ok {
		return budgetLimit.Limits
	}
	return r.budgetLimits[Payer{Kind: p.Kind}].Limits
}

// Refresh reloads the prices and budget limits.
func (m *Meter) Refresh(ctx context.Context) error {
	m.refreshMu.Lock()
	defer m.refreshMu.Unlock()
	r := rules{prices: map[string]Price{}, budgetLimits: map[Payer]Cap{}}
	prices, err := db.Collect(ctx, m.DB, func(row db.Row) (p Price, err error) {
		err = row.Scan(&p.Model, &p.Input, &p.Cached, &p.Output)
		return p, err
	}, `SELECT model, input, cached, output FROM prices`)
	if err != nil {
		return err
	}
	for _, p := range prices {
		r.prices[p.Model] = p
	}
	_, err = db.Collect(ctx, m.DB, func(row db.Row) (c Cap, err error) {
		var id string
		err = row.Scan(&c.Kind, &id, &c.Name, &c.Tokens, &c.Cost)
		r.budgetLimits[Payer{c.Kind, id}] = c
		return c, err
	}, `
		SELECT kind, id, '', tokens, cost FROM caps WHERE id = ''
		UNION ALL SELECT kind, c.id, email, tokens, cost FROM caps c JOIN users u ON kind = 'person' AND CAST(u.id AS TEXT) = c.id
		UNION ALL SELECT kind, c.id, slug, tokens, cost FROM caps c JOIN workspaces w ON kind = 'workspace' AND w.id = c.id`)
	if err != nil {
		return err
	}
	m.rules.Store(&r)
	return nil
}

// ListPrices returns the prices, sorted by model.
func (m *Meter) ListPrices() []Price {
	return slices.SortedFunc(maps.Values(m.rules.Load().prices), func(a, b Price) int { return strings.Compare(a.Model, b.Model) })
}

// ListBudgetLimits returns the budget limits, sorted by kind and name.
func (m *Meter) ListBudgetLimits() []Cap {
	return slices.SortedFunc(maps.Values(m.rules.Load().budgetLimits), func(a, b Cap) int {
		return strings.Compare(string(a.Kind)+a.Name, string(b.Kind)+b.Name)
	})
}

// SetPrice sets the price of future calls to p.Model.
func (m *Meter) SetPrice(ctx context.Context, p Price) error {
	return m.insertPrice(ctx, p, `
		ON CONFLICT (model) DO UPDATE SET input = $2, cached = $3, output = $4
		WHERE prices.input <> $2 OR prices.cached <> $3 OR prices.output <> $4`)
}

// CreatePrice is SetPrice, but fails with apperr.PreconditionFailed if p.Model already has a price.
func (m *Meter) CreatePrice(ctx context.Context, p Price) error {
	err := m.insertPrice(ctx, p, "")
	if db.IsUniqueViolation(err) {
		return apperr.PreconditionFailed.New("%s already has a price. Edit that price instead.", p.Model)
	}
	return err
}

func (m *Meter) insertPrice(ctx context.Context, p Price, conflictClause string) error {
	if provider, name, _ := strings.Cut(p.Model, "/"); provider == "" || name == "" {
		return apperr.Invalid.New("Field 'model' must be provider/name.")
	}
	entry := audit.Change{Action: audit.PriceSet, Target: audit.Target{ID: p.Model, Name: p.Model}, Details: audit.Details{
		"input": formatDollars(p.Input), "cached": formatDollars(p.Cached), "output": formatDollars(p.Output),
	}}
	return m.execAudited(ctx, entry, `INSERT INTO prices (model, input, cached, output) VALUES ($1, $2, $3, $4)`+conflictClause,
		p.Model, p.Input, p.Cached, p.Output)
}

// RemovePrice deletes the price of model, so that future calls are unpriced.
func (m *Meter) RemovePrice(ctx context.Context, model string) error {
	model = sanitizeName(model)
	entry := audit.Change{Action: audit.PriceRemoved, Target: audit.Target{ID: model, Name: model}}
	return m.execAudited(ctx, entry, `DELETE FROM prices WHERE model = $1`, model)
}

// SetBudgetLimit applies c immediately, including to this month's existing usage.
func (m *Meter) SetBudgetLimit(ctx context.Context, c Cap) error {
	return m.insertBudgetLimit(ctx, c, `
		ON CONFLICT (kind, id) DO UPDATE SET tokens = $3, cost = $4
		WHERE caps.tokens IS DISTINCT FROM $3 OR caps.cost IS DISTINCT FROM $4`)
}

// CreateBudgetLimit is SetBudgetLimit, but fails with apperr.PreconditionFailed if c.Kind and c.Name have a limit.
func (m *Meter) CreateBudgetLimit(ctx context.Context, c Cap) error {
	err := m.insertBudgetLimit(ctx, c, "")
	if db.IsUniqueViolation(err) {
		return apperr.PreconditionFailed.New("%s already has a cap. Edit that cap instead.", cmp.Or(c.Name, "Each "+string(c.Kind)))
	}
	return err
}

func (m *Meter) insertBudgetLimit(ctx context.Context, c Cap, conflictClause string) error {
	id, err := m.getPayerID(ctx, c.Kind, c.Name)
	if err != nil {
		return err
	}
	return m.execAudited(ctx, c.newAuditChange(audit.BudgetLimitSet, id), `INSERT INTO caps (kind, id, tokens, cost) VALUES ($1, $2, $3, $4)`+conflictClause,
		string(c.Kind), id, c.Tokens, c.Cost)
}

// RemoveBudgetLimit reverts a payer to the default limit, or removes the default if name is empty.
func (m *Meter) RemoveBudgetLimit(ctx context.Context, kind Kind, name string) error {
	id, err := m.getPayerID(ctx, kind, name)
	if err != nil {
		return err
	}
	entry := Cap{Kind: kind, Name: name}.newAuditChange(audit.BudgetLimitRemoved, id)
	return m.execAudited(ctx, entry, `DELETE FROM caps WHERE kind = $1 AND id = $2`, string(kind), id)
}

// newAuditChange describes a change to the limit of payer id. A workspace's changes are visible to its owners.
func (c Cap) newAuditChange(action audit.Action, id string) audit.Change {
	name := cmp.Or(strings.ToLower(c.Name), "every "+string(c.Kind))
	e := audit.Change{Action: action, Target: audit.Target{ID: id, Name: name}, Details: audit.Details{"kind": string(c.Kind)}}
	if c.Kind == Workspace {
		e.WorkspaceID = id
	}
	if c.Tokens != nil {
		e.Details["tokens"] = strconv.FormatInt(*c.Tokens, 10)
	}
	if c.Cost != nil {
		e.Details["cost"] = formatDollars(*c.Cost)
	}
	return e
}

func (m *Meter) getPayerID(ctx context.Context, kind Kind, name string) (id string, err error) {
	if name == "" {
		return "", nil
	}
	query := `SELECT id FROM workspaces WHERE slug = $1`
	if kind == User {
		query = `SELECT CAST(id AS TEXT) FROM users WHERE email = $1`
	}
	if err = m.DB.QueryRow(ctx, query, strings.ToLower(name)).Scan(&id); errors.Is(err, sql.ErrNoRows) {
		err = apperr.NotFound.New("There is no %s %q.", kind, name)
	}
	return id, err
}

// execAudited executes statement, records entry if a row is affected, and refreshes the rules on all servers.
func (m *Meter) execAudited(ctx context.Context, entry audit.Change, statement string, args ...any) error {
	err := m.DB.Write(ctx, func(tx *db.Tx) error {
		n, err := tx.Exec(ctx, statement, args...)
		return audit.RecordIf(ctx, tx, entry, n, err)
	})
	if err != nil {
		return err
	}
	m.DB.Publish(ChangedTopic, "")
	return m.Refresh(context.WithoutCancel(ctx))
}

// ListUnpricedModels lists the models that have used tokens this month and still have no price.
func (m *Meter) ListUnpricedModels(ctx context.Context) ([]string, error) {
	if err := m.Flush(ctx); err != nil {
		return nil, err
	}
	return db.Collect(ctx, m.DB, db.ScanValue[string], `
		SELECT DISTINCT model FROM usage_days WHERE day >= $1 AND unpriced_tokens > 0 AND model NOT IN (SELECT model FROM prices)
		ORDER BY model LIMIT 100`, string(GetMonth(m.Now()))+"-01")
}
