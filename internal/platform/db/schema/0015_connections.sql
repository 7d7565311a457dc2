-- +goose Up

-- What one person has let one agent do on one of its MCP servers.
CREATE TABLE connections (
    id               TEXT   NOT NULL PRIMARY KEY,    -- new each time that they connect
    user_id          BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    anchor_id        TEXT   NOT NULL REFERENCES anchors (id) ON DELETE CASCADE,
    server           TEXT   NOT NULL,
    address          TEXT   NOT NULL,                -- the server's URL without its query: where the tokens may go
    sealed           BYTEA,                          -- the tokens; NULL once the grant has ended
    scopes_wanted    TEXT   NOT NULL DEFAULT '',     -- set when the server has refused a call for lack of a scope
    version          BIGINT NOT NULL DEFAULT 0,      -- rises with each claim to refresh, and with its outcome
    refreshing_until BIGINT NOT NULL DEFAULT 0,      -- when an unfinished claim lapses
    created_at       BIGINT NOT NULL
);
CREATE UNIQUE INDEX connections_by_user ON connections (user_id, anchor_id, server);
CREATE INDEX connections_by_anchor ON connections (anchor_id);

-- A link that a model handed out, or the state of a sign-in at a provider.
CREATE TABLE connection_tickets (
    token_hash BYTEA   NOT NULL PRIMARY KEY,
    user_id    BIGINT  NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    anchor_id  TEXT    NOT NULL REFERENCES anchors (id) ON DELETE CASCADE,
    sealed     BYTEA   NOT NULL,
    used       BOOLEAN NOT NULL DEFAULT FALSE,
    created_at BIGINT  NOT NULL
);
CREATE INDEX connection_tickets_by_user ON connection_tickets (user_id, created_at);
CREATE INDEX connection_tickets_by_anchor ON connection_tickets (anchor_id);
CREATE INDEX connection_tickets_by_age ON connection_tickets (created_at);
