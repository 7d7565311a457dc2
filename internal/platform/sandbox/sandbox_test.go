package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"roost/internal/platform/apperr"
	"roost/internal/platform/outbound"
	"roost/internal/platform/polltest"
)

// TestMain lets this binary act as an app, or as a server that a test kills.
func TestMain(m *testing.M) {
	switch os.Getenv("PLAY") {
	case "app":
		api, _ := url.Parse(os.Getenv("API"))
		panic(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), http.RedirectHandler(api.String(), http.StatusFound)))
	case "server":
		c := Command{Script: fifoWriterScript + "wait", Mounts: []Mount{{Dir: os.Args[1], Target: "/work", Writable: true}}, Dir: "/work"}
		p, err := New(Config{Unconfined: os.Args[2] == "true"}).Start(context.Background(), c)
		if err != nil {
			panic(err)
		}
		panic(fmt.Sprint(p.Wait()))
	}
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func runCommand(t testing.TB, s *Sandbox, c Command) (output string, code int, err error) {
	t.Helper()
	var out strings.Builder
	c.Output = &out
	p, err := s.Start(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	code, err = p.Wait()
	return out.String(), code, err
}

func TestStartFailsWithoutBubblewrap(t *testing.T) {
	brokenBinDir := t.TempDir()
	if err := os.WriteFile(filepath.Join(brokenBinDir, "bwrap"), []byte("#!/bin/sh\necho no namespaces >&2; exit 1"), 0o755); err != nil {
		t.Fatal(err)
	}
	for path, expected := range map[string]string{t.TempDir(): "apt install bubblewrap", brokenBinDir: "(no namespaces)"} {
		t.Setenv("PATH", path)
		_, err := New(Config{}).Start(t.Context(), Command{Script: "true"})
		if apperr.KindOf(err) != apperr.Unavailable || !strings.Contains(err.Error(), "ROOST_UNCONFINED") ||
			!strings.Contains(err.Error(), expected) && !strings.Contains(err.Error(), "needs Linux") {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestStartRejectsInvalidCommands(t *testing.T) {
	for _, c := range []Command{
		{Script: "a\x00"}, {Env: []string{"A=\x00--bind"}}, {Env: []string{"=x"}}, {Port: 70000}, {Script: strings.Repeat("#", maxScriptBytes+1)},
	} {
		if _, err := New(Config{Unconfined: true}).Start(t.Context(), c); apperr.KindOf(err) == "" {
			t.Errorf("%.40v: %v", c, err)
		}
	}
}

func TestProxyEnforcesHostAllowlist(t *testing.T) {
	helloHandler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	for _, startServer := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		site := startServer(helloHandler)
		defer site.Close()
		address := site.Listener.Addr().String()
		for _, c := range []struct {
			host, allowed string
			isReachable   bool
		}{{address, address, true}, {"*", address, true}, {"other.test", address, false}, {"*", "", false}} {
			proxyServer := httptest.NewServer(newProxy(t.Context(), Command{Hosts: []string{c.host}}, must(outbound.NewDialer([]string{c.allowed}))))
			transport := site.Client().Transport.(*http.Transport).Clone()
			transport.Proxy, transport.DisableKeepAlives = http.ProxyURL(must(url.Parse(proxyServer.URL))), true
			var body []byte
			resp, err := (&http.Client{Transport: transport}).Get(site.URL)
			if err == nil {
				body = must(io.ReadAll(resp.Body))
				resp.Body.Close()
			}
			if (string(body) == "hello") != c.isReachable {
				t.Errorf("%s with %+v: %q, %v", site.URL, c, body, err)
			}
			proxyServer.Close()
		}
	}
}

func TestUnconfined(t *testing.T) { testLifecycle(t, Config{Unconfined: true}) }

func TestReservedPortsAreUniqueAndNotEphemeral(t *testing.T) {
	reserved := map[string]bool{}
	for range 500 { // random ports alone would repeat about 10 times
		l := new(execution)
		t.Cleanup(l.releaseResources)
		port := must(l.reservePort())
		if reserved[port] || must(strconv.Atoi(port)) >= 32768 {
			t.Fatalf("port %s was reserved twice, or is in the ephemeral range", port)
		}
		reserved[port] = true
	}
}

func TestReservedPortCanBeBoundDuringConcurrentForks(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var forks sync.WaitGroup
	defer forks.Wait()
	defer cancel()
	for range 4 {
		forks.Go(func() {
			for ctx.Err() == nil {
				_ = exec.Command("/bin/sh", "-c", ":").Run()
			}
		})
	}
	for range 2000 {
		l := new(execution)
		listener, err := net.Listen("tcp", "127.0.0.1:"+must(l.reservePort()))
		if err != nil {
			t.Fatal(err)
		}
		if checkPortIsFree(listener.Addr().(*net.TCPAddr).Port) == nil {
			t.Fatalf("%s has a listener, but is reported free", listener.Addr())
		}
		listener.Close()
		l.releaseResources()
	}
}

// fifoWriterScript starts a child that keeps a FIFO open, so that EOF shows that the child has exited.
const fifoWriterScript = "(echo up; exec sleep 600) >fifo & "

// createFIFO returns a directory with a FIFO, and functions that wait for fifoWriterScript's child to start and to exit.
func createFIFO(t *testing.T) (dir string, waitForStart, waitForExit func()) {
	dir = t.TempDir()
	name := filepath.Join(dir, "fifo")
	must(exec.Command("mkfifo", name).Output())
	var lines *bufio.Reader
	return dir, func() {
			f := must(os.Open(name))
			t.Cleanup(func() { f.Close() })
			lines = bufio.NewReader(f)
			must(lines.ReadString('\n'))
		}, func() {
			must(io.ReadAll(lines))
		}
}

// testLifecycle checks the behavior that confined and unconfined commands share.
func testLifecycle(t *testing.T, cfg Config) {
	executable := must(os.Executable())
	s := New(cfg)
	t.Run("output, code and variables", func(t *testing.T) {
		t.Setenv("SERVER_SECRET", "hunter2")
		dir := t.TempDir()
		out, code, err := runCommand(t, s, Command{
			Script: `echo "$A$SERVER_SECRET"; echo two >/dev/stderr; echo kept >file; sleep 600 & exit 3`, Env: []string{"A=one"},
			Mounts: []Mount{{Dir: dir, Target: "/work", Writable: true}}, Dir: "/work",
		})
		if content, _ := os.ReadFile(filepath.Join(dir, "file")); out != "one\ntwo\n" || code != 3 || err != nil || string(content) != "kept\n" {
			t.Errorf("%q, %d, %v, %q", out, code, err, content)
		}
	})
	t.Run("time-out", func(t *testing.T) {
		if _, _, err := runCommand(t, s, Command{Script: "while :; do :; done", Timeout: 50 * time.Millisecond}); !errors.Is(err, ErrTimeout) {
			t.Error(err)
		}
	})
	t.Run("stop", func(t *testing.T) {
		dir, waitForStart, waitForExit := createFIFO(t)
		p := must(s.Start(t.Context(), Command{Script: fifoWriterScript + "wait", Mounts: []Mount{{Dir: dir, Target: "/work", Writable: true}}, Dir: "/work"}))
		waitForStart()
		p.Stop()
		waitForExit()
		if _, err := p.Wait(); !errors.Is(err, ErrStopped) {
			t.Error(err)
		}
	})
	t.Run("the server is killed", func(t *testing.T) {
		dir, waitForStart, waitForExit := createFIFO(t)
		server := exec.Command(executable, dir, fmt.Sprint(cfg.Unconfined))
		server.Env, server.Stderr = append(os.Environ(), "PLAY=server", "TMPDIR="+t.TempDir()), os.Stderr
		must(0, server.Start())
		waitForStart()
		must(0, server.Process.Kill())
		_ = server.Wait()
		waitForExit()
	})
	t.Run("port", func(t *testing.T) { testPort(t, cfg, executable) })
}

func testPort(t *testing.T, cfg Config, executable string) {
	cfg.MaxMemory = 1 << 60 // the race detector maps terabytes
	s, bin := New(cfg), Mount{Dir: t.TempDir(), Target: "/app"}
	must(0, os.WriteFile(filepath.Join(bin.Dir, "app"), must(os.ReadFile(executable)), 0o755))
	idle := must(s.Start(t.Context(), Command{Script: "sleep 600", Port: 3000}))
	defer idle.Stop()
	p := must(s.Start(t.Context(), Command{
		Script: "./app", Mounts: []Mount{bin}, Dir: "/app", Env: []string{"PLAY=app"}, Port: 3000, Output: os.Stderr,
		API: http.NotFoundHandler(), APIVar: "API",
	}))
	defer p.Stop()
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return p.Dial(ctx) }}
	var api string
	polltest.WaitUntilEqual(t, "the request error", nil, func() error {
		resp, err := transport.RoundTrip(must(http.NewRequest(http.MethodGet, "http://app/", nil)))
		if err != nil {
			return err
		}
		api = resp.Header.Get("Location")
		return resp.Body.Close()
	})
	if !strings.HasPrefix(api, "http://127.0.0.1:") {
		t.Errorf("the API is at %q", api)
	}
	if _, err := idle.Dial(t.Context()); err == nil {
		t.Error("reached a command that does not listen")
	}
}
