-- +goose Up

-- What a workspace had set for an agent of a replica, while the origin does not declare it.
CREATE TABLE absent_agents (
    anchor_id    TEXT PRIMARY KEY REFERENCES anchors (id) ON DELETE CASCADE,
    name         TEXT,  -- NULL if it followed the origin's
    icon         TEXT,  -- the same
    disabled_at  BIGINT NOT NULL,
    onboarded_at BIGINT NOT NULL
);
