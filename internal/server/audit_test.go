package server_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/audit"
	"roost/internal/platform/polltest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

type auditEntry struct {
	ID, Action, Workspace, Address, RequestID string
	Actor                                     struct{ Kind, Name, Email string }
	Target                                    struct{ Name string }
	Details                                   map[string]string
	Times                                     int
}

// String formats the fields that tests compare: actor kind, email local part, action, workspace, target and details.
func (e auditEntry) String() string {
	localPart, _, _ := strings.Cut(e.Actor.Email, "@")
	return fmt.Sprintf("%s:%s %s [%s] %s %v", e.Actor.Kind, localPart, e.Action, e.Workspace, e.Target.Name, e.Details)
}

// readAudit follows the cursor, and returns the entries oldest first.
func readAudit(c apitest.Client, path string) (entries []auditEntry) {
	for cursor := new(""); cursor != nil; {
		var page struct {
			Items      []auditEntry
			NextCursor *string
		}
		c.Do("GET "+path+"&cursor="+*cursor, "").Expect(200).Decode(&page)
		entries, cursor = append(entries, page.Items...), page.NextCursor
	}
	slices.Reverse(entries)
	return entries
}

// auditFixture checks what each step adds to the audit log.
type auditFixture struct {
	*servertest.Server
	t            *testing.T
	checkedCount int
}

// newAuditFixture starts a server with the workspace "team" and the agent "desk", whose model turns "!call NAME ARGUMENTS"
// into a tool call.
func newAuditFixture(t *testing.T, options ...servertest.Option) *auditFixture {
	t.Parallel()
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		if _, call, found := strings.Cut(r.LastMessage().Text, "!call "); found {
			name, arguments, _ := strings.Cut(call, " ")
			return llmtest.Reply{Calls: []llm.ToolCall{{Name: name, Arguments: arguments}}}
		}
		return llmtest.Reply{Text: "Done."}
	})
	x := &auditFixture{Server: servertest.Start(t, append(options, servertest.WithModel(model))...), t: t}
	x.NewWorkspace("team")
	x.Do("PUT /v1/ws/team/files/desk/AGENTS.md", "Be brief.")
	x.Do("POST /v1/ws/team/agents", `{"path":"desk","slug":"desk"}`).Expect(201)
	x.expectEntries("server: user.created [] admin@example.com map[admin:true]", "person:admin sign_in.succeeded", "workspace.created [team] team")
	return x
}

// expectEntries checks that each entry added since the last call contains the corresponding text in expected.
func (x *auditFixture) expectEntries(expected ...string) []auditEntry {
	x.t.Helper()
	entries := readAudit(x.Client, "/v1/audit?limit=200")
	actual := entries[x.checkedCount:]
	if x.checkedCount = len(entries); !slices.EqualFunc(actual, expected, func(e auditEntry, text string) bool { return strings.Contains(e.String(), text) }) {
		x.t.Errorf("new audit entries = %q, expected %q", actual, expected)
	}
	return actual
}

// expectLoggedOnce sends request twice, and expects exactly one new entry.
func (x *auditFixture) expectLoggedOnce(c apitest.Client, request, body, expected string) apitest.Reply {
	x.t.Helper()
	first := c.Do(request, body)
	c.Do(request, body)
	if actual := x.expectEntries(expected); len(actual) == 0 {
		x.t.Errorf("%s: %d %s", request, first.Status, first.Body)
	} else if actual[0].RequestID != first.Header.Get("X-Request-Id") || actual[0].Address != "127.0.0.1" {
		x.t.Errorf("%s: recorded from %s as request %q", request, actual[0].Address, actual[0].RequestID)
	}
	return first
}

