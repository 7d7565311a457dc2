package account

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"roost/internal/platform/apperr"
)

var (
	errUnauthenticated = apperr.Unauthorized.New("Authentication required.")
	errNoWorkspace     = apperr.NotFound.New("Workspace not found.")
)

// PrincipalKind determines which fields of a Principal are set. The zero value has no scope and no membership.
type PrincipalKind int

// The kinds of principal.
const (
	UserPrincipal PrincipalKind = iota + 1 // a user, without a key
	KeyPrincipal                           // an API key: Key is set
	AppPrincipal                           // an app's credential: Key and App are set
)

// Principal is the authenticated identity of a request.
type Principal struct {
	Kind PrincipalKind
	User User      // for a key, its creator, though never as an administrator
	Home Workspace // the user's personal workspace; zero for a key
	Key  *Key      // nil for a sign-in token
	App  *App      // set if the key is an app's; its creator is the app's registrant

	// Of a sign-in: the digest of its token, and its user's sign_in_generation when it was authenticated.
	signInDigest     string
	signInGeneration int64
}

// ID identifies the principal as the owner of sessions, such as "user:42". It is never reused. A personal key has its
// creator's ID.
func (p Principal) ID() string {
	switch {
	case p.IsUser():
		return "user:" + strconv.FormatInt(p.User.ID, 10)
	case p.Kind == KeyPrincipal:
		return "key:" + p.Key.ID
	case p.Kind == AppPrincipal:
		return "app:" + p.App.ID
	}
	return ""
}

// IsUser reports whether the principal is its user: by a sign-in or a personal key, and not as an app or another key.
func (p Principal) IsUser() bool {
	return p.Kind == UserPrincipal || p.Kind == KeyPrincipal && p.Key.Personal
}

// HasScope reports whether the principal's credential covers a scope. Only a UserPrincipal has every scope.
func (p Principal) HasScope(scope Scope) bool {
	return p.Kind == UserPrincipal || p.Key != nil && slices.Contains(p.Key.Scopes, scope)
}

// ErrConfined rejects a confined app's request for anything but its own agent.
var ErrConfined = apperr.Forbidden.New("This app arrived with a shared or installed agent, so it reaches only that agent.")

// Authenticate returns the current principal for a sign-in token or key, with one indexed read.
func (s *Service) Authenticate(ctx context.Context, token string) (Principal, error) {
	p, _, err := s.identifyToken(ctx, token, "")
	return p, err
}

// AuthenticateIn is Authenticate and GetMembership in one read.
func (s *Service) AuthenticateIn(ctx context.Context, token, slug string) (Principal, Membership, error) {
	p, m, err := s.identifyToken(ctx, token, slug)
	if err == nil && m.Role == "" {
		return Principal{}, Membership{}, errNoWorkspace
	}
	return p, m, err
}

// identifyToken returns a Membership with no Role if token has no access to the workspace slug.
func (s *Service) identifyToken(ctx context.Context, token, slug string) (p Principal, m Membership, err error) {
	switch {
	case strings.HasPrefix(token, tokenPrefix):
		p, m, err = s.identifySignIn(ctx, token, slug)
	case strings.HasPrefix(token, keyPrefix):
		p, m, err = s.identifyKey(ctx, token, slug)
	case strings.HasPrefix(token, appKeyPrefix):
		p, m, err = s.identifyApp(ctx, token, slug)
	default:
		err = sql.ErrNoRows
	}
	if errors.Is(err, sql.ErrNoRows) {
		return Principal{}, Membership{}, errUnauthenticated
	}
	if err != nil {
		return Principal{}, Membership{}, fmt.Errorf("authenticate: %w", err)
	}
	return p, m, nil
}

