-- +goose Up

-- An anchor is the lasting identity of a folder. It owns sessions, secrets and indexes, which go when it does.
CREATE TABLE anchors (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    path         TEXT,                            -- inside the drive, whose root is '.'; NULL while the folder is a draft
    root_name    TEXT NOT NULL DEFAULT '',        -- of the default agent, which has no registration to hold it
    drafted      BOOLEAN NOT NULL DEFAULT FALSE,  -- Roost made the folder, as a draft
    created_at   BIGINT NOT NULL
);
CREATE UNIQUE INDEX anchors_path ON anchors (workspace_id, path);

CREATE TABLE agents (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    anchor_id    TEXT NOT NULL UNIQUE REFERENCES anchors (id) ON DELETE CASCADE,
    slug         TEXT NOT NULL,
    name         TEXT NOT NULL DEFAULT '',
    icon         TEXT NOT NULL DEFAULT '',
    disabled_at  BIGINT NOT NULL DEFAULT 0,
    onboarded_at BIGINT NOT NULL DEFAULT 0,
    created_at   BIGINT NOT NULL,
    updated_at   BIGINT NOT NULL
);
CREATE UNIQUE INDEX agents_slug ON agents (workspace_id, slug);

CREATE TABLE mcp_keys (
    anchor_id TEXT NOT NULL REFERENCES anchors (id) ON DELETE CASCADE,
    server    TEXT NOT NULL,
    origin    TEXT NOT NULL,  -- the only place that the key may be sent
    sealed    BYTEA NOT NULL,
    PRIMARY KEY (anchor_id, server)
);