func TestAuditOfUsersAndKeys(t *testing.T) {
	x := newAuditFixture(t)
	bo := x.NewUser("bo@example.com")
	x.expectEntries("person:admin user.created [] bo@example.com map[admin:false]", "person:bo sign_in.succeeded [] bo@example.com map[method:password]")
	member, user := fmt.Sprint("/v1/ws/team/members/", bo.ID), fmt.Sprint("POST /v1/users/", bo.ID)
	x.expectLoggedOnce(x.Client, "POST /v1/ws/team/members", `{"email":"bo@example.com","role":"viewer"}`, "member.added [team] bo@example.com map[role:viewer]")

	var created struct {
		ID, Key, URL string
		Invitation   struct{ ID string }
	}
	x.Do("POST /v1/ws/team/keys", `{"name":"ci","scopes":["members"]}`).Expect(201).Decode(&created)
	x.expectEntries("person:admin key.created [team] ci map[personal:false scopes:members]")
	x.expectLoggedOnce(x.WithToken(created.Key), "PATCH "+member, `{"role":"editor"}`, "key:admin member.role_changed [team] bo@example.com map[from:viewer role:editor]")
	x.expectLoggedOnce(x.Client, "DELETE /v1/ws/team/keys/"+created.ID, "", "key.revoked [team] ci")
	x.Do(fmt.Sprint("PATCH /v1/ws/team/members/", x.ID), `{"role":"viewer"}`).Expect(409) // recorded, then rolled back
	x.expectLoggedOnce(bo.Client, "DELETE /v1/ws/team/members/me", "", "person:bo member.removed [team] bo@example.com map[role:editor]")

	x.Do("POST /v1/ws/team/invitations", `{"role":"viewer"}`).Expect(201).Decode(&created)
	x.expectEntries("invitation.created [team]  map[role:viewer]")
	x.expectLoggedOnce(x.Client, "DELETE /v1/ws/team/invitations/"+created.Invitation.ID, "", "invitation.revoked")
	x.Do("POST /v1/ws/team/invitations", `{"role":"editor","email":"cy@example.com"}`).Expect(201).Decode(&created)
	_, token, _ := strings.Cut(created.URL, "#")
	x.Anonymous.Do("POST /v1/invitations/sign-up", servertest.JSON(servertest.Object{"token": token, "password": servertest.Password})).Expect(201)
	x.expectEntries("person:admin invitation.created [team] cy@", "person:cy user.created", "person:cy member.added [team] cy@example.com map[invitation:"+created.Invitation.ID, "person:cy sign_in.succeeded")

	x.expectLoggedOnce(bo.Client, "PATCH /v1/me", `{"name":"Bo"}`, "user.renamed")
	bo.Do("POST /v1/workspaces", `{"slug":"lab"}`).Expect(201)
	x.expectEntries("person:bo workspace.created [lab]")
	x.expectLoggedOnce(bo.Client, "POST /api/v1/logout", "", "person:bo sign_in.ended")
	x.Do(user+"/password", `{"password":"another long one"}`)
	x.expectEntries("person:admin user.password_changed [] bo@example.com map[]")
	x.expectLoggedOnce(x.Client, user+"/deactivate", "", "person:admin user.deactivated [] bo@example.com")
	x.Anonymous.Do("POST /api/v1/login", `{"username":"bo@example.com","password":"another long one"}`).Expect(403)
	x.expectEntries("anonymous: sign_in.failed [] bo@example.com map[method:password reason:deactivated]")
	x.expectLoggedOnce(x.Client, user+"/handover", `{"to":"cy@example.com"}`, "workspace.handed_over [lab] lab map[from:bo@example.com to:cy@example.com]")
	x.expectLoggedOnce(x.Client, user+"/reactivate", "", "user.reactivated")
	x.Do("GET /v1/audit?limit=200", "").Expect(200).ExpectAbsent("roost_").ExpectAbsent("long one")
}

func TestAuditOfProviders(t *testing.T) {
	t.Parallel()
	x := &auditFixture{Server: servertest.Start(t), t: t, checkedCount: 2}
	const provider = "/v1/admin/providers"
	x.expectLoggedOnce(x.Client, "POST "+provider, `{"name":"gate","kind":"compatible","baseUrl":"https://gate.invalid/hush/v1","key":"hush-1"}`,
		"provider.added [] gate map[host:gate.invalid key:set kind:compatible]")
	x.expectLoggedOnce(x.Client, "PUT "+provider+"/gate", `{"name":"gate","kind":"compatible","baseUrl":"https://gate.invalid/hush/v1","key":"hush-2"}`,
		"provider.changed [] gate map[key:set]")
	x.expectLoggedOnce(x.Client, "POST "+provider+"/gate/default", "", "provider.made_default [] gate")
	x.expectLoggedOnce(x.Client, "DELETE "+provider+"/gate", "", "provider.removed [] gate")
	x.Do("GET /v1/audit", "").Expect(200).ExpectAbsent("hush")
}

