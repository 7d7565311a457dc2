-- +goose Up

-- An offer of a folder. It names an address and not a user, so making one tells nothing of who has an account.
CREATE TABLE shares (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    anchor_id    TEXT REFERENCES anchors (id) ON DELETE SET NULL,  -- the row stays, to say whom a replica came from
    user_id      BIGINT NOT NULL REFERENCES users (id),            -- who offered it
    to_email     TEXT NOT NULL,                                    -- lower case
    state        TEXT NOT NULL CHECK (state IN ('pending', 'accepted', 'declined', 'revoked')),
    replica_id   TEXT NOT NULL DEFAULT '',                         -- once accepted; that replica may be gone
    created_at   BIGINT NOT NULL
);
CREATE UNIQUE INDEX shares_standing ON shares (anchor_id, to_email) WHERE state <> 'revoked';
CREATE INDEX shares_anchor ON shares (anchor_id);
CREATE INDEX shares_workspace ON shares (workspace_id, id);
CREATE INDEX shares_recipient ON shares (to_email, state, id);
