package sso

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
)

const googleIssuer = "https://accounts.google.com"

// rules determine which authenticated users may sign in, and with which roles.
type rules struct {
	domains []string // empty for any
	signUp  string
	grants  []grant
}

type grant struct {
	group, workspace string
	role             account.Role
}

var (
	grantPattern  = regexp.MustCompile(`^(.+)=([^=:]+):(viewer|editor|owner)$`)
	domainPattern = regexp.MustCompile(`^[^\s@*/.]+(\.[^\s@*/.]+)*$`)
)

func parseRules(c Settings) (rules, error) {
	r := rules{signUp: c.SignUp}
	for _, domain := range c.Domains {
		if domain = strings.ToLower(strings.TrimSpace(domain)); !domainPattern.MatchString(domain) {
			return r, fmt.Errorf("ROOST_OIDC_DOMAINS: %q must be a domain such as example.com, with no wildcard", domain)
		}
		r.domains = append(r.domains, domain)
	}
	for _, entry := range c.Groups {
		m := grantPattern.FindStringSubmatch(strings.TrimSpace(entry))
		if m == nil || account.ValidateSlug(m[2]) != nil {
			return r, fmt.Errorf("ROOST_OIDC_GROUPS: %q must be GROUP=WORKSPACE:ROLE, with a workspace's slug and "+
				"viewer, editor or owner", entry)
		}
		r.grants = append(r.grants, grant{m[1], m[2], account.Role(m[3])})
	}
	switch {
	case !slices.Contains([]string{"", "invited", "groups", "domains"}, r.signUp):
		return r, fmt.Errorf("ROOST_OIDC_SIGN_UP must be invited, groups or domains, and is %q", r.signUp)
	case r.signUp == "domains" && len(r.domains) == 0:
		return r, errors.New("ROOST_OIDC_SIGN_UP=domains needs ROOST_OIDC_DOMAINS, or anyone could sign up")
	case r.signUp == "groups" && len(r.grants) == 0:
		return r, errors.New("ROOST_OIDC_SIGN_UP=groups needs ROOST_OIDC_GROUPS")
	}
	return r, nil
}

// authorizeUser converts p's claims to an account.SSORequest, or rejects them.
func (r rules) authorizeUser(p providerUser) (a account.SSORequest, err error) {
	email, ok := account.CleanEmail(p.Email)
	domain := getDomain(email)
	switch {
	case !ok:
		return a, apperr.Forbidden.New("The provider gave no email address for you. It must send the claim 'email'.")
	case len(r.domains) > 0 && !slices.Contains(r.domains, domain):
		return a, apperr.Forbidden.New("%s is not in a domain that may sign in here (ROOST_OIDC_DOMAINS).", email)
	// A private Google account can have a company's address, and keeps it after its owner has left the company.
	case len(r.domains) > 0 && p.Issuer == googleIssuer && domain != "gmail.com" && p.hostedDomain == "":
		return a, apperr.Forbidden.New("%s is a private Google account. Use the one that your organisation manages.", email)
	}
	a = account.SSORequest{Identity: p.Identity, Roles: map[string]account.Role{}}
	if !p.verified {
		a.CheckLinkedEmail = func(linkedEmail string) error {
			// A user can choose an unverified address, so the domain rule also applies to the account's own.
			if linkedEmail != "" && (len(r.domains) == 0 || slices.Contains(r.domains, getDomain(linkedEmail))) {
				return nil
			}
			return apperr.Forbidden.New("The provider has not verified %s. Verify it there, and try again. If users cannot choose "+
				"their own address at the provider, an administrator can set ROOST_OIDC_TRUST_EMAIL=true.", email)
		}
	}
	for _, g := range r.grants {
		if slices.Contains(p.groups, g.group) && !a.Roles[g.workspace].AtLeast(g.role) {
			a.Roles[g.workspace] = g.role
		}
	}
	a.MaySignUp = r.signUp == "domains" || r.signUp == "groups" && len(a.Roles) > 0
	return a, nil
}

func getDomain(email string) string { return email[strings.LastIndex(email, "@")+1:] }

// CheckSlug reserves group-mapped slugs for administrators, since the creator of such a workspace gets the group's users as
// members.
func (s *Service) CheckSlug(creator account.User, slug string) error {
	if !creator.Admin && slices.ContainsFunc(s.rules.grants, func(g grant) bool { return g.workspace == slug }) {
		return apperr.Conflict.New("The slug '%s' is kept for a group's workspace, which only an administrator can create.", slug)
	}
	return nil
}
