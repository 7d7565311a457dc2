package agents

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/platform/apperr"
)

func (h definitionHandler) registerSecretRoutes(api *httpx.API, access httpx.Access) {
	const listPath, secretPath = "/agents/{slug}/secrets", "/agents/{slug}/secrets/{name}"
	// The list shows command lines, which may be from .mcp.json, a credential file.
	httpx.Register(api, newDefinitionRoute(http.MethodGet, listPath, access.NotForApps(), "listAgentSecrets", "List an agent's secrets, without their values", 409), h.listSecrets)
	httpx.Register(api, newDefinitionRoute(http.MethodPut, secretPath, access, "setAgentSecret", "Set an agent's secret", 409), h.setSecret)
	httpx.Register(api, newDefinitionRoute(http.MethodDelete, secretPath, access, "deleteAgentSecret", "Remove an agent's secret"), h.deleteSecret)
}

// SecretParams holds the path parameters that identify a secret.
type SecretParams struct {
	AgentParams
	Name string `path:"name" doc:"NAME in agent.json's ${secrets.NAME}."`
}

type agentSecretValue struct {
	Value string `json:"value" maxLength:"16384" writeOnly:"true" doc:"Sent only to the destinations that agent.json gives it now."`
}

type setSecretInput struct {
	SecretParams
	Body agentSecretValue
}

type agentSecret struct {
	Name         string            `json:"name"`
	State        agent.SecretState `json:"state" enum:"missing,stored,bound_elsewhere,unused" doc:"bound_elsewhere: a destination is new since the value was entered."`
	Destinations []string          `json:"destinations" doc:"The origins and command lines to which agent.json sends it."`
}

type agentSecretList struct {
	Items []agentSecret `json:"items"`
}

func (h definitionHandler) listSecrets(ctx context.Context, in *AgentParams) (*httpx.Reply[agentSecretList], error) {
	a, err := h.findAgent(ctx, in.Slug)
	if err != nil {
		return nil, err
	}
	agentDefinition, err := h.Loader.LoadDefinition(a)
	if err != nil {
		return nil, err
	}
	secrets, err := h.Agents.GetSecrets(ctx, a.Anchor.ID)
	if err != nil {
		return nil, err
	}
	byName := map[string]agentSecret{}
	for name := range secrets {
		byName[name] = agentSecret{Name: name, State: agent.SecretUnused}
	}
	for _, use := range agentDefinition.Config.ListSecretUses() {
		item := byName[use.Name]
		if item.State != agent.SecretBoundElsewhere {
			_, item.State = secrets.GetValue(use)
		}
		item.Name, item.Destinations = use.Name, append(item.Destinations, use.Description)
		byName[use.Name] = item
	}
	items := slices.SortedFunc(maps.Values(byName), func(a, b agentSecret) int { return strings.Compare(a.Name, b.Name) })
	return &httpx.Reply[agentSecretList]{Body: agentSecretList{items}}, nil
}

// parseSecretValue trims value, which is the request's field, and rejects it unless one line remains.
func parseSecretValue(field, value string) (string, error) {
	if value = strings.TrimSpace(value); value == "" || strings.ContainsFunc(value, unicode.IsControl) {
		return "", apperr.Invalid.New("Field '%s' must be one line of text that is not empty.", field)
	}
	return value, nil
}

func (h definitionHandler) setSecret(ctx context.Context, in *setSecretInput) (*struct{}, error) {
	value, err := parseSecretValue("value", in.Body.Value)
	if err != nil {
		return nil, err
	}
	a, err := h.findAgent(ctx, in.Slug)
	if err != nil {
		return nil, err
	}
	agentDefinition, err := h.Loader.LoadDefinition(a)
	if err != nil {
		return nil, err
	}
	return nil, h.Agents.SetSecret(ctx, a.Anchor.ID, in.Name, value, agentDefinition.Config.ListSecretUses())
}

// deleteSecret does not load the agent definition, so a secret can be deleted even if the definition is invalid.
func (h definitionHandler) deleteSecret(ctx context.Context, in *SecretParams) (*struct{}, error) {
	a, err := h.findAgent(ctx, in.Slug)
	if err != nil {
		return nil, err
	}
	return nil, h.Agents.DeleteSecret(ctx, a.Anchor.ID, in.Name)
}
