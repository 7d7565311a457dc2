package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/platform/apperr"
	"roost/internal/platform/sandbox"
)

// ProcessConfig configures a pool's stdio servers.
type ProcessConfig struct {
	Sandbox       *sandbox.Sandbox
	CacheDir      string        // holds the package caches, as {owner}/{digest}
	MaxProcesses  int           // zero is 32
	CheckInterval time.Duration // between calls to Command.IsCurrent; zero is 5 s
}

// Command is how a stdio server is started.
type Command struct {
	Args  []string          // the program, then its arguments
	Env   map[string]string // with secrets expanded
	Hosts []string          // reachable through the sandbox's proxy
	// RegistryHosts are reachable until the handshake completes. If there are any, the command also gets a package cache.
	RegistryHosts []string
	CacheKey      string // identifies the package cache; it has no secret, since process lists show its digest
	CodeVersion   string // a process is reused only for the same value
	// GetMount, if set, returns the working directory. It is called at each start and before each call.
	GetMount func(context.Context) (sandbox.Mount, error)
	// IsCurrent, if set, reports whether the configuration still has this command. Once it does not, the process is stopped.
	IsCurrent func(context.Context) bool
}

// Digest is equal for commands that may share a process. It is empty for a nil Command.
func (c *Command) Digest() string {
	if c == nil {
		return ""
	}
	return hashValues(c.Args, c.Env, c.Hosts, c.CodeVersion)
}

// isOutdated is false for a nil Command.
func (c *Command) isOutdated(ctx context.Context) bool {
	return c != nil && c.IsCurrent != nil && !c.IsCurrent(ctx) && ctx.Err() == nil
}

// hashValues takes strings, and slices and maps of them.
func hashValues(values ...any) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", values))
	return fmt.Sprintf("%x", digest[:16])
}

// formatScript returns a shell script that executes c.Args verbatim.
func (c *Command) formatScript() string {
	var script strings.Builder
	script.WriteString("exec")
	for _, arg := range c.Args {
		script.WriteString(" '" + strings.ReplaceAll(arg, "'", `'\''`) + "'")
	}
	return script.String()
}

var errOutdated = apperr.Conflict.New("Its settings, secrets or code have changed. The next message uses the new ones")

// openStdioSession starts the command of e, and completes the handshake.
func (p *Pool) openStdioSession(ctx context.Context, e endpoint) (*sdk.ClientSession, error) {
	// Some stdio servers exit if their first request is not initialize, so server/discover is only the fallback.
	session, err := p.connectProcess(ctx, e, &sdk.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	if getServerError(err) != nil {
		if session, err := p.connectProcess(ctx, e, nil); err == nil {
			return session, nil
		}
	}
	return session, err
}

func (p *Pool) connectProcess(ctx context.Context, e endpoint, options *sdk.ClientSessionOptions) (*sdk.ClientSession, error) {
	conn, err := p.startProcess(ctx, e)
	if err != nil {
		return nil, err
	}
	session, err := p.client.Connect(ctx, conn, options)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	conn.process.EndStartup()
	return session, nil
}

// startProcess starts the command of e. The process outlives ctx, and ends when the connection is closed.
func (p *Pool) startProcess(ctx context.Context, e endpoint) (_ *stdioConn, err error) {
	if err := cmp.Or(ctx.Err(), p.processes.Sandbox.Check()); err != nil {
		return nil, err
	} else if e.command.isOutdated(ctx) {
		return nil, errOutdated
	}
	command, cacheDir, err := p.buildSandboxCommand(ctx, e)
	if err != nil {
		return nil, err
	}
	conn := newStdioConn(e.secrets)
	if e.command.GetMount != nil {
		conn.hiddenFiles = statHiddenFiles(command.Mounts[0])
	}
	getObserver(ctx).recordProcess(conn)
	defer func() {
		if err != nil {
			conn.stop(err)
			conn.closePipes()
		}
	}()
	if err := p.reserveProcessSlot(e, conn); err != nil {
		return nil, err
	}
	if err := conn.startProcess(p.processes.Sandbox, command); err != nil {
		return nil, err
	}
	p.tasks.Go(conn.readMessages)
	p.tasks.Go(func() { p.superviseProcess(conn, e.command, cacheDir) })
	return conn, nil
}

// reserveProcessSlot makes conn the process of the entry of e. At the limit, it stops the least recently used idle process.
func (p *Pool) reserveProcessSlot(e endpoint, conn *stdioConn) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	entry := p.entries[e.id]
	if entry == nil {
		return context.Canceled
	}
	entry.stopProcess()
	var oldest *poolEntry
	runningCount := 0
	for _, other := range p.entries {
		if other.process == nil || other.process.ctx.Err() != nil {
			continue
		}
		runningCount++
		if other.refCount == 0 && other.runningAttempt == nil && (oldest == nil || other.usedAt.Before(oldest.usedAt)) {
			oldest = other
		}
	}
	if runningCount >= p.processes.MaxProcesses {
		if oldest == nil {
			return apperr.Unavailable.New("%d stdio servers are busy, which is the limit (ROOST_MAX_MCP_PROCESSES)", runningCount)
		}
		p.removeEntry(oldest)
	}
	entry.process = conn
	return nil
}

