package accounts_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"roost/internal/api/httpx"
	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account"
	"roost/internal/auth/account/accounttest"
	"roost/internal/platform/apperr"
)

// workspaceFixture is a workspace owned by ada (user 2). The administrator (user 1) and bo (user 3) are not members.
type workspaceFixture struct {
	*fixture
	admin, ada, bo apitest.Client
}

func newWorkspaceFixture(t *testing.T) workspaceFixture {
	f, admin, ada := newFixtureWithUsers(t)
	accounttest.CreateUser(t, f.db, "bo@example.com")
	ada.Do("POST /v1/workspaces", `{"slug":"team","name":" The team "}`).
		Expect(201, `"slug":"team","name":"The team","role":"owner","personal":false`)
	return workspaceFixture{f, admin, ada, f.signIn("bo@example.com", password)}
}

func (f workspaceFixture) addMember(name, role string) {
	f.ada.Do("POST /v1/ws/team/members", fmt.Sprintf(`{"email":"%s@example.com","role":%q}`, name, role)).Expect(201)
}

// createKey returns a client with a new key, and the key's ID and secret.
func (f workspaceFixture) createKey(creator apitest.Client, fields string) (c apitest.Client, id, secret string) {
	var created struct{ ID, Key string }
	creator.Do("POST /v1/ws/team/keys", `{"name":"ci",`+fields+`}`).Expect(201).Decode(&created)
	return f.WithToken(created.Key), created.ID, created.Key
}

// createInvitation returns a new invitation's ID, and a request body with its token and a password.
func (f workspaceFixture) createInvitation(creator apitest.Client, request string) (id, body string) {
	var created struct {
		Invitation struct{ ID string }
		URL        string
	}
	creator.Do("POST /v1/ws/team/invitations", request).Expect(201, `"url":"http://127.0.0.1:`).Decode(&created)
	_, token, _ := strings.Cut(created.URL, "/invite#")
	return created.Invitation.ID, fmt.Sprintf(`{"token":%q,"password":%q}`, token, password)
}

const (
	previewRequest = "POST /v1/invitations/preview"
	acceptRequest  = "POST /v1/invitations/accept"
	signUpRequest  = "POST /v1/invitations/sign-up"
)

func TestWorkspaceNamesAndSlugs(t *testing.T) {
	f := newWorkspaceFixture(t)
	for _, slug := range []string{"", "root", "Team", "a--b", "-a", "a-", "a_b", "..", "a/b", "é", strings.Repeat("a", 41)} {
		f.ada.Do("POST /v1/workspaces", fmt.Sprintf(`{"slug":%q}`, slug)).Expect(400, "'slug'")
	}
	f.ada.Do("POST /v1/workspaces", `{"slug":"`+strings.Repeat("a", 40)+`"}`).Expect(201, `"name":"aaaa`)
	f.bo.Do("POST /v1/workspaces", `{"slug":"team"}`).Expect(409)
	f.bo.Do("POST /v1/workspaces", `{"slug":"ada"}`).Expect(409)
	f.ada.Do("PATCH /v1/ws/team", `{"name":" "}`).Expect(400, "'name'")
	f.ada.Do("PATCH /v1/ws/team", `{"name":"Ops"}`).Expect(200)
	f.ada.Do("GET /v1/ws/team", "").Expect(200, `"slug":"team","name":"Ops"`)
	f.ada.Do("GET /v1/ws/%00", "").Expect(400)

	f.ada.Do("PATCH /v1/me", `{"name":"two\nlines"}`).Expect(400, "'name'")
	f.ada.Do("PATCH /v1/me", `{"name":" Ada "}`).Expect(200)
	f.ada.Do("GET /v1/whoami", "").Expect(200, `"name":"Ada"`, `"name":"Ops"`)
}

func TestWorkspaceCreationFailsIfDriveCreationFails(t *testing.T) {
	f := newWorkspaceFixture(t)
	var drives []string
	f.makeDrive = func(slug string) error {
		if slug == "full" {
			return errors.New("no space left")
		}
		drives = append(drives, slug)
		return nil
	}
	f.ada.Do("POST /v1/workspaces", `{"slug":"full"}`).Expect(500)
	f.ada.Do("GET /v1/ws/full", "").Expect(404)
	f.ada.Do("POST /v1/workspaces", `{"slug":"ops"}`).Expect(201)
	f.admin.Do("POST /v1/users", `{"email":"bo@example.com","password":"long enough"}`).Expect(409)
	f.admin.Do("POST /v1/users", `{"email":"cy@example.com","password":"long enough"}`).Expect(201)
	if !slices.Equal(drives, []string{"ops", "cy"}) {
		t.Errorf("drives: %v", drives)
	}
}

