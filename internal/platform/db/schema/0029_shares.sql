-- +goose Up

-- The drive.Identity last seen at the anchor's path. Both are empty until the anchor is first read as an origin.
ALTER TABLE anchors ADD COLUMN directory_id TEXT NOT NULL DEFAULT '';
ALTER TABLE anchors ADD COLUMN volume_id TEXT NOT NULL DEFAULT '';

-- Set when the origin's directory disappears or is replaced on disk. Only an editor clears it.
ALTER TABLE shares ADD COLUMN suspended BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE listings ADD COLUMN suspended BOOLEAN NOT NULL DEFAULT FALSE;

-- Users who were removed from a workspace, so that removing a listing later revokes their personal subscriptions.
CREATE TABLE former_members (
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    user_id      BIGINT NOT NULL REFERENCES users (id),
    PRIMARY KEY (workspace_id, user_id)
);
INSERT INTO former_members (workspace_id, user_id)
SELECT DISTINCT w.id, u.id FROM audit e
JOIN workspaces w ON w.id = e.workspace_id JOIN users u ON CAST(u.id AS TEXT) = e.target_id
WHERE e.action = 'member.removed';
