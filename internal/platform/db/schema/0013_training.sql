-- +goose Up

-- A job, which stays after it ends so that its memory can be made again.
CREATE TABLE trainings (
    id                TEXT PRIMARY KEY,  -- sorts by age
    anchor_id         TEXT NOT NULL REFERENCES anchors (id) ON DELETE CASCADE,
    workspace_id      TEXT NOT NULL,
    user_id           BIGINT NOT NULL,   -- whom its last run counts for
    retry_at          BIGINT NOT NULL DEFAULT 0,  -- it waits for a cap until then
    title             TEXT NOT NULL,
    memory            TEXT NOT NULL,     -- the file that it writes, inside the agent's folder
    sources           TEXT NOT NULL,     -- JSON: their kinds and names
    state             TEXT NOT NULL,
    holder            TEXT REFERENCES servers (id) ON DELETE SET NULL,
    done              BIGINT NOT NULL DEFAULT 0,
    total             BIGINT NOT NULL DEFAULT 0,
    error             TEXT NOT NULL DEFAULT '',
    model             TEXT NOT NULL DEFAULT '',
    prompt_tokens     BIGINT NOT NULL DEFAULT 0,
    cached_tokens     BIGINT NOT NULL DEFAULT 0,
    completion_tokens BIGINT NOT NULL DEFAULT 0,
    created_at        BIGINT NOT NULL,
    updated_at        BIGINT NOT NULL
);
CREATE INDEX trainings_anchor ON trainings (anchor_id, id);
CREATE INDEX trainings_open ON trainings (updated_at) WHERE state IN ('queued', 'running');

CREATE TABLE training_sources (
    training_id TEXT NOT NULL REFERENCES trainings (id) ON DELETE CASCADE,
    number      BIGINT NOT NULL,  -- its place in the job's sources, from 0
    content     TEXT NOT NULL,    -- a file's extracted text, or a whole URL
    PRIMARY KEY (training_id, number)
);
