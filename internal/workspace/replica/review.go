package replica

import (
	"context"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
	"roost/internal/workspace/revision"
)

// Preview is what an install from an origin would include.
type Preview struct {
	ETag        string
	Files       []revision.File              // sorted by path; read-only
	Agents      []agent.Declaration          // sorted by path; read-only
	Configs     map[string]definition.Config // by the Key of each agent; read-only
	Permissions Permissions
	Keys        []Key // the MCP servers for which a recipient needs a key of their own
}

// Key is an MCP server that the origin has a key for. The key itself is never replicated.
type Key struct {
	Agent  string `json:"agent" doc:"The agent's slug: in the replica, or in a preview at the origin."`
	Server string `json:"server"`
	URL    string `json:"url"`
}

// GetPreview records origin o and returns its Preview. It installs nothing. Its errors have the same codes as Install's.
func (s *Service) GetPreview(ctx context.Context, o Origin) (Preview, error) {
	_, v, err := s.loadLatestVersion(ctx, o, false)
	if err != nil {
		return Preview{}, err
	}
	p := Preview{v.ETag, v.Files, v.Agents, v.configs, listNewPermissions(v, &version{}), []Key{}}
	for _, d := range v.Agents {
		keys, err := s.listRequiredKeys(ctx, v, d.Key, d.Slug, "")
		if err != nil {
			return Preview{}, err
		}
		p.Keys = append(p.Keys, keys...)
	}
	return p, nil
}

// GetRecordedFS returns the files of the newest revision of o, without rescanning its directory. The result is valid until
// ctx ends.
func (s *Service) GetRecordedFS(ctx context.Context, o Origin) (fs.FS, error) {
	h, err := s.getHead(ctx, o, false)
	if err != nil {
		return nil, err
	}
	v, err := s.loadValidVersion(ctx, h.Ref, false)
	if err != nil {
		return nil, err
	}
	return s.newVersionFS(ctx, v, "."), nil
}

// ListMissingKeys returns the MCP servers for which the origin has a key and the agents of replica id have none. An
// unacknowledged server is not used, so it needs none yet.
func (s *Service) ListMissingKeys(ctx context.Context, ws account.Workspace, id string) ([]Key, error) {
	_, applied, acknowledged, err := s.getWithVersions(ctx, ws, id)
	if err != nil {
		return nil, err
	}
	anchors, err := s.Agents.ListReplicaAnchors(ctx, s.DB, id)
	if err != nil {
		return nil, err
	}
	missing := []Key{}
	slices.SortFunc(anchors, func(a, b agent.Anchor) int { return strings.Compare(a.Path, b.Path) })
	for _, anchor := range anchors {
		a, err := s.Agents.GetByAnchor(ctx, ws, anchor.ID)
		if err != nil {
			return nil, err
		}
		keys, err := s.listRequiredKeys(ctx, applied, anchor.Source.Key, a.Slug, anchor.ID)
		if err != nil {
			return nil, err
		}
		allowed := acknowledged.configs[anchor.Source.Key].MCPServers
		missing = append(missing, slices.DeleteFunc(keys, func(k Key) bool { return allowed[k.Server].URL != k.URL })...)
	}
	return missing, nil
}

// listRequiredKeys returns the servers for which the agent key of v has a key at its origin, and anchorID has none.
func (s *Service) listRequiredKeys(ctx context.Context, v *version, key, slug, anchorID string) (keys []Key, err error) {
	servers := v.configs[key].MCPServers
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		var isRequired bool
		err := s.DB.QueryRow(ctx, `
			SELECT EXISTS (SELECT 1 FROM mcp_keys WHERE anchor_id = $1 AND server = $3 AND origin = $4)
			AND NOT EXISTS (SELECT 1 FROM mcp_keys WHERE anchor_id = $2 AND server = $3 AND origin = $4)`,
			key, anchorID, name, servers[name].Origin()).Scan(&isRequired)
		if err != nil {
			return nil, err
		} else if isRequired {
			keys = append(keys, Key{slug, name, servers[name].URL})
		}
	}
	return keys, nil
}

// Update is what a replica has applied since it was last acknowledged.
type Update struct {
	Replica        Replica           // its AppliedETag is what to acknowledge
	Changes        []revision.Change // sorted by path
	NewPermissions Permissions       // disabled until acknowledged

	workspaceID string
}

// GetPendingUpdate returns the unacknowledged update of replica id. If there is none, it has no changes or permissions.
func (s *Service) GetPendingUpdate(ctx context.Context, ws account.Workspace, id string) (Update, error) {
	r, applied, acknowledged, err := s.getWithVersions(ctx, ws, id)
	if err != nil {
		return Update{}, err
	}
	return Update{r, revision.Diff(acknowledged.Manifest, applied.Manifest), listNewPermissions(applied, acknowledged), applied.WorkspaceID}, nil
}

// GetUnifiedDiff returns change c of u as a unified diff, or the reason why there is none. If the origin has purged or
// pruned the old text, the complete new text is shown, so that a purge hides no applied content.
func (s *Service) GetUnifiedDiff(ctx context.Context, u Update, c revision.Change) (string, revision.Omission, error) {
	if c.Kind != revision.Added && u.workspaceID != builtinWorkspaceID {
		switch hasContent, err := s.History.HasContent(ctx, string(u.Replica.Origin), u.workspaceID, c.Old); {
		case err != nil:
			return "", "", err
		case !hasContent && c.Kind == revision.Removed:
			return "", revision.Purged, nil
		case !hasContent:
			c.Old = revision.File{}
		}
	}
	return s.History.GetUnifiedDiffIn(ctx, u.workspaceID, c)
}

// Acknowledge grants the permissions of a replica's applied version, whose apps are then bounded by the role of userID.
// With no pending update, it transfers the acknowledgement to userID. ifMatch, unless empty, must be that version's
// unquoted etag. It is idempotent, and a no-op for a detached directory.
func (s *Service) Acknowledge(ctx context.Context, ws account.Workspace, id string, userID int64, ifMatch string) (r Replica, err error) {
	err = s.modifyReplica(ctx, ws, id, func(tx *db.Tx, locked Replica, applied, _ *version) error {
		if r = locked; ifMatch != "" && ifMatch != r.AppliedETag {
			return apperr.PreconditionFailed.New("Another update has arrived since the one in If-Match. Review it first.")
		} else if r.phase == phaseDetached || r.phase == phaseInstalling || r.applied == r.acknowledged && r.acknowledgedBy == userID {
			return nil
		}
		r.acknowledged, r.AcknowledgedETag, r.acknowledgedBy = r.applied, r.AppliedETag, userID
		_, err := tx.Exec(ctx, `
			UPDATE replicas SET acknowledged = applied, acknowledged_etag = applied_etag, acknowledged_by = $2 WHERE id = $1`, id, userID)
		if err == nil {
			err = r.recordAudit(ctx, tx, audit.Acknowledged)
		}
		if err != nil {
			return err
		}
		return s.syncDeclarations(ctx, tx, r, applied, applied, applied)
	})
	return r, err
}

// TransferAcknowledgements reassigns the former owner's acknowledgements to the new owner, so that updated apps can run.
func TransferAcknowledgements(ctx context.Context, tx *db.Tx, transfer account.OwnershipTransfer) error {
	_, err := tx.Exec(ctx, `UPDATE replicas SET acknowledged_by = $3 WHERE workspace_id = $1 AND acknowledged_by = $2`,
		transfer.Workspace.ID, transfer.From.ID, transfer.To.ID)
	return err
}
