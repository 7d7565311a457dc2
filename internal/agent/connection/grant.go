package connection

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"roost/internal/platform/apperr"
	"roost/internal/platform/backoff"
)

const (
	refreshLeaseTTL   = providerTimeout + 10*time.Second // longer than any refresh by a live server
	leasePollInterval = 25 * time.Millisecond

	maxScopeBytes = 2000
)

var (
	// ErrEnded means that a grant was revoked, has expired or was disconnected.
	ErrEnded = apperr.Conflict.New("The connection has ended, and the user must connect again")
	// ErrScope means that a grant lacks a scope that a request needs.
	ErrScope = apperr.Conflict.New("The server wants more access, and the user must connect again")
)

// Grant provides the tokens of one connection. Grants are equal only for the same connection, and the zero Grant means
// none. It caches no token, so a refresh or a disconnection on any server takes effect at once.
type Grant struct {
	service     *Service
	id, address string
	user        int64
}

// IsZero reports whether there is no grant.
func (g Grant) IsZero() bool { return g.service == nil }

func (g Grant) getAssociatedData() []string {
	return []string{"connection", g.id, formatUserID(g.user), g.address}
}

// Token returns an access token other than rejected. Across all servers, one caller refreshes and the others wait, since a
// provider that rotates refresh tokens revokes the grant when one is reused.
func (g Grant) Token(ctx context.Context, rejected string) (string, error) {
	s := g.service
	for {
		stored, version, leaseExpiry, err := g.loadTokens(ctx)
		if err != nil {
			return "", err
		}
		now := s.Now()
		if stored.Access != rejected && (stored.RefreshAt.IsZero() || now.Before(stored.RefreshAt)) {
			return stored.Access, nil
		}
		if leaseExpiry <= now.UnixMilli() {
			rowCount, err := s.DB.Exec(ctx, `UPDATE connections SET version = version + 1, refreshing_until = $3
				WHERE id = $1 AND version = $2`, g.id, version, now.Add(refreshLeaseTTL).UnixMilli())
			if err != nil {
				return "", err
			} else if rowCount == 1 {
				// The provider's response holds the only copy of the new tokens, so cancellation must not discard it.
				return g.refreshTokens(context.WithoutCancel(ctx), stored, version+1)
			}
		}
		if !backoff.Sleep(ctx, leasePollInterval) {
			return "", ctx.Err()
		}
	}
}

func (g Grant) loadTokens(ctx context.Context) (stored tokens, version, leaseExpiry int64, err error) {
	var sealed []byte
	err = g.service.DB.QueryRow(ctx, `SELECT sealed, version, refreshing_until FROM connections
		WHERE id = $1 AND sealed IS NOT NULL`, g.id).Scan(&sealed, &version, &leaseExpiry)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrEnded
	} else if err == nil {
		err = g.service.Vault.UnsealJSON(sealed, &stored, g.getAssociatedData()...)
	}
	return stored, version, leaseExpiry, err
}

// refreshTokens refreshes stored and releases the lease at version. A provider outage leaves the grant unchanged.
func (g Grant) refreshTokens(ctx context.Context, stored tokens, version int64) (string, error) {
	s := g.service
	failure := stored.refreshAccessToken(ctx, s.HTTP, s.Now())
	var sealed any
	if !errors.Is(failure, ErrEnded) {
		sealed = s.Vault.SealJSON(stored, g.getAssociatedData()...)
	}
	_, err := s.DB.Exec(ctx, `UPDATE connections SET sealed = $3, version = version + 1, refreshing_until = 0
		WHERE id = $1 AND version = $2`, g.id, version, sealed)
	if err = errors.Join(failure, err); err != nil {
		return "", err
	}
	return stored.Access, nil
}

// CheckScope returns ErrScope if resp demands a scope that was not requested for the grant. The next sign-in requests it
// along with the current scopes; until then the grant works as before.
func (g Grant) CheckScope(ctx context.Context, resp *http.Response) error {
	challenge := parseBearerChallenge(resp)
	if resp.StatusCode != http.StatusForbidden || challenge["error"] != "insufficient_scope" || len(challenge["scope"]) > maxScopeBytes {
		return nil
	}
	stored, _, _, err := g.loadTokens(ctx)
	isNew := func(scope string) bool { return !slices.Contains(stored.Client.Scopes, scope) }
	if err != nil || !slices.ContainsFunc(strings.Fields(challenge["scope"]), isNew) {
		return err
	}
	requestedScopes := strings.Join(stored.Client.Scopes, " ") + " " + strings.ToValidUTF8(challenge["scope"], "")
	_, err = g.service.DB.Exec(ctx, `UPDATE connections SET scopes_wanted = $2 WHERE id = $1`, g.id, requestedScopes)
	return cmp.Or(err, error(ErrScope))
}

// Invalidate ends the grant because the server rejected even a new token, and returns ErrEnded. It does nothing if that
// token has since been replaced.
func (g Grant) Invalidate(ctx context.Context, rejected string) error {
	stored, version, _, err := g.loadTokens(ctx)
	if err != nil || stored.Access != rejected {
		return err
	}
	_, err = g.service.DB.Exec(ctx, `UPDATE connections SET sealed = NULL, version = version + 1
		WHERE id = $1 AND version = $2 AND refreshing_until = 0`, g.id, version)
	return cmp.Or(err, error(ErrEnded))
}
