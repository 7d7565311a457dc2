-- +goose Up

-- Incremented whenever a password change or a reset ends the user's sign-ins. A turn outlives its sign-in only while this is
-- unchanged.
ALTER TABLE users ADD COLUMN sign_in_generation BIGINT NOT NULL DEFAULT 0;
