// Package sso owns single sign-on: OpenID Connect's code flow with one provider, and the operator's rules for access and
// roles. A flow's state is stored sealed in the browser, so any server can finish it.
package sso

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/sync/singleflight"

	"roost/internal/auth/account"
	"roost/internal/platform/vault"
)

// providerTimeout bounds each request to the provider.
const providerTimeout = 10 * time.Second

// Settings are the operator's SSO settings. An empty Issuer disables single sign-on.
type Settings struct {
	Issuer, ClientID, ClientSecret string

	Label       string
	Scopes      []string
	Domains     []string
	SignUp      string
	Groups      []string // each GROUP=WORKSPACE:ROLE
	GroupsClaim string
	TrustEmail  bool // every email counts as verified
	NoPasswords bool
}

// GetPasswordPolicy returns the policy that follows from the settings.
func (c Settings) GetPasswordPolicy() (account.PasswordPolicy, error) {
	switch {
	case c.Issuer == "" && (c.NoPasswords || c.ClientID != ""):
		return 0, errors.New("ROOST_NO_PASSWORDS and ROOST_OIDC_CLIENT_ID need ROOST_OIDC_ISSUER")
	case c.Issuer == "":
		return account.PasswordsRequired, nil
	case c.NoPasswords:
		return account.PasswordsOff, nil
	}
	return account.PasswordsOptional, nil
}

// Config holds a Service's settings and dependencies.
type Config struct {
	Settings
	Accounts *account.Service
	Vault    *vault.Vault
	Log      *slog.Logger
	Now      func() time.Time
}

// Service signs users in through the provider. It is safe for concurrent use.
type Service struct {
	cfg        Config
	rules      rules
	httpClient *http.Client // no SSRF guard: only the operator sets the provider, which is often on a private network

	discovery singleflight.Group
	provider  atomic.Pointer[oidc.Provider]
}

// New checks the settings. It does not contact the provider.
func New(cfg Config) (*Service, error) {
	issuer, err := url.Parse(cfg.Issuer)
	if err != nil || !isSecure(issuer) || issuer.User != nil || issuer.RawQuery+issuer.Fragment != "" {
		return nil, errors.New("ROOST_OIDC_ISSUER must be an https URL with no query, such as https://accounts.google.com")
	}
	if cfg.ClientID == "" {
		return nil, fmt.Errorf("ROOST_OIDC_ISSUER needs ROOST_OIDC_CLIENT_ID, which %s gives you", issuer.Host)
	}
	cfg.Label, cfg.GroupsClaim = cmp.Or(cfg.Label, "single sign-on"), cmp.Or(cfg.GroupsClaim, "groups")
	s := &Service{cfg: cfg, httpClient: &http.Client{Timeout: providerTimeout}}
	if s.rules, err = parseRules(cfg.Settings); err != nil {
		return nil, err
	}
	return s, nil
}

// Label names the provider, in words that can follow "Continue with".
func (s *Service) Label() string { return s.cfg.Label }

// isSecure reports whether u is HTTPS, or HTTP on a loopback host.
func isSecure(u *url.URL) bool {
	address, _ := netip.ParseAddr(u.Hostname())
	local := address.IsLoopback() || strings.HasSuffix("."+u.Hostname(), ".localhost")
	return u.Scheme == "https" && u.Host != "" || u.Scheme == "http" && local
}
