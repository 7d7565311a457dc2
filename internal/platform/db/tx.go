package db

import (
	"context"
	"database/sql"
	"errors"
)

// Tx is the transaction of one Write. It is not safe for concurrent use, and ends with that Write.
//
// Two PostgreSQL rules are enforced on SQLite too, for portability. A failed statement fails the whole Write, even if the
// caller ignores its error: use ON CONFLICT to continue. A query's rows must be closed before the next statement.
type Tx struct {
	conn        executor
	rows        *sql.Rows // of the last query, until finishQuery
	err         error     // if set, no more statements may run
	afterCommit []func()
}

// executor runs statements inside an engine's open transaction.
type executor interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

var errRowsOpen = errors.New("the rows of the transaction's previous query are still open")

// Exec runs a statement that returns no rows.
func (tx *Tx) Exec(ctx context.Context, query string, args ...any) (rowsAffected int64, err error) {
	if err := tx.finishQuery(); err != nil {
		return 0, err
	}
	result, err := tx.conn.ExecContext(ctx, query, args...)
	if err != nil {
		tx.err = wrapOutageError(err)
		return 0, tx.err
	}
	return result.RowsAffected()
}

// Query runs a statement that returns rows, which may be a write with RETURNING.
func (tx *Tx) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if err := tx.finishQuery(); err != nil {
		return nil, err
	}
	rows, err := tx.conn.QueryContext(ctx, query, args...)
	tx.rows, tx.err = rows, wrapOutageError(err)
	return tx.rows, tx.err
}

// QueryRow runs a statement that returns one row. Finding none does not fail the Write.
func (tx *Tx) QueryRow(ctx context.Context, query string, args ...any) Row {
	return newFirstRow(tx.Query(ctx, query, args...))
}

// AfterCommit calls fn once the transaction is durable, just before Write returns, and never if it fails. The callbacks of
// one Write run in order, and may write; those of concurrent Writes run in any order.
func (tx *Tx) AfterCommit(fn func()) { tx.afterCommit = append(tx.afterCommit, fn) }

// runFunc calls fn, and closes any open rows even if it panics.
func (tx *Tx) runFunc(conn executor, fn func(*Tx) error) (err error) {
	tx.conn = conn
	defer func() {
		if queryErr := tx.finishQuery(); err == nil {
			err = queryErr
		}
		tx.err = sql.ErrTxDone
	}()
	return fn(tx)
}

// finishQuery closes the last query's rows, and returns the transaction's first error.
func (tx *Tx) finishQuery() error {
	if rows := tx.rows; rows != nil {
		tx.rows = nil
		tx.err = wrapOutageError(rows.Err())
		if _, closedErr := rows.Columns(); closedErr == nil {
			tx.err = errors.Join(errRowsOpen, rows.Close())
		}
	}
	return tx.err
}
