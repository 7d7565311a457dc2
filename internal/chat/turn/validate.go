package turn

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"strconv"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/llm"
	"roost/internal/tool/catalog"
	"roost/internal/workspace/loader"
)

// Validator checks an agent's configuration against this server's tools and model providers.
type Validator struct {
	Loader  *loader.Loader
	Catalog *catalog.Catalog
	Models  *llm.Providers
}

// CheckConfig rejects a configuration that names a tool or provider that this server doesn't know, or a bad model option.
func (v *Validator) CheckConfig(c definition.Config) error {
	if _, err := v.Catalog.SelectTools(c.Tools, catalog.FetchPolicy{}); err != nil {
		return err
	}
	if err := v.Models.CheckReference(c.Model); err != nil {
		return err
	}
	return llm.CheckOptions(c.ModelOptions)
}

// WarmTools fails unless the agent's tools and model can be used.
func (v *Validator) WarmTools(ctx context.Context, a agent.Agent) error {
	def, err := v.Loader.LoadDefinition(a)
	if err != nil {
		return err
	}
	if err := v.CheckConfig(def.Config); err != nil {
		return err
	}
	if _, err := v.Models.Resolve(ctx, def.Config.Model); !errors.Is(err, llm.ErrNoProvider) {
		return err
	}
	return nil
}

// ListConfigDiagnostics runs CheckConfig on each setting separately, so that each diagnostic has its own line number.
func (v *Validator) ListConfigDiagnostics(def definition.Definition) (diagnostics []definition.Problem) {
	const maxDiagnostics = 20
	checkSetting := func(key string, part definition.Config) {
		if len(diagnostics) == maxDiagnostics {
			return
		}
		if err := v.CheckConfig(part); err != nil {
			diagnostics = append(diagnostics, def.NewConfigDiagnostic(jsontext.Pointer(key), err.Error()))
		}
	}
	checkSetting("/model", definition.Config{Model: def.Config.Model})
	checkSetting("/modelOptions", definition.Config{ModelOptions: def.Config.ModelOptions})
	for i := range def.Config.Tools {
		checkSetting("/tools/"+strconv.Itoa(i), definition.Config{Tools: def.Config.Tools[i : i+1]})
	}
	return diagnostics
}
