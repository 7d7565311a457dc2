package sso

import (
	"strings"
	"testing"
)

func TestInvalidSettingsAreNamedInErrors(t *testing.T) {
	for expected, change := range map[string]func(*Settings){
		"ROOST_OIDC_ISSUER must":        func(c *Settings) { c.Issuer = "http://id.example.com" },
		"needs ROOST_OIDC_CLIENT_ID":    func(c *Settings) { c.ClientID = "" },
		"ROOST_OIDC_DOMAINS:":           func(c *Settings) { c.Domains = []string{"*.example.com"} },
		`ROOST_OIDC_GROUPS: "a=b:boss"`: func(c *Settings) { c.Groups = []string{"a=b:boss"} },
		"ROOST_OIDC_SIGN_UP must":       func(c *Settings) { c.SignUp = "anyone" },
		"needs ROOST_OIDC_DOMAINS":      func(c *Settings) { c.SignUp = "domains" },
		"needs ROOST_OIDC_GROUPS":       func(c *Settings) { c.SignUp = "groups" },
	} {
		c := Settings{Issuer: "https://id.example.com", ClientID: "roost"}
		change(&c)
		if _, err := New(Config{Settings: c}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}
	if _, err := (Settings{NoPasswords: true}).GetPasswordPolicy(); err == nil {
		t.Error("expected an error for NoPasswords without an issuer")
	}
}

func TestAllowedDomainAcceptsOnlyManagedGoogleAccounts(t *testing.T) {
	r := rules{domains: []string{"example.com"}}
	p := providerUser{Issuer: googleIssuer, Email: "ada@example.com", verified: true}
	if _, err := r.authorizeUser(p); err == nil {
		t.Error("expected a private account to be rejected")
	}
	p.hostedDomain = "example.com"
	if _, err := r.authorizeUser(p); err != nil {
		t.Error(err)
	}
}
