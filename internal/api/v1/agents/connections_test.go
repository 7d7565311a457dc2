package agents_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
	"roost/internal/tool/mcp/mcptest"
)

const connectRequest = "POST /v1/ws/team/integrations/connect"

// generateOAuthReply calls the MCP tool if it is offered, or connect_integration otherwise or when asked to reconnect, and
// echoes the result. With neither tool, it echoes the last message.
func generateOAuthReply(r llmtest.Request) llmtest.Reply {
	calls := []llm.ToolCall{
		{Name: "notes__echo", Arguments: `{"message":"hi"}`}, {Name: "connect_integration", Arguments: `{"integration":"notes"}`},
	}
	if results := r.LastMessage().Results; len(results) > 0 && strings.Contains(results[0].Output, "connect it again") {
		calls = calls[1:]
	} else if len(results) > 0 {
		return llmtest.Reply{Text: results[0].Output}
	}
	for _, call := range calls {
		if slices.ContainsFunc(r.Tools, func(t llm.Tool) bool { return t.Name == call.Name }) {
			return llmtest.Reply{Calls: []llm.ToolCall{call}}
		}
	}
	return llmtest.Reply{Text: r.LastMessage().Text}
}

type oauthFixture struct {
	fixture
	provider *mcptest.OAuth
}

// newOAuthFixture creates the agent "notes", with an MCP server of the same name, in the workspace "team".
func newOAuthFixture(t *testing.T, options mcptest.OAuthOptions) oauthFixture {
	provider := mcptest.NewOAuth(t, options)
	s := newFixture(t, servertest.WithModel(llmtest.New(t, generateOAuthReply)), servertest.WithAllowedHosts(provider.Hosts...))
	notes := object{"url": provider.URL + "?key=hush"}
	if options.ClientID != "" {
		notes["oauth"] = object{"clientId": options.ClientID}
	}
	s.Do("PUT /v1/ws/team/files/notes/AGENTS.md", "Keep notes.")
	s.Do("PUT /v1/ws/team/files/notes/agent.json", servertest.JSON(object{"mcpServers": object{"notes": notes}}))
	s.registerAgent("notes")
	return oauthFixture{s, provider}
}

func sendPrompt(c apitest.Client) apitest.Reply {
	return c.Do("POST /v1/ws/team/agent/sessions/wait", `{"prompt":"Hello","cwd":"notes"}`)
}

func (f oauthFixture) extractConnectLink(text string) string {
	f.t.Helper()
	link := regexp.MustCompile(`\[Connect notes\]\((/connect/\w+)\)`).FindStringSubmatch(text)
	if link == nil {
		f.t.Fatalf("no link in %s", text)
	}
	return link[1]
}

// getRedirect requests address and returns the Location of the 303 response.
func (f oauthFixture) getRedirect(c apitest.Client, address string) string {
	f.t.Helper()
	return c.WithoutRedirects().Do("GET "+address, "").Expect(http.StatusSeeOther).Header.Get("Location")
}

func (f oauthFixture) completeOAuthFlow(c apitest.Client, link, subject string) string {
	f.t.Helper()
	return f.getRedirect(c, f.provider.Authorize(f.getRedirect(c, link), subject).RequestURI())
}

func (f oauthFixture) expectConnectionError(address string, texts ...string) apitest.Reply {
	f.t.Helper()
	return f.Do("GET /v1/connections/problems/"+strings.TrimPrefix(address, "/connections?problem="), "").Expect(200, texts...)
}

func (f oauthFixture) authorizeAtProvider(c apitest.Client, subject string) (callback string) {
	f.t.Helper()
	var started struct{ AuthorizeURL string }
	c.Do(connectRequest, `{"agent":"notes","integration":"notes","redirectTo":"/w/team?a=b"}`).Expect(200).ExpectAbsent("hush").Decode(&started)
	return f.provider.Authorize(started.AuthorizeURL, subject).RequestURI()
}

