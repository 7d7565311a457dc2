// Package server owns the wiring of Roost's services, and their startup and shutdown.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"roost/internal/agent"
	"roost/internal/agent/connection"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/chat/loop"
	"roost/internal/chat/onboarding"
	"roost/internal/chat/turn"
	"roost/internal/knowledge"
	"roost/internal/knowledge/embedder"
	"roost/internal/knowledge/extract"
	"roost/internal/lifecycle/app"
	"roost/internal/lifecycle/draft"
	"roost/internal/lifecycle/marketplace"
	"roost/internal/lifecycle/share"
	"roost/internal/lifecycle/training"
	"roost/internal/llm"
	"roost/internal/llm/provider"
	"roost/internal/llm/usage"
	"roost/internal/memory"
	"roost/internal/ops/metrics"
	"roost/internal/platform/audit"
	"roost/internal/platform/blob"
	"roost/internal/platform/db"
	"roost/internal/platform/db/lease"
	"roost/internal/platform/drive"
	"roost/internal/platform/sandbox"
	"roost/internal/platform/vault"
	"roost/internal/session"
	"roost/internal/tool/catalog"
	"roost/internal/workspace/files"
	"roost/internal/workspace/loader"
	"roost/internal/workspace/quota"
	"roost/internal/workspace/replica"
	"roost/internal/workspace/revision"
)

// drainTimeout bounds how long shutdown waits for in-flight requests and turns.
const drainTimeout = 10 * time.Second

// Options holds the dependencies that the calling code supplies, as opposed to the operator's Settings.
type Options struct {
	Log           *slog.Logger
	Now           func() time.Time // nil is time.Now
	HashMemoryKiB uint32           // see account.Config
}

// Server holds all services of a Roost process.
type Server struct {
	Options
	API           *httpx.API
	SetupToken    string // for the first administrator, if there is no user yet
	RecoveryToken string // for the administrator whom Settings.Recover names

	settings       Settings
	db             *db.DB
	blobs          *blob.Store
	lease          *lease.Lease
	market         *marketplace.Service
	shares         *share.Service
	accounts       *account.Service
	quota          *quota.Tracker // nil for a local agent
	agents         *agent.Store
	extractor      *extract.Extractor
	embedder       embedder.Embedder // nil if it is off
	providers      *provider.Registry
	sandbox        *sandbox.Sandbox
	volume         drive.Volume
	vault          *vault.Vault
	local          *turn.Local // nil on a server
	models         *llm.Providers
	meter          *usage.Meter
	knowledge      *knowledge.IndexManager
	history        *revision.History
	files          *files.Service
	replicas       *replica.Service
	loader         *loader.Loader
	sessions       *session.Store
	memory         *memory.Store
	connections    *connection.Service
	catalog        *catalog.Catalog
	onboarding     *onboarding.Service
	runner         *loop.Runner
	authorizer     *turn.Authorizer
	integrations   *turn.Integrations
	tools          *turn.ToolBuilder
	validator      *turn.Validator
	cleaner        *turn.Cleaner
	turns          *turn.Service
	apps           *app.Service
	drafts         *draft.Service
	training       *training.Service
	audit          *audit.Log
	metrics        *metrics.Metrics
	isDraining     atomic.Bool     // shutdown has been requested
	shutdownCtx    context.Context // canceled when shutdown starts
	signalShutdown context.CancelFunc
	closers        []func()
}

// Open returns a server that is ready for requests, and starts its background work. The caller must close it.
func Open(ctx context.Context, settings Settings, o Options) (*Server, error) {
	if err := checkPositive(reflect.ValueOf(settings)); err != nil {
		return nil, err
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	s := &Server{Options: o, settings: settings}
	s.metrics = s.newMetrics()
	s.shutdownCtx, s.signalShutdown = context.WithCancel(context.Background())
	for _, step := range []func(context.Context) error{s.openStorage, s.openSandbox, s.openAgents, s.openChat, s.openLifecycle, s.openAPI, s.startBackgroundWork} {
		if err := step(ctx); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// ListProviders returns the names of the configured model providers.
func (s *Server) ListProviders() []string { return s.models.ListConfigured() }

// Serve handles requests until ctx is canceled, and then waits up to drainTimeout for those in flight.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	httpServer := &http.Server{
		Handler:           s.API,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	serveErr := make(chan error, 1)
	go func() { serveErr <- httpServer.Serve(listener) }()
	select {
	case err := <-serveErr:
		return err
	case <-ctx.Done():
	}
	s.beginDrain()
	s.signalShutdown()
	drainCtx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	// Turns are interrupted one second before connections close, so that their clients receive the event.
	turnsCtx, cancelTurns := context.WithTimeout(drainCtx, drainTimeout-time.Second)
	defer cancelTurns()
	var turns sync.WaitGroup
	turns.Go(func() { s.runner.Close(turnsCtx) })
	defer turns.Wait()
	if err := httpServer.Shutdown(drainCtx); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return httpServer.Close()
}

// Close interrupts the open turns and releases all resources. It is idempotent.
func (s *Server) Close() {
	s.signalShutdown()
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
	s.closers = nil
}

func (s *Server) stopTurns() {
	canceledCtx, cancel := context.WithCancel(context.Background())
	cancel()
	s.runner.Close(canceledCtx)
}

func (s *Server) addCloser(action string, closer func() error) {
	s.closers = append(s.closers, func() {
		if err := closer(); err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, db.ErrUnavailable) { // the lease reports an outage
			s.Log.Error("could not "+action, "error", err)
		}
	})
}
