-- +goose Up

-- An entry copies the names that it needs and refers to no other table, so it outlives whatever it is about.
CREATE TABLE audit (
    id             TEXT NOT NULL PRIMARY KEY,  -- starts with created_at, so a span of time is a range of any index here
    created_at     BIGINT NOT NULL,
    action         TEXT NOT NULL,
    actor_kind     TEXT NOT NULL,
    actor_id       TEXT NOT NULL,
    actor_name     TEXT NOT NULL,
    actor_email    TEXT NOT NULL,
    workspace_id   TEXT NOT NULL,              -- empty for what concerns the whole server
    workspace_slug TEXT NOT NULL,
    target_id      TEXT NOT NULL,
    target_name    TEXT NOT NULL,
    details        TEXT NOT NULL,              -- a JSON object of strings
    address        TEXT NOT NULL,
    request_id     TEXT NOT NULL,
    times          BIGINT NOT NULL DEFAULT 1   -- more only for failed sign-ins
);
CREATE INDEX audit_workspace ON audit (workspace_id, id);
CREATE INDEX audit_action ON audit (action, id);
CREATE INDEX audit_actor ON audit (actor_email, id);
CREATE INDEX audit_workspace_action ON audit (workspace_id, action, id);
