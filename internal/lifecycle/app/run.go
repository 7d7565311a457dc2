package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"roost/internal/platform/apperr"
	"roost/internal/platform/backoff"
	"roost/internal/platform/drive"
	"roost/internal/platform/sandbox"
)

// The entries of an app's home directory, besides its log. Commands see only the two directories.
const (
	codeDir       = "code"
	dataDir       = "data"
	installedFile = "installed" // the version that codeDir holds, written once its install has succeeded
)

// defaultPort is shared by all apps, since each has its own network namespace.
const defaultPort = 3000

var (
	errInstall = errors.New("install command")
	errStopped = apperr.Unavailable.New("The app was stopped before it could answer. Try again.")
)

// Run is one attempt to install and start an app, and the lifetime of its process.
type Run struct {
	app    Registered
	cancel context.CancelFunc

	ready     chan struct{} // closed when it listens, after which these are set
	transport *http.Transport
	key       string
	readyAt   time.Time

	exited chan struct{} // closed when its process has ended, shortly before done

	done    chan struct{} // closed after cleanup, after which these are set
	err     error
	endedAt time.Time
}

// WaitReady returns a transport to the app once it listens, or an apperr with the reason why it does not.
func (r *Run) WaitReady(ctx context.Context) (http.RoundTripper, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-r.ready:
	case <-r.done:
	}
	if r.hasEnded() {
		return nil, r.err
	}
	return r.transport, nil
}

// hasEnded waits for the cleanup of a run whose process has just exited, so that it is not mistaken for a serving one.
func (r *Run) hasEnded() bool {
	if isClosed(r.exited) {
		<-r.done
	}
	return isClosed(r.done)
}