// buildSandboxCommand also returns the host directory of the package cache, or "" if the command has none. The mount from
// GetMount is the first.
func (p *Pool) buildSandboxCommand(ctx context.Context, e endpoint) (command sandbox.Command, cacheDir string, err error) {
	c := e.command
	command = sandbox.Command{Script: c.formatScript(), Hosts: c.Hosts, StartupHosts: c.RegistryHosts, Env: []string{"PYTHONUNBUFFERED=1"}}
	if c.GetMount != nil {
		mount, err := c.GetMount(ctx)
		if err != nil {
			return command, "", err
		}
		command.Mounts, command.Dir = append(command.Mounts, mount), mount.Target
	}
	if len(c.RegistryHosts) > 0 {
		// A cache holds code, and some servers store data beside their code, so it is private to one principal and one command.
		cacheDir, err = p.createCache(e.id.owner, hashValues(e.id.principal, c.CacheKey))
		if pathErr, ok := errors.AsType[*os.PathError](err); ok {
			return command, "", apperr.Unavailable.New("The package cache in ROOST_CACHE cannot be created: %v", pathErr.Err)
		} else if err != nil {
			return command, "", err
		}
		mount := sandbox.Mount{Dir: cacheDir, Target: "/cache", Writable: true}
		mountPath := p.processes.Sandbox.GetMountPath(mount)
		command.Mounts = append(command.Mounts, mount)
		command.Env = append(command.Env,
			"npm_config_cache="+filepath.Join(mountPath, "npm"), "npm_config_update_notifier=false", "npm_config_audit=false",
			"npm_config_fund=false", "npm_config_fetch_retries=0", "NODE_USE_SYSTEM_CA=1",
			"UV_CACHE_DIR="+filepath.Join(mountPath, "uv"), "UV_PYTHON_DOWNLOADS=never", "UV_SYSTEM_CERTS=1")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		command.Env = append(command.Env, name+"="+c.Env[name])
	}
	return command, cacheDir, nil
}

// superviseProcess stops the process of conn once command is outdated, its mount is stale or the cache is too large, and
// returns when it has ended.
func (p *Pool) superviseProcess(conn *stdioConn, command *Command, cacheDir string) {
	configTicker, scanTicker := time.NewTicker(p.processes.CheckInterval), time.NewTicker(scanInterval)
	defer configTicker.Stop()
	defer scanTicker.Stop()
	for {
		select {
		case <-conn.exited:
			if errors.Is(context.Cause(conn.ctx), errCacheTooLarge) {
				removeTree(cacheDir)
			}
			return
		case <-configTicker.C:
			if command.isOutdated(conn.ctx) {
				conn.stop(errOutdated)
			}
		case <-scanTicker.C:
			command.stopIfMountIsStale(conn.ctx, conn)
			if cacheDir != "" && measureCache(cacheDir) > maxCacheBytes {
				conn.stop(errCacheTooLarge)
			}
		}
	}
}
