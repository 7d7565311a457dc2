package admin

import (
	"cmp"
	"context"
	"net/http"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/llm/usage"
)

const usageTag = "Usage"

type usageHandler struct{ meter *usage.Meter }

// usageView describes the usage routes of one scope: user, workspace or server.
type usageView struct {
	path, id, possessive string
	access               httpx.Access
	getScope             func(context.Context) usage.Payer
}

// RegisterUsageRoutes registers the usage and budget routes on api.
func RegisterUsageRoutes(api *httpx.API, meter *usage.Meter) {
	h := usageHandler{meter}
	h.registerViewRoutes(api, usageView{"/v1/usage", "OwnUsage", "your own", httpx.SignedIn, func(ctx context.Context) usage.Payer {
		return usage.NewUserPayer(httpx.Principal(ctx).User.ID)
	}})
	ownerAccess := httpx.Member(account.Owner, account.ScopeMembers)
	h.registerViewRoutes(api, usageView{"/v1/ws/{ws}/usage", "WorkspaceUsage", "a workspace's", ownerAccess, func(ctx context.Context) usage.Payer {
		return usage.Payer{Kind: usage.Workspace, ID: httpx.Workspace(ctx).Workspace.ID}
	}})
	h.registerViewRoutes(api, usageView{"/v1/admin/usage", "AllUsage", "everyone's", httpx.Admin, func(context.Context) usage.Payer {
		return usage.Payer{}
	}})
	h.registerBudgetRoutes(api)
}

type monthQuery struct {
	Month string `query:"month" doc:"Such as 2027-01. The default is this month, in UTC."`
}

func (h usageHandler) parseMonth(text string) (usage.Month, error) {
	return usage.ParseMonth(cmp.Or(text, string(usage.GetMonth(h.meter.Now()))))
}

func (h usageHandler) registerViewRoutes(api *httpx.API, view usageView) {
	httpx.Register(api, httpx.Route{
		Method: http.MethodGet, Path: view.path, Access: view.access, ID: "get" + view.id, Summary: "Sum " + view.possessive + " usage in a month", Tag: usageTag,
	}, func(ctx context.Context, in *monthQuery) (*httpx.Reply[usage.Report], error) {
		month, err := h.parseMonth(in.Month)
		if err != nil {
			return nil, err
		}
		report, err := h.meter.BuildReport(ctx, view.getScope(ctx), month)
		return &httpx.Reply[usage.Report]{Body: report}, err
	})
	httpx.RegisterRaw(api, httpx.Route{
		Method: http.MethodGet, Path: view.path + "/export", Access: view.access,
		ID: "export" + view.id, Summary: "Download " + view.possessive + " usage in a month as CSV", Tag: usageTag,
	}, describeExport, func(w http.ResponseWriter, r *http.Request) error {
		month, err := h.parseMonth(r.URL.Query().Get("month"))
		if err != nil {
			return err
		}
		lines, err := h.meter.ListLines(r.Context(), view.getScope(r.Context()), month)
		if err != nil {
			return err
		}
		return writeUsageCSV(w, month, lines)
	})
}
