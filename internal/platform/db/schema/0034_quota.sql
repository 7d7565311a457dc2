-- +goose Up

-- A workspace's estimated storage is base_bytes + charged_bytes. charged_bytes only grows, and a measurement sets only
-- base_bytes, so concurrent writes and measurements do not overwrite each other.
CREATE TABLE workspace_storage (
    workspace_id  TEXT PRIMARY KEY REFERENCES workspaces (id) ON DELETE CASCADE,
    base_bytes    BIGINT NOT NULL,
    charged_bytes BIGINT NOT NULL DEFAULT 0,
    measured_at   BIGINT NOT NULL
);

-- NULL until the blob is stored. Servers backfill the sizes of existing blobs when they start.
ALTER TABLE revision_blobs ADD COLUMN size BIGINT;
