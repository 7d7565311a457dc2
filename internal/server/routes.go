package server

import (
	"context"
	"runtime/debug"

	"roost/internal/api/httpx"
	"roost/internal/api/mcpserver"
	"roost/internal/api/openai"
	"roost/internal/api/pages"
	"roost/internal/api/trial"
	"roost/internal/api/v1/admin"
	"roost/internal/api/v1/agents"
	"roost/internal/api/v1/drives"
	"roost/internal/api/v1/sessions"
	"roost/internal/api/v1/sharing"
	"roost/internal/chat/turn"
	"roost/internal/llm/usage"
	"roost/internal/platform/audit"
)

func (s *Server) openAPI(ctx context.Context) (err error) {
	c := s.settings
	limiter := &usage.RateLimiter{PerMinute: c.Rates.RequestsPerMinute, Resource: "requests", Setting: "ROOST_REQUESTS_PER_MINUTE", Now: s.Now}
	s.API, err = httpx.New(httpx.Config{
		HostAliases: c.HostAliases,
		PublicURL:   c.PublicURL, AllowedOrigins: c.AllowedOrigins, TrustedProxies: c.TrustedProxies, Listen: c.Listen,
		MaxJSONBytes: c.Limits.MaxJSONBytes, Version: Version(), Log: s.Log, IsDatabaseDown: s.lease.IsExpired,
		Throttle: limiter.Take, AccessLog: c.Operations.AccessLog, Now: s.Now, OnRequest: s.metrics.RecordRequest,
	}, s.accounts)
	if err != nil {
		return err
	}
	appOrigins, err := s.openApps()
	if err != nil {
		return err
	}
	pages.Register(s.API, appOrigins.CSPSource())
	s.registerReadiness()
	s.audit = &audit.Log{DB: s.db, Now: s.Now, Retention: c.Operations.AuditRetention}
	admin.RegisterAuditRoutes(s.API, s.audit)
	if err := admin.RegisterMetricsRoute(s.API, c.Operations.MetricsToken, s.metrics.Handler()); err != nil {
		return err
	}
	if err := s.registerAccountRoutes(ctx); err != nil {
		return err
	}
	admin.RegisterProviderRoutes(s.API, s.providers)
	uploads := httpx.UploadConfig{MaxRequestBytes: c.Limits.MaxRequestBytes, ExpectPDF: s.extractor.Prewarm}
	searcher := &turn.Searcher{Authorizer: s.authorizer}
	trial.Register(s.API, trial.Config{
		Drafts: s.drafts, Agents: s.agents, Loader: s.loader, Models: s.models, Catalog: s.catalog, Sessions: s.sessions,
		Turns: s.turns, Runner: s.runner, Searcher: searcher, Files: uploads,
	})
	sessions.Register(s.API, sessions.Config{
		Accounts: s.accounts, Agents: s.agents, Volume: s.volume, Loader: s.loader, Knowledge: s.knowledge, Sessions: s.sessions,
		Turns: s.turns, Runner: s.runner, Cleaner: s.cleaner, Drafts: s.drafts, Files: uploads, Stopping: s.shutdownCtx,
		Approver: &turn.ToolApprover{Authorizer: s.authorizer, Sessions: s.sessions, Files: s.files, Loader: s.loader},
	})
	agents.RegisterAgentRoutes(s.API, agents.RegistryConfig{
		DB: s.db, Agents: s.agents, History: s.history, Knowledge: s.knowledge, Cleaner: s.cleaner,
	})
	agents.RegisterOnboardingRoutes(s.API, agents.OnboardingConfig{
		Agents: s.agents, Loader: s.loader, Onboarding: s.onboarding, Sessions: s.sessions, Turns: s.turns,
	})
	agents.RegisterDefinitionRoutes(s.API, agents.DefinitionConfig{
		DB: s.db, Agents: s.agents, Loader: s.loader, Models: s.models, Onboarding: s.onboarding, Validator: s.validator, Searcher: searcher,
		Integrations: s.integrations,
	})
	drives.RegisterFileRoutes(s.API, s.files, c.Limits.MaxRequestBytes)
	agents.RegisterTrainingRoutes(s.API, s.agents, s.training, uploads)
	drives.RegisterHistoryRoutes(s.API, s.agents, s.history)
	drives.RegisterStorageRoutes(s.API, s.quota, s.agents, s.history)
	agents.RegisterConnectionRoutes(s.API, agents.ConnectionConfig{
		Accounts: s.accounts, Agents: s.agents, Connections: s.connections, Integrations: s.integrations,
	})
	openai.Register(s.API, openai.Config{Accounts: s.accounts, Agents: s.agents, Turns: s.turns, Now: s.Now})
	mcpserver.Register(s.API, mcpserver.Config{
		Agents: s.agents, Authorizer: s.authorizer, Turns: s.turns, Searcher: searcher, Log: s.Log,
	}, Version())
	agents.RegisterMemoryRoutes(s.API, agents.MemoryConfig{
		Agents: s.agents, Loader: s.loader, Memory: s.memory, Sessions: s.sessions, Connections: s.connections, Cleaner: s.cleaner,
	})
	sharing.RegisterShareRoutes(s.API, s.shares, s.replicas, s.volume)
	sharing.RegisterMarketplaceRoutes(s.API, s.market, s.drafts)
	admin.RegisterUsageRoutes(s.API, s.meter)
	return nil
}

// Version returns the tag or commit that this program was built from.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
