package server_test

import (
	"crypto/ed25519"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"roost/internal/server"
	"roost/internal/server/servertest"
)

const adaEmail = "ada@example.com"

func allowExampleDomain(c *server.SignOn) { c.Domains, c.SignUp = []string{"Example.com"}, "domains" }

func TestSSORejectsInvalidTokensAndState(t *testing.T) {
	r := newSSOFixture(t, allowExampleDomain)
	r.isUnavailable.Store(true)
	r.Restart(nil)
	r.Anonymous.Do("POST /v1/sso/start", "{}").Expect(http.StatusBadGateway, "cannot be reached")
	r.isUnavailable.Store(false)

	for _, claims := range []object{
		{"nonce": "another"}, {"aud": "another"}, {"aud": []string{"roost", "another"}}, {"azp": "another"},
		{"iss": "https://another.example"}, {"exp": 1}, {"sub": ""},
	} {
		r.signIn(adaEmail, claims).expectRejected("could not be verified")
	}
	r.signIn(adaEmail, object{"email_verified": false}).expectRejected("has not verified")
	r.signIn(adaEmail, object{"email_verified": nil, "xms_edov": false}).expectRejected("has not verified")
	r.signIn("", nil).expectRejected("no email address")
	r.signIn("ada@notexample.com", nil).expectRejected("ROOST_OIDC_DOMAINS")

	ownAttempt, otherAttempt := r.beginSignIn(r.Anonymous, "{}", adaEmail, nil), r.beginSignIn(r.Anonymous, "{}", adaEmail, nil)
	r.finishSignIn(r.Anonymous, signInAttempt{"", otherAttempt.callback}).expectRejected("this browser")
	r.finishSignIn(r.Anonymous, signInAttempt{ownAttempt.cookie, otherAttempt.callback}).expectRejected("this browser")
	r.AdvanceClock(16 * time.Minute)
	r.finishSignIn(r.Anonymous, ownAttempt).expectRejected("too long")
	_, r.key, _ = ed25519.GenerateKey(nil)
	r.signIn(adaEmail, nil).expectRejected("could not be verified")
	r.Do("GET /v1/users", "").Expect(http.StatusOK).ExpectAbsent("ada")
	r.Anonymous.Do("GET /v1/sso/problems/my-own-words", "").Expect(http.StatusNotFound)
}

func TestSSOCallbackSurvivesRestartAndIsSingleUse(t *testing.T) {
	r := newSSOFixture(t, allowExampleDomain)
	a := r.beginSignIn(r.Anonymous, `{"returnTo":"/w/ada/keys"}`, adaEmail, object{"email": nil, "email_verified": nil})
	r.userInfo.Store(object{"sub": "id of " + adaEmail, "email": "Ada@Example.com", "email_verified": "true", "name": "Ada"})
	r.Restart(nil)
	result := r.finishSignIn(r.Anonymous, a).expectSignedIn()
	result.Do("GET /v1/me", "").Expect(http.StatusOK, adaEmail, `"Ada"`, `"admin":false`, `"hasPassword":false`)
	if result.redirectURL != "/w/ada/keys" {
		t.Errorf("returned to %s", result.redirectURL)
	}
	r.finishSignIn(r.Anonymous, a).expectRejected("invalid_grant")
	r.Anonymous.Do("POST /api/v1/login", `{"username":"ada@example.com","password":""}`).Expect(http.StatusUnauthorized)

	r.signIn("renamed@example.com", object{"sub": "id of " + adaEmail}).expectSignedIn().Do("GET /v1/me", "").Expect(http.StatusOK, adaEmail)
	r.signIn(adaEmail, object{"email_verified": nil, "xms_edov": true}).expectSignedIn()
	r.signIn(adaEmail, object{"sub": "a successor"}).expectRejected("linked to another identity")
	r.Do("POST /v1/users/2/deactivate", "").Expect(http.StatusOK)
	r.signIn(adaEmail, nil).expectRejected("deactivated")
}

func TestSSOAcceptsUnverifiedEmailOnlyIfLinkedOrTrusted(t *testing.T) {
	unverified := object{"email_verified": false}
	r := newSSOFixture(t, allowExampleDomain)
	r.signIn(adaEmail, unverified).expectRejected("ROOST_OIDC_TRUST_EMAIL")
	r.signIn(adaEmail, nil).expectSignedIn()
	r.signIn(adaEmail, unverified).expectSignedIn()
	r.userInfo.Store(object{"sub": "id of " + adaEmail})
	r.signIn(adaEmail, object{"email_verified": nil}).expectSignedIn()
	r.signIn(adaEmail, object{"sub": "another", "email_verified": false}).expectRejected("ROOST_OIDC_TRUST_EMAIL")

	r = newSSOFixture(t, func(c *server.SignOn) {
		allowExampleDomain(c)
		c.TrustEmail = true
	})
	r.signIn(adaEmail, unverified).expectSignedIn().Do("GET /v1/me", "").Expect(http.StatusOK, adaEmail)
	r.signIn("bob@example.com", object{"email_verified": nil}).expectSignedIn()
	r.signIn("eve@notexample.com", unverified).expectRejected("ROOST_OIDC_DOMAINS")
	r.signIn(adaEmail, object{"sub": "another", "email_verified": false}).expectRejected("linked to another identity")
}

