-- +goose Up

CREATE TABLE observations (
    id          TEXT PRIMARY KEY,
    anchor_id   TEXT NOT NULL REFERENCES anchors (id) ON DELETE CASCADE,
    serial      BIGINT NOT NULL,  -- its place among the anchor's
    owner       TEXT NOT NULL,    -- the principal who said or added it
    audience    TEXT NOT NULL,    -- 'personal', 'shared' or 'workspace'
    session_id  TEXT REFERENCES sessions (id) ON DELETE CASCADE,
    seqs        TEXT NOT NULL,    -- JSON: the messages that it came from
    content     TEXT NOT NULL,
    replaced_by TEXT REFERENCES observations (id) ON DELETE CASCADE,  -- it is then kept only for the briefs that hold it
    merged_into TEXT REFERENCES observations (id) ON DELETE SET NULL, -- it is then recalled only if that one is dissolved
    requested   BOOLEAN NOT NULL,  -- kept on request, not observed
    created_at  BIGINT NOT NULL
);
CREATE INDEX observations_serial ON observations (anchor_id, serial);
CREATE INDEX observations_owner ON observations (anchor_id, owner, serial);
CREATE INDEX observations_session ON observations (session_id);
CREATE INDEX observations_merged ON observations (merged_into) WHERE merged_into IS NOT NULL;
CREATE INDEX observations_replaced ON observations (replaced_by) WHERE replaced_by IS NOT NULL;

-- A run of serials is indexed as one block. Its version tells every server when to index it again.
CREATE TABLE memory_blocks (
    anchor_id TEXT NOT NULL REFERENCES anchors (id) ON DELETE CASCADE,
    block     BIGINT NOT NULL,
    version   BIGINT NOT NULL,
    PRIMARY KEY (anchor_id, block)
);

-- The observations that a session started with.
CREATE TABLE memory_briefs (
    session_id     TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    observation_id TEXT NOT NULL REFERENCES observations (id) ON DELETE CASCADE,
    PRIMARY KEY (session_id, observation_id)
);
CREATE INDEX memory_briefs_observation ON memory_briefs (observation_id);

-- The vector of one chunk of an observation or a message, which goes when its text does.
CREATE TABLE memory_vectors (
    anchor_id      TEXT NOT NULL,
    block          TEXT NOT NULL,
    digest         TEXT NOT NULL,  -- of the embedder, the source and the text
    observation_id TEXT REFERENCES observations (id) ON DELETE CASCADE,
    session_id     TEXT REFERENCES sessions (id) ON DELETE CASCADE,
    vector         BYTEA NOT NULL,
    PRIMARY KEY (anchor_id, block, digest)
);
CREATE INDEX memory_vectors_observation ON memory_vectors (observation_id);
CREATE INDEX memory_vectors_session ON memory_vectors (session_id);
