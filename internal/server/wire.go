package server

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"time"

	"roost/internal/agent"
	"roost/internal/agent/connection"
	"roost/internal/auth/account"
	"roost/internal/auth/sso"
	"roost/internal/chat/loop"
	"roost/internal/chat/onboarding"
	"roost/internal/chat/turn"
	"roost/internal/knowledge"
	"roost/internal/knowledge/embedder"
	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/table"
	"roost/internal/lifecycle/draft"
	"roost/internal/lifecycle/marketplace"
	"roost/internal/lifecycle/training"
	"roost/internal/llm/provider"
	"roost/internal/llm/usage"
	"roost/internal/llm/vendors"
	"roost/internal/memory"
	"roost/internal/ops/backup"
	"roost/internal/ops/installation"
	"roost/internal/platform/db/lease"
	"roost/internal/platform/drive"
	"roost/internal/platform/outbound"
	"roost/internal/platform/sandbox"
	"roost/internal/platform/vault"
	"roost/internal/session"
	"roost/internal/tool/catalog"
	"roost/internal/tool/mcp"
	"roost/internal/tool/tables"
	"roost/internal/workspace/files"
	"roost/internal/workspace/loader"
	"roost/internal/workspace/quota"
	"roost/internal/workspace/replica"
	"roost/internal/workspace/revision"
)

// Each step builds one layer on the previous ones, and appends its cleanup to closers, which run in reverse order.

func (s *Server) openStorage(ctx context.Context) (err error) {
	dir, c := s.settings.Data, s.settings.Storage
	if err := backup.CheckRestored(dir); err != nil {
		return err
	}
	stores := installation.Stores{Dir: dir, DatabaseURL: c.DatabaseURL, BlobURL: c.BlobURL}
	if s.db, s.blobs, err = stores.Open(ctx); err != nil {
		return err
	}
	s.addCloser("close the database", s.db.Close)
	s.addCloser("close the blob store", s.blobs.Close)

	if s.vault, err = vault.Open(ctx, s.db, dir, c.SecretKey); err != nil {
		return err
	}
	if s.volume, err = drive.OpenVolume(dir); err != nil {
		return err
	}
	s.quota = quota.NewTracker(s.db, s.volume, s.settings.Limits.MaxWorkspaceBytes, s.Now)
	if s.lease, err = lease.Acquire(ctx, s.db); err != nil {
		return err
	}
	s.addCloser("release the lease", func() error { return s.lease.Release(context.Background()) })

	passwords, err := sso.Settings(s.settings.SignOn).GetPasswordPolicy()
	if err != nil {
		return err
	}
	s.accounts = account.New(s.db, account.Config{
		SignInTTL: s.settings.SignInTTL, Passwords: passwords, Now: s.Now, HashMemoryKiB: s.HashMemoryKiB,
		MakeDrive: func(slug string) error { return s.volume.Drive(slug).EnsureExists() },
	})
	s.SetupToken, err = s.accounts.Bootstrap(ctx, s.settings.AdminEmail, s.settings.AdminPassword)
	return err
}

// openAgents builds the services that store, index and load agents.
func (s *Server) openAgents(ctx context.Context) (err error) {
	limits := s.settings.Limits
	s.agents = &agent.Store{DB: s.db, Volume: s.volume, Vault: s.vault, Now: s.Now, MaxAgents: limits.MaxAgents}
	s.providers, err = provider.Open(ctx, provider.Config{
		DB: s.db, Vault: s.vault, Log: s.Log, Now: s.Now,
		Settings: vendors.Config(s.settings.Models), Embedder: s.settings.Documents.Embedder,
	})
	if err != nil {
		return err
	}
	s.models = s.providers.Models
	if s.meter, err = s.openMeter(ctx); err != nil {
		return err
	}
	if s.knowledge, err = s.openIndexManager(); err != nil {
		return err
	}
	s.history = revision.New(revision.Config{
		DB: s.db, Blobs: s.blobs, Agents: s.agents, Volume: s.volume, Quota: s.quota, Log: s.Log, Now: s.Now, LeaseOwner: s.lease.ID,
		MaxFiles: limits.MaxRevisionFiles, MaxBytes: limits.MaxRevisionBytes,
	})
	s.files = &files.Service{
		DB: s.db, Agents: s.agents, Volume: s.volume, Quota: s.quota, LeaseOwner: s.lease.ID,
		MaxFileBytes: limits.MaxUploadBytes, MaxDirectoryFiles: limits.MaxRevisionFiles, MaxDirectoryBytes: limits.MaxRevisionBytes,
		OnChange: func(ws account.Workspace, path string) {
			s.history.NotifyChanged(ws, path)
			s.knowledge.NotifyChanged(ws.ID)
		},
	}
	s.replicas = replica.New(replica.Config{
		DB: s.db, Agents: s.agents, Volume: s.volume, Quota: s.quota, History: s.history, Files: s.files, Log: s.Log, Now: s.Now,
		BuildTime: readCommitTime(), LookupBuiltin: marketplace.FindBuiltin, IsReservedName: marketplace.IsReservedName,
	})
	s.loader = &loader.Loader{Agents: s.agents, Replicas: s.replicas, Knowledge: s.knowledge, DisableMemory: s.local != nil}
	s.onboarding = &onboarding.Service{DB: s.db, Agents: s.agents, Files: s.files, Loader: s.loader}

	s.history.OnRecord.Subscribe(s.replicas.HandleRevision)
	s.files.OnAnswerWrite.Subscribe(s.onboarding.AuthorizeAnswerWrite)
	// Indexing now reuses the origin's index before that can be deleted.
	s.replicas.OnDocuments.Subscribe(func(ctx context.Context, a agent.Agent) error {
		_, _ = s.loader.Inspect(ctx, a) // the first turn reports any error
		s.history.RecordFirstRevision(ctx, a)
		return nil
	})
	return nil
}

