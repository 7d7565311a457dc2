// Package schema holds the ordered database migrations.
//
// A migration is NNNN_owner.sql, named for the package that owns its tables, and starts with "-- +goose Up". The same file
// runs on SQLite and PostgreSQL, so its types are TEXT, BIGINT, BYTEA and BOOLEAN, and a time is a BIGINT of milliseconds
// since the epoch. Constraints are never deferred: on SQLite a commit is shared among several writes. A released migration
// never changes.
package schema

import "embed"

// Migrations holds the history, for db.Open.
//
//go:embed *.sql
var Migrations embed.FS
