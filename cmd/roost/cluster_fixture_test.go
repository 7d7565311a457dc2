//go:build services

package main

import (
	"bufio"
	"cmp"
	"encoding/json/v2"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/blob/blobtest"
	"roost/internal/platform/db"
	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/jsonopt"
	"roost/internal/platform/polltest"
	"roost/internal/server/servertest"
	"roost/internal/session"
)

// cluster holds the storage and model that several servers share. The model echoes its input, turns "call NAME ARGUMENTS"
// into a tool call, and blocks forever on a message that starts with "slow".
type cluster struct {
	t     *testing.T
	store db.Config
	env   []string

	mu            sync.Mutex
	requestCounts map[string]int // model requests by last message
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	c := &cluster{t: t, store: dbtest.NewConfig(t), requestCounts: map[string]int{}}
	bucket := blobtest.NewURL(t)
	if c.store.URL == "" || bucket == "" {
		t.Fatal("ROOST_TEST_DATABASE_URL and ROOST_TEST_BLOB_URL must be set")
	}
	c.env = []string{
		"ROOST_DATABASE_URL=" + c.store.URL, "ROOST_BLOB_URL=" + bucket, "OPENAI_BASE_URL=" + llmtest.New(t, c.generateReply).URL,
		"ROOST_MODEL=openai/" + llmtest.Model, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + os.Getenv("AWS_ACCESS_KEY_ID"), "AWS_SECRET_ACCESS_KEY=" + os.Getenv("AWS_SECRET_ACCESS_KEY"),
	}
	return c
}

func (c *cluster) generateReply(r llmtest.Request) llmtest.Reply {
	last := r.LastMessage()
	if last.Role == llm.RoleTool {
		return llmtest.Reply{Text: last.Results[0].Output}
	}
	text := last.Text[strings.LastIndex(last.Text, "\n")+1:]
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requestCounts[text]++
	switch words := strings.SplitN(text, " ", 3); words[0] {
	case "call":
		return llmtest.Reply{Calls: []llm.ToolCall{{Name: words[1], Arguments: words[2]}}}
	case "slow":
		return llmtest.Reply{Text: "Let me think", Resume: make(chan struct{})}
	case "prompt":
		return llmtest.Reply{Text: r.System}
	}
	return llmtest.Reply{Text: "You said: " + text}
}

func (c *cluster) countModelRequests(text string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requestCounts[text]
}

func (c *cluster) waitForModelRequest(text string) {
	c.t.Helper()
	polltest.WaitUntil(c.t, "the model receives "+text, func() (int, bool) {
		requestCount := c.countModelRequests(text)
		return requestCount, requestCount > 0
	})
}

func getBinaryPath() string { return cmp.Or(os.Getenv("ROOST_BIN"), os.Args[0]) }

func (c *cluster) launchServer(env ...string) *servertest.Process {
	return servertest.Launch(c.t, getBinaryPath(), c.store.Dir, slices.Concat(c.env, env)...)
}

// balancer distributes requests round-robin to the non-nil servers.
type balancer struct {
	servers      [3]atomic.Pointer[servertest.Process]
	requestCount atomic.Uint64
}

func (b *balancer) pickServer() *servertest.Process {
	for {
		if p := b.servers[b.requestCount.Add(1)%uint64(len(b.servers))].Load(); p != nil {
			return p
		}
	}
}

// ServeHTTP never retries a request, so a client sees every failure.
func (b *balancer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target := &url.URL{Scheme: "http", Host: strings.TrimPrefix(b.pickServer().URL, "http://")}
	proxy := httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: &http.Transport{DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	proxy.ServeHTTP(w, r)
}

// databaseProxy is a TCP proxy to PostgreSQL with two failure modes.
type databaseProxy struct {
	url string

	mu     sync.Mutex
	state  proxyState
	conns  []net.Conn
	copies sync.WaitGroup
}

type proxyState int

const (
	proxyForwarding proxyState = iota
	proxyRefusing              // connections are closed, as when PostgreSQL stops
	proxyDropping              // data is dropped and connections stay open, as in a network partition
)

func newDatabaseProxy(t *testing.T, databaseURL string) *databaseProxy {
	u, err := url.Parse(databaseURL)
	requireNoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	target := u.Host
	u.Host = listener.Addr().String()
	l := &databaseProxy{url: u.String()}
	l.copies.Go(func() {
		for clientConn, err := listener.Accept(); err == nil; clientConn, err = listener.Accept() {
			l.handleConnection(clientConn, target)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		l.setState(proxyRefusing)
		l.copies.Wait()
	})
	return l
}

func (l *databaseProxy) handleConnection(clientConn net.Conn, target string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns = append(l.conns, clientConn); l.state == proxyDropping {
		return
	} else if l.state == proxyForwarding {
		if serverConn, err := net.Dial("tcp", target); err == nil {
			l.conns = append(l.conns, serverConn)
			l.copies.Go(func() { l.forwardData(serverConn, clientConn) })
			l.copies.Go(func() { l.forwardData(clientConn, serverConn) })
			return
		}
	}
	clientConn.Close()
}

// forwardData drops all data once it has seen proxyDropping, since a connection that has lost bytes cannot resume.
func (l *databaseProxy) forwardData(dst, src net.Conn) {
	defer dst.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := src.Read(buffer)
		l.mu.Lock()
		state := l.state
		l.mu.Unlock()
		if state == proxyDropping {
			_, err = io.Copy(io.Discard, src)
			err = cmp.Or(err, io.EOF)
		} else if err == nil {
			_, err = dst.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

func (l *databaseProxy) setState(state proxyState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state = state; state == proxyRefusing {
		for _, conn := range l.conns {
			conn.Close()
		}
		l.conns = nil
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// turnResponse is the response of a message route. Only the /wait routes set Terminal.
type turnResponse struct {
	SessionID string
	InputSeq  int64
	Terminal  struct{ Event session.Event }
}

func postMessage(c apitest.Client, path string, body object, status int) (end turnResponse) {
	c.Do("POST "+path, servertest.JSON(body)).Expect(status).Decode(&end)
	return end
}

// subscribeToSession returns a function that reads the event stream up to the next event of a type, and reports whether one
// arrived.
func subscribeToSession(t *testing.T, c apitest.Client, chatSession string) (waitForEvent func(session.Type) bool) {
	t.Helper()
	resp, err := c.Open("GET "+chatSession+"/events", nil)
	requireNoError(t, err)
	t.Cleanup(func() { resp.Body.Close() })
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("event stream returned %s, expected 200", resp.Status)
	}
	lines := bufio.NewScanner(resp.Body)
	return func(expected session.Type) bool {
		for lines.Scan() {
			var row session.Row
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok && json.Unmarshal([]byte(data), &row, jsonopt.Lenient) == nil && row.Event.Type == expected {
				return true
			}
		}
		return false
	}
}

func waitForReadiness(t *testing.T, p *servertest.Process, status int) {
	t.Helper()
	polltest.WaitUntilEqual(t, "the status of /readyz", status, func() int { return p.Anonymous.Do("GET /readyz", "").Status })
}
