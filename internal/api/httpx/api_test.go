package httpx_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"roost/internal/api/httpx"
	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account/accounttest"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db/dbtest"
)

type fixture struct {
	api       *httpx.API
	anonymous apitest.Client
	user      apitest.Client
	token     string
	logs      logLines
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func newFixture(t testing.TB, cfg httpx.Config) fixture {
	database := dbtest.Open(t)
	f := fixture{logs: make(logLines, 100)}
	cfg.Log = slog.New(slog.NewTextHandler(f.logs, nil))
	var err error
	if f.api, err = httpx.New(cfg, accounttest.NewService(database)); err != nil {
		t.Fatal(err)
	}
	f.token = accounttest.IssueToken(t, database, accounttest.CreateUser(t, database, "ada@example.com"))
	f.anonymous = apitest.Serve(t, f.api)
	f.user = f.anonymous.WithToken(f.token)
	return f
}

func newRoute(pattern string) httpx.Route {
	method, path, _ := strings.Cut(pattern, " ")
	return httpx.Route{Method: method, Path: path, Access: httpx.SignedIn}
}

// registerHandler registers a typed route with no input.
func registerHandler[T any](api *httpx.API, r httpx.Route, handle func(context.Context) (T, error)) {
	httpx.Register(api, r, func(ctx context.Context, _ *struct{}) (*httpx.Reply[T], error) {
		body, err := handle(ctx)
		return &httpx.Reply[T]{Body: body}, err
	})
}

func getPrincipalID(ctx context.Context) (string, error) { return httpx.Principal(ctx).ID(), nil }

func TestAccess(t *testing.T) {
	f := newFixture(t, httpx.Config{})
	registerHandler(f.api, newRoute("GET /api/v1/me"), getPrincipalID)
	registerHandler(f.api, httpx.Route{Method: "GET", Path: "/v1/admin", Access: httpx.Admin}, getPrincipalID)
	cookie := f.anonymous.WithHeader("Cookie", "roost_session="+f.token)

	f.user.Do("GET /api/v1/me", "").Expect(200, "user:1").
		ExpectHeader("X-Content-Type-Options", "nosniff").ExpectHeader("Cache-Control", "no-store")
	cookie.Do("GET /api/v1/me", "").Expect(200, "user:1")
	cookie.WithHeader("Authorization", "Basic cHJveHk6cHJveHk=").Do("GET /api/v1/me", "").Expect(200)
	for _, c := range []apitest.Client{f.anonymous, f.anonymous.WithToken(f.token + "x"), cookie.WithToken("wrong")} {
		c.Do("GET /api/v1/me", "").Expect(401, `{"error":"Authentication required."}`)
	}
	f.anonymous.Do("GET /v1/admin", "").Expect(401, `{"error":"unauthorized","message":"Authentication required."}`)
	f.user.Do("GET /v1/admin", "").Expect(403, `"forbidden"`)
	f.anonymous.Do("GET /healthz", "").Expect(200, `{"status":"ok"}`)
}

func TestRouteWithoutAccessDoesNotRegister(t *testing.T) {
	f := newFixture(t, httpx.Config{})
	routeCount := len(f.api.Routes())
	defer func() {
		if recover() == nil || len(f.api.Routes()) != routeCount {
			t.Error("the route was registered")
		}
	}()
	registerHandler(f.api, httpx.Route{Method: "GET", Path: "/v1/open"}, getPrincipalID)
}

func TestUnauthenticatedBodyIsNotRead(t *testing.T) {
	f := newFixture(t, httpx.Config{})
	registerEchoRoutes(f.api)
	for _, path := range echoPaths {
		body := strings.NewReader(`{"name":"a"}`)
		w := httptest.NewRecorder()
		f.api.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "http://localhost"+path, body))
		if w.Code != http.StatusUnauthorized || int64(body.Len()) != body.Size() {
			t.Errorf("%s: got %d with %d bytes unread", path, w.Code, body.Len())
		}
	}
}

func TestRouting(t *testing.T) {
	f := newFixture(t, httpx.Config{})
	registerHandler(f.api, newRoute("POST /api/v1/things/"), getPrincipalID)
	registerHandler(f.api, newRoute("POST /api/v1/things"), getPrincipalID)

	f.user.Do("POST /api/v1/things/", "").Expect(200)
	f.user.Do("POST /api/v1/things", "").Expect(200)
	f.user.Do("POST /api/v1/things/more", "").Expect(404, `{"error":"There is no such route.`)
	f.user.Do("GET /v1/nothing", "").Expect(404, `{"error":"not_found","message":`)
	f.user.Do("GET /api/v1/things/", "").Expect(405, `{"error":"This route takes only POST."}`).ExpectHeader("Allow", "POST")
	for _, path := range []string{"/%00", "/%ff", "/../things", "/%2e%2e/things", "//things", "?q=%00", "?q=%ff", "?q=%"} {
		f.user.Do("POST /api/v1/things"+path, "").Expect(400, `{"error":"The `)
	}
}

