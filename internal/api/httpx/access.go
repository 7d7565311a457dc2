package httpx

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
)

// Access specifies the authorization that a route requires. The zero value is invalid.
type Access struct {
	isPublic, requiresAuth, requiresAdmin, allowsKeys, deniesApps bool

	role  account.Role
	scope account.Scope
}

// The access levels outside a workspace. None accepts an API key.
var (
	Public   = Access{isPublic: true}
	SignedIn = Access{requiresAuth: true}
	Admin    = Access{requiresAuth: true, requiresAdmin: true}
)

// workspacePath starts the path of every route that has Member access, and of no other.
const workspacePath = "/v1/ws/{ws}"

// Member allows principals with at least role in the workspace that the path names. An API key also needs scope. The
// route's input need not declare the path parameter.
func Member(role account.Role, scope account.Scope) Access {
	return Access{requiresAuth: true, allowsKeys: true, role: role, scope: scope}
}

// NotForKeys returns a copy of a that denies API keys regardless of their scopes.
func (a Access) NotForKeys() Access {
	a.allowsKeys = false
	return a
}

// NotForApps returns a copy of a that denies apps regardless of their scopes.
func (a Access) NotForApps() Access {
	a.deniesApps = true
	return a
}

// Role returns the minimum role that the route requires, or "" outside a workspace.
func (a Access) Role() account.Role { return a.role }

// Scope returns the scope that the route belongs to, or "" outside a workspace.
func (a Access) Scope() account.Scope { return a.scope }

// AllowsKeys reports whether any API key may call the route.
func (a Access) AllowsKeys() bool { return a.allowsKeys }

// checkCaller returns an error if the authenticated requester does not meet the route's requirements.
func (a Access) checkCaller(requester caller) error {
	switch p := requester.principal; {
	case p.Key != nil && !a.allowsKeys:
		return apperr.Forbidden.New("An API key cannot do this. Sign in instead.")
	case p.App != nil && a.deniesApps:
		return apperr.Forbidden.New("An app cannot do this. It is for a person to decide.")
	case a.requiresAdmin && !p.User.Admin:
		return apperr.Forbidden.New("Only an administrator can do this.")
	case !p.HasScope(a.scope):
		return apperr.Forbidden.New("This key lacks the scope '%s'.", a.scope)
	case p.App != nil && p.App.Confined && !requester.target.isAllowedConfined(p.App, a.scope):
		return account.ErrConfined
	case p.App != nil && p.App.Offline && !requester.target.isAllowedOffline():
		return errOffline
	case a.role != "" && !requester.membership.Role.AtLeast(a.role):
		return apperr.Forbidden.New("This needs the role %s in the workspace, and yours is %s.", a.role, requester.membership.Role)
	}
	return nil
}

// caller is the identity and request metadata available to a handler.
type caller struct {
	principal  account.Principal
	membership account.Membership
	token      string
	address    netip.Addr
	serverURL  string

	accounts        *account.Service
	access          Access
	workspaceSlug   string
	target          requestTarget
	unverifiedToken string // on a Public route, the unverified credential
}

// authenticateAndAuthorize loads the principal with one query and checks it against the route's access.
func (c caller) authenticateAndAuthorize(ctx context.Context) (_ caller, err error) {
	switch {
	case c.access.isPublic:
		return c, nil
	case c.access.role != "":
		c.principal, c.membership, err = c.accounts.AuthenticateIn(ctx, c.token, c.workspaceSlug)
	default:
		c.principal, err = c.accounts.Authenticate(ctx, c.token)
	}
	if err != nil {
		return caller{}, err
	}
	return c, c.access.checkCaller(c)
}

type callerKey struct{}

func getCaller(ctx context.Context) caller {
	requester, _ := ctx.Value(callerKey{}).(caller)
	return requester
}

// Principal returns the request's authenticated principal. It panics on a Public route.
func Principal(ctx context.Context) account.Principal {
	requester := getCaller(ctx)
	if requester.token == "" {
		panic("httpx: Principal needs a route that requires a credential")
	}
	return requester.principal
}