func TestAuditOfFailedSignIns(t *testing.T) {
	x := newAuditFixture(t)
	for _, name := range []string{"hunter2-typed-here", "hunter2@looks.like", "Admin@example.com", "admin@example.com", ""} {
		x.Anonymous.Do("POST /api/v1/login", servertest.JSON(servertest.Object{"username": name + " ", "password": "hunter2"})).Expect(401)
	}
	actual := x.expectEntries("anonymous: sign_in.failed []  map[", "anonymous: sign_in.failed [] admin@example.com")
	if len(actual) == 2 && (actual[0].Times != 3 || actual[1].Times != 2) {
		t.Errorf("counted %d and %d attempts, expected 3 and 2", actual[0].Times, actual[1].Times)
	}
	x.Do("GET /v1/audit", "").ExpectAbsent("hunter2")
}

func TestAuditOfSingleSignOn(t *testing.T) {
	t.Parallel()
	r := newSSOFixture(t, func(c *server.SignOn) {
		c.SignUp, c.Groups = "groups", []string{"leads=team:editor", "staff=team:viewer"}
	})
	r.NewWorkspace("team")
	x := &auditFixture{Server: r.Server, t: t, checkedCount: 3}
	signInWithGroups := func(groups ...string) signInResult { return r.signIn(adaEmail, object{"groups": groups}) }
	signInWithGroups().expectRejected("has no account")
	x.expectEntries("anonymous: sign_in.failed []  map[method:single sign-on reason:not admitted]")
	signInWithGroups("staff").expectSignedIn()
	x.expectEntries("person:ada user.created", "user.linked", "map[method:single sign-on]", "member.added [team] ada@example.com map[role:viewer via:group]")
	signInWithGroups("leads").expectSignedIn()
	x.expectEntries("sign_in.succeeded", "member.role_changed [team] ada@example.com map[from:viewer role:editor via:group]")
	signInWithGroups().expectSignedIn()
	x.expectEntries("sign_in.succeeded", "member.removed [team] ada@example.com map[role:editor via:group]")
	x.expectLoggedOnce(x.Client, "DELETE /v1/users/2/sign-on", "", "person:admin user.sign_on_reset [] ada@example.com")
}

func TestAuditOfSharesAndListings(t *testing.T) {
	x := newAuditFixture(t)
	bo := x.NewUser("bo@example.com")
	x.expectEntries("user.created", "sign_in")
	var me struct{ Workspaces []struct{ ID string } }
	bo.Do("GET /v1/whoami", "").Decode(&me)
	var created struct {
		Share   struct{ ID string }
		Listing struct {
			ID string `json:"_id"`
		}
	}
	const offer = `{"path":"desk","toEmail":"bo@example.com"}`
	x.expectLoggedOnce(x.Client, "POST /v1/ws/team/shares", offer, "share.offered [team] desk map[to:bo@example.com]").Decode(&created)
	x.expectLoggedOnce(bo.Client, "POST /v1/share-requests/"+created.Share.ID+"/decline", "", "person:bo share.declined [team] desk")
	x.expectLoggedOnce(x.Client, "POST /v1/ws/team/shares", offer, "share.offered").Decode(&created)
	bo.Do("POST /v1/share-requests/"+created.Share.ID+"/accept", `{"mountPath":"desk","toWorkspaceId":"`+me.Workspaces[0].ID+`"}`)
	x.expectEntries("person:bo share.accepted [team] desk", "person:bo subscription.created [bo] desk")

	var replicas struct{ Items []struct{ ID string } }
	bo.Do("GET /v1/ws/bo/replicas", "").Expect(200).Decode(&replicas)
	replica := "/v1/ws/bo/replicas/" + replicas.Items[0].ID
	x.Do("PUT /v1/ws/team/files/desk/AGENTS.md", "Be kind.")
	bo.WaitForText("GET "+replica+"/update", "AGENTS.md")
	x.expectLoggedOnce(bo.Client, "POST "+replica+"/acknowledge", "", "person:bo subscription.acknowledged [bo] desk")
	x.expectLoggedOnce(x.Client, "DELETE /v1/ws/team/shares/"+created.Share.ID, "", "share.revoked [team] desk")
	x.expectLoggedOnce(bo.Client, "DELETE "+replica, "", "subscription.deleted [bo] desk")

	x.expectLoggedOnce(x.Client, "POST /v1/ws/team/listings", `{"agentSlug":"desk","title":"Front"}`, "listing.published [team] Front map[agent:desk]").Decode(&created)
	listing := created.Listing.ID
	x.expectLoggedOnce(bo.Client, "POST /v1/ws/bo/marketplace/subscriptions", `{"listingId":"`+listing+`","path":"front"}`, "subscription.created [bo] front")
	bo.Do("GET /v1/ws/bo/replicas", "").Decode(&replicas)
	x.expectLoggedOnce(bo.Client, "POST /v1/ws/bo/replicas/"+replicas.Items[0].ID+"/detach", "", "subscription.detached [bo] front")
	x.expectLoggedOnce(bo.Client, "POST /v1/ws/bo/marketplace/subscriptions/clone", `{"listingId":"`+listing+`","path":"copy"}`, "subscription.cloned [bo] copy")
	x.expectLoggedOnce(x.Client, "POST /v1/marketplace/"+listing+"/quarantined", `{"quarantined":true}`, "listing.quarantined [team] Front")
	x.expectLoggedOnce(x.Client, "POST /v1/marketplace/"+listing+"/quarantined", `{"quarantined":false}`, "listing.released [team] Front")
	x.expectLoggedOnce(x.Client, "DELETE /v1/ws/team/listings/"+listing, "", "listing.removed [team] Front")
}

