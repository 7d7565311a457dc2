package agent

import (
	"context"
	"database/sql"
	"errors"

	"roost/internal/agent/definition"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

// GetKeys returns the stored key of each of servers. A key is bound to the origin that it was set for, so changing a
// server's URL, in the API or on disk, never sends the key to another origin.
func (s *Store) GetKeys(ctx context.Context, anchorID string, servers map[string]definition.MCPServer) (map[string]string, error) {
	keys := map[string]string{}
	if len(servers) == 0 {
		return keys, nil
	}
	type storedKey struct {
		server, origin string
		sealed         []byte
	}
	rows, err := db.Collect(ctx, s.DB, func(row db.Row) (k storedKey, err error) {
		err = row.Scan(&k.server, &k.origin, &k.sealed)
		return k, err
	}, `SELECT server, origin, sealed FROM mcp_keys WHERE anchor_id = $1`, anchorID)
	if err != nil {
		return nil, err
	}
	for _, k := range rows {
		if servers[k.server].Origin() != k.origin {
			continue
		}
		if keys[k.server], err = s.Vault.Unseal(k.sealed, anchorID, k.server, k.origin); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// SetKey stores the key for an MCP server at a URL, or removes it if the key is empty.
func (s *Store) SetKey(ctx context.Context, tx *db.Tx, anchorID, server, serverURL, key string) error {
	var (
		previousOrigin string
		sealed         []byte
	)
	err := tx.QueryRow(ctx, `DELETE FROM mcp_keys WHERE anchor_id = $1 AND server = $2 RETURNING origin, sealed`,
		anchorID, server).Scan(&previousOrigin, &sealed)
	switch missing := errors.Is(err, sql.ErrNoRows); {
	case err != nil && !missing:
		return err
	case key == "" && missing:
		return nil
	case key == "":
		return RecordAccess(ctx, tx, audit.MCPKeyRemoved, anchorID, server, previousOrigin)
	}
	origin := definition.MCPServer{URL: serverURL}.Origin()
	_, err = tx.Exec(ctx, `INSERT INTO mcp_keys (anchor_id, server, origin, sealed) VALUES ($1, $2, $3, $4)`,
		anchorID, server, origin, s.Vault.Seal(key, anchorID, server, origin))
	if previousKey, _ := s.Vault.Unseal(sealed, anchorID, server, origin); err != nil || previousKey == key {
		return err
	}
	return RecordAccess(ctx, tx, audit.MCPKeySet, anchorID, server, origin)
}

// RecordAccess audits a change to the credentials for one of an anchor's MCP servers. Of the server's URL it keeps only
// the origin, since the rest may hold a secret.
func RecordAccess(ctx context.Context, tx *db.Tx, action audit.Action, anchorID, server, serverURL string) error {
	return recordAnchorChange(ctx, tx, action, anchorID, audit.Details{"server": server, "origin": definition.MCPServer{URL: serverURL}.Origin()})
}

// recordAnchorChange audits a change whose target is the agent or draft of anchorID.
func recordAnchorChange(ctx context.Context, tx *db.Tx, action audit.Action, anchorID string, details audit.Details) error {
	c := audit.Change{Action: action, Details: details}
	err := tx.QueryRow(ctx, `
		SELECT n.workspace_id, COALESCE(a.id, n.id), COALESCE(a.slug, CASE n.path WHEN '.' THEN 'root' ELSE n.path END, 'a draft')
		FROM anchors n LEFT JOIN agents a ON a.anchor_id = n.id WHERE n.id = $1`,
		anchorID).Scan(&c.WorkspaceID, &c.Target.ID, &c.Target.Name)
	if err != nil {
		return err
	}
	return audit.Record(ctx, tx, c)
}
