-- +goose Up

-- The last user id given out. The engines spell "never reuse an id" differently, and this row also puts concurrent
-- registrations in order, so that exactly one of them is the first.
CREATE TABLE user_ids (
    last_id BIGINT NOT NULL
);
INSERT INTO user_ids (last_id) VALUES (0);

CREATE TABLE workspaces (
    id         TEXT PRIMARY KEY,
    slug       TEXT NOT NULL UNIQUE,
    name       TEXT NOT NULL,
    personal   BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE users (
    id            BIGINT PRIMARY KEY,
    email         TEXT NOT NULL UNIQUE, -- lower case
    name          TEXT NOT NULL,
    admin         BOOLEAN NOT NULL,
    password_hash TEXT NOT NULL,
    home_id       TEXT NOT NULL UNIQUE REFERENCES workspaces (id), -- the personal workspace
    created_at    BIGINT NOT NULL
);

CREATE TABLE members (
    workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    user_id      BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    role         TEXT NOT NULL CHECK (role IN ('viewer', 'editor', 'owner')),
    PRIMARY KEY (workspace_id, user_id)
);
CREATE INDEX members_by_user ON members (user_id);

CREATE TABLE sign_ins (
    token_hash BYTEA NOT NULL PRIMARY KEY,
    user_id    BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    expires_at BIGINT NOT NULL
);
CREATE INDEX sign_ins_by_user ON sign_ins (user_id);

-- The token of the console's set-up link, while there is no user.
CREATE TABLE setup_tokens (
    token_hash BYTEA NOT NULL PRIMARY KEY
);

-- A key goes with its maker's membership, so rejoining a workspace revives none.
CREATE TABLE api_keys (
    id           TEXT PRIMARY KEY, -- sorts by age
    token_hash   BYTEA NOT NULL UNIQUE,
    workspace_id TEXT NOT NULL,
    user_id      BIGINT NOT NULL,
    name         TEXT NOT NULL,
    scopes       TEXT NOT NULL, -- separated by spaces
    personal     BOOLEAN NOT NULL,
    created_at   BIGINT NOT NULL,
    FOREIGN KEY (workspace_id, user_id) REFERENCES members (workspace_id, user_id) ON DELETE CASCADE
);
CREATE INDEX api_keys_by_maker ON api_keys (workspace_id, user_id);

-- An invitation goes with its maker's membership, and with the key that made it.
CREATE TABLE invitations (
    id           TEXT PRIMARY KEY, -- sorts by age
    token_hash   BYTEA NOT NULL UNIQUE,
    workspace_id TEXT NOT NULL,
    user_id      BIGINT NOT NULL,
    key_id       TEXT REFERENCES api_keys (id) ON DELETE CASCADE,
    role         TEXT NOT NULL CHECK (role IN ('viewer', 'editor', 'owner')),
    email        TEXT NOT NULL, -- empty if any user may accept
    created_at   BIGINT NOT NULL,
    expires_at   BIGINT NOT NULL,
    FOREIGN KEY (workspace_id, user_id) REFERENCES members (workspace_id, user_id) ON DELETE CASCADE
);
CREATE INDEX invitations_by_maker ON invitations (workspace_id, user_id);
CREATE INDEX invitations_by_key ON invitations (key_id);
