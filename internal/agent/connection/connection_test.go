package connection

import (
	"errors"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"roost/internal/auth/account"
	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/job/jobtest"
	"roost/internal/platform/outbound"
	"roost/internal/platform/vault"
	"roost/internal/tool/mcp/mcptest"
)

var testPrincipal = account.Principal{Kind: account.UserPrincipal, User: account.User{ID: 1}}

type fixture struct {
	*Service
	t           *testing.T
	provider    *mcptest.OAuth
	request     Request
	clockOffset atomic.Int64
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newFixture(t *testing.T, options mcptest.OAuthOptions) *fixture {
	f := &fixture{t: t, provider: mcptest.NewOAuth(t, options)}
	d := dbtest.Open(t)
	for _, row := range []string{
		`workspaces (id, slug, name, personal, created_at) VALUES ('w', 'ada', '', TRUE, 0)`,
		`users (id, email, name, admin, password_hash, home_id, created_at) VALUES (1, 'ada@example.com', '', FALSE, '', 'w', 0)`,
		`anchors (id, workspace_id, created_at) VALUES ('a', 'w', 0)`,
	} {
		must(d.Exec(t.Context(), "INSERT INTO "+row))
	}
	f.Service = &Service{
		DB: d, Vault: must(vault.Open(t.Context(), d, t.TempDir(), "")), HTTP: must(outbound.New(f.provider.Hosts)),
		Now: func() time.Time { return time.Now().Add(time.Duration(f.clockOffset.Load())) },
	}
	f.request = Request{Target{Anchor: "a", Name: "notes", URL: f.provider.URL + "?key=hush"}, "/new"}
	return f
}

func (f *fixture) advanceClock(d time.Duration) { f.clockOffset.Add(int64(d)) }

func (f *fixture) authorizeRequest() url.Values {
	return f.provider.Authorize(must(f.Start(f.t.Context(), testPrincipal, f.request, "https://roost.example")), "ada").Query()
}

func (f *fixture) createGrant() Grant {
	must(f.Complete(f.t.Context(), 1, f.authorizeRequest()))
	return must(f.Find(f.t.Context(), testPrincipal, f.request.Target))
}

func assertErrorContains(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "hush") {
		t.Errorf("got %v, expected %q and no secret", err, text)
	}
}

func TestCallersOnSeveralServersShareOneRefresh(t *testing.T) {
	f := newFixture(t, mcptest.OAuthOptions{})
	last := must(f.createGrant().Token(t.Context(), ""))
	for round := 1; round <= 4; round++ {
		rejected := last
		if round%2 == 0 {
			rejected = ""
			f.advanceClock(time.Hour)
		}
		var callers sync.WaitGroup
		actual := make([]string, 16)
		for i := range actual {
			server := *f.Service
			callers.Go(func() {
				actual[i] = must(must(server.Find(t.Context(), testPrincipal, f.request.Target)).Token(t.Context(), rejected))
			})
		}
		callers.Wait()
		if strings.Repeat(actual[0], len(actual)) != strings.Join(actual, "") || actual[0] == last || f.provider.GetRefreshCount() != round {
			t.Fatalf("round %d: %d refreshes returned %v after %s", round, f.provider.GetRefreshCount(), actual, last)
		}
		last = actual[0]
	}
}

func TestGrantSurvivesOutageAndExpiredLeaseButNotRevocation(t *testing.T) {
	f := newFixture(t, mcptest.OAuthOptions{OmitMetadataURL: true})
	g := f.createGrant()
	f.advanceClock(time.Hour)
	f.provider.SetDown(true)
	_, err := g.Token(t.Context(), "")
	assertErrorContains(t, err, "could not be renewed: HTTP 503")
	f.provider.SetDown(false)

	must(f.DB.Exec(t.Context(), `UPDATE connections SET refreshing_until = $1`, f.Now().Add(refreshLeaseTTL).UnixMilli()))
	f.advanceClock(refreshLeaseTTL)
	token := must(g.Token(t.Context(), ""))
	if err := g.Invalidate(t.Context(), "an older token"); err != nil {
		t.Errorf("a stale rejection invalidated the grant: %v", err)
	}

	f.provider.RevokeGrants()
	if _, err = g.Token(t.Context(), token); !errors.Is(err, ErrEnded) || !must(f.Find(t.Context(), testPrincipal, f.request.Target)).IsZero() {
		t.Errorf("after revocation: %v", err)
	}
	if newGrant := f.createGrant(); newGrant == g || newGrant.IsZero() {
		t.Error("reconnecting returned no new grant")
	}
}

