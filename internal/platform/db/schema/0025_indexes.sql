-- +goose Up
-- A page of someone's sessions, the most recently active first.
CREATE INDEX sessions_recent ON sessions (workspace_id, owner, updated_at, id);
-- The few drafts that are being saved or erased, which every change to a workspace's anchors looks for.
CREATE INDEX drafts_phase ON drafts (phase);
