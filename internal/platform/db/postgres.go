package db

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

// maxPostgresConns lets several servers fit in PostgreSQL's default of 100 connections.
const maxPostgresConns = 16

type postgres struct {
	config   *pgx.ConnConfig
	pool     *sql.DB
	dialer   abortableDialer
	notifier *notifier
}

// setIdleTransactionTimeout stops a disconnected server from keeping rows locked until the TCP timeout, hours later.
func setIdleTransactionTimeout(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '30s'`)
	return err
}

func parseURL(url string) (*pgx.ConnConfig, error) {
	cfg, err := pgx.ParseConfig(url)
	if err != nil { // It quotes the URL, and cannot always find the password to hide in a malformed one.
		return nil, errors.New("ROOST_DATABASE_URL is not a valid PostgreSQL URL. " +
			"Write it as postgres://user:password@host:5432/database, with the password percent-encoded.")
	}
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, 10*time.Second)
	return cfg, nil
}

func openPostgres(ctx context.Context, url string, migrations fs.FS) (*postgres, error) {
	cfg, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	p := &postgres{config: cfg, notifier: newNotifier()}
	cfg.DialFunc = p.dialer.wrapDialFunc(cfg.DialFunc)
	p.pool = stdlib.OpenDB(*cfg, stdlib.OptionAfterConnect(setIdleTransactionTimeout))
	limitPool(p.pool, maxPostgresConns, 5*time.Minute)

	err = p.withMigrationLock(ctx, func() error { return applyMigrations(ctx, goose.DialectPostgres, p.pool, migrations) })
	if err != nil {
		return nil, errors.Join(fmt.Errorf("Cannot open the database at ROOST_DATABASE_URL: %w", err), p.close())
	}
	return p, nil
}

// withMigrationLock serializes the migrations of servers that start together. Goose's own lock polls once a second.
func (p *postgres) withMigrationLock(ctx context.Context, migrate func() error) error {
	return p.runTransaction(ctx, func(tx executor) error {
		const lock = `SELECT set_config('idle_in_transaction_session_timeout', '0', TRUE),
			pg_advisory_xact_lock(hashtext('roost.' || current_schema()))`
		if _, err := tx.ExecContext(ctx, lock); err != nil {
			return err
		}
		return migrate()
	})
}

func (p *postgres) queryRows(ctx context.Context, query string, args []any) (*sql.Rows, error) {
	rows, err := p.pool.QueryContext(ctx, query, args...)
	return rows, wrapOutageError(err)
}

func (p *postgres) queryRow(ctx context.Context, query string, args []any) Row {
	return newFirstRow(p.queryRows(ctx, query, args))
}

func (p *postgres) runTransaction(ctx context.Context, fn func(executor) error) error {
	conn, err := p.pool.Conn(ctx)
	if err != nil {
		return wrapOutageError(err)
	}
	defer conn.Close()
	// Cancelling a commit in progress would leave its outcome unknown.
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return wrapOutageError(err)
	}
	defer tx.Rollback() //nolint:errcheck // It fails after a commit, or on a lost connection, which rolls back too.
	if err := fn(tx); err != nil {
		return err
	}
	return wrapOutageError(tx.Commit())
}

func (p *postgres) close() error { return p.pool.Close() }

func isPostgresError(err error, code string) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.Code == code
}
