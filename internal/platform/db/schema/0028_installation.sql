-- +goose Up

-- The id that the data directory and the blob store must hold too.
CREATE TABLE installation (
    one     BIGINT  NOT NULL PRIMARY KEY CHECK (one = 1),
    id      TEXT    NOT NULL,
    settled BOOLEAN NOT NULL  -- both have been given it, so one that lacks it is the wrong one
);
