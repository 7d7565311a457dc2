package account

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"uuid"

	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

// keyPrefix identifies an API key, for Roost and for secret scanners.
const keyPrefix = "roost_k_"

// Key is an API key, without its secret.
type Key struct {
	ID        string
	Name      string
	Scopes    []Scope
	Personal  bool // it shares its creator's sessions
	Creator   User // Admin is never set
	CreatedAt int64
}

// NewKey describes a key to create.
type NewKey struct {
	Name     string
	Scopes   []Scope
	Personal bool
}

// CreateKey creates an API key for ws. Only the secret's hash is stored, so it cannot be shown again.
func (s *Service) CreateKey(ctx context.Context, creator User, ws Workspace, params NewKey) (key Key, secret string, err error) {
	creator.Admin = false
	key = Key{ID: newOrderedID(), Personal: params.Personal, Creator: creator, CreatedAt: s.now().UnixMilli()}
	if key.Name, err = cleanRequiredName(params.Name); err != nil {
		return Key{}, "", err
	}
	scopes, err := joinScopes(params.Scopes)
	if err != nil {
		return Key{}, "", err
	}
	key.Scopes, secret = splitScopes(scopes), keyPrefix+rand.Text()
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		n, err := tx.Exec(ctx, `
			INSERT INTO api_keys (id, token_hash, workspace_id, user_id, name, scopes, personal, created_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			key.ID, hashToken(secret), ws.ID, creator.ID, key.Name, scopes, key.Personal, key.CreatedAt)
		return audit.RecordIf(ctx, tx, audit.Change{
			Action: audit.KeyCreated, WorkspaceID: ws.ID, Target: audit.Target{ID: key.ID, Name: key.Name},
			Details: audit.Details{"scopes": scopes, "personal": strconv.FormatBool(key.Personal)},
		}, n, err)
	})
	if db.IsForeignKeyViolation(err) { // the creator has just been removed
		err = errNoWorkspace
	}
	return key, secret, err
}

// visibleKeysCondition matches the keys of workspace $1 that user $2 may see and revoke: their own, or all if $3 (owner).
const visibleKeysCondition = `k.workspace_id = $1 AND (k.user_id = $2 OR $3)`

// ListKeys returns, oldest first, up to limit keys whose IDs are above after. Only an owner sees other users' keys.
func (s *Service) ListKeys(ctx context.Context, requester User, m Membership, after string, limit int) ([]Key, error) {
	return db.Collect(ctx, s.db, func(row db.Row) (Key, error) { return scanKey(row) }, `
		SELECT `+keyColumns+` FROM api_keys k JOIN users u ON u.id = k.user_id
		WHERE `+visibleKeysCondition+` AND k.id > $4 ORDER BY k.id LIMIT $5`,
		m.Workspace.ID, requester.ID, m.Role == Owner, after, limit)
}

// RevokeKey deletes key id, with immediate effect. Only an owner can revoke other users' keys.
func (s *Service) RevokeKey(ctx context.Context, requester User, m Membership, id string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		var name string
		var creatorID int64
		err := tx.QueryRow(ctx, `DELETE FROM api_keys AS k WHERE `+visibleKeysCondition+` AND k.id = $4 RETURNING name, user_id`,
			m.Workspace.ID, requester.ID, m.Role == Owner, id).Scan(&name, &creatorID)
		if err != nil {
			return mapNoRows(err, apperr.NotFound.New("Key not found."))
		}
		s.publishAccessChange(tx, creatorID)
		return audit.Record(ctx, tx, audit.Change{Action: audit.KeyRevoked, WorkspaceID: m.Workspace.ID, Target: audit.Target{ID: id, Name: name}})
	})
}

const keyColumns = `k.id, k.name, k.scopes, k.personal, k.created_at, u.id, u.email, u.name`

// scanKey reads keyColumns, and any following columns into extraTargets.
func scanKey(row db.Row, extraTargets ...any) (k Key, err error) {
	var scopes string
	targets := []any{&k.ID, &k.Name, &scopes, &k.Personal, &k.CreatedAt, &k.Creator.ID, &k.Creator.Email, &k.Creator.Name}
	err = row.Scan(append(targets, extraTargets...)...)
	k.Scopes = splitScopes(scopes)
	return k, err
}

// joinScopes returns the stored form of a key's scopes: each once, in the order of Scopes.
func joinScopes(requested []Scope) (string, error) {
	var all, chosen []string
	for _, scope := range ListScopes() {
		if all = append(all, string(scope)); slices.Contains(requested, scope) {
			chosen = append(chosen, string(scope))
		}
	}
	if len(requested) == 0 || slices.ContainsFunc(requested, func(s Scope) bool { return !slices.Contains(all, string(s)) }) {
		return "", apperr.Invalid.New("Field 'scopes' must list one or more of %s.", strings.Join(all, ", "))
	}
	return strings.Join(chosen, " "), nil
}

func splitScopes(stored string) (scopes []Scope) {
	for scope := range strings.FieldsSeq(stored) {
		scopes = append(scopes, Scope(scope))
	}
	return scopes
}

// newOrderedID returns an id that sorts after earlier ones, and so serves as a list's cursor.
func newOrderedID() string { return uuid.NewV7().String() }