func TestConnectionsFromChatArePerUser(t *testing.T) {
	f := newOAuthFixture(t, mcptest.OAuthOptions{})
	ada := f.NewMember("team", "ada@example.com", account.Viewer)
	var chat struct{ SessionID string }
	first := sendPrompt(ada.Client).Expect(200)
	first.Decode(&chat)
	link := f.extractConnectLink(first.Body)
	f.expectConnectionError(f.getRedirect(f.Client, link), "belongs to someone else").ExpectAbsent(chat.SessionID)
	if location := f.completeOAuthFlow(ada.Client, link, "ada"); location != "/w/team/s/"+chat.SessionID {
		t.Errorf("returned to %s", location)
	}
	sendPrompt(ada.Client).Expect(200, "Echo: hi")
	f.completeOAuthFlow(f.Client, f.extractConnectLink(sendPrompt(f.Client).Body), "admin")

	f.Restart(nil)
	personalKey, key := ada.NewPersonalKey("team", account.ScopeSessions), ada.NewKey("team", account.ScopeSessions, account.ScopeIntegrations)
	for i, c := range []apitest.Client{ada.Client, f.Client, personalKey} {
		if sendPrompt(c).Expect(200, "Echo: hi"); f.provider.LastCaller() != []string{"ada", "admin", "ada"}[i] {
			t.Errorf("call %d was made as %s", i, f.provider.LastCaller())
		}
	}
	sendPrompt(key).Expect(200, "belongs to a person").ExpectAbsent("Echo")
	key.Do(connectRequest, `{"agent":"notes","integration":"notes"}`).Expect(403, "belongs to a person")
	f.Do("POST /v1/ws/team/agents", `{"path":"notes","slug":"notes",
		"apps":[{"path":"notes/web","slug":"web","command":"true","apiScopes":["sessions","integrations"]}]}`).Expect(200)
	app := f.AsApp("team", "web") // the user who registered it is connected
	sendPrompt(app).Expect(200, "belongs to a person").ExpectAbsent("Echo").ExpectAbsent("/connect/")
	app.Do(connectRequest, `{"agent":"notes","integration":"notes"}`).Expect(403, "belongs to a person")
	f.expectConnectionError(f.getRedirect(app, link), "not signed in")
	for _, token := range f.provider.ListValidTokens() {
		if files := f.FindFilesContaining(token); len(files) > 0 {
			t.Errorf("a token is in %v", files)
		}
	}

	var list struct{ Items []struct{ ID string } }
	ada.Do("GET /v1/connections", "").Expect(200, `"status":"connected"`, `"agent":"notes"`).ExpectAbsent("hush").Decode(&list)
	f.Do("DELETE /v1/connections/"+list.Items[0].ID, "").Expect(404)
	ada.Do("DELETE /v1/connections/"+list.Items[0].ID, "").Expect(204)
	f.extractConnectLink(sendPrompt(ada.Client).Body)
	if remaining := f.provider.ListValidTokens(); len(remaining) != 2 {
		t.Errorf("the provider has %d valid tokens, expected only the administrator's two", len(remaining))
	}
}

func TestTokensRefreshAndRevokedOrInsufficientGrantRequiresReconnect(t *testing.T) {
	f := newOAuthFixture(t, mcptest.OAuthOptions{})
	f.getRedirect(f.Client, f.authorizeAtProvider(f.Client, "admin"))
	for i, expireToken := range []func(){func() {}, f.provider.ExpireAccessTokens, func() { f.AdvanceClock(time.Hour) }} {
		expireToken()
		if sendPrompt(f.Client).Expect(200, "Echo: hi"); f.provider.GetRefreshCount() != i || len(f.provider.Calls()) != i+1 {
			t.Errorf("turn %d: %d refreshes and the calls %v", i, f.provider.GetRefreshCount(), f.provider.Calls())
		}
	}
	f.provider.RevokeGrants()
	link := f.extractConnectLink(sendPrompt(f.Client).Body)
	f.Do("GET /v1/connections", "").Expect(200, `"status":"ended"`)
	f.completeOAuthFlow(f.Client, link, "admin")
	sendPrompt(f.Client).Expect(200, "Echo: hi")

	f.provider.RequireScope("write")
	link = f.extractConnectLink(sendPrompt(f.Client).Body)
	f.Do("GET /v1/connections", "").Expect(200, `"status":"connected"`)
	f.completeOAuthFlow(f.Client, link, "admin")
	sendPrompt(f.Client).Expect(200, "Echo: hi")
}

