-- +goose Up

-- One row for each destination that agent.json gave the secret when an editor entered it.
CREATE TABLE agent_secrets (
    anchor_id   TEXT NOT NULL REFERENCES anchors (id) ON DELETE CASCADE,
    name        TEXT NOT NULL,
    destination TEXT NOT NULL,  -- an origin, or a digest of a stdio server's settings
    sealed      BYTEA NOT NULL,
    PRIMARY KEY (anchor_id, name, destination)
);