// openChat builds the services that authorize, plan and run turns.
func (s *Server) openChat(context.Context) error {
	limits, urls := s.settings.Limits, s.settings.Tools
	client, err := outbound.New(s.settings.AllowHosts)
	if err != nil {
		return err
	}
	pool := mcp.NewPool(client, mcp.ProcessConfig{
		Sandbox: s.sandbox, CacheDir: filepath.Join(s.getModelCacheDir(), "mcp"), MaxProcesses: s.settings.Commands.MaxMCPProcesses,
	})
	s.sessions = &session.Store{DB: s.db, LeaseOwner: s.lease.ID, Now: s.Now}
	s.memory = &memory.Store{DB: s.db, Embedder: s.embedder, Log: s.Log, Now: s.Now}
	s.connections = &connection.Service{DB: s.db, Vault: s.vault, HTTP: client, PublicURL: s.settings.PublicURL, Now: s.Now}
	s.catalog = catalog.New(catalog.Config{
		WeatherURL: urls.WeatherURL, GeocodingURL: urls.GeocodingURL, DDGoURL: urls.DDGoURL, ZipcodeURL: urls.ZipcodeURL,
		WikipediaURL: urls.WikipediaURL, Contact: urls.Contact, Now: s.Now,
	}, client, s.extractor)
	s.runner = loop.NewRunner(loop.Config{
		Sessions: s.sessions, Log: s.Log, OnTurn: s.metrics.RecordTurn,
		MaxSteps: limits.MaxSteps, MaxToolResultBytes: limits.MaxToolResultBytes, HistoryTokens: limits.HistoryTokens,
	})
	s.closers = append(s.closers, pool.Close, s.stopTurns)

	s.validator = &turn.Validator{Loader: s.loader, Catalog: s.catalog, Models: s.models}
	s.integrations = &turn.Integrations{Agents: s.agents, Loader: s.loader, Pool: pool, Connections: s.connections, Sandbox: s.sandbox, Local: s.local}
	attachedTables := tables.NewAttachments(s.extractor, limits.MaxUploadBytes, s.Now)
	s.cleaner = &turn.Cleaner{
		DB: s.db, Volume: s.volume, Sessions: s.sessions, Runner: s.runner, Memory: s.memory, Loader: s.loader, MCP: pool, Tables: attachedTables,
	}
	s.authorizer = &turn.Authorizer{
		Accounts: s.accounts, Loader: s.loader, Onboarding: s.onboarding, Sessions: s.sessions,
		Models: s.models, Meter: s.meter,
		Rate: &usage.RateLimiter{PerMinute: s.settings.Rates.TurnsPerMinute, Resource: "turns", Setting: "ROOST_TURNS_PER_MINUTE", Now: s.Now},
	}
	s.tools = &turn.ToolBuilder{
		Accounts: s.accounts, Agents: s.agents, Loader: s.loader, Catalog: s.catalog, Integrations: s.integrations, Sessions: s.sessions,
		Onboarding: s.onboarding, Memory: s.memory, Files: s.files, History: s.history, Replicas: s.replicas, Extractor: s.extractor,
		Sandbox: s.sandbox, Quota: s.quota, Volume: s.volume, ShellTimeout: s.settings.Commands.ShellTimeout, Local: s.local,
		Queries: table.NewEngine(table.Config{Timeout: limits.QueryTimeout, MaxMemory: limits.QueryMemory}), AttachedTables: attachedTables,
	}
	s.turns = &turn.Service{
		Authorizer: s.authorizer, Runner: s.runner, Onboarding: s.onboarding,
		Attachments: &turn.AttachmentStore{
			Volume: s.volume, Sessions: s.sessions, Quota: s.quota, LeaseOwner: s.lease.ID, MaxFileBytes: limits.MaxUploadBytes,
		},
		Planner: &turn.Planner{
			Models: s.models, Meter: s.meter, Memory: s.memory, History: s.history, Extractor: s.extractor, Volume: s.volume,
			Tools: s.tools, Now: s.Now, Local: s.local,
		},
	}
	return nil
}

