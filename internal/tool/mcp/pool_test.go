package mcp

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/platform/apperr"
	"roost/internal/platform/jsonopt"
	"roost/internal/platform/outbound"
	"roost/internal/tool"
	"roost/internal/tool/mcp/mcptest"
)

func newPool(t testing.TB) *Pool {
	client, err := outbound.New([]string{"127.0.0.1/32"})
	if err != nil {
		t.Fatal(err)
	}
	pool := NewPool(client, ProcessConfig{})
	t.Cleanup(pool.Close)
	return pool
}

func startServer(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func listToolsByName(t testing.TB, pool *Pool, owner string, servers ...Server) map[string]tool.Tool {
	t.Helper()
	tools, errs := pool.ListTools(t.Context(), owner, servers, nil)
	if errs != nil {
		t.Fatal(errs)
	}
	byName := map[string]tool.Tool{}
	for _, tool := range tools {
		byName[tool.Name] = tool
	}
	return byName
}

func runTool(t *testing.T, tool tool.Tool, args string) (string, error) {
	t.Helper()
	if tool.Run == nil {
		t.Fatal("the tool is not listed")
	}
	result, err := tool.Run(t.Context(), jsontext.Value(args))
	return result.Output, err
}

func assertEcho(t *testing.T, echo tool.Tool) {
	t.Helper()
	if actual, err := runTool(t, echo, `{"message":"hi"}`); err != nil || actual != "Echo: hi" {
		t.Errorf("echo = %q, %v", actual, err)
	}
}

func assertErrorContains(t *testing.T, err error, text string) {
	t.Helper()
	if apperr.KindOf(err) == "" || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, expected an apperr error containing %q", err, text)
	}
}

func addTool(server *sdk.Server, name string, reply func(context.Context) *sdk.CallToolResult) {
	server.AddTool(&sdk.Tool{Name: name, InputSchema: map[string]any{"type": "object"}},
		func(ctx context.Context, _ *sdk.CallToolRequest) (*sdk.CallToolResult, error) { return reply(ctx), nil })
}

// withTools adds tools that return their own names.
func withTools(names ...string) func(*sdk.Server) {
	return func(server *sdk.Server) {
		for _, name := range names {
			addTool(server, name, func(context.Context) *sdk.CallToolResult { return mcptest.NewTextResult(name) })
		}
	}
}

// withListHook calls edit on each page of the tool list.
func withListHook(edit func(*sdk.ListToolsResult)) func(*sdk.Server) {
	return func(server *sdk.Server) {
		server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
			return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
				if list, ok := req.(*sdk.ListToolsRequest); ok && list.Params != nil {
					list.Params.Cursor = ""
				}
				result, err := next(ctx, method, req)
				if page, ok := result.(*sdk.ListToolsResult); ok && err == nil {
					edit(page)
				}
				return result, err
			}
		})
	}
}

// backdateEntries moves every entry's timestamps back by offset, and runs idle eviction.
func backdateEntries(pool *Pool, offset time.Duration) {
	pool.mu.Lock()
	entries := slices.Collect(maps.Values(pool.entries))
	for _, l := range entries {
		l.usedAt, l.lastAttempt.startedAt = l.usedAt.Add(-offset), l.lastAttempt.startedAt.Add(-offset)
	}
	pool.mu.Unlock()
	for _, l := range entries {
		pool.evictIfIdle(l)
	}
}

func blockUntilCanceled(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // a server detects a disconnect only after it has read the body
	<-r.Context().Done()
}

func TestPaginatedListAndToolCalls(t *testing.T) {
	for _, stateless := range []bool{false, true} {
		server := mcptest.New(t, mcptest.Options{Key: "the-key", PageSize: 1, Stateless: stateless})
		tools := listToolsByName(t, newPool(t), "a", Server{Name: "my-tools", URL: server.URL, Key: "the-key"})
		expected := []string{"my-tools__echo", "my-tools__erase", "my-tools__fail"}
		if actual := slices.Sorted(maps.Keys(tools)); !slices.Equal(actual, expected) {
			t.Fatalf("tools = %v", actual)
		}
		if schema := string(tools[expected[0]].Schema); !strings.Contains(schema, `"message"`) {
			t.Errorf("schema = %s", schema)
		}
		assertEcho(t, tools[expected[0]])
		_, err := runTool(t, tools[expected[2]], `{}`)
		assertErrorContains(t, err, "this tool always fails")
		if actual := server.Calls(); !slices.Equal(actual, []string{"echo", "fail"}) {
			t.Errorf("calls = %v", actual)
		}
	}
}