func (r *Run) isStartupComplete() bool { return isClosed(r.ready) || r.hasEnded() }

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (s *Service) startRun(app Registered, version string) (*Run, error) {
	if err := s.Sandbox.Check(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lifetimeCtx.Err() != nil {
		return nil, errStopped
	} else if s.runningCount >= s.MaxRunning {
		return nil, apperr.Unavailable.New("This server is running its limit of %d apps (ROOST_MAX_RUNNING_APPS).", s.MaxRunning)
	}
	s.runningCount++
	ctx, cancel := context.WithCancel(s.lifetimeCtx)
	run := &Run{app: app, cancel: cancel, ready: make(chan struct{}), exited: make(chan struct{}), done: make(chan struct{})}
	s.runs.Go(func() {
		defer close(run.done)
		defer cancel()
		run.err, run.endedAt = s.finishRun(ctx, app, s.executeRun(ctx, run, version)), s.Now()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.runningCount--
	})
	return run, nil
}

// finishRun records how a run ended, and returns the error for its clients.
func (s *Service) finishRun(ctx context.Context, app Registered, err error) error {
	if ctx.Err() != nil {
		s.saveStatus(app.ID, Stopped, "")
		return errStopped
	} else if apperr.KindOf(err) == "" {
		s.Log.Error("could not run an app", "app", app.ID, "error", err)
		err = apperr.Unavailable.New("The app could not be started. The server's log has the details.")
	}
	s.saveStatus(app.ID, Failed, err.Error())
	return err
}

type runner struct {
	*Service
	*Run
	home    drive.Dir
	homeDir string // on the host
	log     *logWriter
	offline bool // the installed code gets no network access
}

// executeRun always returns an error, since an app is not expected to exit.
func (s *Service) executeRun(ctx context.Context, run *Run, version string) error {
	rn := runner{Service: s, Run: run, home: s.getHomeDirectory(run.app.App), offline: run.app.IsOffline()}
	if err := rn.home.Sub(dataDir).EnsureExists(); err != nil {
		return err
	}
	root, err := rn.home.OpenRoot()
	if err != nil {
		return err
	}
	defer root.Close()
	if rn.homeDir, err = filepath.Abs(root.Name()); err != nil {
		return err
	}
	rn.log = &logWriter{home: root, now: s.Now}
	if err = rn.installCopy(ctx, version); err == nil {
		err = rn.serveApp(ctx)
	}
	if ctx.Err() != nil {
		rn.log.writeEvent("Stopped.")
	} else if apperr.KindOf(err) != "" {
		rn.log.writeEvent("%v", err)
	}
	return err
}

// installCopy creates the private copy, unless this or another server already has.
func (rn *runner) installCopy(ctx context.Context, version string) error {
	unlock, err := rn.Volume.Lock(ctx, strings.ReplaceAll(getHomePath(rn.app.App), "/", "-"))
	if err != nil {
		return err
	}
	defer unlock() //nolint:errcheck // closing the file releases it anyway
	installed, _ := fs.ReadFile(rn.home, installedFile)
	if string(installed) == version {
		return nil
	}
	// The wait for the lock may have been long, and a replica may have another revision by now.
	current, err := rn.loadRegistered(ctx, rn.app.Agent.Workspace, rn.app.App)
	if err != nil {
		return err
	}
	rn.offline = current.IsOffline()
	src, err := rn.scanSource(ctx, current)
	if err != nil {
		return err
	}
	if version, err = src.computeVersion(ctx, rn.app); err != nil || string(installed) == version {
		return err
	}
	rn.saveStatus(rn.app.ID, Installing, "")
	// Another server's process is about to lose its files, and stops when its key is revoked.
	if err := errors.Join(rn.Accounts.RevokeAppKeys(ctx, rn.app.ID), rn.home.RemoveAll(installedFile), rn.home.RemoveAll(codeDir)); err != nil {
		return err
	}
	if err := src.copyTo(ctx, rn.home.Sub(codeDir)); err != nil {
		return err
	}
	if err := rn.runInstallCommand(ctx); err != nil {
		return err
	}
	return rn.home.WriteFile(installedFile, strings.NewReader(version))
}

func (rn *runner) runInstallCommand(ctx context.Context) error {
	if rn.app.InstallCommand == "" {
		return nil
	}
	c := rn.buildCommand(rn.app.InstallCommand)
	c.Timeout = rn.InstallTimeout
	process, err := rn.Sandbox.Start(ctx, c)
	if err != nil {
		return err
	}
	switch code, err := process.Wait(); {
	case errors.Is(err, sandbox.ErrTimeout):
		return apperr.Upstream.New("The %w ran for more than %s (ROOST_APP_INSTALL_TIMEOUT).", errInstall, rn.InstallTimeout)
	case err != nil:
		return apperr.Upstream.New("The %w was ended. %w", errInstall, err)
	case code != 0:
		return apperr.Upstream.New("The %w failed with exit code %d. Change the app, or restart it to try again.", errInstall, code)
	}
	return nil
}

// buildCommand logs script, and returns a command with the settings common to installing and serving: no credentials.
func (rn *runner) buildCommand(script string) sandbox.Command {
	rn.log.writeEvent("$ %s", script)
	code := sandbox.Mount{Dir: filepath.Join(rn.homeDir, codeDir), Target: "/app", Writable: true}
	data := sandbox.Mount{Dir: filepath.Join(rn.homeDir, dataDir), Target: "/data", Writable: true}
	hosts := []string{"*"}
	if rn.offline {
		hosts = nil
		rn.log.writeEvent("Network access is off until an editor acknowledges the replica's changed code.")
	}
	return sandbox.Command{
		Script: script, Mounts: []sandbox.Mount{code, data}, Dir: code.Target, Hosts: hosts, Output: rn.log,
		Env: []string{"ROOST_APP_DATA=" + rn.Sandbox.GetMountPath(data), "PYTHONUNBUFFERED=1"},
	}
}

func (rn *runner) serveApp(ctx context.Context) (err error) {
	rn.saveStatus(rn.app.ID, Starting, "")
	if rn.key, err = rn.Accounts.IssueAppKey(ctx, rn.app.ID, rn.LeaseOwner, rn.offline); err != nil {
		return err
	}
	defer func() {
		if revokeErr := rn.Accounts.RevokeAppKey(context.WithoutCancel(ctx), rn.key); revokeErr != nil {
			rn.Log.Error("could not revoke an app's key", "app", rn.app.ID, "error", revokeErr)
		}
	}()
	principal, err := rn.Accounts.Authenticate(ctx, rn.key)
	if apperr.KindOf(err) == apperr.Unauthorized {
		return rn.app.newOwnerInactiveError()
	} else if err != nil {
		return err
	}
	c := rn.buildCommand(rn.app.Command)
	c.Port, c.API, c.APIVar = cmp.Or(rn.app.Port, defaultPort), rn.API, "ROOST_API_URL"
	c.Env = append(c.Env, "ROOST_APP_API_KEY="+rn.key, "ROOST_WORKSPACE="+rn.app.Agent.Workspace.Slug,
		"ROOST_AGENT="+principal.App.AgentSlug, "ROOST_AGENT_PATH="+principal.App.AgentPath)
	process, err := rn.Sandbox.Start(ctx, c)
	if err != nil {
		return err
	}
	return rn.superviseProcess(ctx, process, c.Port)
}

// newOwnerInactiveError says how to restore an app whose registering user is no longer a member.
func (r Registered) newOwnerInactiveError() error {
	if r.Agent.IsReplica() {
		return apperr.Conflict.New("Whoever installed or last acknowledged this app has left the workspace. " +
			"An editor can take it over by acknowledging the replica.")
	}
	return apperr.Conflict.New("Whoever registered this app has left the workspace. An editor can register it again.")
}

// superviseProcess marks the run ready once process listens, and returns when it exits.
func (rn *runner) superviseProcess(ctx context.Context, process *sandbox.Process, port int) error {
	transport := &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return process.Dial(ctx) },
		MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute, DisableCompression: true,
	}
	defer transport.CloseIdleConnections()
	probeCtx, stopProbing := context.WithCancel(ctx)
	var probe sync.WaitGroup
	var timedOut bool
	probe.Go(func() {
		if rn.waitForListener(probeCtx, process) {
			rn.saveStatus(rn.app.ID, Running, "")
			rn.transport, rn.readyAt = transport, rn.Now()
			close(rn.ready)
		} else if timedOut = probeCtx.Err() == nil; timedOut {
			process.Stop()
		}
	})
	code, err := process.Wait()
	close(rn.exited)
	stopProbing()
	probe.Wait()
	portLabel := fmt.Sprintf("$PORT (%d)", port)
	if rn.Sandbox.IsUnconfined() {
		portLabel = "$PORT"
	}
	switch {
	case timedOut:
		return apperr.Upstream.New("The command did not listen on %s within %s (ROOST_APP_START_TIMEOUT).", portLabel, rn.StartTimeout)
	case err != nil:
		return err
	case rn.readyAt.IsZero():
		return apperr.Upstream.New("The command ended with exit code %d before it listened on %s.", code, portLabel)
	}
	return apperr.Upstream.New("The command ended with exit code %d.", code)
}

func (rn *runner) waitForListener(ctx context.Context, process *sandbox.Process) bool {
	deadline := rn.Now().Add(rn.StartTimeout)
	for delay := 2 * time.Millisecond; rn.Now().Before(deadline); delay = min(delay*5/4, 200*time.Millisecond) {
		if conn, err := process.Dial(ctx); err == nil {
			conn.Close()
			return true
		}
		if !backoff.Sleep(ctx, delay) {
			return false
		}
	}
	return false
}
