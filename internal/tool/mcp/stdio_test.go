package mcp

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"roost/internal/platform/polltest"
	"roost/internal/platform/sandbox"
	"roost/internal/tool/mcp/mcptest"
)

const testSecret = "s3cret/t0ken"

func newProcessPool(t *testing.T, config sandbox.Config, maxProcesses int) *Pool {
	pool := NewPool(nil, ProcessConfig{
		Sandbox: sandbox.New(config), CacheDir: t.TempDir(), MaxProcesses: maxProcesses, CheckInterval: 10 * time.Millisecond,
	})
	t.Cleanup(pool.Close)
	return pool
}

// stdioFixture is a stdio server whose processes, a background child included, all hold one FIFO open.
type stdioFixture struct {
	Server
	t              *testing.T
	pool           *Pool
	fifoDescriptor int
}

func newStdioFixture(t *testing.T, pool *Pool, script string) *stdioFixture {
	directory := t.TempDir()
	fifoPath := filepath.Join(directory, "fifo")
	if err := syscall.Mkfifo(fifoPath, 0o666); err != nil {
		t.Fatal(err)
	}
	descriptor, err := syscall.Open(fifoPath, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { syscall.Close(descriptor) })
	command := &Command{
		Args: []string{"sh", "-c", "exec 9>fifo; sleep 1000 >/dev/null &\n" + script}, Env: map[string]string{"TOKEN": testSecret}, CodeVersion: directory,
		GetMount: func(context.Context) (sandbox.Mount, error) {
			return sandbox.Mount{Dir: directory, Target: "/agent", Writable: true}, nil
		},
	}
	return &stdioFixture{Server{Name: "sh", Command: command, Principal: "user:1", Secrets: []string{testSecret}}, t, pool, descriptor}
}

func (f *stdioFixture) runScript(ctx context.Context, script string) (string, error) {
	result, err := listToolsByName(f.t, f.pool, "a", f.Server)["sh__run"].Run(ctx, jsontext.Value(fmt.Sprintf(`{"script":%q}`, script)))
	return result.Output, err
}

func (f *stdioFixture) assertReply(script, expected string) {
	f.t.Helper()
	if actual, err := f.runScript(f.t.Context(), script); actual != expected || err != nil {
		f.t.Errorf("%s: got %q, %v; expected %q", script, actual, err, expected)
	}
}

func (f *stdioFixture) hasProcess() bool {
	_, err := syscall.Read(f.fifoDescriptor, make([]byte, 1))
	return errors.Is(err, syscall.EAGAIN) // without a writer, the read returns end of file
}

func (f *stdioFixture) waitForExit() {
	f.t.Helper()
	polltest.WaitUntilEqual(f.t, "a process is running", false, f.hasProcess)
}

func TestUnconfinedStdioServer(t *testing.T) { testStdioServer(t, sandbox.Config{Unconfined: true}) }