func TestErrorKindsMapToStatuses(t *testing.T) {
	f := newFixture(t, httpx.Config{})
	for kind, status := range map[apperr.Kind]int{
		apperr.Invalid: 400, apperr.Unauthorized: 401, apperr.Forbidden: 403, apperr.NotFound: 404, apperr.Conflict: 409,
		apperr.PreconditionFailed: 412, apperr.TooLarge: 413, apperr.RateLimited: 429, apperr.Upstream: 502,
		apperr.Unavailable: 503,
	} {
		reject := func(context.Context) (string, error) {
			err := kind.New("No.")
			err.RetryAfter = 1500 * time.Millisecond
			return "", fmt.Errorf("private context: %w", err)
		}
		legacyRoute, currentRoute := "GET /api/v1/"+string(kind), "GET /v1/"+string(kind)
		registerHandler(f.api, newRoute(legacyRoute), reject)
		registerHandler(f.api, newRoute(currentRoute), reject)
		f.user.Do(legacyRoute, "").Expect(status, `{"error":"No."}`).ExpectHeader("Retry-After", "2")
		f.user.Do(currentRoute, "").Expect(status, `{"error":"`+string(kind)+`","message":"No."}`).
			ExpectHeader("Content-Type", "application/json")
	}
}

func returnUnencodableValue(ctx context.Context) (any, error) { return make(chan int), ctx.Err() }

func TestInternalFailuresAreLoggedAndHidden(t *testing.T) {
	f := newFixture(t, httpx.Config{})
	for cause, handle := range map[string]func(context.Context) (any, error){
		"disk": func(context.Context) (any, error) { return nil, errors.New("disk on fire") },
		"boom": func(context.Context) (any, error) { panic("boom") },
		"chan": returnUnencodableValue,
	} {
		r := newRoute("GET /api/v1/" + fmt.Sprint(len(f.api.Routes())))
		r.ErrorPrefix = "Failed to promote agent: "
		registerHandler(f.api, r, handle)
		f.user.Do("GET "+r.Path, "").Expect(500, `{"error":"Failed to promote agent: `).ExpectAbsent(cause)
		if line := <-f.logs; !strings.Contains(line, cause) {
			t.Errorf("the log lacks %q: %s", cause, line)
		}
	}
}

func TestRawRouteStreamsRequestAndResponse(t *testing.T) {
	f := newFixture(t, httpx.Config{})
	clientHasRead := make(chan struct{})
	httpx.RegisterRaw(f.api, newRoute("POST /v1/files/{path...}"), nil, func(w http.ResponseWriter, r *http.Request) error {
		parts, err := r.MultipartReader()
		if err != nil {
			w.Header().Set("Content-Disposition", "attachment")
			return apperr.Invalid.New("Not multipart.")
		}
		part, err := parts.NextPart()
		if err != nil {
			return err
		}
		fmt.Fprintln(w, r.PathValue("path"), part.FormName())
		w.(http.Flusher).Flush()
		<-clientHasRead
		_, err = io.Copy(w, iotest.ErrReader(errors.New("source lost")))
		return err
	})
	f.user.Do("POST /v1/files/a", "").Expect(400, "Not multipart.").ExpectHeader("Content-Disposition", "")

	form := "--b\r\nContent-Disposition: form-data; name=config\r\n\r\n{}\r\n--b--\r\n"
	resp, err := f.user.WithHeader("Content-Type", "multipart/form-data; boundary=b").
		Open("POST /v1/files/a/b.txt", strings.NewReader(form))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body := bufio.NewReader(resp.Body)
	if line, _ := body.ReadString('\n'); line != "a/b.txt config\n" {
		t.Errorf("first line: %q", line)
	}
	close(clientHasRead)
	if tail, err := io.ReadAll(body); !errors.Is(err, io.ErrUnexpectedEOF) || len(tail) > 0 {
		t.Errorf("a reply that failed halfway ended with %q, %v", tail, err)
	}
	if line := <-f.logs; !strings.Contains(line, "source lost") {
		t.Errorf("log: %s", line)
	}
}

func BenchmarkRequest(b *testing.B) {
	f := newFixture(b, httpx.Config{})
	registerEchoRoutes(f.api)
	for name, target := range map[string][2]string{"public": {"GET", "/healthz"}, "signed-in": {"POST", echoPaths[0]}} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				r, _ := http.NewRequest(target[0], "http://localhost"+target[1], strings.NewReader(`{"name":"a"}`))
				r.Header.Set("Authorization", "Bearer "+f.token)
				w := httptest.NewRecorder()
				if f.api.ServeHTTP(w, r); w.Code != http.StatusOK {
					b.Fatal(w.Body)
				}
			}
		})
	}
}