func TestAuditOfOnboardingAndApprovals(t *testing.T) {
	x := newAuditFixture(t)
	x.NewMember("team", "bo@example.com", account.Viewer) // so that writing a file needs approval
	x.expectEntries("user.created", "sign_in", "member.added")
	const sessions = "POST /v1/ws/team/agent/sessions/"
	sendMessage := func(request, text string) apitest.Reply {
		return x.Do(request, servertest.JSON(servertest.Object{"prompt": text, "cwd": "desk"})).Expect(200)
	}
	var session struct{ SessionID string }
	for answer, action := range map[bool]string{true: "approval.granted", false: "approval.denied"} {
		sendMessage(sessions+"wait", `!call write_file {"path":"notes.md","content":"private words"}`).Decode(&session)
		x.expectLoggedOnce(x.Client, sessions+session.SessionID+"/answer", fmt.Sprintf(`{"approve":%t}`, answer),
			"person:admin "+action+" [team] desk map[session:"+session.SessionID+" tools:write_file]")
	}

	x.Do("PUT /v1/ws/team/files/desk/agent.json", `{"onboarding":{"kind":"chat"}}`)
	x.Do("POST /v1/ws/team/agents/desk/onboarding-session", "").Expect(200).Decode(&session)
	reply := sendMessage(sessions+session.SessionID+"/messages/wait", "!call complete_onboarding {}")
	actual := x.expectEntries("person:admin onboarding.completed [team] desk map[via:agent]")
	if len(actual) == 1 && actual[0].RequestID != reply.Header.Get("X-Request-Id") {
		t.Errorf("the tool's change has the request id %q, which is not its message's", actual[0].RequestID)
	}
	x.expectLoggedOnce(x.Client, "POST /v1/ws/team/agents/desk/onboarded", `{"onboarded":false}`, "onboarding.cleared [team] desk map[]")
	x.Do("PUT /v1/ws/team/files/desk/agent.json", `{"onboarding":{"kind":"app","app":"setup"}}`)
	x.Do("POST /v1/ws/team/agents", `{"path":"desk","slug":"desk",
		"apps":[{"slug":"setup","path":"desk/setup","command":"true","apiScopes":["agents"]}]}`).ExpectAbsent(`"error"`)
	x.expectLoggedOnce(x.AsApp("team", "setup"), "POST /v1/ws/team/app/onboarded", `{"onboarded":true}`, "app:admin onboarding.completed [team] desk")
	x.expectLoggedOnce(x.Client, "POST /v1/ws/team/onboarding", `{"duetName":"Robin","skip":true}`, "workspace.onboarded [team] team")
	x.Do("DELETE /v1/ws/team/agents/desk", "").Expect(200)
	x.Do("GET /v1/ws/team/audit", "").Expect(200, `"name":"desk"`).ExpectAbsent("private words")
}