func TestMembers(t *testing.T) {
	f := newWorkspaceFixture(t)
	f.ada.Do("POST /v1/ws/ada/members", `{"email":"bo@example.com","role":"viewer"}`).Expect(409, "personal")
	f.ada.Do("POST /v1/ws/ada/invitations", `{"role":"viewer"}`).Expect(409, "personal")
	f.ada.Do("POST /v1/ws/team/members", `{"email":"cy@example.com","role":"viewer"}`).Expect(404, "cy@example.com")
	f.ada.Do("POST /v1/ws/team/members", `{"email":"bo@example.com","role":"boss"}`).Expect(400, "'role'")
	f.addMember("BO", "viewer")
	f.ada.Do("POST /v1/ws/team/members", `{"email":"bo@example.com","role":"owner"}`).Expect(409, "already")
	f.bo.Do("GET /v1/ws/team/members?limit=1", "").Expect(200, "ada@", `"nextCursor":"2"`).ExpectAbsent("bo@")
	f.bo.Do("GET /v1/ws/team/members?cursor=2", "").Expect(200, `"role":"viewer"}],"nextCursor":null`).ExpectAbsent("ada@")
	f.bo.Do("GET /v1/ws/team/members?cursor=x", "").Expect(400, "'cursor'")

	f.ada.Do("PATCH /v1/ws/team/members/1", `{"role":"owner"}`).Expect(404)
	f.ada.Do("DELETE /v1/ws/team/members/1", "").Expect(404)
	f.ada.Do("PATCH /v1/ws/team/members/2", `{"role":"editor"}`).Expect(409, "needs an owner")
	f.ada.Do("DELETE /v1/ws/team/members/2", "").Expect(409)
	f.ada.Do("DELETE /v1/ws/team/members/me", "").Expect(409)
	f.ada.Do("DELETE /v1/ws/ada/members/me", "").Expect(409)
	f.ada.Do("PATCH /v1/ws/team/members/3", `{"role":"owner"}`).Expect(200, `"email":"bo@example.com"`)
	f.ada.Do("DELETE /v1/ws/team/members/me", "").Expect(200)
	f.ada.Do("GET /v1/ws/team", "").Expect(404)
	f.bo.Do("GET /v1/ws/team", "").Expect(200, `"role":"owner"`)
}

func TestConcurrentOwnerDeparturesKeepOneOwner(t *testing.T) {
	f := newWorkspaceFixture(t)
	owners := []apitest.Client{f.ada}
	for i := range 15 {
		name := fmt.Sprint("owner", i)
		owners = append(owners, f.WithToken(accounttest.IssueToken(t, f.db, accounttest.CreateUser(t, f.db, name+"@example.com"))))
		f.addMember(name, "owner")
	}
	counts := countStatuses(len(owners), func(i int) apitest.Reply { return owners[i].Do("DELETE /v1/ws/team/members/me", "") })
	if counts[200] != 15 || counts[409] != 1 {
		t.Errorf("statuses: %v", counts)
	}
}

func TestInvitationIsSingleUse(t *testing.T) {
	f := newWorkspaceFixture(t)
	_, tokenBody := f.createInvitation(f.ada, `{"role":"editor"}`)
	f.Do(previewRequest, tokenBody).Expect(200, `"workspaceName":"The team","role":"editor","email":"","newcomer":false`, "ada@")
	f.ada.Do(acceptRequest, tokenBody).Expect(409, "already")
	f.ada.Do("GET /v1/ws/team/invitations", "").Expect(200, `"editor"`).ExpectAbsent("roost_i_")
	var invitees []apitest.Client
	for i := range 12 {
		invitees = append(invitees, f.WithToken(accounttest.IssueToken(t, f.db, accounttest.CreateUser(t, f.db, fmt.Sprint(i, "@example.com")))))
	}
	counts := countStatuses(len(invitees), func(i int) apitest.Reply { return invitees[i].Do(acceptRequest, tokenBody) })
	if counts[200] != 1 || counts[404] != 11 {
		t.Errorf("statuses: %v", counts)
	}
	f.Do(previewRequest, tokenBody).Expect(404)
	f.ada.Do("GET /v1/ws/team/members?cursor=2&limit=1", "").Expect(200, `"role":"editor"}],"nextCursor":null`)
}