func (s *Service) identifySignIn(ctx context.Context, token, slug string) (p Principal, m Membership, err error) {
	p.Kind, p.Home.Personal, m.Workspace.Slug, p.signInDigest = UserPrincipal, true, slug, string(hashToken(token))
	err = s.db.QueryRow(ctx, `
		SELECT u.id, u.email, u.name, u.admin, u.sign_in_generation, h.id, h.slug, h.name,
			COALESCE(w.id, ''), COALESCE(w.name, ''), COALESCE(w.personal, FALSE), COALESCE(m.role, '')
		FROM sign_ins s JOIN users u ON u.id = s.user_id JOIN workspaces h ON h.id = u.home_id
		LEFT JOIN workspaces w ON w.slug = $3
		LEFT JOIN members m ON m.workspace_id = w.id AND m.user_id = u.id
		WHERE s.token_hash = $1 AND s.expires_at > $2`, []byte(p.signInDigest), s.now().UnixMilli(), slug).
		Scan(&p.User.ID, &p.User.Email, &p.User.Name, &p.User.Admin, &p.signInGeneration, &p.Home.ID, &p.Home.Slug, &p.Home.Name,
			&m.Workspace.ID, &m.Workspace.Name, &m.Workspace.Personal, &m.Role)
	return p, m, err
}

func (s *Service) identifyKey(ctx context.Context, token, slug string) (Principal, Membership, error) {
	var m Membership
	key, err := scanKey(s.db.QueryRow(ctx, `
		SELECT `+keyColumns+`, `+membershipColumns+`
		FROM api_keys k JOIN users u ON u.id = k.user_id JOIN workspaces w ON w.id = k.workspace_id
		JOIN members m ON m.workspace_id = k.workspace_id AND m.user_id = k.user_id
		WHERE k.token_hash = $1 AND u.deactivated_at = 0`, hashToken(token)), m.getScanTargets()...)
	if m.Workspace.Slug != slug {
		m = Membership{}
	}
	return Principal{Kind: KeyPrincipal, User: key.Creator, Key: &key}, m, err
}

// GetMembership returns a principal's current role in a workspace. A workspace that they are not in is not found, even by an
// administrator, and so is every workspace once the principal is revoked:
//   - A key is in its own workspace only, with its creator's role, until it is deleted.
//   - An app is in its workspace while it has the same registrant, confinement and scopes, and its agent is enabled.
//   - A user remains a member after signing out, but not if a password change or reset has followed that sign-in's end or
//     caused it.
func (s *Service) GetMembership(ctx context.Context, p Principal, slug string) (Membership, error) {
	query, args := selectMemberships+` AND w.slug = $2`, []any{p.User.ID, slug}
	switch {
	case p.Kind == AppPrincipal:
		scopes := strings.Trim(fmt.Sprint(p.Key.Scopes), "[]") // as stored: in order, separated by spaces
		query += ` AND EXISTS (SELECT 1 FROM apps p JOIN agents g ON g.anchor_id = p.anchor_id WHERE p.id = $3 AND p.workspace_id = w.id
			AND p.registered_by = u.id AND p.confined = $4 AND p.scopes = $5 AND g.disabled_at = 0)`
		m, err := scanMembership(s.db.QueryRow(ctx, query, append(args, p.App.ID, p.App.Confined, scopes)...))
		return m.limitRoleForApp(), mapNoRows(err, errNoWorkspace)
	case p.Kind == KeyPrincipal:
		query, args = query+` AND w.id = (SELECT workspace_id FROM api_keys WHERE id = $3)`, append(args, p.Key.ID)
	case p.Kind != UserPrincipal:
		return Membership{}, errNoWorkspace
	case p.signInDigest != "":
		query += ` AND (u.sign_in_generation = $3 OR EXISTS (SELECT 1 FROM sign_ins WHERE token_hash = $4))`
		args = append(args, p.signInGeneration, []byte(p.signInDigest))
	}
	m, err := scanMembership(s.db.QueryRow(ctx, query, args...))
	return m, mapNoRows(err, errNoWorkspace)
}

// mapNoRows returns notFoundErr if err is sql.ErrNoRows, and otherwise err.
func mapNoRows(err, notFoundErr error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return notFoundErr
	}
	return err
}
