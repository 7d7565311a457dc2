// Package db manages the database connection: SQLite in the data directory, or PostgreSQL. Callers write one portable set
// of queries with $1 placeholders, and both engines enforce the same rules.
package db

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
)

// Config locates the database.
type Config struct {
	Dir string // the data directory, which holds SQLite's files
	URL string // ROOST_DATABASE_URL: a PostgreSQL server; empty means SQLite in Dir
}

// DB is an open, migrated database. It is safe for concurrent use. Its Query and QueryRow are for reading, and see
// every Write that has returned.
type DB struct {
	engine engine
}

// engine abstracts the differences between SQLite and PostgreSQL.
type engine interface {
	queryRows(ctx context.Context, query string, args []any) (*sql.Rows, error)
	queryRow(ctx context.Context, query string, args []any) Row
	// runTransaction commits if fn returns nil, and rolls back if fn fails or panics.
	runTransaction(ctx context.Context, fn func(executor) error) error
	close() error
}

// Open connects to the database and applies pending migrations. It rejects a database that a newer version has migrated,
// and a SQLite directory that another server is using.
func Open(ctx context.Context, cfg Config, migrations fs.FS) (*DB, error) {
	var (
		d   DB
		err error
	)
	if cfg.URL == "" {
		d.engine, err = openSQLite(ctx, cfg.Dir, migrations)
	} else {
		d.engine, err = openPostgres(ctx, cfg.URL, migrations)
	}
	if err != nil {
		return nil, err
	}
	return &d, nil
}

// Close waits for writes in progress, and releases the database. Later calls fail, except Close.
func (d *DB) Close() error { return d.engine.close() }

// IsShared reports whether other servers may be using this database, which is true on PostgreSQL.
func (d *DB) IsShared() bool {
	_, ok := d.engine.(*postgres)
	return ok
}

// Query reads rows. The caller must close them, preferably before its next query; Collect does so.
func (d *DB) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return d.engine.queryRows(ctx, query, args)
}

// QueryRow reads one row, which the caller must Scan.
func (d *DB) QueryRow(ctx context.Context, query string, args ...any) Row {
	return d.engine.queryRow(ctx, query, args)
}

// Write runs fn once, on the calling goroutine, in a transaction. A nil result means that it is durable. An error or a
// panic means a rollback, unless the disk or the PostgreSQL connection failed during the commit itself. Once fn has
// returned nil, cancelling ctx has no effect.
//
// On SQLite other writers wait while fn runs, so it must not wait for the network, or call Write or Exec on the DB. On
// PostgreSQL writers overlap (READ COMMITTED), so enforce invariants with unique indexes and conditional updates.
func (d *DB) Write(ctx context.Context, fn func(tx *Tx) error) error {
	var tx Tx
	err := d.engine.runTransaction(ctx, func(conn executor) error { return tx.runFunc(conn, fn) })
	if err != nil {
		return err
	}
	for _, callback := range tx.afterCommit {
		callback()
	}
	return nil
}

// Exec runs one statement in a Write of its own.
func (d *DB) Exec(ctx context.Context, query string, args ...any) (rowsAffected int64, err error) {
	err = d.Write(ctx, func(tx *Tx) error {
		rowsAffected, err = tx.Exec(ctx, query, args...)
		return err
	})
	if err != nil {
		return 0, err
	}
	return rowsAffected, nil
}

var errClosed = errors.New("the database is closed")

// PurgeDeletedData removes the bytes of deleted rows from SQLite's files. PostgreSQL relies on its vacuum instead.
func (d *DB) PurgeDeletedData(ctx context.Context) error {
	if s, ok := d.engine.(*sqlite); ok {
		return s.writer.truncateWAL(ctx)
	}
	return nil
}