func TestRepeatedCursorEndsPagination(t *testing.T) {
	server := mcptest.New(t, mcptest.Options{Setup: withListHook(func(page *sdk.ListToolsResult) { page.NextCursor = "again" })})
	tools, errs := newPool(t).ListTools(t.Context(), "a", []Server{{Name: "s", URL: server.URL}}, nil)
	if len(tools) != 3 || errs != nil {
		t.Errorf("%d tools, problems %v", len(tools), errs)
	}
}

func TestUnboundedToolListIsRejected(t *testing.T) {
	var pageCount atomic.Int64
	server := mcptest.New(t, mcptest.Options{Setup: withListHook(func(page *sdk.ListToolsResult) {
		page.NextCursor = fmt.Sprint(pageCount.Add(1), strings.Repeat("x", 100_000))
	})})
	assertErrorContains(t, newPool(t).Handshake(t.Context(), "a", Server{URL: server.URL}), "tool list is over the limit")
}

func TestCallsAfterRestartRunOnceEach(t *testing.T) {
	server := mcptest.New(t, mcptest.Options{})
	echo := listToolsByName(t, newPool(t), "a", Server{Name: "s", URL: server.URL})["s__echo"]
	server.Restart()
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { assertEcho(t, echo) })
	}
	wg.Wait()
	if calls := server.Calls(); len(calls) != 8 {
		t.Errorf("calls = %v", calls)
	}
}

func TestCallThatMayHaveRunIsNotRepeated(t *testing.T) {
	for cause, injectFault := range map[string]func(http.ResponseWriter){
		"closed the connection": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"HTTP 502":              func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) },
	} {
		server := mcptest.New(t, mcptest.Options{})
		var shouldFail atomic.Bool
		url := startServer(t, func(w http.ResponseWriter, r *http.Request) {
			if shouldFail.Swap(false) {
				server.ServeHTTP(httptest.NewRecorder(), r)
				injectFault(w)
				return
			}
			server.ServeHTTP(w, r)
		})
		tools := listToolsByName(t, newPool(t), "a", Server{Name: "s", URL: url})
		shouldFail.Store(true)
		_, err := runTool(t, tools["s__erase"], `{}`)
		assertErrorContains(t, err, cause)
		assertErrorContains(t, err, "The tool may have run.")
		assertEcho(t, tools["s__echo"])
		if calls := server.Calls(); !slices.Equal(calls, []string{"erase", "echo"}) {
			t.Errorf("%s: calls = %v", cause, calls)
		}
	}
}

