-- +goose Up

ALTER TABLE users ADD COLUMN deactivated_at BIGINT NOT NULL DEFAULT 0;

-- True while a membership follows the user's groups at the identity provider.
ALTER TABLE members ADD COLUMN by_group BOOLEAN NOT NULL DEFAULT FALSE;

-- Who a user is at an identity provider. A user who signs in only there has an empty password_hash.
CREATE TABLE identities (
    issuer  TEXT NOT NULL,
    subject TEXT NOT NULL,
    user_id BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    PRIMARY KEY (issuer, subject)
);
CREATE UNIQUE INDEX identities_by_user ON identities (user_id);

-- A link, printed on the server's console, that lets an administrator back in.
CREATE TABLE recoveries (
    user_id    BIGINT NOT NULL PRIMARY KEY REFERENCES users (id) ON DELETE CASCADE,
    token_hash BYTEA NOT NULL UNIQUE,
    expires_at BIGINT NOT NULL
);
