-- +goose Up

-- One value sealed at the first start. A key that cannot unseal it is not this database's key.
CREATE TABLE vault_proof (
    id     BIGINT NOT NULL PRIMARY KEY CHECK (id = 1),
    sealed BYTEA  NOT NULL
);