func TestHandshakeErrorHasCauseAndNoSecret(t *testing.T) {
	serverWithKey := mcptest.New(t, mcptest.Options{Key: "right-key"})
	closedServer := httptest.NewServer(nil)
	startStubServer := func(contentType, body string) string {
		return startServer(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", contentType)
			var request struct{ ID int }
			_ = json.UnmarshalRead(r.Body, &request, jsonopt.Lenient)
			_, _ = io.WriteString(w, strings.Replace(body, "ID", fmt.Sprint(request.ID), 1))
		})
	}
	leakingBody := `{"jsonrpc":"2.0","id":ID,"error":{"code":-1,"message":"bad SECRET-key or SECRET-query"}}`
	cases := []struct{ url, expected string }{
		{closedServer.URL + "/mcp", "Connection refused"},
		{serverWithKey.URL, "The server rejected the API key (HTTP 401)"},
		{startServer(t, blockUntilCanceled), "Timed out after 200ms"},
		{startServer(t, http.NotFound), "The URL is not a streamable HTTP MCP endpoint (HTTP 404 Not Found)"},
		{startStubServer("text/html", "<h1>Welcome</h1>"), "The reply is not valid MCP"},
		{startStubServer("application/json", `{"hello":1}`), "The reply is not valid MCP"},
		{startStubServer("application/json", leakingBody), "The server answered error -1: bad *** or ***"},
	}
	closedServer.Close()
	for _, c := range cases {
		s := Server{URL: strings.Replace(c.url, "//", "//me:SECRET-pass@", 1) + "?token=SECRET-query", Key: "SECRET-key"}
		if strings.HasPrefix(c.expected, "Timed out") {
			s.Timeout = 200 * time.Millisecond
		}
		err := newPool(t).Handshake(t.Context(), "a", s)
		assertErrorContains(t, err, "MCP handshake failed for "+c.url+": "+c.expected)
		if strings.Contains(fmt.Sprint(err), "SECRET") {
			t.Errorf("secret in %v", err)
		}
	}
	assertErrorContains(t, newPool(t).Handshake(t.Context(), "a", Server{URL: serverWithKey.URL}), "wants an API key")
	assertErrorContains(t, newPool(t).Handshake(t.Context(), "a", Server{URL: serverWithKey.URL, Approve: "no"}), "'approve'")
	assertErrorContains(t, newPool(t).Handshake(t.Context(), "a", Server{URL: "npx server"}), "'url'")

	strictClient, _ := outbound.New(nil)
	pool := NewPool(strictClient, ProcessConfig{})
	defer pool.Close()
	assertErrorContains(t, pool.Handshake(t.Context(), "a", Server{URL: serverWithKey.URL}), "ROOST_ALLOW_HOSTS")
}

func TestUnavailableServerDoesNotBlockListTools(t *testing.T) {
	healthy, recovered := mcptest.New(t, mcptest.Options{}), make(chan struct{})
	flaky := Server{Name: "flaky", Timeout: 50 * time.Millisecond, URL: startServer(t, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-recovered:
			healthy.ServeHTTP(w, r)
		case <-t.Context().Done():
		}
	})}
	pool := newPool(t)
	for range 3 {
		tools, errs := pool.ListTools(t.Context(), "a", []Server{flaky, {Name: "up", URL: healthy.URL}}, nil)
		if len(tools) != 3 || len(errs) != 1 {
			t.Fatalf("%d tools, problems %v", len(tools), errs)
		}
		assertErrorContains(t, errs[0], "Timed out after 50ms")
		flaky.Timeout = time.Hour // the test would hang if ListTools waited for this timeout
	}
	close(recovered)
	if err := pool.Handshake(t.Context(), "a", flaky); err != nil {
		t.Fatal(err)
	}
	assertEcho(t, listToolsByName(t, pool, "a", flaky)["flaky__echo"])
}

func TestServersConnectInParallel(t *testing.T) {
	backend := mcptest.New(t, mcptest.Options{})
	var barrier sync.WaitGroup
	barrier.Add(2)
	newBarrierServer := func() Server {
		arrive := sync.OnceFunc(barrier.Done)
		return Server{Name: "s", URL: startServer(t, func(w http.ResponseWriter, r *http.Request) {
			arrive()
			barrier.Wait()
			backend.ServeHTTP(w, r)
		})}
	}
	if tools := listToolsByName(t, newPool(t), "a", newBarrierServer(), newBarrierServer()); len(tools) != 6 {
		t.Errorf("%d tools", len(tools))
	}
}

func TestKeyIsNotSentCrossOrigin(t *testing.T) {
	serverWithoutKey, serverWithKey := mcptest.New(t, mcptest.Options{}), mcptest.New(t, mcptest.Options{Key: "SECRET"})
	otherOrigin := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if headers := fmt.Sprint(r.Header); strings.Contains(headers, "SECRET") {
			t.Errorf("another origin got %s", headers)
		}
		serverWithoutKey.ServeHTTP(w, r)
	})
	originURL := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if target := map[string]string{"/away": otherOrigin, "/near": "/mcp"}[r.URL.Path]; target != "" {
			http.Redirect(w, r, target, http.StatusTemporaryRedirect)
			return
		}
		serverWithKey.ServeHTTP(w, r)
	})
	for _, path := range []string{"/away?token=SECRET", "/near"} {
		assertEcho(t, listToolsByName(t, newPool(t), "a", Server{Name: "s", URL: originURL + path, Key: "SECRET"})["s__echo"])
	}
}

