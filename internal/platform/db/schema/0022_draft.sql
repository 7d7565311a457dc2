-- +goose Up

-- An edit of a draft or a saved agent that is under way, with the steps that would leave its folder whole.
CREATE TABLE edits (
    anchor_id TEXT PRIMARY KEY REFERENCES anchors (id) ON DELETE CASCADE,
    steps     TEXT NOT NULL  -- JSON
);