func TestSSOLinksByEmailOnlyToPasswordlessAccounts(t *testing.T) {
	r := newSSOFixture(t, func(*server.SignOn) {})
	r.signIn(adaEmail, nil).expectRejected("has no account here")
	r.Do("POST /v1/users", `{"email":"ada@example.com"}`).Expect(http.StatusCreated)
	r.signIn(adaEmail, nil).expectSignedIn()

	const link = `{"link":true}`
	r.signIn(servertest.AdminEmail, nil).expectRejected("not linked")
	r.Anonymous.Do("POST /v1/sso/start", link).Expect(http.StatusUnauthorized)
	r.finishSignIn(r.Client, r.beginSignIn(r.Client, link, adaEmail, nil)).expectRejected("another account")
	r.finishSignIn(r.Client, r.beginSignIn(r.Client, link, "other@example.com", nil)).expectRejected("not this account's email")
	r.finishSignIn(r.Anonymous, r.beginSignIn(r.Client, link, servertest.AdminEmail, nil)).expectRejected("signed out")
	r.finishSignIn(r.Client, r.beginSignIn(r.Client, link, servertest.AdminEmail, nil)).expectSignedIn()
	r.signIn(servertest.AdminEmail, nil).expectSignedIn().Do("GET /v1/users", "").Expect(http.StatusOK)

	bob := r.NewUser("bob@example.com")
	r.Do(fmt.Sprintf("DELETE /v1/users/%d/sign-on", bob.ID), "").Expect(http.StatusOK)
	bob.Do("GET /v1/me", "").Expect(http.StatusUnauthorized)
	r.signIn("bob@example.com", nil).expectSignedIn().Do("GET /v1/me", "").Expect(http.StatusOK, `"hasPassword":false`)
}

func TestInvitationsWorkWithPasswordsDisabled(t *testing.T) {
	r := newSSOFixture(t, func(*server.SignOn) {})
	r.NewWorkspace("team")
	r.Settings.SignOn.NoPasswords = true
	r.Restart(nil)
	createInvitation := func(email string) string {
		var created struct{ URL string }
		r.Do("POST /v1/ws/team/invitations", `{"role":"editor","email":"`+email+`"}`).Expect(http.StatusCreated).Decode(&created)
		_, token, _ := strings.Cut(created.URL, "#")
		return token
	}
	redeemInvitation := func(token, email string) signInResult {
		return r.finishSignIn(r.Anonymous, r.beginSignIn(r.Anonymous, `{"invitation":"`+token+`"}`, email, nil))
	}
	token := createInvitation(adaEmail)
	body := servertest.JSON(object{
		"token": token, "username": servertest.AdminEmail, "email": adaEmail,
		"password": servertest.Password, "currentPassword": servertest.Password, "newPassword": servertest.Password,
	})
	for _, path := range []string{"/api/v1/login", "/v1/me/password", "/v1/users", "/v1/users/1/password", "/v1/invitations/sign-up"} {
		r.Do("POST "+path, body).Expect(http.StatusForbidden, "ROOST_NO_PASSWORDS")
	}
	redeemInvitation(createInvitation(""), adaEmail).expectRejected("has no account here")
	redeemInvitation(token, "eve@example.com").expectRejected("is for " + adaEmail)
	r.Do("GET /v1/users", "").ExpectAbsent("eve")
	redeemInvitation(token, adaEmail).expectSignedIn().Do("GET /v1/ws/team", "").Expect(http.StatusOK, "editor")
	redeemInvitation(token, adaEmail).expectRejected("has been used")

	r.Settings.Recover = servertest.AdminEmail
	r.Restart(nil)
	r.Anonymous.Do("POST /v1/recovery", `{"token":"`+r.Roost().RecoveryToken+`"}`).Expect(http.StatusOK)
	r.signIn(servertest.AdminEmail, nil).expectSignedIn()
}

func TestSSOSyncsRolesFromGroups(t *testing.T) {
	r := newSSOFixture(t, func(c *server.SignOn) {
		c.SignUp = "groups"
		c.Groups = []string{"cn=leads=sales:owner", "staff=sales:viewer", "staff=team:viewer", "staff=admin:editor", "staff=later:viewer"}
	})
	r.NewWorkspace("sales")
	r.NewWorkspace("team")
	signInWithGroups := func(groups ...string) signInResult { return r.signIn(adaEmail, object{"groups": groups}) }
	signInWithGroups("others").expectRejected("has no account here")
	r.signIn(adaEmail, object{"_claim_names": object{"groups": "a"}, "_claim_sources": object{"a": object{"endpoint": r.issuer}}}).
		expectRejected("left your groups out")

	first := signInWithGroups("cn=leads", "staff").expectSignedIn()
	first.Do("GET /v1/ws/sales", "").Expect(http.StatusOK, "owner")
	first.Do("GET /v1/ws/admin", "").Expect(http.StatusNotFound)
	first.Do("POST /v1/workspaces", `{"slug":"later"}`).Expect(http.StatusConflict, "administrator")
	signInWithGroups("staff").Do("GET /v1/ws/sales", "").Expect(http.StatusOK, "viewer")

	r.Do("PATCH /v1/ws/team/members/2", `{"role":"editor"}`).Expect(http.StatusOK)
	signInWithGroups("staff").Do("GET /v1/ws/team", "").Expect(http.StatusOK, "editor")
	signInWithGroups().expectSignedIn()
	first.Do("GET /v1/ws/sales", "").Expect(http.StatusNotFound)
	first.Do("GET /v1/ws/team", "").Expect(http.StatusOK, "editor")

	signInWithGroups("cn=leads").expectSignedIn()
	r.Do("DELETE /v1/ws/sales/members/me", "").Expect(http.StatusOK)
	signInWithGroups().Do("GET /v1/ws/sales", "").Expect(http.StatusOK, "owner")
}