func TestListIsCachedThenRefreshed(t *testing.T) {
	var listCount atomic.Int64
	server := mcptest.New(t, mcptest.Options{Setup: withListHook(func(*sdk.ListToolsResult) { listCount.Add(1) })})
	pool, s := newPool(t), Server{Name: "s", URL: server.URL}
	var wg sync.WaitGroup
	for range 10 {
		wg.Go(func() { pool.ListTools(t.Context(), "a", []Server{s}, nil) })
	}
	wg.Wait()
	withTools("new")(server.SDK())
	if tools := listToolsByName(t, pool, "a", s); len(tools) != 3 || listCount.Load() != 1 {
		t.Fatalf("%d tools after %d lists", len(tools), listCount.Load())
	}
	backdateEntries(pool, toolListTTL)
	listToolsByName(t, pool, "a", s)
	pool.tasks.Wait()
	if tools := listToolsByName(t, pool, "a", s); len(tools) != 4 || listCount.Load() != 2 {
		t.Errorf("%d tools after %d lists", len(tools), listCount.Load())
	}
}

func TestSessionIsolationAndCleanup(t *testing.T) {
	var sessionCount atomic.Int64
	server := mcptest.New(t, mcptest.Options{})
	url := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if r.Method == http.MethodDelete {
			sessionCount.Add(-1)
		} else if bytes.Contains(body, []byte(`"initialize"`)) {
			sessionCount.Add(1)
		}
		server.ServeHTTP(w, r)
	})
	pool := newPool(t)
	assertSessionCount := func(expected int64) {
		t.Helper()
		pool.tasks.Wait()
		if actual := sessionCount.Load(); actual != expected {
			t.Fatalf("%d sessions, expected %d", actual, expected)
		}
	}
	s := Server{Name: "s", URL: url}
	listToolsByName(t, pool, "a", s)
	listToolsByName(t, pool, "a", Server{URL: url, Key: "another"})
	echo := listToolsByName(t, pool, "b", s)["s__echo"]
	assertSessionCount(3)
	pool.CloseOwner("a")
	assertSessionCount(1)
	backdateEntries(pool, idleTimeout)
	assertSessionCount(0)
	if len(pool.entries) != 0 {
		t.Errorf("%d entries remain", len(pool.entries))
	}
	assertEcho(t, echo)
	pool.Close()
	assertSessionCount(0)
	_, err := runTool(t, echo, `{}`)
	assertErrorContains(t, err, "shutting down")
}

func TestPoolIsBounded(t *testing.T) {
	pool, s := newPool(t), Server{URL: startServer(t, http.NotFound)}
	busy, _ := pool.acquireEntry("busy", s)
	defer pool.releaseEntry(busy)
	for owner := range maxEntries + 50 {
		l, _ := pool.acquireEntry(fmt.Sprint(owner), s)
		pool.releaseEntry(l)
	}
	if len(pool.entries) != maxEntries || busy.ctx.Err() != nil {
		t.Errorf("%d entries; the acquired one: %v", len(pool.entries), busy.ctx.Err())
	}
}

func TestCloseOwnerCancelsBlockedCall(t *testing.T) {
	started := make(chan struct{})
	server := mcptest.New(t, mcptest.Options{Setup: func(server *sdk.Server) {
		addTool(server, "hang", func(context.Context) *sdk.CallToolResult {
			close(started)
			<-t.Context().Done()
			return mcptest.NewTextResult("late")
		})
	}})
	pool := newPool(t)
	tools := listToolsByName(t, pool, "a", Server{Name: "s", URL: server.URL})
	go func() {
		<-started
		pool.CloseOwner("a")
	}()
	_, err := runTool(t, tools["s__hang"], `{}`)
	assertErrorContains(t, err, "Cancelled")
}

func BenchmarkCachedTools(b *testing.B) {
	pool, servers := newPool(b), []Server{{Name: "s", URL: mcptest.New(b, mcptest.Options{}).URL}}
	listToolsByName(b, pool, "a", servers...)
	b.ReportAllocs()
	for b.Loop() {
		pool.ListTools(b.Context(), "a", servers, nil)
	}
}
