package account

import (
	"context"
	"crypto/rand"
	"strings"
)

// appKeyPrefix identifies an app's credential, for Roost and for secret scanners.
const appKeyPrefix = "roost_a_"

// offlineKeyPrefix marks the credential of an offline process. The stored digest covers it, so it cannot be removed.
const offlineKeyPrefix = appKeyPrefix + "offline_"

// App is the app that a credential was issued to.
type App struct {
	ID, AnchorID         string
	AgentSlug, AgentPath string
	Confined             bool // it can access only its own agent, regardless of scopes
	Offline              bool // its process runs unacknowledged code, and must not cause outbound requests
}

// IssueAppKey creates the credential of one process of appID. It is valid until it is revoked, the app is removed or
// leaseOwner's lease expires.
func (s *Service) IssueAppKey(ctx context.Context, appID, leaseOwner string, offline bool) (string, error) {
	secret := appKeyPrefix + rand.Text()
	if offline {
		secret = offlineKeyPrefix + rand.Text()
	}
	_, err := s.db.Exec(ctx, `INSERT INTO app_keys (token_hash, app_id, holder) VALUES ($1, $2, $3)`, hashToken(secret), appID, leaseOwner)
	return secret, err
}

// RevokeAppKey deletes the app credential secret.
func (s *Service) RevokeAppKey(ctx context.Context, secret string) error {
	_, err := s.db.Exec(ctx, `DELETE FROM app_keys WHERE token_hash = $1`, hashToken(secret))
	return err
}

// RevokeAppKeys deletes the credentials of all processes of appID.
func (s *Service) RevokeAppKeys(ctx context.Context, appID string) error {
	_, err := s.db.Exec(ctx, `DELETE FROM app_keys WHERE app_id = $1`, appID)
	return err
}

// identifyApp returns sql.ErrNoRows while the agent is disabled or the app's registrant is not an active member.
func (s *Service) identifyApp(ctx context.Context, token, slug string) (Principal, Membership, error) {
	var (
		app    App
		key    Key
		m      Membership
		scopes string
	)
	targets := []any{
		&app.ID, &app.AnchorID, &app.Confined, &app.AgentSlug, &app.AgentPath, &key.Name, &scopes,
		&key.Creator.ID, &key.Creator.Email, &key.Creator.Name,
	}
	err := s.db.QueryRow(ctx, `
		SELECT p.id, p.anchor_id, p.confined, g.slug, a.path, p.slug, p.scopes, u.id, u.email, u.name, `+membershipColumns+`
		FROM app_keys k JOIN apps p ON p.id = k.app_id JOIN agents g ON g.anchor_id = p.anchor_id
		JOIN anchors a ON a.id = p.anchor_id JOIN users u ON u.id = p.registered_by JOIN workspaces w ON w.id = p.workspace_id
		JOIN members m ON m.workspace_id = p.workspace_id AND m.user_id = p.registered_by
		WHERE k.token_hash = $1 AND g.disabled_at = 0 AND u.deactivated_at = 0`, hashToken(token)).Scan(append(targets, m.getScanTargets()...)...)
	key.ID, key.Scopes, app.Offline = app.ID, splitScopes(scopes), strings.HasPrefix(token, offlineKeyPrefix)
	if m.Workspace.Slug != slug {
		m = Membership{}
	}
	return Principal{Kind: AppPrincipal, User: key.Creator, Key: &key, App: &app}, m.limitRoleForApp(), err
}

// limitRoleForApp lowers Owner to Editor. Any editor can change an app's code, and would otherwise gain owner permissions.
func (m Membership) limitRoleForApp() Membership {
	if m.Role == Owner {
		m.Role = Editor
	}
	return m
}