func TestInvitationInvalidation(t *testing.T) {
	f := newWorkspaceFixture(t)
	f.addMember("bo", "owner")
	f.ada.Do("POST /v1/ws/team/invitations", `{"role":"viewer","expiresInDays":31}`).Expect(400, "'expiresInDays'")
	f.ada.Do("POST /v1/ws/team/invitations", `{"role":"viewer","email":"nobody"}`).Expect(400, "'email'")
	key, keyID, _ := f.createKey(f.ada, `"scopes":["members"]`)
	for name, c := range map[string]struct {
		creator    apitest.Client
		invalidate func(id string)
	}{
		"expired": {f.ada, func(string) { f.advanceClock(7 * 24 * time.Hour) }},
		"revoked": {f.ada, func(id string) {
			f.bo.Do("DELETE /v1/ws/bo/invitations/"+id, "").Expect(404)
			f.ada.Do("DELETE /v1/ws/team/invitations/"+id, "").Expect(200)
		}},
		"key revoked": {key, func(string) { f.ada.Do("DELETE /v1/ws/team/keys/"+keyID, "").Expect(200) }},
		"creator demoted": {f.bo, func(string) {
			f.ada.Do("PATCH /v1/ws/team/members/3", `{"role":"editor"}`).Expect(200)
			f.ada.Do("PATCH /v1/ws/team/members/3", `{"role":"owner"}`).Expect(200)
		}},
		"creator removed": {f.bo, func(string) {
			f.ada.Do("DELETE /v1/ws/team/members/3", "").Expect(200)
			f.addMember("bo", "owner")
		}},
	} {
		t.Log(name)
		id, tokenBody := f.createInvitation(c.creator, `{"role":"owner"}`)
		f.Do(previewRequest, tokenBody).Expect(200)
		c.invalidate(id)
		f.admin.Do(acceptRequest, tokenBody).Expect(404)
		f.ada.Do("GET /v1/ws/team/invitations", "").Expect(200, `"items":[]`)
	}
}

func TestOnlyAdminInvitationWithEmailAllowsSignUp(t *testing.T) {
	f := newWorkspaceFixture(t)
	f.addMember("admin", "owner")
	key, _, _ := f.createKey(f.admin, `"scopes":["members"],"personal":true`)
	const forCy = `{"role":"viewer","email":"Cy@example.com"}`
	for _, c := range []struct {
		creator apitest.Client
		request string
	}{
		{f.ada, forCy},
		{key, forCy},
		{f.admin, `{"role":"viewer"}`},
		{f.admin, `{"role":"viewer","email":"bo@example.com"}`}, // it must not replace a password
	} {
		_, tokenBody := f.createInvitation(c.creator, c.request)
		f.Do(previewRequest, tokenBody).Expect(200, `"newcomer":false`)
		f.Do(signUpRequest, tokenBody).Expect(403)
	}

	_, tokenBody := f.createInvitation(f.admin, forCy)
	f.Do(previewRequest, tokenBody).Expect(200, `"email":"cy@example.com","newcomer":true`)
	f.bo.Do(acceptRequest, tokenBody).Expect(403, "cy@example.com")
	f.Do(signUpRequest, strings.Replace(tokenBody, password, "short", 1)).Expect(400, "'password'")
	if counts := countStatuses(8, func(int) apitest.Reply { return f.Do(signUpRequest, tokenBody) }); counts[201] != 1 || counts[500] != 0 {
		t.Errorf("statuses: %v", counts)
	}
	f.signIn("cy@example.com", password).Do("GET /v1/whoami", "").
		Expect(200, `"admin":false`, `"slug":"cy"`, `"name":"The team","role":"viewer"`)
}

