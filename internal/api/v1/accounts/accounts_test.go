package accounts_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"roost/internal/api/httpx"
	"roost/internal/api/httpx/apitest"
	"roost/internal/api/v1/accounts"
	"roost/internal/auth/account"
	"roost/internal/auth/account/accounttest"
	"roost/internal/platform/db"
	"roost/internal/platform/db/dbtest"
)

const password = accounttest.Password

type fixture struct {
	apitest.Client // unauthenticated
	db             *db.DB
	api            *httpx.API
	accounts       *account.Service
	elapsed        atomic.Int64

	makeDrive func(slug string) error
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{db: dbtest.Open(t), makeDrive: func(string) error { return nil }}
	startTime := time.Now()
	f.accounts = account.New(f.db, account.Config{
		MakeDrive:     func(slug string) error { return f.makeDrive(slug) },
		HashMemoryKiB: 8,
		Now:           func() time.Time { return startTime.Add(time.Duration(f.elapsed.Load())) },
	})
	var err error
	if f.api, err = httpx.New(httpx.Config{TrustedProxies: []string{"127.0.0.1"}}, f.accounts); err != nil {
		t.Fatal(err)
	}
	accounts.Register(f.api, f.accounts, accounts.Config{})
	f.Client = apitest.Serve(t, f.api)
	return f
}

// newFixtureWithUsers returns a fixture with an administrator (user 1) and a regular user (user 2), both signed in.
func newFixtureWithUsers(t *testing.T) (f *fixture, admin, ada apitest.Client) {
	f = newFixture(t)
	accounttest.CreateAdmin(t, f.db, "admin@example.com")
	accounttest.CreateUser(t, f.db, "ada@example.com")
	return f, f.signIn("admin@example.com", password), f.signIn("ada@example.com", password)
}

func (f *fixture) advanceClock(d time.Duration) { f.elapsed.Add(int64(d)) }

func postLogin(c apitest.Client, email, password string) apitest.Reply {
	return c.Do("POST /api/v1/login", fmt.Sprintf(`{"username":%q,"password":%q}`, email, password))
}

func (f *fixture) signIn(email, password string) apitest.Client {
	var response struct{ Token string }
	postLogin(f.Client, email, password).Expect(200).Decode(&response)
	return f.WithToken(response.Token)
}

// countStatuses sends n concurrent requests and counts the responses by status.
func countStatuses(n int, sendRequest func(i int) apitest.Reply) map[int]int {
	replies := make([]apitest.Reply, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { replies[i] = sendRequest(i) })
	}
	wg.Wait()
	counts := map[int]int{}
	for _, reply := range replies {
		counts[reply.Status]++
	}
	return counts
}

func TestEveryRouteRejectsUnauthorizedCallers(t *testing.T) {
	f, _, ada := newFixtureWithUsers(t)
	publicPaths := []string{
		"/healthz", "/openapi.json", "/setup", "/v1/setup", "/api/v1/login", "/v1/invitations/preview", "/v1/invitations/sign-up",
		"/v1/recovery", "/v1/sso/start", "/v1/sso/callback", "/v1/sso/problems/{problem}",
	}
	for _, r := range f.api.Routes() {
		request := r.Method + " " + strings.ReplaceAll(r.Path, "{id}", "1")
		if !slices.Contains(publicPaths, r.Path) {
			f.Do(request, "{}").Expect(401, "Authentication required.")
		}
		if strings.HasPrefix(r.Path, "/v1/users") {
			ada.Do(request, `{"email":"new@example.com","password":"long enough"}`).Expect(403)
		}
	}
}

