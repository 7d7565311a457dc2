package provider

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"roost/internal/llm"
	"roost/internal/llm/vendors"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

// ContextSetting is a context size that an administrator set.
type ContextSetting struct {
	Model  string // empty for every model without a setting of its own
	Tokens int
}

// contextSettings maps a provider's name to its settings, ordered by model.
type contextSettings map[string][]ContextSetting

func (r *Registry) loadContextSettings(ctx context.Context) error {
	type settingRow struct {
		provider string
		ContextSetting
	}
	rows, err := db.Collect(ctx, r.config.DB, func(dbRow db.Row) (row settingRow, err error) {
		err = dbRow.Scan(&row.provider, &row.Model, &row.Tokens)
		return row, err
	}, `SELECT provider, model, tokens FROM provider_context_size ORDER BY model`)
	if err != nil {
		return err
	}
	settings := contextSettings{}
	for _, row := range rows {
		settings[row.provider] = append(settings[row.provider], row.ContextSetting)
	}
	r.contextSettings.Store(&settings)
	return nil
}

// newProvider builds the provider of s. It reads the current context settings on each call, so changing one keeps the
// provider's caches.
func (r *Registry) newProvider(s vendors.Source) llm.Provider {
	getFallback := s.GetContextSetting
	s.GetContextSetting = func(model string) int {
		var modelTokens, providerTokens int
		for _, setting := range (*r.contextSettings.Load())[s.Name] {
			switch setting.Model {
			case "":
				providerTokens = setting.Tokens
			case model, strings.TrimSuffix(model, ":latest"), model + ":latest": // Ollama's default tag is optional
				modelTokens = setting.Tokens
			}
		}
		if tokens := cmp.Or(modelTokens, providerTokens); tokens > 0 || getFallback == nil {
			return tokens
		}
		return getFallback(model)
	}
	return r.factory.NewProvider(s)
}

// ContextReport describes the context size of one model, and all the settings of its provider.
type ContextReport struct {
	Model string // empty if no model was named and the provider's default is unknown
	llm.ContextSize
	Settings []ContextSetting // must not be modified
}

// GetContextReport describes the context size of a provider's model, or of its default model if model is empty.
func (r *Registry) GetContextReport(ctx context.Context, name, model string) (ContextReport, error) {
	if err := cmp.Or(checkModelName(model), r.checkConfigured(ctx, name)); err != nil {
		return ContextReport{}, err
	}
	report := ContextReport{Settings: (*r.contextSettings.Load())[name]}
	// A provider that can't list its models has no default model, and its settings are still reported.
	if choice, err := r.Models.Resolve(ctx, name+"/"+model); err == nil {
		report.Model, report.ContextSize = choice.Name, choice.DescribeContextSize(ctx)
	}
	return report, ctx.Err()
}

// SetContextSize stores setting for the provider name, which may be from the environment. Zero tokens delete the setting.
func (r *Registry) SetContextSize(ctx context.Context, name string, setting ContextSetting) error {
	setting.Model = strings.TrimSpace(setting.Model)
	if setting.Tokens != 0 && (setting.Tokens < vendors.MinContextSize || setting.Tokens > vendors.MaxContextSize) {
		return apperr.Invalid.New("A context size must be from %d to %d tokens.", vendors.MinContextSize, vendors.MaxContextSize)
	}
	if err := cmp.Or(checkModelName(setting.Model), r.checkConfigured(ctx, name)); err != nil {
		return err
	}
	statement, args := `DELETE FROM provider_context_size WHERE provider = $1 AND model = $2`, []any{name, setting.Model}
	details := audit.Details{"contextSize": "automatic"}
	if setting.Tokens != 0 {
		statement = `INSERT INTO provider_context_size (provider, model, tokens) VALUES ($1, $2, $3)
			ON CONFLICT (provider, model) DO UPDATE SET tokens = excluded.tokens WHERE provider_context_size.tokens <> excluded.tokens`
		args, details["contextSize"] = append(args, setting.Tokens), strconv.Itoa(setting.Tokens)
	}
	if setting.Model != "" {
		details["forModel"] = setting.Model
	}
	return r.publishChange(ctx, r.config.DB.Write(ctx, func(tx *db.Tx) error {
		rowCount, err := tx.Exec(ctx, statement, args...)
		return audit.RecordIf(ctx, tx, newAuditChange(name, audit.ProviderChanged, details), rowCount, err)
	}))
}

// checkConfigured refreshes r, and returns an error unless the provider name is usable.
func (r *Registry) checkConfigured(ctx context.Context, name string) error {
	if err := r.Refresh(ctx); err != nil {
		return err
	}
	if !slices.Contains(r.Models.ListConfigured(), name) {
		return newNotFoundError(name)
	}
	return nil
}