func testStdioServer(t *testing.T, config sandbox.Config) {
	t.Setenv("SERVER_VARIABLE", "inherited")
	newFixture := func(t *testing.T) *stdioFixture {
		return newStdioFixture(t, newProcessPool(t, config, 0), mcptest.StdioScript)
	}
	const incrementCounter = "reply=$((count+=1))"

	t.Run("a process is reused by one principal only", func(t *testing.T) {
		f := newFixture(t)
		f.assertReply(incrementCounter, "1")
		f.assertReply(incrementCounter, "2")
		f.Principal = "user:2"
		f.assertReply(incrementCounter, "1")
		if !f.hasProcess() {
			t.Error("expected a running process")
		}
		f.pool.Close()
		f.waitForExit()
	})
	t.Run("secrets reach the process and are redacted", func(t *testing.T) {
		f := newFixture(t)
		f.assertReply("reply=${#TOKEN}:$TOKEN:$(printf %s $TOKEN | base64):$SERVER_VARIABLE", "12:***:***:")
		if actual := listToolsByName(t, f.pool, "a", f.Server)["sh__run"].Description; actual != "Uses ***" {
			t.Errorf("description = %q", actual)
		}
	})
	for name, c := range map[string]struct{ script, expected string }{
		"crash":              {"echo bad token $TOKEN >&2; exit 3", "It exited with code 3. Its last output:\na banner that is not JSON\nbad token ***"},
		"hang":               {"echo waiting >&2; sleep 1000", "so the process was stopped"},
		"closed stdout":      {"exec >&-; sleep 1000", "MCP call failed for the command sh: "},
		"stdout flood":       {"yes $TOKEN$TOKEN$TOKEN$TOKEN", "more than 8 MiB to stdout"},
		"endless line":       {"cat /dev/zero", "a line of more than 8 MiB"},
		"stderr flood":       {"yes $TOKEN >&2", "more than 8 MiB to stderr"},
		"notification flood": {`q=${line#?}; q=${q%%j*}; yes {${q}jsonrpc$q:${q}2.0$q,${q}method$q:$q$(seq -s x 1000)$q}`, "more than 8 MiB to stdout"},
	} {
		t.Run(name+" fails only its call", func(t *testing.T) {
			f := newFixture(t)
			f.assertReply(incrementCounter, "1")
			ctx := t.Context()
			if name == "hang" || name == "closed stdout" {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, 200*time.Millisecond)
				defer cancel()
			}
			_, err := f.runScript(ctx, c.script)
			assertErrorContains(t, err, c.expected)
			if text := fmt.Sprint(err); strings.Contains(text, testSecret) || len(text) > maxCauseBytes+100 {
				t.Errorf("the error has the secret, or is too long: %s", text)
			}
			f.waitForExit()
			f.assertReply(incrementCounter, "1")
		})
	}
	for script, expected := range map[string]string{
		"sleep 1000":                     "Timed out after",
		"echo no such package >&2; exit": "It exited with code 0. Its last output:\nno such package",
		"exec no-such-program":           "ROOST_SANDBOX_PROGRAMS",
	} {
		t.Run("failed handshake", func(t *testing.T) {
			f := newStdioFixture(t, newProcessPool(t, config, 0), script)
			if script == "sleep 1000" {
				f.Timeout = 200 * time.Millisecond
			}
			assertErrorContains(t, f.pool.Handshake(t.Context(), "a", f.Server), expected)
			f.waitForExit()
		})
	}
	t.Run("an outdated command stops and does not restart", func(t *testing.T) {
		f := newFixture(t)
		var isOutdated atomic.Bool
		f.Command.IsCurrent = func(context.Context) bool { return !isOutdated.Load() }
		f.assertReply(incrementCounter, "1")
		isOutdated.Store(true)
		f.waitForExit()
		_, err := f.runScript(t.Context(), incrementCounter)
		assertErrorContains(t, err, "have changed")
	})
	t.Run("a new or replaced hidden file restarts the process", func(t *testing.T) {
		f := newFixture(t)
		mount, _ := f.Command.GetMount(t.Context())
		f.Command.GetMount = func(context.Context) (sandbox.Mount, error) {
			current := mount
			current.Hide, _ = fs.Glob(os.DirFS(mount.Dir), ".env")
			return current, nil
		}
		f.assertReply(incrementCounter, "1")
		for range 2 {
			temporaryPath := filepath.Join(mount.Dir, "temporary")
			if err := errors.Join(os.WriteFile(temporaryPath, []byte("password"), 0o644), os.Rename(temporaryPath, filepath.Join(mount.Dir, ".env"))); err != nil {
				t.Fatal(err)
			}
			f.assertReply(incrementCounter, "1")
			f.assertReply(incrementCounter, "2")
			if !config.Unconfined {
				f.assertReply("reply=[$(cat .env)]", "[]")
			}
		}
	})
	t.Run("an idle process stops", func(t *testing.T) {
		f := newFixture(t)
		f.assertReply(incrementCounter, "1")
		f.pool.mu.Lock()
		entry := f.pool.entries[newEndpoint("a", f.Server).id]
		entry.usedAt = entry.usedAt.Add(-idleTimeout)
		f.pool.mu.Unlock()
		f.pool.evictIfIdle(entry)
		f.waitForExit()
	})
	t.Run("the limit evicts an idle process and never a busy one", func(t *testing.T) {
		pool := newProcessPool(t, config, 1)
		first, second := newStdioFixture(t, pool, mcptest.StdioScript), newStdioFixture(t, pool, mcptest.StdioScript)
		first.assertReply(incrementCounter, "1")
		second.assertReply(incrementCounter, "1")
		first.waitForExit()
		busyEntry, err := pool.acquireEntry("a", second.Server)
		if err != nil {
			t.Fatal(err)
		}
		defer pool.releaseEntry(busyEntry)
		assertErrorContains(t, pool.Handshake(t.Context(), "a", first.Server), "ROOST_MAX_MCP_PROCESSES")
		second.assertReply(incrementCounter, "2")
	})
	t.Run("a package cache is private and is deleted with its owner", func(t *testing.T) {
		f := newFixture(t)
		f.Command.RegistryHosts = []string{"127.0.0.1:1"}
		const appendToCache = "printf x >>$npm_config_cache; reply=$(cat $npm_config_cache)"
		f.assertReply(appendToCache, "x")
		if _, err := f.runScript(t.Context(), "exit"); err == nil {
			t.Error("expected the call to fail")
		}
		f.assertReply(appendToCache, "xx")
		f.Principal = "user:2"
		f.assertReply(appendToCache, "x")
		f.pool.CloseOwner("a")
		f.waitForExit()
		f.pool.Close()
		if entries, err := os.ReadDir(f.pool.processes.CacheDir); len(entries) > 0 || err != nil {
			t.Errorf("the cache directory has %v, %v", entries, err)
		}
	})
}

func TestStdioServerRequiresSandbox(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	f := newStdioFixture(t, newProcessPool(t, sandbox.Config{}, 0), mcptest.StdioScript)
	assertErrorContains(t, f.pool.Handshake(t.Context(), "a", f.Server), f.pool.processes.Sandbox.Check().Error())
}

func TestExpiredPackageCacheIsDeleted(t *testing.T) {
	pool := newProcessPool(t, sandbox.Config{}, 0)
	expiredDir := filepath.Join(pool.processes.CacheDir, "b", "expired")
	if err := errors.Join(os.MkdirAll(expiredDir, 0o700), os.Chtimes(expiredDir, time.Time{}, time.Now().Add(-cacheTTL-time.Hour))); err != nil {
		t.Fatal(err)
	}
	currentDir, err := pool.createCache("a", "current")
	pool.Close()
	if actual, _ := filepath.Glob(filepath.Join(pool.processes.CacheDir, "*", "*")); len(actual) != 1 || actual[0] != currentDir || err != nil {
		t.Errorf("got the caches %q, %v; expected only %q", actual, err, currentDir)
	}
}
