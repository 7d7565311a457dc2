package admin

import (
	"context"
	"net/http"

	"roost/internal/api/httpx"
	"roost/internal/llm"
	"roost/internal/llm/provider"
)

func (h providerHandler) registerContextSizeRoutes(api *httpx.API) {
	httpx.Register(api, httpx.NewRoute(providersTag, http.MethodGet, "/v1/admin/providers/{name}/context-size", httpx.Admin,
		"getContextSize", "Get a model's context size and its source", 404), h.getContextSize)
	httpx.Register(api, httpx.NewRoute(providersTag, http.MethodPut, "/v1/admin/providers/{name}/context-size", httpx.Admin,
		"setContextSize", "Set the context size of a provider's models", 404), h.setContextSize)
}

type contextSetting struct {
	Model  string `json:"model,omitempty" doc:"Absent for every model without a setting of its own."`
	Tokens int    `json:"tokens" doc:"At least 2,048. Setting 0 deletes the setting."`
}

type contextReport struct {
	Model    string            `json:"model" doc:"Empty if the provider's default model is unknown."`
	Tokens   int               `json:"tokens" doc:"The size in use, or 0 if it is unknown."`
	Source   llm.ContextSource `json:"source,omitempty" enum:"setting,rejection,estimate,listing,ollama"`
	Settings []contextSetting  `json:"settings" doc:"All of the provider's settings."`
}

type getContextSizeInput struct {
	Name  string `path:"name"`
	Model string `query:"model" doc:"Absent for the provider's default model."`
}

func (h providerHandler) getContextSize(ctx context.Context, in *getContextSizeInput) (*httpx.Reply[contextReport], error) {
	report, err := h.registry.GetContextReport(ctx, in.Name, in.Model)
	body := contextReport{Model: report.Model, Tokens: report.Tokens, Source: report.Source}
	for _, setting := range report.Settings {
		body.Settings = append(body.Settings, contextSetting(setting))
	}
	return &httpx.Reply[contextReport]{Body: body}, err
}

type setContextSizeInput struct {
	Name string `path:"name"`
	Body contextSetting
}

func (h providerHandler) setContextSize(ctx context.Context, in *setContextSizeInput) (*httpx.Reply[providerList], error) {
	return h.newListReply(h.registry.SetContextSize(ctx, in.Name, provider.ContextSetting(in.Body)))
}
