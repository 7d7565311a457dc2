package server_test

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"roost/internal/api/httpx"
	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account"
	"roost/internal/knowledge/extract"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

func TestMain(m *testing.M) {
	extract.ServeIfChild()
	m.Run()
}

// These tests iterate over the route table, so they cover new routes automatically.

func isWorkspaceRoute(r httpx.Route) bool { return strings.HasPrefix(r.Path, "/v1/ws") }

// buildRequest returns a request line for r in the workspace "team", with path parameters that match no resource.
func buildRequest(r httpx.Route) string {
	return r.Method + " " + regexp.MustCompile(`\{[^}]+\}`).ReplaceAllString(strings.Replace(r.Path, "{ws}", "team", 1), "0")
}

func TestWorkspaceRoutesDeclareARoleAndAScope(t *testing.T) {
	viewerWritablePattern := regexp.MustCompile(`^/v1/ws/\{ws\}/(agent/sessions|agents/\{slug\}/(sessions|memory)|integrations|mcp|keys|members/me)(/|$)`)
	routes := servertest.Start(t).Roost().API.Routes()
	if !slices.ContainsFunc(routes, isWorkspaceRoute) {
		t.Fatal("no workspace routes")
	}
	for _, r := range routes {
		if !isWorkspaceRoute(r) {
			continue
		}
		role, isWrite := r.Access.Role(), r.Method != http.MethodGet && r.Method != http.MethodHead
		if !role.AtLeast(account.Viewer) || !slices.Contains(account.ListScopes(), r.Access.Scope()) {
			t.Errorf("%s %s lacks a role or a scope", r.Method, r.Path)
		}
		if isWrite && role == account.Viewer && !viewerWritablePattern.MatchString(r.Path) {
			t.Errorf("%s %s lets a viewer write", r.Method, r.Path)
		}
		if isWrite && r.Access.Scope() == account.ScopeFilesRead {
			t.Errorf("%s %s lets a read-only key write", r.Method, r.Path)
		}
		if strings.HasPrefix(r.Path, "/v1/ws/{ws}/keys") && r.Access.AllowsKeys() {
			t.Errorf("%s %s lets a key manage keys", r.Method, r.Path)
		}
	}
}

func TestWorkspaceRoutesEnforceRoleAndScope(t *testing.T) {
	s := servertest.Start(t)
	owner, nonMember := s.NewUser("owner@example.com"), s.NewUser("stranger@example.com")
	owner.Do("POST /v1/workspaces", `{"slug":"team"}`).Expect(http.StatusCreated)
	members := map[account.Role]servertest.User{
		account.Viewer: s.NewUser("viewer@example.com"), account.Editor: s.NewUser("editor@example.com"), account.Owner: owner,
	}
	unauthorizedClients := []apitest.Client{nonMember.Client, s.Client, owner.NewKey(owner.Workspace, account.ListScopes()...)}

	for _, r := range s.Roost().API.Routes() {
		if !isWorkspaceRoute(r) {
			continue
		}
		request, scope := buildRequest(r), r.Access.Scope()
		s.Anonymous.Do(request, "{}").Expect(http.StatusUnauthorized)
		for _, client := range unauthorizedClients {
			client.Do(request, "{}").Expect(http.StatusNotFound, "Workspace not found.")
		}
		otherScopes := slices.DeleteFunc(account.ListScopes(), func(s account.Scope) bool { return s == scope })
		owner.NewKey("team", otherScopes...).Do(request, "{}").Expect(http.StatusForbidden, "key")

		for role, member := range members {
			// One route removes the caller's membership, so add it again each time.
			owner.Do("POST /v1/ws/team/members", servertest.JSON(servertest.Object{"email": role + "@example.com", "role": role}))
			allowed := role.AtLeast(r.Access.Role())
			expectAuthorization(t, member.NewKey("team", scope), request, "the key of "+string(role), allowed && r.Access.AllowsKeys())
			expectAuthorization(t, member.Client, request, string(role), allowed)
		}
	}
}

// expectAuthorization expects a 403 unless isAllowed. It reads only error bodies, since a stream never ends.
func expectAuthorization(t *testing.T, c apitest.Client, request, principal string, isAllowed bool) {
	t.Helper()
	resp, err := c.Open(request, strings.NewReader("{}"))
	if err != nil {
		t.Fatalf("%s as %s: %v", request, principal, err)
	}
	defer resp.Body.Close()
	var body []byte
	if resp.StatusCode >= http.StatusBadRequest {
		body, _ = io.ReadAll(resp.Body)
	}
	if (resp.StatusCode == http.StatusForbidden) == isAllowed || resp.StatusCode == http.StatusUnauthorized ||
		resp.StatusCode == http.StatusInternalServerError || strings.Contains(string(body), "Workspace not found.") {
		t.Errorf("%s as %s: got %d %s; expected to be authorized: %t", request, principal, resp.StatusCode, body, isAllowed)
	}
}

func TestKeysAreRejectedOutsideWorkspaceRoutes(t *testing.T) {
	s := servertest.Start(t)
	key := s.NewPersonalKey(s.Workspace, account.ListScopes()...)
	for _, r := range s.Roost().API.Routes() {
		if !isWorkspaceRoute(r) && r.Access != httpx.Public {
			s.Anonymous.Do(buildRequest(r), "{}").Expect(http.StatusUnauthorized)
			if r.Tag == "OpenAI" { // these name their workspace in the model
				s.NewKey(s.Workspace, account.ScopeAgents).Do(buildRequest(r), "{}").Expect(http.StatusForbidden, "scope")
				continue
			}
			key.Do(buildRequest(r), "{}").Expect(http.StatusForbidden, "API key")
		}
	}
}

func TestWorkspaceCreationCreatesDrive(t *testing.T) {
	s := servertest.Start(t)
	s.NewWorkspace("team")
	for _, slug := range []string{s.Workspace, "team", s.NewMember("team", "ada@example.com", account.Viewer).Workspace} {
		if _, err := os.Stat(s.Path("drives", slug)); err != nil {
			t.Error(err)
		}
	}
}

func TestKeysAndInvitationsAreNotStoredInPlaintext(t *testing.T) {
	s := servertest.Start(t, func(c *server.Settings) { c.PublicURL = "https://roost.example.com/" })
	s.NewWorkspace("team")
	var created struct{ Key, URL string }
	s.Do("POST /v1/ws/team/keys", servertest.JSON(servertest.Object{"name": "ci", "scopes": account.ListScopes()})).
		Expect(http.StatusCreated).Decode(&created)
	s.Do("POST /v1/ws/team/invitations", `{"role":"viewer"}`).
		Expect(http.StatusCreated, `"https://roost.example.com/invite#roost_i_`).Decode(&created)
	_, token, _ := strings.Cut(created.URL, "#")
	if files := append(s.FindFilesContaining(created.Key), s.FindFilesContaining(token)...); len(files) > 0 {
		t.Errorf("a secret is in %v", files)
	}
}

func TestClientMetadataDocumentIsPublicOnlyOverHTTPS(t *testing.T) {
	const documentPath = "/v1/connections/client.json"
	servertest.Start(t).Anonymous.Do("GET "+documentPath, "").Expect(http.StatusNotFound, "ROOST_PUBLIC_URL")
	s := servertest.Start(t, func(c *server.Settings) { c.PublicURL = "https://roost.example.com/" })
	s.Anonymous.Do("GET "+documentPath, "").Expect(http.StatusOK,
		`"client_id":"https://roost.example.com`+documentPath+`"`, `"redirect_uris":["https://roost.example.com/v1/connections/callback"]`)
}