func TestKeys(t *testing.T) {
	f := newWorkspaceFixture(t)
	f.addMember("bo", "owner")
	for _, fields := range []string{`"scopes":[]`, `"scopes":["everything"]`, `"personal":true`} {
		f.bo.Do("POST /v1/ws/team/keys", `{"name":"ci",`+fields+`}`).Expect(400, "'scopes")
	}
	_, adasID, _ := f.createKey(f.ada, `"scopes":["agents"]`)
	key, id, secret := f.createKey(f.bo, `"scopes":["members","agents","members"]`)
	f.ada.Do("GET /v1/ws/team/keys?limit=1", "").Expect(200, `"nextCursor":"`+adasID).ExpectAbsent(id)
	f.ada.Do("GET /v1/ws/team/keys?cursor="+adasID, "").Expect(200, `"scopes":["agents","members"]`, "bo@").ExpectAbsent(secret)
	key.Do("GET /v1/ws/bo", "").Expect(404)
	key.Do("PATCH /v1/ws/team", `{"name":"Ops"}`).Expect(200)

	f.ada.Do("PATCH /v1/ws/team/members/3", `{"role":"viewer"}`).Expect(200)
	key.Do("PATCH /v1/ws/team", `{"name":"Ops"}`).Expect(403, "role owner")
	f.bo.Do("GET /v1/ws/team/keys", "").Expect(200, id).ExpectAbsent(adasID)
	f.bo.Do("DELETE /v1/ws/team/keys/"+adasID, "").Expect(404)
	f.bo.Do("DELETE /v1/ws/bo/keys/"+adasID, "").Expect(404)
	f.bo.Do("DELETE /v1/ws/team/keys/"+id, "").Expect(200)
	key.Do("GET /v1/ws/team", "").Expect(401)

	key, _, _ = f.createKey(f.bo, `"scopes":["members"]`)
	f.bo.Do("DELETE /v1/ws/team/members/me", "").Expect(200)
	f.addMember("bo", "owner")
	key.Do("GET /v1/ws/team", "").Expect(401)
}

func TestKeyIsSeparatePrincipalUnlessPersonal(t *testing.T) {
	f := newWorkspaceFixture(t)
	f.addMember("admin", "editor")
	for _, personal := range []bool{false, true} {
		_, id, secret := f.createKey(f.admin, fmt.Sprintf(`"scopes":["sessions"],"personal":%t`, personal))
		p, err := f.accounts.Authenticate(t.Context(), secret)
		if expected := map[bool]string{false: "key:" + id, true: "user:1"}[personal]; err != nil || p.ID() != expected || p.User.Admin {
			t.Fatalf("got %+v, %v; expected %s, and no administrator", p, err, expected)
		}
		if m, err := f.accounts.GetMembership(t.Context(), p, "team"); err != nil || m.Role != account.Editor {
			t.Errorf("in its workspace: %+v, %v", m, err)
		}
		_, otherWorkspaceErr := f.accounts.GetMembership(t.Context(), p, "admin")
		f.ada.Do("DELETE /v1/ws/team/keys/"+id, "").Expect(200)
		_, revokedErr := f.accounts.GetMembership(t.Context(), p, "team")
		if apperr.KindOf(otherWorkspaceErr) != apperr.NotFound || apperr.KindOf(revokedErr) != apperr.NotFound {
			t.Errorf("other workspace: %v; after revocation: %v", otherWorkspaceErr, revokedErr)
		}
	}
}

func TestRecheckDetectsRoleChangeDuringRequest(t *testing.T) {
	f := newWorkspaceFixture(t)
	f.addMember("bo", "editor")
	type change struct {
		Role string `query:"role"`
	}
	route := httpx.Route{Method: "GET", Path: "/v1/ws/{ws}/slow", Access: httpx.Member(account.Editor, account.ScopeAgents)}
	httpx.Register(f.api, route, func(ctx context.Context, in *change) (*struct{}, error) {
		f.ada.Do("PATCH /v1/ws/team/members/3", fmt.Sprintf(`{"role":%q}`, in.Role)).Expect(200)
		return nil, httpx.RecheckAccess(ctx)
	})
	f.bo.Do("GET /v1/ws/team/slow?role=owner", "").Expect(204)
	f.bo.Do("GET /v1/ws/team/slow?role=viewer", "").Expect(403)
}
