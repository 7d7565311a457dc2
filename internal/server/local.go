package server

import (
	"context"
	"log/slog"
	"math"
	"os"
	"reflect"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/chat/onboarding"
	"roost/internal/chat/turn"
	"roost/internal/knowledge"
	"roost/internal/llm"
	"roost/internal/platform/drive"
	"roost/internal/session"
	"roost/internal/workspace/loader"
)

// LocalOptions configures the services of a command that runs one agent without a server.
type LocalOptions struct {
	DataDir     string // a cache: it is recreated if it cannot be opened
	DriveDir    string // the parent of the agent's directory
	Credentials turn.Local
	Log         *slog.Logger
}

// Local holds the services that such a command calls. It serves no API, and its only background work is indexing.
type Local struct {
	Accounts   *account.Service
	Agents     *agent.Store
	Volume     drive.Volume
	Loader     *loader.Loader
	Knowledge  *knowledge.IndexManager
	Models     *llm.Providers
	Onboarding *onboarding.Service
	Sessions   *session.Store
	Turns      *turn.Service
	Tools      *turn.ToolBuilder
	Validator  *turn.Validator
	Cleaner    *turn.Cleaner

	Close func() // stores finished embeddings, and releases everything
}

// OpenLocal ignores the settings for a server's storage, administrator and sign-on. The caller must close the result.
func OpenLocal(ctx context.Context, settings Settings, o LocalOptions) (*Local, error) {
	if err := checkPositive(reflect.ValueOf(settings)); err != nil {
		return nil, err
	}
	settings.Data, settings.Storage = o.DataDir, Storage{Cache: settings.Storage.Cache}
	settings.AdminEmail, settings.AdminPassword, settings.SignOn = "", "", SignOn{}
	settings.Rates.TurnsPerMinute = math.MaxInt32 // a local command has one user and a finite number of turns
	s := &Server{Log: o.Log, Now: time.Now, HashMemoryKiB: 8, settings: settings, local: &o.Credentials}
	s.metrics = s.newMetrics() // turns are counted, though nothing reads them
	s.shutdownCtx, s.signalShutdown = context.WithCancel(context.Background())

	err := s.openStorage(ctx)
	if err != nil && ctx.Err() == nil { // the cache is corrupt, or from another version
		s.Close()
		if err = os.RemoveAll(o.DataDir); err == nil {
			err = s.openStorage(ctx)
		}
	}
	// The drive is the user's own directory, so it has no quota.
	s.volume, s.quota = s.volume.MountDrive(o.DriveDir), nil
	for _, step := range []func(context.Context) error{s.openSandbox, s.openAgents, s.openChat} {
		if err == nil {
			err = step(ctx)
		}
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return &Local{
		Accounts: s.accounts, Agents: s.agents, Volume: s.volume, Loader: s.loader, Knowledge: s.knowledge, Models: s.models,
		Onboarding: s.onboarding, Sessions: s.sessions, Turns: s.turns, Tools: s.tools, Validator: s.validator, Cleaner: s.cleaner,
		Close: s.Close,
	}, nil
}
