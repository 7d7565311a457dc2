package server_test

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/polltest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

func startSession(c apitest.Client, workspace string) (path string) {
	var started struct{ SessionID string }
	path = "/v1/ws/" + workspace + "/agent/sessions"
	c.Do("POST "+path, `{"prompt":"a private matter"}`).Expect(http.StatusCreated).Decode(&started)
	return path + "/" + started.SessionID
}

func TestDeactivationRevokesCredentialsAndInterruptsTurns(t *testing.T) {
	model := llmtest.New(t, func(llmtest.Request) llmtest.Reply {
		return llmtest.Reply{Text: "never ends", Resume: make(chan struct{})}
	})
	const token = "a token for the scraper"
	s := servertest.Start(t, servertest.WithModel(model), func(c *server.Settings) { c.Operations.MetricsToken = token })
	s.NewWorkspace("team")
	user := s.NewMember("team", adaEmail, account.Owner)
	key := user.NewKey("team", account.ListScopes()...)
	user.Do("POST /v1/ws/team/agents", `{"path":"a","slug":"a","apps":[{"path":"a/app","slug":"app","command":"true","apiScopes":["agents","sessions"]}]}`).
		Expect(http.StatusCreated)
	app := s.AsApp("team", "app")
	app.Do("GET /v1/ws/team/agents", "").Expect(http.StatusOK)
	userSession, adminSession := startSession(user.Client, "team"), startSession(s.Client, "team")
	keySession, appSession := startSession(key, "team"), startSession(app, "team")
	s.Do("PUT /v1/ws/team/files/new/agent.json", `{"onboarding":{"kind":"chat"}}`).Expect(http.StatusCreated)
	s.Do("POST /v1/ws/team/agents", `{"path":"new","slug":"new"}`).Expect(http.StatusCreated)
	var onboarding struct{ SessionID string }
	user.Do("POST /v1/ws/team/agents/new/onboarding-session", "{}").Expect(http.StatusOK).Decode(&onboarding)
	sharedSession := "/v1/ws/team/agent/sessions/" + onboarding.SessionID
	user.Do("POST "+sharedSession+"/messages", `{"prompt":"Hello"}`).Expect(http.StatusOK)
	var streams []io.Reader
	for path, c := range map[string]apitest.Client{userSession: user.Client, keySession: key} {
		stream, err := c.Open("GET "+path+"/events", nil)
		if err != nil {
			t.Fatal(err)
		}
		defer stream.Body.Close()
		streams = append(streams, stream.Body)
	}

	user.Do("POST /v1/users/1/deactivate", "").Expect(http.StatusForbidden)
	s.Do("POST /v1/users/1/deactivate", "").Expect(http.StatusConflict, "last active administrator")
	s.Do("POST /v1/users/9/deactivate", "").Expect(http.StatusNotFound)
	s.Do("POST /v1/users/2/deactivate", "").Expect(http.StatusOK)
	if sent, _ := io.ReadAll(io.MultiReader(streams...)); strings.Contains(string(sent), "interrupted") {
		t.Errorf("a stream stayed open after deactivation: %s", sent)
	}
	s.Do("GET "+sharedSession+"/history", "").Expect(http.StatusOK, "interrupted")
	// A deleted key's session is unreadable, so its turn is visible only in the metric.
	s.Anonymous.WithToken(token).WaitForText("GET /metrics", "\nroost_open_turns 1\n")
	expectUnauthorized := func() {
		for _, c := range []apitest.Client{user.Client, key, app} {
			c.Do("GET /v1/ws/team/agents", "").Expect(http.StatusUnauthorized)
		}
	}
	expectUnauthorized()
	s.Anonymous.Do("POST /api/v1/login", servertest.JSON(object{"username": adaEmail, "password": servertest.Password})).
		Expect(http.StatusForbidden, "deactivated")
	s.Do("GET "+adminSession+"/history", "").Expect(http.StatusOK).ExpectAbsent("interrupted")
	s.Do("DELETE /v1/ws/team/members/me", "").Expect(http.StatusConflict, "needs an owner")

	s.Do("POST /v1/users/2/reactivate", "").Expect(http.StatusOK)
	expectUnauthorized()
	reactivated := servertest.SignIn(t, s.Anonymous, adaEmail)
	s.Do("POST /v1/users/2/reactivate", "").Expect(http.StatusOK)
	reactivated.Do("GET "+userSession+"/history", "").Expect(http.StatusOK, "interrupted")
	s.AsApp("team", "app").Do("GET "+appSession+"/history", "").Expect(http.StatusOK, "interrupted")
}

