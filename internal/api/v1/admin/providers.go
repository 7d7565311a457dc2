package admin

import (
	"context"
	"net/http"

	"roost/internal/api/httpx"
	"roost/internal/llm/provider"
)

const providersTag = "Providers"

type providerHandler struct {
	registry *provider.Registry
}

// RegisterProviderRoutes registers the model provider routes on api.
func RegisterProviderRoutes(api *httpx.API, registry *provider.Registry) {
	h := providerHandler{registry}
	httpx.Register(api, httpx.NewRoute(providersTag, http.MethodGet, "/v1/providers", httpx.SignedIn,
		"listProviders", "List the model providers that can be used"), h.listUsableProviders)
	httpx.Register(api, httpx.NewRoute(providersTag, http.MethodGet, "/v1/providers/{name}/models", httpx.SignedIn,
		"listModels", "List a provider's chat models", 404, 502), h.listModels)
	h.registerSettingsRoutes(api)
	h.registerContextSizeRoutes(api)
}

type usableProvider struct {
	Name         string `json:"name"`
	DefaultModel string `json:"defaultModel,omitempty" doc:"Absent if it is the first model that the provider lists."`
}

type usableProviders struct {
	Default string           `json:"default" doc:"Empty if there is no provider."`
	Items   []usableProvider `json:"items"`
}

func (h providerHandler) listUsableProviders(context.Context, *struct{}) (*httpx.Reply[usableProviders], error) {
	list := usableProviders{Default: h.registry.GetDefaultProvider()}
	for _, name := range h.registry.Models.ListConfigured() {
		list.Items = append(list.Items, usableProvider{name, h.registry.Models.GetDefaultModel(name)})
	}
	return &httpx.Reply[usableProviders]{Body: list}, nil
}

type providerNameInput struct {
	Name string `path:"name"`
}

type providerModels struct {
	Models []string `json:"models" doc:"In the provider's order, and up to a minute old."`
}

func (h providerHandler) listModels(ctx context.Context, in *providerNameInput) (*httpx.Reply[providerModels], error) {
	models, err := h.registry.Models.ListModels(ctx, in.Name)
	return &httpx.Reply[providerModels]{Body: providerModels{models}}, err
}
