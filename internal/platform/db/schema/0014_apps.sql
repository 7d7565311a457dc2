-- +goose Up

-- An app goes with its agent's registration.
CREATE TABLE apps (
    id              TEXT PRIMARY KEY, -- names its host
    workspace_id    TEXT NOT NULL REFERENCES workspaces (id),
    anchor_id       TEXT NOT NULL REFERENCES agents (anchor_id) ON DELETE CASCADE,
    path            TEXT NOT NULL, -- in the agent's folder, which is '.'
    slug            TEXT NOT NULL,
    name            TEXT NOT NULL,
    icon            TEXT NOT NULL,
    command         TEXT NOT NULL,
    install_command TEXT NOT NULL,
    port            BIGINT NOT NULL, -- zero if it declares none
    scopes          TEXT NOT NULL,   -- separated by spaces
    registered_by   BIGINT NOT NULL,
    confined        BOOLEAN NOT NULL,
    restarts        BIGINT NOT NULL DEFAULT 0 -- counts the restarts that people asked for, so that every server hears
);
CREATE UNIQUE INDEX apps_path ON apps (anchor_id, path);
CREATE UNIQUE INDEX apps_slug ON apps (workspace_id, slug);

-- The credential of one running process. It goes with the server that runs it.
CREATE TABLE app_keys (
    token_hash BYTEA NOT NULL PRIMARY KEY,
    app_id     TEXT NOT NULL REFERENCES apps (id) ON DELETE CASCADE,
    holder     TEXT NOT NULL REFERENCES servers (id) ON DELETE CASCADE
);
CREATE INDEX app_keys_by_app ON app_keys (app_id);
CREATE INDEX app_keys_by_holder ON app_keys (holder);

-- The tickets that have been exchanged for a cookie, until they would have expired.
CREATE TABLE app_tickets (
    id         TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
);

-- What each server's process of an app is doing. An app with no row is stopped.
CREATE TABLE app_runs (
    app_id     TEXT NOT NULL REFERENCES apps (id) ON DELETE CASCADE,
    holder     TEXT NOT NULL REFERENCES servers (id) ON DELETE CASCADE,
    state      TEXT NOT NULL,
    problem    TEXT NOT NULL,
    changed_at BIGINT NOT NULL,
    PRIMARY KEY (app_id, holder)
);
