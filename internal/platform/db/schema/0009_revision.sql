-- +goose Up

-- What was last seen of an anchor's folder. Every change to its history moves version on, and is conditional on it.
CREATE TABLE histories (
    anchor_id   TEXT PRIMARY KEY REFERENCES anchors (id) ON DELETE CASCADE,
    version     BIGINT NOT NULL DEFAULT 0,
    head        BIGINT NOT NULL DEFAULT 0,  -- the newest revision's number
    etag        TEXT NOT NULL DEFAULT '',   -- and its etag
    fingerprint BIGINT NOT NULL DEFAULT 0,  -- of the names and stamps of all the files
    behaviour   BIGINT NOT NULL DEFAULT 0,  -- of those that each turn checks
    problem     TEXT NOT NULL DEFAULT '',   -- why the folder could not be recorded
    restoring   BIGINT NOT NULL DEFAULT 0,  -- the revision that a rollback under way restores
    holder      TEXT REFERENCES servers (id) ON DELETE SET NULL,
    stamps      BYTEA                       -- eight bytes for each file of the newest revision
);

CREATE TABLE revisions (
    anchor_id  TEXT NOT NULL REFERENCES anchors (id) ON DELETE CASCADE,
    number     BIGINT NOT NULL,
    etag       TEXT NOT NULL,
    manifest   TEXT NOT NULL,    -- the etag, until a purge takes a file out
    restored   BIGINT NOT NULL,  -- the revision that a rollback restored, or 0
    summary    TEXT NOT NULL,    -- JSON
    created_at BIGINT NOT NULL,
    PRIMARY KEY (anchor_id, number)
);

-- A file's content, or a manifest. Content that returns after a sweep gets a new key, which that sweep cannot delete.
CREATE TABLE revision_blobs (
    blob_key     TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL,
    hash         TEXT NOT NULL,
    stored       BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE UNIQUE INDEX revision_blobs_hash ON revision_blobs (workspace_id, hash);

-- A hold keeps a blob. Those with no anchor are the sweep's queue.
CREATE TABLE revision_holds (
    anchor_id TEXT REFERENCES anchors (id) ON DELETE SET NULL,
    blob_key  TEXT NOT NULL REFERENCES revision_blobs (blob_key)
);
CREATE UNIQUE INDEX revision_holds_anchor ON revision_holds (anchor_id, blob_key);
CREATE INDEX revision_holds_blob ON revision_holds (blob_key);

-- Blobs that have no row any more, and are still to be deleted.
CREATE TABLE revision_trash (
    blob_key TEXT PRIMARY KEY
);
