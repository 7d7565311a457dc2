// Package app runs agents' apps, and owns their private copies, processes, logs, status and access control. Each server
// runs its own process of an app, from the first request until the idle timeout.
package app

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"sync"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
	"roost/internal/platform/sandbox"
	"roost/internal/platform/vault"
	"roost/internal/workspace/replica"
)

// Config holds the dependencies and limits of a Service.
type Config struct {
	DB         *db.DB
	Volume     drive.Volume
	Vault      *vault.Vault
	Agents     *agent.Store
	Accounts   *account.Service
	Replicas   *replica.Service
	Sandbox    *sandbox.Sandbox
	API        http.Handler // served to apps at ROOST_API_URL
	Log        *slog.Logger
	Now        func() time.Time
	LeaseOwner string // this server's lease ID

	// CheckAccess reports whether an app is hidden from navigation, and returns an apperr if the role may not use it now.
	// It is called on each listing, launch and request, and every second while the app runs. Nil allows every app.
	CheckAccess func(context.Context, agent.Agent, agent.App, account.Role) (hidden bool, err error)

	InstallTimeout time.Duration // ROOST_APP_INSTALL_TIMEOUT
	StartTimeout   time.Duration // ROOST_APP_START_TIMEOUT
	IdleTimeout    time.Duration // ROOST_APP_IDLE_TIMEOUT
	MaxRunning     int           // ROOST_MAX_RUNNING_APPS
	MaxFiles       int           // ROOST_MAX_REVISION_FILES, which also limits an app's directory
	MaxBytes       int64         // ROOST_MAX_REVISION_BYTES
}

// Service runs apps. It is safe for concurrent use.
type Service struct {
	Config
	lifetimeCtx context.Context // canceled by Close
	cancelAll   context.CancelFunc
	runs        sync.WaitGroup

	mu           sync.Mutex
	slots        map[string]*slot // by app id
	runningCount int
}

// New returns a Service, which the caller must close.
func New(cfg Config) *Service {
	s := &Service{Config: cfg, slots: map[string]*slot{}}
	s.lifetimeCtx, s.cancelAll = context.WithCancel(context.Background())
	return s
}

// Close stops every app, and waits for them.
func (s *Service) Close() {
	s.mu.Lock()
	s.cancelAll()
	s.mu.Unlock()
	s.runs.Wait()
}

// Registered is an app with its agent.
type Registered struct {
	agent.App
	Agent agent.Agent

	CodeUnacknowledged bool // a replica's update changed the app's code, and no editor has acknowledged it
}

// IsOffline reports whether the app runs unacknowledged code, and so has no network access. An install command needs the
// network, so an app that has one runs its acknowledged code instead.
func (r Registered) IsOffline() bool { return r.CodeUnacknowledged && r.InstallCommand == "" }

// DrivePath returns the app's directory, relative to the drive's root.
func (r Registered) DrivePath() string { return path.Join(r.Agent.Anchor.Path, r.Path) }

var errDisabled = apperr.AgentDisabled.New("This app's agent is disabled. An editor can enable it.")

// Find returns one of a workspace's apps, whether or not it may be used.
func (s *Service) Find(ctx context.Context, ws account.Workspace, slug string) (Registered, error) {
	app, err := s.Agents.GetAppBySlug(ctx, ws, slug)
	if err != nil {
		return Registered{}, err
	}
	return s.loadRegistered(ctx, ws, app)
}

func (s *Service) loadRegistered(ctx context.Context, ws account.Workspace, app agent.App) (Registered, error) {
	a, err := s.Agents.GetByAnchor(ctx, ws, app.AnchorID)
	r := Registered{App: app, Agent: a}
	if err == nil {
		r.CodeUnacknowledged, err = s.Replicas.HasUnacknowledgedCode(ctx, a, app.Path)
	}
	return r, err
}

// getAuthorized returns the current registration of app id, if role may use it.
func (s *Service) getAuthorized(ctx context.Context, ws account.Workspace, id string, role account.Role) (r Registered, err error) {
	if r.App, err = s.Agents.GetAppByID(ctx, ws, id); err != nil {
		return r, err
	}
	if r, err = s.loadRegistered(ctx, ws, r.App); err != nil {
		return r, err
	}
	_, err = s.checkAppAccess(ctx, r, role)
	return r, err
}

func (s *Service) checkAppAccess(ctx context.Context, r Registered, role account.Role) (hidden bool, err error) {
	if s.CheckAccess != nil {
		hidden, err = s.CheckAccess(ctx, r.Agent, r.App, role)
	}
	if r.Agent.DisabledAt != 0 {
		err = errDisabled
	}
	return hidden, err
}

// Launch returns app slug if role may use it now, and makes its next request rescan its files.
func (s *Service) Launch(ctx context.Context, ws account.Workspace, slug string, role account.Role) (Registered, error) {
	r, err := s.Find(ctx, ws, slug)
	if err != nil {
		return r, err
	}
	if _, err := s.checkAppAccess(ctx, r, role); err != nil {
		return r, err
	}
	sl := s.lockSlot(r.ID)
	defer sl.mu.Unlock()
	sl.nextScanAt = time.Time{}
	return r, nil
}

// Restart stops an app on every server and resets its failure count. It restarts it on this server asynchronously.
func (s *Service) Restart(ctx context.Context, ws account.Workspace, slug string) error {
	r, err := s.Launch(ctx, ws, slug, account.Editor)
	if err != nil {
		return err
	}
	if err := s.Agents.RestartApp(ctx, r.ID); err != nil {
		return err
	}
	if r, err = s.getAuthorized(ctx, ws, r.ID, account.Editor); err != nil {
		return err
	}
	_, release, err := s.Acquire(ctx, r)
	if err == nil {
		release()
	}
	return err
}

// Remove unregisters an app, and deletes its copy, data and logs. Its directory in the drive remains.
func (s *Service) Remove(ctx context.Context, ws account.Workspace, slug string) error {
	r, err := s.Find(ctx, ws, slug)
	if err != nil {
		return err
	} else if r.Agent.IsReplica() {
		return agent.ErrReadOnly(r.DrivePath())
	}
	if err := s.DB.Write(ctx, func(tx *db.Tx) error { return s.Agents.RemoveApp(ctx, tx, r.ID) }); err != nil {
		return err
	}
	sl := s.lockSlot(r.ID)
	defer sl.mu.Unlock()
	sl.stopRun()
	return s.Volume.Work().RemoveAll(getHomePath(r.App))
}

// getHomePath returns the work directory of an app's copies, data and logs. It belongs to the anchor, so it outlives a
// registration and is deleted with the anchor.
func getHomePath(app agent.App) string {
	return fmt.Sprintf("%s/app-%.12x", app.AnchorID, sha256.Sum256([]byte(app.Path)))
}

func (s *Service) getHomeDirectory(app agent.App) drive.Dir {
	return s.Volume.Work().Sub(getHomePath(app))
}
