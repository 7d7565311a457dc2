package admin

import (
	"context"
	"net/http"

	"roost/internal/api/httpx"
	"roost/internal/llm/provider"
	"roost/internal/llm/vendors"
)

func (h providerHandler) registerSettingsRoutes(api *httpx.API) {
	httpx.Register(api, httpx.NewRoute(providersTag, http.MethodGet, "/v1/admin/providers", httpx.Admin,
		"listProviderSettings", "List the providers with their settings"), h.listProviders)
	httpx.Register(api, httpx.NewRoute(providersTag, http.MethodPost, "/v1/admin/providers", httpx.Admin,
		"addProvider", "Add a provider", 409).WithStatus(http.StatusCreated), h.addProvider)
	httpx.Register(api, httpx.NewRoute(providersTag, http.MethodPut, "/v1/admin/providers/{name}", httpx.Admin,
		"editProvider", "Replace a provider's settings", 404, 409), h.editProvider)
	httpx.Register(api, httpx.NewRoute(providersTag, http.MethodDelete, "/v1/admin/providers/{name}", httpx.Admin,
		"removeProvider", "Remove a provider and its key", 404, 409), h.removeProvider)
	httpx.Register(api, httpx.NewRoute(providersTag, http.MethodPost, "/v1/admin/providers/{name}/default", httpx.Admin,
		"setDefaultProvider", "Make a provider the default", 404, 409), h.setDefaultProvider)
	httpx.Register(api, httpx.NewRoute(providersTag, http.MethodPost, "/v1/admin/providers/test", httpx.Admin,
		"testProvider", "Try a provider's settings without saving them"), h.testProvider)
}

type providerInfo struct {
	Name            string       `json:"name"`
	Kind            vendors.Kind `json:"kind" enum:"google,openai,anthropic,ollama,compatible"`
	BaseURL         string       `json:"baseUrl" doc:"Empty for the vendor's own."`
	DefaultModel    string       `json:"defaultModel" doc:"Empty if none was chosen."`
	HasKey          bool         `json:"hasKey"`
	FromEnvironment bool         `json:"fromEnvironment" doc:"Such a provider can't be edited or removed here."`
}

type providerList struct {
	Default        string         `json:"default" doc:"Empty if there is no provider."`
	DefaultIsFixed bool           `json:"defaultIsFixed" doc:"Whether ROOST_MODEL names the default provider."`
	Items          []providerInfo `json:"items"`
}

// newListReply returns the current provider list together with err. Every update responds with it.
func (h providerHandler) newListReply(err error) (*httpx.Reply[providerList], error) {
	list := providerList{Default: h.registry.GetDefaultProvider(), DefaultIsFixed: h.registry.IsDefaultFixed()}
	for _, info := range h.registry.List() {
		list.Items = append(list.Items, providerInfo(info))
	}
	return &httpx.Reply[providerList]{Body: list}, err
}

func (h providerHandler) listProviders(ctx context.Context, _ *struct{}) (*httpx.Reply[providerList], error) {
	return h.newListReply(h.registry.Refresh(ctx))
}

// ProviderSettings is exported because huma omits the fields of unexported embedded structs.
type ProviderSettings struct {
	Kind         vendors.Kind `json:"kind" enum:"google,openai,anthropic,ollama,compatible"`
	BaseURL      string       `json:"baseUrl,omitempty" doc:"Ollama or a compatible server needs one. A vendor has its own."`
	Key          *string      `json:"key,omitempty" doc:"Never shown again. If absent, the stored key is kept, which needs the same URL."`
	DefaultModel string       `json:"defaultModel,omitempty" doc:"For agents that name no model."`
}

func (s ProviderSettings) toSpec(name string) provider.Spec {
	return provider.Spec{Name: name, Kind: s.Kind, BaseURL: s.BaseURL, Key: s.Key, DefaultModel: s.DefaultModel}
}

type newProvider struct {
	Name string `json:"name" doc:"What agents call it, as in ollama/qwen3."`
	ProviderSettings
}

func (h providerHandler) addProvider(ctx context.Context, in *struct{ Body newProvider }) (*httpx.Reply[providerList], error) {
	return h.newListReply(h.registry.Add(ctx, in.Body.toSpec(in.Body.Name)))
}

type editProviderInput struct {
	Name string `path:"name"`
	Body ProviderSettings
}

func (h providerHandler) editProvider(ctx context.Context, in *editProviderInput) (*httpx.Reply[providerList], error) {
	return h.newListReply(h.registry.Edit(ctx, in.Body.toSpec(in.Name)))
}

func (h providerHandler) removeProvider(ctx context.Context, in *providerNameInput) (*httpx.Reply[providerList], error) {
	return h.newListReply(h.registry.Remove(ctx, in.Name))
}

func (h providerHandler) setDefaultProvider(ctx context.Context, in *providerNameInput) (*httpx.Reply[providerList], error) {
	return h.newListReply(h.registry.SetDefault(ctx, in.Name))
}

type providerTrial struct {
	Models  []string `json:"models"`
	Problem string   `json:"problem,omitempty" doc:"What is wrong with the key, URL or model. Absent on success."`
}

func (h providerHandler) testProvider(ctx context.Context, in *struct{ Body newProvider }) (*httpx.Reply[providerTrial], error) {
	result, err := h.registry.Test(ctx, in.Body.toSpec(in.Body.Name))
	return &httpx.Reply[providerTrial]{Body: providerTrial(result)}, err
}
