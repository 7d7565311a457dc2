package connection

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/oauth2"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
	"roost/internal/platform/outbound"
)

// Request is a request to connect to Target and then redirect to RedirectTo.
type Request struct {
	Target
	RedirectTo string
}

// pendingSignIn is a sign-in that awaits the provider's callback.
type pendingSignIn struct {
	Anchor, Name, Address, RedirectTo string
	Client                            client
	Verifier, Issuer                  string
	NamesItself                       bool // the provider supports RFC 9207's iss parameter
}

func (r Request) validateRequest(principal account.Principal) error {
	if !principal.IsUser() {
		return ErrNoUser
	}
	if !outbound.IsPage(r.RedirectTo) {
		return apperr.Invalid.New("'redirectTo' must be the path of a page in Roost, such as /connections.")
	}
	return nil
}

func (t Target) wrapError(err error) error {
	kind := apperr.KindOf(err)
	if kind == "" {
		kind = apperr.Upstream
	}
	return kind.New("Can't connect %q at %s: %s.", t.Name, redactURL(t.URL), describeError(err))
}

// CreateLink returns a URL on this server that starts r when principal opens it. Unlike a provider's URL, it is short
// enough for a model to copy, and is reusable.
func (s *Service) CreateLink(ctx context.Context, principal account.Principal, r Request) (string, error) {
	if err := r.validateRequest(principal); err != nil {
		return "", err
	}
	if _, err := discoverUsableProvider(ctx, s.HTTP, r.Target); err != nil {
		return "", r.wrapError(err)
	}
	token, err := s.issueToken(ctx, linkToken, principal.User.ID, r.Anchor, r)
	return strings.TrimSuffix(s.PublicURL, "/") + LinkPath + token, err
}

// Open returns the request of a link's token. An error may come with the request's RedirectTo.
func (s *Service) Open(ctx context.Context, userID int64, token string) (r Request, err error) {
	err = s.readToken(ctx, linkToken, userID, token, &r)
	return r, err
}

// Start returns the provider's authorization URL for r. The provider redirects principal back to serverURL.
func (s *Service) Start(ctx context.Context, principal account.Principal, r Request, serverURL string) (string, error) {
	if err := r.validateRequest(principal); err != nil {
		return "", err
	}
	_, requestedScopes, err := s.findGrant(ctx, principal, r.Target)
	if err != nil {
		return "", err
	}
	providerCtx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	p, err := discoverUsableProvider(providerCtx, s.HTTP, r.Target)
	if err != nil {
		return "", r.wrapError(err)
	}
	if r.ClientID == "" { // MCP's order is a pre-registered client, the metadata document, and dynamic registration
		r.ClientID = s.findDocumentClientID(providerCtx, p, serverURL+CallbackPath)
	}
	c, err := p.resolveClient(providerCtx, s.HTTP, r.Target, strings.Fields(requestedScopes), serverURL+CallbackPath)
	if err != nil {
		return "", r.wrapError(err)
	}
	verifier := oauth2.GenerateVerifier()
	state, err := s.issueToken(ctx, stateToken, principal.User.ID, r.Anchor, pendingSignIn{
		Anchor: r.Anchor, Name: r.Name, Address: redactURL(r.URL), RedirectTo: r.RedirectTo,
		Client: c, Verifier: verifier, Issuer: p.Issuer, NamesItself: p.AuthorizationResponseIssParameterSupported,
	})
	return c.AuthCodeURL(state, oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam(c.getAudienceParameter())), err
}

// Complete handles the provider's callback query from userID's browser, and replaces their connection to that server. If
// the sign-in is theirs, it returns redirectTo even with an error.
func (s *Service) Complete(ctx context.Context, userID int64, query url.Values) (redirectTo string, err error) {
	var p pendingSignIn
	state := query.Get("state")
	if err := s.readToken(ctx, stateToken, userID, state, &p); err != nil {
		return p.RedirectTo, err
	}
	rowCount, err := s.DB.Exec(ctx, `UPDATE connection_tickets SET used = TRUE WHERE token_hash = $1 AND NOT used`, hashToken(state))
	if err != nil {
		return p.RedirectTo, err
	} else if rowCount == 0 {
		return p.RedirectTo, apperr.Conflict.New("This sign-in has been used already, so nothing has changed.")
	}
	switch errorCode := query.Get("error"); {
	case (p.NamesItself || query.Has("iss")) && !matchesIssuer(p.Issuer, query.Get("iss")):
		return p.RedirectTo, apperr.Forbidden.New("The answer did not come from the provider of %q, so it was not connected.", p.Name)
	case errorCode == "access_denied":
		return p.RedirectTo, apperr.Forbidden.New("Access to %q was denied, so it was not connected.", p.Name)
	case p.Client.Resource != "" && (errorCode == "invalid_target" || errorCode == "invalid_resource"):
		return p.RedirectTo, apperr.Upstream.New("The provider of %q rejected the parameter 'resource' (%s). If it selects the API by "+
			"scope, as Microsoft Entra ID does, set the server's oauth.omitResource to true.", p.Name, errorCode)
	case errorCode != "":
		return p.RedirectTo, apperr.Upstream.New("The provider of %q refused the sign-in with the error %.40q.", p.Name, errorCode)
	case query.Get("code") == "":
		return p.RedirectTo, apperr.Upstream.New("The provider of %q sent no code, so it was not connected.", p.Name)
	}
	ctx = context.WithoutCancel(ctx) // the code is single-use
	exchangeCtx, cancel := newTokenContext(ctx, s.HTTP)
	defer cancel()
	requestedAt := s.Now()
	issued, err := p.Client.Exchange(exchangeCtx, query.Get("code"),
		oauth2.VerifierOption(p.Verifier), oauth2.SetAuthURLParam(p.Client.getAudienceParameter()))
	if err != nil {
		return p.RedirectTo, apperr.Upstream.New("The provider gave no token: %s.", describeError(err))
	}
	stored := tokens{Client: p.Client}
	stored.setIssued(issued, requestedAt)
	now := s.Now().UnixMilli()
	g := Grant{id: fmt.Sprintf("%012x%s", now, strings.ToLower(rand.Text())), user: userID, address: p.Address} // sorts by age
	return p.RedirectTo, s.DB.Write(ctx, func(tx *db.Tx) error {
		_, err := tx.Exec(ctx, `INSERT INTO connections (id, user_id, anchor_id, server, address, sealed, created_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (user_id, anchor_id, server) DO UPDATE SET id = excluded.id,
			address = excluded.address, sealed = excluded.sealed, created_at = excluded.created_at, refreshing_until = 0,
			scopes_wanted = ''`,
			g.id, userID, p.Anchor, p.Name, p.Address, s.Vault.SealJSON(stored, g.getAssociatedData()...), now)
		if err != nil {
			return err
		}
		return agent.RecordAccess(ctx, tx, audit.ConnectionCreated, p.Anchor, p.Name, p.Address)
	})
}

// Failure describes a failed authorization flow.
type Failure struct{ Message, RedirectTo string }

// SealFailure encodes p as a URL-safe token that cannot be forged or altered.
func (s *Service) SealFailure(p Failure) string {
	return s.Vault.SealToken(p, "connection problem")
}

// UnsealFailure decodes the result of SealFailure.
func (s *Service) UnsealFailure(text string) (p Failure, err error) {
	if !s.Vault.UnsealToken(text, &p, "connection problem") {
		return p, apperr.NotFound.New("This address is incomplete, so what went wrong is not known.")
	}
	return p, nil
}
