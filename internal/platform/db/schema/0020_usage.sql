-- +goose Up

-- Model calls, summed by day. Nothing here has a foreign key, so it outlives whatever it names.
CREATE TABLE usage_days (
    day               TEXT NOT NULL,  -- 2027-01-31, in UTC
    user_id           BIGINT NOT NULL,
    workspace_id      TEXT NOT NULL,
    anchor_id         TEXT NOT NULL,
    model             TEXT NOT NULL,  -- provider/name
    purpose           TEXT NOT NULL,
    agent_name        TEXT NOT NULL,  -- as of the last call
    calls             BIGINT NOT NULL,
    unreported_calls  BIGINT NOT NULL,
    prompt_tokens     BIGINT NOT NULL,
    cached_tokens     BIGINT NOT NULL,
    completion_tokens BIGINT NOT NULL,
    unpriced_tokens   BIGINT NOT NULL,
    cost              DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (day, user_id, workspace_id, anchor_id, model, purpose)
);
CREATE INDEX usage_days_user ON usage_days (user_id, day);
CREATE INDEX usage_days_workspace ON usage_days (workspace_id, day);

-- The same calls, summed so that checking a cap reads one row.
CREATE TABLE usage_months (
    month  TEXT NOT NULL,
    kind   TEXT NOT NULL,  -- 'person' or 'workspace'
    id     TEXT NOT NULL,
    tokens BIGINT NOT NULL,
    cost   DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (month, kind, id)
);

-- The last batch that each run of a server has added to both, so that none is counted twice.
CREATE TABLE usage_writers (
    id         TEXT PRIMARY KEY,
    batch      BIGINT NOT NULL,
    written_at BIGINT NOT NULL
);

-- Dollars for a million tokens.
CREATE TABLE prices (
    model  TEXT PRIMARY KEY,
    input  DOUBLE PRECISION NOT NULL,
    cached DOUBLE PRECISION NOT NULL,
    output DOUBLE PRECISION NOT NULL
);

CREATE TABLE caps (
    kind   TEXT NOT NULL,
    id     TEXT NOT NULL,  -- '' for the kind's default
    tokens BIGINT,         -- NULL for no limit
    cost   DOUBLE PRECISION,
    PRIMARY KEY (kind, id)
);
