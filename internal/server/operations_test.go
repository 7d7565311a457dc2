package server_test

import (
	"bufio"
	"bytes"
	"encoding/json/jsontext"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"roost/internal/auth/account"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/jsonopt"
	"roost/internal/platform/polltest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

const scrapeToken = "a-token-for-prometheus"

// withBlockingModel configures a model that blocks after the first word until release is called.
func withBlockingModel(t *testing.T) (_ servertest.Option, release func()) {
	resume := make(chan struct{})
	return servertest.WithModel(llmtest.New(t, func(llmtest.Request) llmtest.Reply {
		return llmtest.Reply{Text: "early late", Resume: resume, Usage: llm.Usage{Prompt: 70, Completion: 3}}
	})), sync.OnceFunc(func() { close(resume) })
}

// readUntil reads lines up to the first that contains text.
func readUntil(t *testing.T, lines *bufio.Scanner, text string) {
	t.Helper()
	for lines.Scan() {
		if strings.Contains(lines.Text(), text) {
			return
		}
	}
	t.Fatalf("the stream ended without %q: %v", text, lines.Err())
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	model, release := withBlockingModel(t)
	defer release()
	s := servertest.Start(t, model)
	s.Anonymous.Do("GET /metrics", "").Expect(404, "ROOST_METRICS_TOKEN")
	s.Settings.Operations.MetricsToken = scrapeToken
	s.Restart(nil)
	s.Anonymous.Do("GET /metrics", "").Expect(401).ExpectAbsent("go_")
	s.Do("GET /metrics", "").Expect(401)
	waitForMetrics := func(lines ...string) {
		t.Helper()
		for _, line := range lines {
			polltest.WaitUntil(t, "/metrics contains "+line, func() (string, bool) {
				body := s.WithToken(scrapeToken).Do("GET /metrics", "").Expect(200).Body
				return body, strings.Contains(body+"\n", "\n"+line)
			})
		}
	}

	var session struct{ SessionID string }
	s.Do("POST /v1/ws/admin/agent/sessions", `{"prompt":"hello"}`).Decode(&session)
	stream, err := s.WithHeader("Accept", "text/event-stream").Open("GET /v1/ws/admin/agent/sessions/"+session.SessionID+"/events", nil)
	if err != nil {
		t.Fatal(err)
	}
	waitForMetrics("roost_open_turns 1\n", "roost_open_streams 1\n")
	release()
	stream.Body.Close()
	s.Do("INVENTED /made-up", "").Expect(404)
	s.Do("GET /v1/ws/made-up/members", "").Expect(404)
	waitForMetrics("roost_open_turns 0\n", "roost_open_streams 0\n", `roost_turns_total{outcome="complete"} 1`+"\n",
		`roost_model_calls_total{outcome="ok",provider="openai",purpose="chat"} 1`+"\n",
		`roost_model_tokens_total{kind="prompt",provider="openai",purpose="chat"} 70`+"\n",
		`roost_model_call_seconds_count{provider="openai"} 1`+"\n",
		`roost_http_requests_total{route="none",status="404"} 1`+"\n",
		`roost_http_requests_total{route="GET /v1/ws/{ws}/members",status="404"} 1`+"\n",
		"go_goroutines ", "process_cpu_seconds_total ")
	s.WithToken(scrapeToken).Do("GET /metrics", "").ExpectAbsent("made-up").ExpectAbsent("INVENTED").ExpectAbsent(session.SessionID)

	invalidSettings := s.Settings
	invalidSettings.Data, invalidSettings.Operations.MetricsToken = t.TempDir(), "short"
	invalidSettings.Storage = server.Storage{}
	if _, err := server.Open(t.Context(), invalidSettings, s.Roost().Options); err == nil || !strings.Contains(err.Error(), "ROOST_METRICS_TOKEN") {
		t.Errorf("Open with a short token returned %v, expected a ROOST_METRICS_TOKEN error", err)
	}
}

// logRecorder is a testing.TB that captures the server's log.
type logRecorder struct {
	testing.TB
	mu  sync.Mutex
	log bytes.Buffer
}

func (l *logRecorder) Output() io.Writer { return l }

func (l *logRecorder) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.Write(p)
}

func (l *logRecorder) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.String()
}

