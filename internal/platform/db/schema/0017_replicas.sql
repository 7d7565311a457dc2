-- +goose Up

-- A revision that replicas use. Its pins keep its blobs, whatever becomes of the folder that it was made of.
CREATE TABLE replica_versions (
    id TEXT PRIMARY KEY  -- the workspace whose blobs it is made of, and its etag
);

-- A pin keeps a blob as a hold does, for something that is no anchor.
CREATE TABLE revision_pins (
    pin      TEXT NOT NULL,
    blob_key TEXT NOT NULL REFERENCES revision_blobs (blob_key),
    PRIMARY KEY (pin, blob_key)
);
CREATE INDEX revision_pins_blob ON revision_pins (blob_key);

-- The newest version of each origin that is built into the binary.
CREATE TABLE replica_builtins (
    origin TEXT PRIMARY KEY,
    number BIGINT NOT NULL,
    etag   TEXT NOT NULL,
    built  BIGINT NOT NULL  -- when the binary that brought it was built, or 0
);

CREATE TABLE replicas (
    id                TEXT PRIMARY KEY,
    workspace_id      TEXT NOT NULL REFERENCES workspaces (id),
    anchor_id         TEXT REFERENCES anchors (id) ON DELETE SET NULL,  -- of its top folder
    path              TEXT NOT NULL,  -- where it was installed; once there is an anchor, that knows better
    origin            TEXT NOT NULL,  -- an anchor's id, which may be gone, or the name of a built-in folder
    share_id          TEXT NOT NULL,
    listing_id        TEXT NOT NULL,
    user_id           BIGINT NOT NULL,  -- who installed it
    acknowledged_by   BIGINT NOT NULL,  -- whose role bounds its apps
    once              BOOLEAN NOT NULL, -- a clone
    phase             TEXT NOT NULL CHECK (phase IN ('installing', 'following', 'orphaned', 'detached')),
    paused            BOOLEAN NOT NULL DEFAULT FALSE,
    error_code        TEXT NOT NULL DEFAULT '',
    number            BIGINT NOT NULL,  -- of the applied revision; it only grows
    applied_etag      TEXT NOT NULL,
    acknowledged_etag TEXT NOT NULL,
    -- The four versions are NULL once it is detached.
    applied           TEXT REFERENCES replica_versions (id),  -- what turns read
    acknowledged      TEXT REFERENCES replica_versions (id),  -- whose powers are allowed
    copied            TEXT REFERENCES replica_versions (id),  -- what the drive last held whole
    copying           TEXT REFERENCES replica_versions (id),  -- what the drive is on its way to, or NULL
    copy_failed       BOOLEAN NOT NULL DEFAULT FALSE,
    applied_at        BIGINT NOT NULL,
    created_at        BIGINT NOT NULL
);
CREATE INDEX replicas_workspace ON replicas (workspace_id);
CREATE INDEX replicas_anchor ON replicas (anchor_id);
CREATE INDEX replicas_origin ON replicas (origin, phase);
CREATE INDEX replicas_phase ON replicas (phase, origin);
CREATE INDEX replicas_listing ON replicas (listing_id);
CREATE INDEX replicas_applied ON replicas (applied);
CREATE INDEX replicas_acknowledged ON replicas (acknowledged);
CREATE INDEX replicas_copied ON replicas (copied);
CREATE INDEX replicas_copying ON replicas (copying);

ALTER TABLE anchors ADD COLUMN replica_id TEXT REFERENCES replicas (id) ON DELETE SET NULL;
ALTER TABLE anchors ADD COLUMN source_key TEXT NOT NULL DEFAULT '';
ALTER TABLE anchors ADD COLUMN source_agent_id TEXT NOT NULL DEFAULT '';
CREATE INDEX anchors_replica ON anchors (replica_id);

-- The fingerprint of the agents and apps that are declared in the folder.
ALTER TABLE histories ADD COLUMN declared BIGINT NOT NULL DEFAULT 0;

-- A document that an anchor was given by another workspace, whose extracted text it therefore shares.
CREATE TABLE knowledge_loans (
    anchor_id TEXT NOT NULL REFERENCES anchors (id) ON DELETE CASCADE,
    hash      TEXT NOT NULL,
    lender    TEXT NOT NULL,
    PRIMARY KEY (anchor_id, hash)
);