func TestAuditLogAccessFiltersAndRetention(t *testing.T) {
	x := newAuditFixture(t, func(s *server.Settings) { s.Operations.AuditRetention = time.Hour })
	owner, editor := x.NewMember("team", "bo@example.com", account.Owner), x.NewMember("team", "cy@example.com", account.Editor)
	owner.NewKey("team", account.ScopeAgents)
	owner.NewKey("bo", account.ScopeAgents)
	owner.Do("GET /v1/audit", "").Expect(403)
	editor.Do("GET /v1/ws/team/audit", "").Expect(403)
	owner.Do("GET /v1/ws/team/audit?workspace=bo", "").Expect(200, "key.created").ExpectAbsent(`"workspace":"bo"`).ExpectAbsent("127.0.0.1").ExpectAbsent("sign_in")
	x.Do("GET /v1/audit?action=nothing", "").Expect(400, "action")
	for query, expected := range map[string]int{
		"": 11, "workspace=team": 4, "workspace=none": 0, "actor=BO@example.com": 3, "action=key.created": 2, "until=1": 0,
		"workspace=team&action=key.created&actor=bo@example.com": 1,
	} {
		if actual := readAudit(x.Client, "/v1/audit?limit=2&"+query); len(actual) != expected {
			t.Errorf("%q found %q, expected %d", query, actual, expected)
		}
	}
	for _, r := range x.Roost().API.Routes() {
		if strings.Contains(r.Path, "audit") && r.Method != http.MethodGet {
			t.Errorf("%s %s could edit the log", r.Method, r.Path)
		}
	}

	x.AdvanceClock(2 * time.Hour)
	owner.NewKey("team", account.ScopeAgents)
	polltest.WaitUntilEqual(t, "the audit entry count", 1, func() int { return len(readAudit(x.Client, "/v1/audit?")) })
}

func TestEveryAuditActionIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/operations/audit.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, action := range audit.ListActions() {
		if !strings.Contains(string(page), "`"+string(action)+"`") {
			t.Errorf("docs/operations/audit.md lacks %s", action)
		}
	}
}

func TestAuditOfPricesAndBudgetLimits(t *testing.T) {
	x := newAuditFixture(t)
	const pricesPath, budgetLimitsPath = " /v1/admin/prices", " /v1/admin/caps"
	x.expectLoggedOnce(x.Client, "PUT"+pricesPath, `{"model":"a/b","input":0.2,"cached":0,"output":1}`, "person:admin price.set [] a/b map[cached:$0 input:$0.2 output:$1]")
	x.expectLoggedOnce(x.Client, "PUT"+pricesPath, `{"model":"a/b","input":0.2,"cached":0,"output":2}`, "output:$2]")
	x.expectLoggedOnce(x.Client, "DELETE"+pricesPath+"?model=a/b", "", "price.removed [] a/b")
	x.expectLoggedOnce(x.Client, "PUT"+budgetLimitsPath, `{"kind":"person","name":"","cost":20}`, "cap.set [] every person map[cost:$20 kind:person]")
	x.expectLoggedOnce(x.Client, "PUT"+budgetLimitsPath, `{"kind":"workspace","name":"team","tokens":5}`, "cap.set [team] team map[kind:workspace tokens:5]")
	x.expectLoggedOnce(x.Client, "PUT"+budgetLimitsPath, `{"kind":"workspace","name":"team"}`, "cap.set [team] team map[kind:workspace]")
	x.expectLoggedOnce(x.Client, "DELETE"+budgetLimitsPath+"?kind=workspace&name=team", "", "cap.removed [team] team")
}

func TestAuditOfMCPKeys(t *testing.T) {
	x := newAuditFixture(t)
	x.Do("PUT /v1/ws/team/files/desk/agent.json", `{"mcpServers":{"crm":{"url":"https://crm.invalid/hush"}}}`).Expect(201)
	const key, details = " /v1/ws/team/agents/desk/mcp-servers/crm/key", " [team] desk map[origin:https://crm.invalid"
	x.expectLoggedOnce(x.Client, "PUT"+key, `{"key":"hush-1"}`, "person:admin mcp_key.set"+details)
	x.expectLoggedOnce(x.Client, "PUT"+key, `{"key":"hush-2"}`, "mcp_key.set"+details)
	x.expectLoggedOnce(x.Client, "DELETE"+key, "", "mcp_key.removed"+details)
	x.Do("GET /v1/audit", "").Expect(200, `"server":"crm"`).ExpectAbsent("hush")
}
