-- +goose Up

-- A move that may have changed the drive, but has not yet changed the anchors. A drive has one writer at a time.
CREATE TABLE file_moves (
    workspace_id TEXT PRIMARY KEY REFERENCES workspaces (id) ON DELETE CASCADE,
    from_path    TEXT NOT NULL,
    to_path      TEXT NOT NULL
);
