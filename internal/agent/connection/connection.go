// Package connection owns users' OAuth grants for MCP servers: authorization, token refresh and encryption, and revocation.
// A grant belongs to one user and one server of one agent, so no other agent can use it.
package connection

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
	"roost/internal/platform/outbound"
	"roost/internal/platform/vault"
)

// The paths on this server that a browser visits during authorization.
const (
	LinkPath     = "/connect/" // followed by a link's token
	CallbackPath = "/v1/connections/callback"
)

// providerTimeout bounds one step at a provider: discovery and registration, an exchange, a refresh or a revocation.
const providerTimeout = 20 * time.Second

// ErrNoUser rejects a principal that does not act as a user.
var ErrNoUser = apperr.Forbidden.New(
	"A connection belongs to a person, so an app, or an API key that is not personal, can't start or use one.")

// Service manages connections. It is safe for concurrent use, including across servers.
type Service struct {
	DB        *db.DB
	Vault     *vault.Vault
	HTTP      *http.Client // from outbound.New
	PublicURL string       // ROOST_PUBLIC_URL; without it a link is only a path
	Now       func() time.Time
	LookupIP  outbound.LookupFunc // resolves the host of PublicURL; nil for the default resolver
}

// Target is an MCP server of an agent.
type Target struct {
	Anchor, Name, URL        string
	ClientID, ClientSecret   string   // if the client was registered beforehand
	Scopes                   []string // if empty, the scopes that the server requests
	AssumePKCE, OmitResource bool     // see definition.OAuth
}

// redactURL returns serverURL without the parts that may hold a secret.
func redactURL(serverURL string) string {
	u, err := url.Parse(serverURL)
	if err != nil {
		return ""
	}
	u.Host = strings.ToLower(u.Host)
	return outbound.RedactURL(u)
}

// Find returns principal's grant for t at its current URL, or the zero Grant.
func (s *Service) Find(ctx context.Context, principal account.Principal, t Target) (Grant, error) {
	g, _, err := s.findGrant(ctx, principal, t)
	return g, err
}

func (s *Service) findGrant(ctx context.Context, principal account.Principal, t Target) (g Grant, requestedScopes string, err error) {
	if !principal.IsUser() {
		return Grant{}, "", nil
	}
	g = Grant{service: s, user: principal.User.ID, address: redactURL(t.URL)}
	err = s.DB.QueryRow(ctx, `SELECT id, scopes_wanted FROM connections
		WHERE user_id = $1 AND anchor_id = $2 AND server = $3 AND address = $4 AND sealed IS NOT NULL`,
		g.user, t.Anchor, t.Name, g.address).Scan(&g.id, &requestedScopes)
	if errors.Is(err, sql.ErrNoRows) {
		return Grant{}, "", nil
	}
	return g, requestedScopes, err
}

// IsConnected reports whether principal has a valid grant for t with no additional scopes pending.
func (s *Service) IsConnected(ctx context.Context, principal account.Principal, t Target) (bool, error) {
	g, requestedScopes, err := s.findGrant(ctx, principal, t)
	if err != nil || g.IsZero() || requestedScopes != "" {
		return false, err
	}
	if _, err = g.Token(ctx, ""); errors.Is(err, ErrEnded) {
		return false, nil
	}
	return err == nil, err
}

// Connection describes a grant to its owner.
type Connection struct {
	ID, Server, Address string
	Workspace, Anchor   string // the slug of the agent's workspace, and the agent's anchor
	Ended               bool   // the provider no longer accepts it
	CreatedAt           int64  // epoch milliseconds
}

// List returns up to limit of a user's connections, in the order of their ids and after the given one.
func (s *Service) List(ctx context.Context, userID int64, after string, limit int) ([]Connection, error) {
	return db.Collect(ctx, s.DB, func(row db.Row) (c Connection, err error) {
		err = row.Scan(&c.ID, &c.Server, &c.Address, &c.Workspace, &c.Anchor, &c.Ended, &c.CreatedAt)
		return c, err
	}, `SELECT c.id, c.server, c.address, w.slug, c.anchor_id, c.sealed IS NULL, c.created_at
		FROM connections c JOIN anchors a ON a.id = c.anchor_id JOIN workspaces w ON w.id = a.workspace_id
		WHERE c.user_id = $1 AND c.id > $2 ORDER BY c.id LIMIT $3`, userID, after, limit)
}

// Disconnect deletes connection id of userID, and then revokes it at the provider on a best-effort basis.
func (s *Service) Disconnect(ctx context.Context, userID int64, id string) error {
	g := Grant{service: s, id: id, user: userID}
	var sealed []byte
	err := s.DB.Write(ctx, func(tx *db.Tx) error {
		var anchor, server string
		err := tx.QueryRow(ctx, `DELETE FROM connections WHERE id = $1 AND user_id = $2 RETURNING anchor_id, server, address, sealed`,
			id, userID).Scan(&anchor, &server, &g.address, &sealed)
		if err != nil {
			return err
		}
		return agent.RecordAccess(ctx, tx, audit.ConnectionRemoved, anchor, server, g.address)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return apperr.NotFound.New("Connection not found.")
	} else if err != nil {
		return err
	}
	if stored := new(tokens); s.Vault.UnsealJSON(sealed, stored, g.getAssociatedData()...) == nil {
		stored.revokeGrant(ctx, s.HTTP)
	}
	return nil
}

func formatUserID(userID int64) string { return strconv.FormatInt(userID, 10) }
