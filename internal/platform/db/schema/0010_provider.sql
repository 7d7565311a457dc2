-- +goose Up

-- The model providers that administrators have added.
CREATE TABLE provider (
    name          TEXT   NOT NULL PRIMARY KEY,
    kind          TEXT   NOT NULL,
    base_url      TEXT   NOT NULL, -- empty for the vendor's own
    sealed_key    BYTEA,           -- bound to the name and the address
    default_model TEXT   NOT NULL,
    created_at    BIGINT NOT NULL
);

-- The provider that they chose as the default. It may be one from the environment, so this is no foreign key.
CREATE TABLE provider_default (
    id   BIGINT NOT NULL PRIMARY KEY CHECK (id = 1),
    name TEXT   NOT NULL
);
