-- +goose Up

-- An agent that a workspace offers. Official agents are listed by the binary, and have no row.
CREATE TABLE listings (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    origin       TEXT NOT NULL,  -- an anchor's id, which may be gone
    title        TEXT NOT NULL,
    summary      TEXT NOT NULL,
    removed      BOOLEAN NOT NULL DEFAULT FALSE,
    created_at   BIGINT NOT NULL
);
CREATE UNIQUE INDEX listings_offered ON listings (origin) WHERE NOT removed;
CREATE INDEX listings_origin ON listings (origin);
CREATE INDEX listings_workspace ON listings (workspace_id);

-- A quarantine is of the origin, so that listing it again does not lift it.
CREATE TABLE quarantines (
    origin TEXT PRIMARY KEY
);

-- A draft that was filled from a listing, until it is saved.
CREATE TABLE listing_trials (
    anchor_id   TEXT PRIMARY KEY REFERENCES anchors (id) ON DELETE CASCADE,
    listing_id  TEXT NOT NULL,
    user_id     BIGINT NOT NULL,  -- whose role bounds its apps
    declaration TEXT NOT NULL     -- JSON: the icon and apps that saving registers
);

CREATE TABLE workspace_onboardings (
    workspace_id TEXT PRIMARY KEY REFERENCES workspaces (id),
    purpose      TEXT NOT NULL,
    goal         TEXT NOT NULL,
    onboarded_at BIGINT NOT NULL,
    owed         TEXT,  -- JSON: the name to give and the agents to install, until that is done
    holder       TEXT REFERENCES servers (id) ON DELETE SET NULL
);
CREATE INDEX workspace_onboardings_owed ON workspace_onboardings (holder) WHERE owed IS NOT NULL;