func TestSignInAndOut(t *testing.T) {
	f, _, otherDevice := newFixtureWithUsers(t)
	reply := postLogin(f.Client, " ADA@Example.com", password).Expect(200, `{"user_id":2,"token":"`)
	cookie, err := http.ParseSetCookie(reply.Header.Get("Set-Cookie"))
	if err != nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure {
		t.Fatalf("cookie %v, error %v", cookie, err)
	}
	browser := f.WithHeader("Cookie", cookie.Name+"="+cookie.Value)
	browser.Do("GET /v1/whoami", "").ExpectAbsent("admin@").Expect(200,
		`"user":{"id":2,"email":"ada@example.com","name":"","admin":false}`,
		`"slug":"ada","name":"ada","role":"owner","personal":true}]`)

	browser.Do("POST /api/v1/logout", "").Expect(200).
		ExpectHeader("Set-Cookie", "roost_session=; Path=/; Max-Age=0; HttpOnly; SameSite=Lax")
	f.WithToken(cookie.Value).Do("GET /v1/whoami", "").Expect(401)

	f.advanceClock(30*24*time.Hour - time.Second)
	otherDevice.Do("GET /v1/whoami", "").Expect(200)
	f.advanceClock(time.Second)
	otherDevice.Do("GET /v1/whoami", "").Expect(401)
}

func TestFailedSignInsAreRateLimited(t *testing.T) {
	f, _, _ := newFixtureWithUsers(t)
	for _, email := range []string{"ada@example.com", "nobody@example.com", "not an email"} {
		for range 10 {
			postLogin(f.Client, email, "wrong").Expect(401, `{"error":"Wrong email or password."}`).ExpectHeader("Set-Cookie", "")
		}
		postLogin(f.Client, strings.ToUpper(email), password).Expect(429).ExpectHeader("Retry-After", "60")
	}
	postLogin(f.Client, "admin@example.com", password).Expect(200)
	postLogin(f.WithHeader("X-Forwarded-For", "192.0.2.1"), "ada@example.com", password).Expect(200)
	f.advanceClock(time.Minute)
	postLogin(f.Client, "ada@example.com", password).Expect(200)
}

func TestConcurrentSignInsCountOnlyFailures(t *testing.T) {
	f, _, _ := newFixtureWithUsers(t)
	if counts := countStatuses(30, func(int) apitest.Reply { return postLogin(f.Client, "ada@example.com", password) }); counts[200] != 30 {
		t.Errorf("correct passwords: %v", counts)
	}
	// Many addresses in one network. The second hashing slot may allow one extra attempt.
	counts := countStatuses(30, func(i int) apitest.Reply {
		return postLogin(f.WithHeader("X-Forwarded-For", fmt.Sprintf("2001:db8::%d", i)), "ada@example.com", "wrong")
	})
	if counts[401] > 11 || counts[401]+counts[429] != 30 {
		t.Errorf("wrong passwords: %v", counts)
	}
}

func TestFailedSignInsFromManyNetworksAreRateLimited(t *testing.T) {
	f, _, _ := newFixtureWithUsers(t)
	for i := range 100 {
		postLogin(f.WithHeader("X-Forwarded-For", fmt.Sprint("192.0.2.", i)), "ada@example.com", "wrong").Expect(401)
	}
	postLogin(f.WithHeader("X-Forwarded-For", "192.0.2.200"), "ada@example.com", "wrong").Expect(429).ExpectHeader("Retry-After", "15")
}

func TestChangePassword(t *testing.T) {
	f, admin, ada := newFixtureWithUsers(t)
	otherDevice := f.signIn("ada@example.com", password)
	changePassword := func(current, next string) apitest.Reply {
		return ada.Do("POST /v1/me/password", fmt.Sprintf(`{"currentPassword":%q,"newPassword":%q}`, current, next))
	}
	changePassword("wrong", "a new password").Expect(403, "currentPassword")
	changePassword(password, "short").Expect(400, "newPassword")
	otherDevice.Do("GET /v1/whoami", "").Expect(200)

	changePassword(password, "a new password").Expect(200)
	ada.Do("GET /v1/whoami", "").Expect(200)
	admin.Do("GET /v1/whoami", "").Expect(200)
	otherDevice.Do("GET /v1/whoami", "").Expect(401)
	postLogin(f.Client, "ada@example.com", "a new password").Expect(200)
	for range 9 {
		postLogin(f.Client, "ada@example.com", password).Expect(401)
	}
	changePassword("wrong", "a new password").Expect(429)
}

