-- +goose Up
-- If a session's client keeps the history: a digest of that client's end-user id.
ALTER TABLE sessions ADD COLUMN end_user_digest TEXT NOT NULL DEFAULT '';