// openLifecycle builds the services for sharing, training and drafts.
func (s *Server) openLifecycle(context.Context) error {
	limits := s.settings.Limits
	s.openSharing()
	s.training = training.New(training.Config{
		DB: s.db, Accounts: s.accounts, Agents: s.agents, Volume: s.volume, Quota: s.quota, Files: s.files, Loader: s.loader,
		Extractor: s.extractor, Catalog: s.catalog, Models: s.models, Meter: s.meter,
		Log: s.Log, Now: s.Now, LeaseOwner: s.lease.ID, MaxFileBytes: limits.MaxUploadBytes,
	})
	s.drafts = draft.New(draft.Config{
		DB: s.db, Accounts: s.accounts, Agents: s.agents, Volume: s.volume, Quota: s.quota, Loader: s.loader, Knowledge: s.knowledge,
		History: s.history, Validator: s.validator, Integrations: s.integrations, Cleaner: s.cleaner, SaveHook: s.market,
		Log: s.Log, Now: s.Now, LeaseOwner: s.lease.ID, TTL: s.settings.DraftTTL, MaxDrafts: limits.MaxDrafts, MaxFileBytes: limits.MaxUploadBytes,
	})
	s.closers = append(s.closers, s.drafts.Close)
	return nil
}

func (s *Server) openIndexManager() (*knowledge.IndexManager, error) {
	limits, c := s.settings.Limits, s.settings.Documents
	tesseract, err := resolveProgramSetting("ROOST_TESSERACT", c.Tesseract, "tesseract")
	if err != nil {
		return nil, err
	}
	libreOffice, err := resolveProgramSetting("ROOST_LIBREOFFICE", c.LibreOffice, "soffice")
	if err != nil {
		return nil, err
	}
	textEmbedder, err := embedder.New(embedder.Config{
		Name: c.Embedder, Dir: c.EmbedderDir, Float32: c.EmbedderFloat32, Endpoint: c.HFEndpoint, CacheDir: s.getModelCacheDir(),
		Providers: s.models, Log: s.Log, Meter: s.meter.WrapEmbedding,
	})
	if err != nil {
		return nil, err
	} else if textEmbedder != nil {
		s.embedder, s.closers = textEmbedder, append(s.closers, textEmbedder.Close)
	}
	s.extractor = extract.New(extract.Config{
		CacheDir: s.settings.Storage.Cache, MaxPages: limits.MaxPages, MaxUnpacked: limits.MaxUnpackedBytes,
		Timeout: limits.ParseTimeout, MaxMemory: limits.ParseMemory, Tesseract: tesseract, OCRLanguages: c.OCRLanguages,
		LibreOffice: libreOffice, Sandbox: sandbox.Config{Unconfined: s.settings.Commands.Unconfined, Private: s.listPrivateDirs()},
	})
	indexManager := knowledge.New(knowledge.Config{
		DB: s.db, Blobs: s.blobs, Extractor: s.extractor, Embedder: textEmbedder, Log: s.Log, Now: s.Now,
		MaxFileBytes: limits.MaxUploadBytes, MemoryBudget: limits.IndexMemory, Shared: s.db.IsShared(),
		ShortLived: s.local != nil,
	})
	s.closers = append(s.closers, s.extractor.Close, indexManager.Close)
	return indexManager, nil
}

// getModelCacheDir falls back to the data directory if the OS user has no cache directory, as is common for services.
func (s *Server) getModelCacheDir() string {
	dir := filepath.Join(s.settings.Data, "cache")
	if base, err := os.UserCacheDir(); err == nil {
		dir = filepath.Join(base, "roost")
	}
	return cmp.Or(s.settings.Storage.Cache, dir)
}

// resolveProgramSetting returns the name or path of an optional program, or "" if value is "off". A missing executable is
// an error only if value names it.
func resolveProgramSetting(variable, value, defaultName string) (string, error) {
	switch value {
	case "off":
		return "", nil
	case "":
		return defaultName, nil
	}
	if _, err := exec.LookPath(value); err != nil {
		return "", fmt.Errorf("%s cannot be run: %w", variable, err)
	}
	return value, nil
}

// readCommitTime returns the time of the commit that the binary was built from, or zero if Go did not record one.
func readCommitTime() (t time.Time) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.time" {
				t, _ = time.Parse(time.RFC3339, setting.Value)
			}
		}
	}
	return t
}
