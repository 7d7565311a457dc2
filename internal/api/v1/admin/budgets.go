package admin

import (
	"context"
	"net/http"

	"roost/internal/api/httpx"
	"roost/internal/llm/usage"
)

func (h usageHandler) registerBudgetRoutes(api *httpx.API) {
	newRoute := func(method, path, id, summary string, errorStatuses ...int) httpx.Route {
		return httpx.Route{Method: method, Path: "/v1/admin/" + path, Access: httpx.Admin, ID: id, Summary: summary, Tag: usageTag, Errors: errorStatuses}
	}
	httpx.Register(api, newRoute(http.MethodGet, "budgets", "getBudgets", "List the prices and budget limits"), h.getBudgets)
	httpx.Register(api, newRoute(http.MethodPut, "prices", "setPrice", "Set a model's price", http.StatusPreconditionFailed), h.setPrice)
	httpx.Register(api, newRoute(http.MethodDelete, "prices", "removePrice", "Remove a model's price"), h.removePrice)
	httpx.Register(api, newRoute(http.MethodPut, "caps", "setCap", "Set a monthly budget limit", http.StatusNotFound, http.StatusPreconditionFailed), h.setBudgetLimit)
	httpx.Register(api, newRoute(http.MethodDelete, "caps", "removeCap", "Remove a monthly budget limit", http.StatusNotFound), h.removeBudgetLimit)
}

type budgets struct {
	Prices   []usage.Price `json:"prices"`
	Unpriced []string      `json:"unpriced" doc:"Up to 100 models that were used this month and have no price."`
	Caps     []usage.Cap   `json:"caps"`
}

func (h usageHandler) getBudgets(ctx context.Context, _ *struct{}) (*httpx.Reply[budgets], error) {
	if err := h.meter.Refresh(ctx); err != nil {
		return nil, err
	}
	unpricedModels, err := h.meter.ListUnpricedModels(ctx)
	return &httpx.Reply[budgets]{Body: budgets{h.meter.ListPrices(), unpricedModels, h.meter.ListBudgetLimits()}}, err
}

type setPriceInput struct {
	httpx.CreateOnly
	Body usage.Price
}

func (h usageHandler) setPrice(ctx context.Context, in *setPriceInput) (*struct{}, error) {
	if in.IsCreateOnly() {
		return nil, h.meter.CreatePrice(ctx, in.Body)
	}
	return nil, h.meter.SetPrice(ctx, in.Body)
}

type priceQuery struct {
	Model string `query:"model" required:"true"`
}

func (h usageHandler) removePrice(ctx context.Context, in *priceQuery) (*struct{}, error) {
	return nil, h.meter.RemovePrice(ctx, in.Model)
}

type setBudgetLimitInput struct {
	httpx.CreateOnly
	Body usage.Cap
}

func (h usageHandler) setBudgetLimit(ctx context.Context, in *setBudgetLimitInput) (*struct{}, error) {
	if in.IsCreateOnly() {
		return nil, h.meter.CreateBudgetLimit(ctx, in.Body)
	}
	return nil, h.meter.SetBudgetLimit(ctx, in.Body)
}

type budgetLimitQuery struct {
	Kind usage.Kind `query:"kind" required:"true" enum:"person,workspace"`
	Name string     `query:"name" doc:"An email or a workspace's slug. Leave it out for the default."`
}

func (h usageHandler) removeBudgetLimit(ctx context.Context, in *budgetLimitQuery) (*struct{}, error) {
	return nil, h.meter.RemoveBudgetLimit(ctx, in.Kind, in.Name)
}
