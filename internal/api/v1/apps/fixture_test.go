package apps_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/platform/polltest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

type object = servertest.Object

const workspacePath = "/v1/ws/team"

// fixture is a server with the workspace "team". Its apps run unconfined, so that the tests require only Go.
type fixture struct {
	*servertest.Server
	t *testing.T
}

func newFixture(t *testing.T, options ...servertest.Option) fixture {
	t.Parallel()
	f := fixture{servertest.Start(t, append(options, func(s *server.Settings) { s.Commands.Unconfined = true })...), t}
	f.NewWorkspace("team")
	return f
}

// newDeclaration declares the test binary as the app at desk/web, with overrides applied.
func newDeclaration(overrides object) object {
	executable, _ := os.Executable()
	app := object{"path": "desk/web", "slug": "web", "command": "exec '" + executable + "'", "apiScopes": []string{}}
	maps.Copy(app, overrides)
	return app
}

func registerAgent(c apitest.Client, slug string, apps ...object) apitest.Reply {
	return c.Do("POST "+workspacePath+"/agents", servertest.JSON(object{"path": slug, "slug": slug, "apps": apps}))
}

// declareApp registers the agent "desk" with the app "web".
func (f fixture) declareApp(overrides object) {
	f.t.Helper()
	f.writeFile("desk/web/page.txt", "first")
	if reply := registerAgent(f.Client, "desk", newDeclaration(overrides)); reply.Status >= 300 {
		f.t.Fatal(reply.Body)
	}
}

func (f fixture) writeFile(name, content string) {
	f.t.Helper()
	f.Do("PUT "+workspacePath+"/files/"+name, content)
}

// recordGet sends a GET request to address, without following redirects.
func (f fixture) recordGet(address, token string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(f.t.Context(), http.MethodGet, address, nil)
	r.Header.Set("Authorization", "Bearer "+token)
	f.Roost().API.ServeHTTP(w, r)
	return w
}

func (f fixture) getLaunchURL(u servertest.User, slug string) string {
	f.t.Helper()
	w := f.recordGet("http://localhost:8787"+workspacePath+"/apps/"+slug+"/launch", u.Token)
	if w.Code != http.StatusSeeOther {
		f.t.Fatalf("launch: %d %s", w.Code, w.Body)
	}
	return w.Header().Get("Location")
}

// appClient is an authenticated client for an app's origin.
type appClient struct {
	apitest.Client
	host, cookie string
}

func (f fixture) openApp(u servertest.User, slug string) appClient {
	f.t.Helper()
	address := f.getLaunchURL(u, slug)
	parsedURL, _ := url.Parse(address)
	cookie, _, _ := strings.Cut(f.recordGet(address, "").Header().Get("Set-Cookie"), ";")
	return appClient{f.Anonymous.WithHeader("Host", parsedURL.Host).WithHeader("Cookie", cookie), parsedURL.Host, cookie}
}

// getRequestInfo returns what the app received. Key also identifies the process, since it is unique to each.
func (b appClient) getRequestInfo() (info appRequestInfo) {
	b.Do("GET /seen", "").Expect(http.StatusOK).Decode(&info)
	return info
}

func (f fixture) waitForStatus(status string) {
	f.t.Helper()
	f.WaitForText("GET "+workspacePath+"/apps/web", `"status":"`+status+`"`)
}

// waitForStopCount reads the log on disk, since the API does not serve the logs of an unregistered app.
func (f fixture) waitForStopCount(n int) {
	f.t.Helper()
	polltest.WaitUntil(f.t, "the process is stopped", func() (string, bool) {
		logs, _ := filepath.Glob(f.Path("work", "*", "app-*", "log"))
		text, _ := os.ReadFile(logs[0])
		return string(text), strings.Count(string(text), "] Stopped.") == n
	})
}
