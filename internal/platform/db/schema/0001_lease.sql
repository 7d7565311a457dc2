-- +goose Up

-- The servers that are alive. Work in progress names its server in a column
--     holder TEXT REFERENCES servers (id) ON DELETE SET NULL
-- so the work of a server that has died is exactly the unfinished rows with no holder.
CREATE TABLE servers (
    id         TEXT   NOT NULL PRIMARY KEY,
    expires_at BIGINT NOT NULL
);