func TestCallbackIsSingleUseAndBoundToUser(t *testing.T) {
	f := newOAuthFixture(t, mcptest.OAuthOptions{})
	ada := f.NewMember("team", "ada@example.com", account.Viewer)
	key := ada.NewPersonalKey("team", account.ScopeIntegrations)
	callback := f.authorizeAtProvider(key, "ada")
	f.expectConnectionError(f.getRedirect(f.Anonymous, callback), "not signed in")
	f.expectConnectionError(f.getRedirect(key, callback), "not signed in")
	f.expectConnectionError(f.getRedirect(f.Client, callback), "belongs to someone else")
	f.Restart(nil)
	if location := f.getRedirect(ada.Client, callback); location != "/w/team?a=b" {
		t.Errorf("returned to %s", location)
	}
	f.expectConnectionError(f.getRedirect(ada.Client, callback), "used already", `"redirectTo":"/w/team?a=b"`)
	f.Do("GET /v1/connections", "").Expect(200, `"items":[]`)
	f.Do("GET /v1/connections/problems/made-up", "").Expect(404)

	ada.Do("DELETE /v1/ws/team/members/me", "")
	ada.Do("GET /v1/connections", "").Expect(200, `"integration":"notes"`).ExpectAbsent("team")

	f.Do(connectRequest, `{"agent":"notes","integration":"notes","redirectTo":"//x.example"}`).Expect(400, "redirectTo")
	f.Do(connectRequest, `{"agent":"nobody","integration":"notes"}`).Expect(404, "Agent not found")
	f.Do(connectRequest, `{"agent":"notes","integration":"mail"}`).Expect(404, "no MCP server")
	f.Do("PUT /v1/ws/team/agents/notes/mcp-servers/notes/key", `{"key":"a shared key"}`)
	f.Do(connectRequest, `{"agent":"notes","integration":"notes"}`).Expect(409, "has an API key")
}

func TestPreregisteredClientUsesKeyAsClientSecret(t *testing.T) {
	f := newOAuthFixture(t, mcptest.OAuthOptions{ClientID: "roost", ClientSecret: "right"})
	const setKey = "PUT /v1/ws/team/agents/notes/mcp-servers/notes/key"
	f.Do(setKey, `{"key":"wrong"}`)
	f.expectConnectionError(f.getRedirect(f.Client, f.authorizeAtProvider(f.Client, "admin")), "invalid_client").ExpectAbsent("Basic")
	f.Do(setKey, `{"key":"right"}`)
	f.completeOAuthFlow(f.Client, f.extractConnectLink(sendPrompt(f.Client).Body), "admin")
	f.AdvanceClock(time.Hour)
	sendPrompt(f.Client).Expect(200, "Echo: hi")
}

func TestDraftBecomesReadyAndConnectsFromChat(t *testing.T) {
	f := newOAuthFixture(t, mcptest.OAuthOptions{})
	f.getRedirect(f.Client, f.authorizeAtProvider(f.Client, "admin")) // connects another agent, so the draft cannot use it
	id := f.CreateReadyDraft(object{"mcp_config_plain": []object{{"type": "http", "name": "notes", "url": f.provider.URL}}})
	if location := f.completeOAuthFlow(f.Client, f.extractConnectLink(f.Ask(id, "Hello").Output), "admin"); location != "/drafts/"+id {
		t.Errorf("returned to %s", location)
	}
	if actual := f.Ask(id, "Again").Output; actual != "Echo: hi" {
		t.Errorf("got %q", actual)
	}
	f.Do("POST /v1/ws/"+f.Workspace+"/integrations/connect", servertest.JSON(object{"agent": id, "integration": "notes"})).Expect(200)
}

func TestOwnershipTransferExcludesConnections(t *testing.T) {
	f := newOAuthFixture(t, mcptest.OAuthOptions{})
	ada, newOwner := f.NewMember("team", "ada@example.com", account.Owner), f.NewUser("bob@example.com")
	f.getRedirect(ada.Client, f.authorizeAtProvider(ada.Client, "ada"))
	sendPrompt(ada.Client).Expect(200, "Echo: hi")
	f.Do("DELETE /v1/ws/team/members/me", "").Expect(200)

	f.Do("POST /v1/users/2/deactivate", "").Expect(200)
	f.Do("POST /v1/users/2/handover", `{"to":"bob@example.com"}`).Expect(200, `"team"`)
	newOwner.Do("GET /v1/connections", "").Expect(200, `"items":[]`)
	f.extractConnectLink(sendPrompt(newOwner.Client).Expect(200).ExpectAbsent("Echo").Body)
}
