package sso

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/url"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/outbound"
)

const (
	// FlowTTL is the time limit for signing in at the provider.
	FlowTTL = 15 * time.Minute

	flowSealLabel  = "sso flow"
	errorSealLabel = "sso problem"
)

// ErrFlowMismatch means that a callback does not match the browser's flow, which may therefore still be in progress.
var ErrFlowMismatch = apperr.Forbidden.New("This sign-in took too long, or was not the last one started in this browser " +
	"at this address. Try again, with cookies allowed.")

// Request holds the parameters of a sign-in.
type Request struct {
	Callback   string // the absolute URL to which the provider sends the browser
	ReturnTo   string // a page of the web app; anything else is replaced by "/"
	Invitation string // a token to accept, or ""
	Linking    int64  // the signed-in user who wants the identity linked, or 0
}

// flow is the state that the browser stores, sealed, during a sign-in.
type flow struct {
	Request
	State, Nonce, Verifier string
	Expires                int64
}

// Start returns the provider's authorization URL, and sealedFlow, which only that browser may pass to Finish.
func (s *Service) Start(ctx context.Context, r Request) (authURL, sealedFlow string, err error) {
	p, err := s.discoverProvider(ctx)
	if err != nil {
		return "", "", err
	}
	if u, err := url.Parse(p.Endpoint().AuthURL); err != nil || !isSecure(u) {
		return "", "", apperr.Upstream.New("The provider's authorization endpoint is not an https URL.")
	}
	if !outbound.IsPage(r.ReturnTo) {
		r.ReturnTo = "/"
	}
	f := flow{r, rand.Text(), rand.Text(), oauth2.GenerateVerifier(), s.cfg.Now().Add(FlowTTL).UnixMilli()}
	authURL = s.newOAuthConfig(p, r.Callback).AuthCodeURL(f.State, oidc.Nonce(f.Nonce), oauth2.S256ChallengeOption(f.Verifier))
	return authURL, s.cfg.Vault.SealToken(f, flowSealLabel, s.cfg.Issuer), nil
}

// Finish signs in the user identified by the provider's callback query. currentUserID is the signed-in user, or 0. It
// returns the page to redirect to, even with an error.
func (s *Service) Finish(ctx context.Context, sealedFlow string, query url.Values, currentUserID int64) (_ account.SignIn, page string, _ error) {
	var f flow
	if !s.cfg.Vault.UnsealToken(sealedFlow, &f, flowSealLabel, s.cfg.Issuer) || subtle.ConstantTimeCompare([]byte(f.State), []byte(query.Get("state"))) != 1 ||
		s.cfg.Now().UnixMilli() >= f.Expires {
		return account.SignIn{}, "/", ErrFlowMismatch
	}
	result, err := s.completeSignIn(ctx, f, query, currentUserID)
	if err != nil {
		return account.SignIn{}, f.ReturnTo, err
	}
	for _, slug := range result.MissingSlugs {
		s.cfg.Log.WarnContext(ctx, "ROOST_OIDC_GROUPS names a workspace that is missing or personal", "workspace", slug)
	}
	if result.JoinedSlug != "" {
		f.ReturnTo = "/w/" + result.JoinedSlug
	}
	return result.SignIn, f.ReturnTo, nil
}

func (s *Service) completeSignIn(ctx context.Context, f flow, query url.Values, currentUserID int64) (zero account.SSOResult, _ error) {
	switch code := query.Get("error"); {
	case code == "access_denied":
		return zero, apperr.Forbidden.New("The sign-in was cancelled, or the provider does not let you use Roost.")
	case code != "" || query.Get("code") == "":
		return zero, apperr.Upstream.New("The provider did not sign you in (%.40s).", cmp.Or(code, "it sent no code"))
	case f.Linking != 0 && f.Linking != currentUserID:
		return zero, apperr.Forbidden.New("You were signed out meanwhile, so nothing was linked.")
	}
	user, err := s.exchangeCode(ctx, f, query.Get("code"))
	if err != nil {
		return zero, err
	}
	request, err := s.rules.authorizeUser(user)
	if err != nil {
		return zero, s.cfg.Accounts.RecordSSORejection(ctx, user.Email, err)
	}
	request.Invitation, request.LinkUserID = f.Invitation, f.Linking
	result, err := s.cfg.Accounts.SignInWithSSO(ctx, request)
	if err != nil {
		return zero, s.cfg.Accounts.RecordSSORejection(ctx, user.Email, err)
	}
	return result, nil
}

// SealError encodes err's message for a URL. It is sealed, so that a crafted link cannot display other text.
func (s *Service) SealError(err error) string {
	return s.cfg.Vault.SealToken(err.Error(), errorSealLabel, s.cfg.Issuer)
}

// UnsealError returns the message that SealError encoded.
func (s *Service) UnsealError(sealed string) (message string, err error) {
	if !s.cfg.Vault.UnsealToken(sealed, &message, errorSealLabel, s.cfg.Issuer) {
		return "", apperr.NotFound.New("The sign-in failed. Try again.")
	}
	return message, nil
}