func TestTokensAreBoundToTheirServer(t *testing.T) {
	f := newFixture(t, mcptest.OAuthOptions{})
	f.createGrant()
	moved := f.request.Target
	moved.URL = strings.Replace(moved.URL, "/mcp", "/other", 1)
	if !must(f.Find(t.Context(), testPrincipal, moved)).IsZero() {
		t.Error("expected no grant for a different server URL")
	}
	must(f.DB.Exec(t.Context(), `UPDATE connections SET address = $1`, redactURL(moved.URL)))
	if _, err := must(f.Find(t.Context(), testPrincipal, moved)).Token(t.Context(), ""); !errors.Is(err, vault.ErrUnseal) {
		t.Errorf("an altered row returned %v", err)
	}
}

func TestInvalidCallbacksCreateNoConnection(t *testing.T) {
	f := newFixture(t, mcptest.OAuthOptions{})
	for expected, corrupt := range map[string]func(url.Values){
		"was denied":             func(v url.Values) { v.Set("error", "access_denied") },
		`error "invalid_scope"`:  func(v url.Values) { v.Set("error", "invalid_scope") },
		"did not come from":      func(v url.Values) { v.Del("iss") },
		"not come from the":      func(v url.Values) { v.Set("iss", "https://other.example") },
		"sent no code":           func(v url.Values) { v.Del("code") },
		"HTTP 400 invalid_grant": func(v url.Values) { v.Set("code", f.authorizeRequest().Get("code")) },
		"sign-in has expired":    func(url.Values) { f.advanceClock(stateToken.ttl) },
		"unknown": func(v url.Values) {
			v.Set("state", must(f.CreateLink(t.Context(), testPrincipal, f.request))[len(LinkPath):])
		},
	} {
		callbackQuery := f.authorizeRequest()
		corrupt(callbackQuery)
		_, err := f.Complete(t.Context(), 1, callbackQuery)
		assertErrorContains(t, err, expected)
	}
	if actual := must(f.List(t.Context(), 1, "", 10)); len(actual) > 0 {
		t.Errorf("connected %v", actual)
	}
}

func TestOneTimeTokensAreLimitedAndExpire(t *testing.T) {
	f := newFixture(t, mcptest.OAuthOptions{})
	for range maxTokensPerUser + 3 {
		must(f.issueToken(t.Context(), linkToken, 1, "a", f.request))
	}
	for _, expected := range []int{maxTokensPerUser, 0} {
		var actual int
		err := errors.Join(jobtest.RunDue(t, f.DB, f.NewExpiryJob()), f.DB.QueryRow(t.Context(), `SELECT COUNT(*) FROM connection_tickets`).Scan(&actual))
		if err != nil || actual != expected {
			t.Errorf("%d tokens, expected %d: %v", actual, expected, err)
		}
		f.advanceClock(tokenRetention + time.Second)
	}
}

func TestStartReportsWhyServerIsUnsupported(t *testing.T) {
	assertStartFails := func(f *fixture, expected string) {
		t.Helper()
		_, err := f.Start(t.Context(), testPrincipal, f.request, "https://roost.example")
		assertErrorContains(t, err, expected)
	}
	assertStartFails(newFixture(t, mcptest.OAuthOptions{Resource: "https://other.example/mcp"}), "metadata can't be used")
	f := newFixture(t, mcptest.OAuthOptions{ClientID: "only"})
	assertStartFails(f, "redirect URI https://roost.example/v1/connections/callback")
	f.HTTP = must(outbound.New(f.provider.Hosts[:1]))
	assertStartFails(f, "ROOST_ALLOW_HOSTS")
	keyed := mcptest.New(t, mcptest.Options{Key: "secret"})
	f.HTTP, f.request.URL = must(outbound.New([]string{keyed.Host})), keyed.URL+"?hush"
	assertStartFails(f, "does not offer OAuth")
}
