-- +goose Up

-- A draft's row is also the record of what is being done to it, so that a restarted server can finish that.
CREATE TABLE drafts (
    id         TEXT PRIMARY KEY REFERENCES anchors (id) ON DELETE CASCADE,
    owner_id   BIGINT NOT NULL REFERENCES users (id),
    name       TEXT NOT NULL,
    phase      TEXT NOT NULL,
    pending    BIGINT NOT NULL,  -- a bit for each part that has yet to warm
    generation BIGINT NOT NULL,  -- counts warm-ups, so that an overtaken one records nothing
    error      TEXT NOT NULL,
    holder     TEXT REFERENCES servers (id) ON DELETE SET NULL,
    deadline   BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX drafts_owner ON drafts (owner_id);
CREATE INDEX drafts_deadline ON drafts (deadline);
CREATE INDEX drafts_holder ON drafts (holder, phase);
