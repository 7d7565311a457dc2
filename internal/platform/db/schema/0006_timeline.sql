-- +goose Up

CREATE TABLE sessions (
    id           TEXT PRIMARY KEY,
    anchor_id    TEXT NOT NULL REFERENCES anchors (id) ON DELETE CASCADE,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    owner        TEXT NOT NULL,  -- the principal who started it
    alias        TEXT,           -- '' for the default session, a name that a client chose, or NULL
    request_id   TEXT,           -- of the request that started it, so that a repeat finds it
    agent_id     TEXT NOT NULL,  -- this and the next three are a snapshot from when it started
    agent_slug   TEXT NOT NULL,
    agent_name   TEXT NOT NULL,
    cwd          TEXT NOT NULL,
    title        TEXT NOT NULL,
    search       TEXT NOT NULL,  -- the title, case-folded
    summary      TEXT NOT NULL DEFAULT '',   -- stands for the exchanges before summary_end when a model is given them
    summary_end  BIGINT NOT NULL DEFAULT 0,
    asked        TEXT NOT NULL DEFAULT '',   -- if its client keeps the history: a digest of that, up to the last question
    answered     TEXT,                       -- and one of that question's answer, until anything else happens
    last_seq     BIGINT NOT NULL,
    created_at   BIGINT NOT NULL,
    updated_at   BIGINT NOT NULL
);
CREATE UNIQUE INDEX sessions_alias ON sessions (anchor_id, owner, alias);
CREATE INDEX sessions_thread ON sessions (anchor_id, owner, asked, answered) WHERE answered IS NOT NULL;
CREATE UNIQUE INDEX sessions_owner ON sessions (workspace_id, owner, request_id);

-- A turn is the handling of one input. Of a session's open turns, the first runs and the rest wait.
CREATE TABLE turns (
    session_id        TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    input_seq         BIGINT NOT NULL,
    is_question       BOOLEAN NOT NULL,  -- false for the answer to an approval, which continues an exchange
    state             TEXT NOT NULL,     -- 'open', or the type of its last event
    holder            TEXT REFERENCES servers (id) ON DELETE SET NULL,
    stopping          BOOLEAN NOT NULL DEFAULT FALSE,  -- its holder has been asked to interrupt it
    request_id        TEXT,
    recallable        BOOLEAN NOT NULL DEFAULT TRUE,  -- false if memory was off, or what it taught was forgotten
    sender_id         BIGINT NOT NULL,   -- the user who sent the input, or who made the key or app that did
    created_at        BIGINT NOT NULL,
    PRIMARY KEY (session_id, input_seq)
);
CREATE INDEX turns_open ON turns (session_id, input_seq) WHERE state = 'open';
CREATE UNIQUE INDEX turns_request ON turns (session_id, request_id) WHERE request_id IS NOT NULL;
CREATE INDEX turns_hidden ON turns (session_id) WHERE NOT recallable;
CREATE INDEX turns_holder ON turns (holder) WHERE holder IS NOT NULL;

CREATE TABLE events (
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    seq        BIGINT NOT NULL,
    input_seq  BIGINT NOT NULL,  -- the turn that it belongs to
    type       TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    search     TEXT NOT NULL,    -- the text of a message, case-folded
    body       TEXT NOT NULL,    -- JSON
    sources    TEXT NOT NULL,    -- JSON, or ''; apart from the body because replaying to a model doesn't need it
    PRIMARY KEY (session_id, seq)
);