func TestDebugLogContainsNoPromptsOrSecrets(t *testing.T) {
	t.Parallel()
	const secretMarker = "hush" // is in every prompt, answer, token and query below
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		if strings.Contains(r.LastMessage().Text, "refused") {
			return llmtest.Reply{Status: 400, Text: "cannot answer " + r.LastMessage().Text}
		}
		return llmtest.Reply{Text: "hush, an answer"}
	})
	out := &logRecorder{TB: t}
	s := servertest.Start(out, servertest.WithModel(model), func(c *server.Settings) {
		c.Operations.LogLevel, c.Operations.LogFormat, c.Operations.MetricsToken = "debug", "json", "hush-hush-hush-hush"
		c.Models.OpenAIKey = "sk-hush"
	})
	key := s.NewKey("admin", account.ScopeSessions)
	chat := key.WithHeader("X-Request-Id", secretMarker).Do("POST /v1/ws/admin/agent/sessions/wait", `{"prompt":"hush, a prompt"}`).Expect(200, "an answer")
	key.Do("POST /v1/ws/admin/agent/sessions/wait", `{"prompt":"hush, refused"}`)
	s.WithToken(s.Settings.Operations.MetricsToken).Do("GET /metrics", "").Expect(200)
	s.Anonymous.Do("POST /api/v1/login", `{"username":"hush","password":"hush"}`).Expect(401)
	ids := []string{chat.Header.Get("X-Request-Id")}
	for _, path := range []string{
		"/connect/hush", "/hush/hush", "/v1/sso/callback?code=hush", "/v1/sso/problems/hush", "/v1/ws/hush/members",
		"/v1/ws/admin/files/hush.md", "/v1/ws/admin/agent/sessions?q=hush", "/a//hush",
	} {
		ids = append(ids, s.WithoutRedirects().Do("GET "+path, "").Header.Get("X-Request-Id"))
	}
	ids = append(ids, s.WithHeader("Host", "hush.localhost").Do("GET /?ticket=hush", "").Header.Get("X-Request-Id"))
	for _, id := range ids {
		polltest.WaitUntil(t, "request "+id+" is logged", func() (string, bool) {
			log := out.String()
			return log, strings.Contains(log, `"request_id":"`+id+`"`)
		})
	}
	polltest.WaitUntil(t, "both the turn and the request are logged with "+ids[0], func() (string, bool) {
		log := out.String()
		return log, strings.Count(log, ids[0]) == 2
	})
	s.Roost().Close()

	for line := range strings.Lines(out.String()) {
		if !jsontext.Value(line).IsValid(jsonopt.Lenient) || strings.Contains(line, secretMarker) || strings.Contains(line, "roost_") || strings.Contains(line, servertest.Password) {
			t.Errorf("logged %s", line)
		}
		if strings.Contains(line, ids[0]) && !strings.Contains(line, `"msg":"turn"`) && !strings.Contains(line, `"actor":"key:`) {
			t.Errorf("the chat was logged as %s", line)
		}
	}
}

func TestBehindATLSProxy(t *testing.T) {
	t.Parallel()
	model, release := withBlockingModel(t)
	defer release()
	proxy := httptest.NewUnstartedServer(nil)
	public := "https://" + proxy.Listener.Addr().String()
	s := servertest.Start(t, model, func(c *server.Settings) { c.PublicURL, c.TrustedProxies = public, []string{"127.0.0.1"} })
	backend := httptest.NewServer(s.Roost().API)
	t.Cleanup(backend.Close)
	upstream, _ := url.Parse(backend.URL)
	proxy.Config.Handler = &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(upstream)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("X-Forwarded-For", "198.51.100.1, 203.0.113.7") // the client's spoofed address, then its real one
	}}
	proxy.EnableHTTP2 = true
	proxy.StartTLS()
	t.Cleanup(proxy.Close)

	browser := proxy.Client()
	browser.Jar, _ = cookiejar.New(nil)
	sendRequest := func(origin, request, body string, status int) (http.Header, *bufio.Scanner) {
		t.Helper()
		method, path, _ := strings.Cut(request, " ")
		req, _ := http.NewRequestWithContext(t.Context(), method, public+path, strings.NewReader(body))
		req.Header.Set("Origin", origin)
		req.Header.Set("Accept", "application/json")
		if strings.HasSuffix(path, "/events") {
			req.Header.Set("Accept", "text/event-stream")
		}
		resp, err := browser.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { resp.Body.Close() })
		if resp.StatusCode != status {
			t.Fatalf("%s: got %d, expected %d", request, resp.StatusCode, status)
		}
		return resp.Header, bufio.NewScanner(resp.Body)
	}

	sendRequest(public, "GET /v1/me", "", 401)
	login := servertest.JSON(servertest.Object{"username": servertest.AdminEmail, "password": servertest.Password})
	header, _ := sendRequest(public, "POST /api/v1/login", login, 200)
	if c, err := http.ParseSetCookie(header.Get("Set-Cookie")); err != nil || c.Name != "__Host-roost_session" || !c.Secure || !c.HttpOnly {
		t.Errorf("the cookie is %v, %v", c, err)
	}
	if e := readAudit(s.Client, "/v1/audit?action=sign_in.succeeded")[1]; e.Address != "203.0.113.7" || e.RequestID != header.Get("X-Request-Id") {
		t.Errorf("the sign-in was recorded from %s as request %s", e.Address, e.RequestID)
	}

	sendRequest("https://elsewhere.example", "POST /v1/workspaces", `{"slug":"team"}`, 403)
	sendRequest(public, "POST /v1/workspaces", `{"slug":"team"}`, 201)
	_, invitation := sendRequest(public, "POST /v1/ws/team/invitations", `{"role":"viewer"}`, 201)
	readUntil(t, invitation, `"`+public+"/invite#roost_i_")
	sendRequest(public, "GET /invite", "", 200)

	var session struct{ SessionID string }
	s.Do("POST /v1/ws/team/agent/sessions", `{"prompt":"hello"}`).Decode(&session)
	_, events := sendRequest(public, "GET /v1/ws/team/agent/sessions/"+session.SessionID+"/events", "", 200)
	readUntil(t, events, "early") // while the model is still blocked
	release()
	readUntil(t, events, `"complete"`)

	sendRequest(public, "POST /api/v1/logout", "", 200)
	sendRequest(public, "GET /v1/me", "", 401)
}