func TestResetPassword(t *testing.T) {
	f, admin, ada := newFixtureWithUsers(t)
	admin.Do("POST /v1/users/99/password", `{"password":"a new password"}`).Expect(404)
	admin.Do("POST /v1/users/99999999999/password", `{"password":"a new password"}`).Expect(404)
	admin.Do("POST /v1/users/2/password", `{"password":"short"}`).Expect(400)
	ada.Do("GET /v1/whoami", "").Expect(200)

	admin.Do("POST /v1/users/2/password", `{"password":"a new password"}`).Expect(200)
	ada.Do("GET /v1/whoami", "").Expect(401)
	admin.Do("GET /v1/whoami", "").Expect(200)
	postLogin(f.Client, "ada@example.com", password).Expect(401)
	postLogin(f.Client, "ada@example.com", "a new password").Expect(200)
}

func TestCreateAndListUsers(t *testing.T) {
	f, admin, _ := newFixtureWithUsers(t)
	createUser := func(fields string) apitest.Reply {
		return admin.Do("POST /v1/users", `{"password":"long enough",`+fields+`}`).ExpectAbsent("long enough")
	}
	createUser(`"email":"ADA@example.com"`).Expect(409, `"conflict"`)
	createUser(`"email":"Bo <bo@example.com>"`).Expect(400, "'email'")
	createUser(`"email":"bo@example.com","name":"two\nlines"`).Expect(400, "'name'")
	createUser(`"email":"Bo@example.com","name":"Bo"`).
		Expect(201, `{"user":{"id":3,"email":"bo@example.com","name":"Bo","admin":false}}`)
	createUser(`"email":"cy@example.com","admin":true`).Expect(201)

	f.signIn("bo@example.com", "long enough").Do("GET /v1/users", "").Expect(403)
	cy := f.signIn("cy@example.com", "long enough")
	cy.Do("GET /v1/users?limit=2", "").Expect(200, "admin@", "ada@", `"nextCursor":"2"`).ExpectAbsent("bo@")
	cy.Do("GET /v1/users?limit=2&cursor=2", "").Expect(200, "bo@", "cy@", `"nextCursor":null`).ExpectAbsent("ada@")
	cy.Do("GET /v1/users?cursor=4", "").Expect(200, `"items":[]`)
	cy.Do("GET /v1/users?limit=0", "").Expect(400, "'limit'")
}

func TestSetup(t *testing.T) {
	f := newFixture(t)
	postSetup := func(token, email string) apitest.Reply {
		return f.Do("POST /v1/setup", fmt.Sprintf(`{"token":%q,"email":%q,"password":%q}`, token, email, password))
	}
	f.Do("GET /v1/setup", "").Expect(200, `{"needed":true}`)
	postSetup("", "a@example.com").Expect(403)
	supersededToken, _ := f.accounts.Bootstrap(t.Context(), "", "")
	token, err := f.accounts.Bootstrap(t.Context(), "", "")
	if err != nil {
		t.Fatal(err)
	}
	postSetup(supersededToken, "a@example.com").Expect(403)
	postSetup(token, "not an email").Expect(400)

	var createdAdmin struct{ Token string }
	counts := countStatuses(20, func(i int) apitest.Reply {
		reply := postSetup(token, fmt.Sprintf("admin%d@example.com", i))
		if reply.Status == http.StatusCreated {
			reply.Decode(&createdAdmin)
		}
		return reply
	})
	if counts[201] != 1 || counts[409] != 19 {
		t.Fatalf("statuses: %v", counts)
	}
	f.WithToken(createdAdmin.Token).Do("GET /v1/users", "").Expect(200, `"admin":true`).ExpectAbsent(`"id":2`)
	f.Do("GET /v1/setup", "").Expect(200, `{"needed":false}`)
	f.WithToken("not a token").Do("GET /v1/setup", "").Expect(200, `{"needed":false}`)
	f.WithToken(createdAdmin.Token).Do("GET /v1/setup", "").Expect(200, `"signedIn":{"user":{"id":1`, `"personal":true`)
}