func TestOwnershipTransferIncludesAgentsButNotSessions(t *testing.T) {
	s := servertest.Start(t, servertest.WithModel(llmtest.New(t, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "Hello."} })))
	s.NewWorkspace("team")
	user, newOwner := s.NewMember("team", adaEmail, account.Owner), s.NewUser("bob@example.com")
	user.Do("POST /v1/workspaces", `{"slug":"alone"}`).Expect(http.StatusCreated)
	user.Do("PUT /v1/ws/ada/files/notes/agent.json", `{"onboarding":{"kind":"chat"}}`).Expect(http.StatusCreated)
	user.Do("POST /v1/ws/ada/agents", `{"path":"notes","slug":"notes"}`).Expect(http.StatusCreated)
	var onboarding struct{ SessionID string }
	user.Do("POST /v1/ws/ada/agents/notes/onboarding-session", "{}").Expect(http.StatusOK).Decode(&onboarding)
	chats := []string{startSession(user.Client, "ada"), "/v1/ws/ada/agent/sessions/" + onboarding.SessionID}
	draft := user.CreateReadyDraft(object{})

	const transferRequest, toBob = "POST /v1/users/2/handover", `{"to":"bob@example.com"}`
	s.Do(transferRequest, toBob).Expect(http.StatusConflict, "deactivated")
	s.Do("POST /v1/users/2/deactivate", "").Expect(http.StatusOK)
	s.Do(transferRequest, `{"to":"ada@example.com"}`).Expect(http.StatusConflict, "is deactivated")
	s.Do(transferRequest, `{"to":"nobody@example.com"}`).Expect(http.StatusNotFound)
	s.Do(transferRequest, toBob).Expect(http.StatusOK, `"ada"`, `"alone"`).ExpectAbsent("team")
	s.Do(transferRequest, toBob).Expect(http.StatusOK, `"workspaces":[]`)

	newOwner.Do("GET /v1/ws/ada", "").Expect(http.StatusOK, "owner", `"personal":false`)
	newOwner.Do("GET /v1/ws/ada/agents/notes/resolved", "").Expect(http.StatusOK)
	s.Do("POST /v1/users/2/reactivate", "").Expect(http.StatusOK)
	reactivated := servertest.SignIn(t, s.Anonymous, adaEmail)
	for _, chat := range chats {
		newOwner.Do("GET "+chat, "").Expect(http.StatusNotFound)
		reactivated.Do("GET "+chat, "").Expect(http.StatusOK)
	}
	if _, err := os.Stat(s.Path("drives", reactivated.Workspace)); err != nil || reactivated.Workspace == "ada" {
		t.Errorf("the new personal workspace is %s: %v", reactivated.Workspace, err)
	}
	polltest.WaitUntil(t, "the files of draft "+draft+" are deleted", func() ([]string, bool) {
		paths := s.ListFiles()
		return paths, !strings.Contains(strings.Join(paths, " "), draft)
	})
}

func TestRecoveryTokenRestoresAdministratorAccess(t *testing.T) {
	s := servertest.Start(t)
	s.NewUser(adaEmail)
	redeemToken := func(token, password string) apitest.Reply {
		return s.Anonymous.Do("POST /v1/recovery", servertest.JSON(object{"token": token, "password": password}))
	}
	s.Settings.Recover = servertest.AdminEmail
	s.Restart(func() {
		settings := s.Settings
		settings.Recover = adaEmail
		if _, err := server.Open(t.Context(), settings, s.Roost().Options); err == nil || !strings.Contains(err.Error(), "no active administrator") {
			t.Fatalf("recovering an ordinary user: %v", err)
		}
	})
	s.AdvanceClock(time.Hour)
	redeemToken(s.Roost().RecoveryToken, "a new password").Expect(http.StatusForbidden)

	s.Restart(nil)
	token := s.Roost().RecoveryToken
	redeemToken(token, "").Expect(http.StatusBadRequest)
	redeemToken(token, "a new password").Expect(http.StatusOK)
	redeemToken(token, "another password").Expect(http.StatusForbidden)
	s.Do("GET /v1/me", "").Expect(http.StatusUnauthorized)
	s.Anonymous.Do("POST /api/v1/login", `{"username":"admin@example.com","password":"a new password"}`).Expect(http.StatusOK)
}
