package agents

import (
	"context"
	"encoding/json/v2"
	"errors"

	"roost/internal/agent/definition"
	"roost/internal/platform/apperr"
)

type mcpServerEntry struct {
	Name  string         `json:"name" minLength:"1" maxLength:"200"`
	Entry map[string]any `json:"entry" doc:"As in agent.json's mcpServers."`
}

// validateMCPServer checks an entry with the parser of agent.json. It stores nothing, and neither connects nor runs a command.
func validateMCPServer(_ context.Context, in *struct{ Body mcpServerEntry }) (*struct{}, error) {
	data, err := json.Marshal(map[string]any{"mcpServers": map[string]any{in.Body.Name: in.Body.Entry}})
	if err == nil {
		_, err = definition.ParseConfig(data)
	}
	if diagnostic, ok := errors.AsType[*definition.Problem](err); ok {
		return nil, apperr.Invalid.New("%s.", diagnostic.Message)
	}
	return nil, err
}