// OptionalUser returns the signed-in user on a Public route, or nil for any other caller, including API keys.
func OptionalUser(ctx context.Context) (*account.User, error) {
	requester := getCaller(ctx)
	p, err := requester.accounts.Authenticate(ctx, requester.unverifiedToken)
	switch {
	case apperr.KindOf(err) == apperr.Unauthorized, p.Key != nil:
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &p.User, nil
}

// Workspace returns the workspace that the path names, and the role that the caller had in it when the request began.
// It panics on a route without Member access.
func Workspace(ctx context.Context) account.Membership {
	requester := getCaller(ctx)
	if requester.access.role == "" {
		panic("httpx: Workspace needs a route with Member access")
	}
	return requester.membership
}

// RecheckAccess returns the error that the request would get if it were made now. A handler calls it before it sends a
// result that it waited for, since another server's notification of a revocation may not have arrived yet.
func RecheckAccess(ctx context.Context) error {
	_, err := getCaller(ctx).authenticateAndAuthorize(ctx)
	return cmp.Or(context.Cause(ctx), err)
}

// Token returns the credential that the request was authenticated with, or "" on a Public route.
func Token(ctx context.Context) string { return getCaller(ctx).token }

// UnverifiedToken returns the credential sent with a request to a Public route, without validating it.
func UnverifiedToken(ctx context.Context) string { return getCaller(ctx).unverifiedToken }

// ClientAddress returns the client's IP address, skipping trusted proxies.
func ClientAddress(ctx context.Context) netip.Addr { return getCaller(ctx).address }

// ServerURL returns this server's base URL without a trailing slash: ROOST_PUBLIC_URL, or else the request's validated
// Host.
func ServerURL(ctx context.Context) string { return getCaller(ctx).serverURL }

// NewCookie returns the session cookie for signIn. For the zero SignIn, it returns one that deletes the cookie.
func (a *API) NewCookie(signIn account.SignIn) http.Cookie {
	cookie := http.Cookie{
		Name: a.guard.getCookieName(), Value: signIn.Token, Expires: signIn.Expires, Path: "/",
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: a.guard.isHTTPS,
	}
	if signIn.Token == "" {
		cookie.MaxAge = -1
	}
	return cookie
}

func (a *API) authorizeRequest(r *http.Request, access Access) (caller, error) {
	requester := caller{address: a.resolveClientAddress(r), accounts: a.accounts, access: access, workspaceSlug: r.PathValue("ws")}
	requester.target = parseTarget(r)
	requester.serverURL = cmp.Or(a.publicURL, "http://"+r.Host)
	if access.isPublic {
		requester.unverifiedToken = a.extractCredential(r)
	} else {
		requester.token = a.extractCredential(r)
	}
	return requester.authenticateAndAuthorize(r.Context())
}

// extractCredential prefers a Bearer token to the cookie. It ignores other schemes, which a proxy may use.
func (a *API) extractCredential(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	if cookie, err := r.Cookie(a.guard.getCookieName()); err == nil && !a.guard.isFromSiblingHost(r) {
		return cookie.Value
	}
	return ""
}

// resolveClientAddress reads X-Forwarded-For from the right, and only as far as trusted proxies wrote it.
func (a *API) resolveClientAddress(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // a Unix socket's peer has the zero address
	client := peer.Addr().Unmap()
	if !a.isTrustedProxy(client) {
		return client
	}
	hops := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
	for _, hop := range slices.Backward(hops) {
		address, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil || !a.isTrustedProxy(client) {
			break
		}
		client = address.Unmap()
	}
	return client
}

func (a *API) isTrustedProxy(address netip.Addr) bool {
	return slices.ContainsFunc(a.proxies, func(p netip.Prefix) bool { return p.Contains(address) })
}

func parseProxies(entries []string) ([]netip.Prefix, error) {
	var proxies []netip.Prefix
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		if address, err := netip.ParseAddr(entry); err == nil {
			entry = fmt.Sprintf("%s/%d", address, address.BitLen())
		}
		prefix, err := netip.ParsePrefix(entry)
		if err != nil {
			return nil, fmt.Errorf("ROOST_TRUSTED_PROXIES: %q is neither an IP address nor a CIDR range", entry)
		}
		proxies = append(proxies, prefix)
	}
	return proxies, nil
}
