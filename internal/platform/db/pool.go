package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
)

// GetPool returns a read-write pool for a library that needs a *sql.DB. It opens no additional connection. On SQLite
// each use of it holds the write connection, so the rules of Write apply. The caller must not close it.
func (d *DB) GetPool() *sql.DB {
	if s, ok := d.engine.(*sqlite); ok {
		return s.writer.pool
	}
	return d.engine.(*postgres).pool
}

// WithMigrationLock calls migrate while no other server is migrating the database.
func (d *DB) WithMigrationLock(ctx context.Context, migrate func() error) error {
	if p, ok := d.engine.(*postgres); ok {
		return p.withMigrationLock(ctx, migrate)
	}
	return migrate()
}

// writerConnector lends the writer's connection between two batches. A second connection would compete for the file
// lock by sleeping and retrying, and could starve under load.
type writerConnector struct{ writer *writer }

func (c writerConnector) Driver() driver.Driver { return nil }

func (c writerConnector) Connect(ctx context.Context) (driver.Conn, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case _, open := <-c.writer.idle:
		if !open {
			return nil, errClosed
		}
	}
	borrowed := borrowedConn{writer: c.writer}
	// The driver's connection may be used after Raw returns, because the writer is blocked until borrowed is closed.
	err := c.writer.conn.Raw(func(conn any) error {
		borrowed.driverConn = conn.(driverConn)
		return nil
	})
	if err != nil {
		c.writer.idle <- struct{}{}
		return nil, err
	}
	return borrowed, nil
}

type driverConn interface {
	driver.Conn
	driver.ExecerContext
	driver.QueryerContext
}

// borrowedConn ignores cancellation during a statement, as the writer does.
type borrowedConn struct {
	driverConn
	writer *writer
}

func (c borrowedConn) ExecContext(_ context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return c.driverConn.ExecContext(context.Background(), query, args)
}

func (c borrowedConn) QueryContext(_ context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.driverConn.QueryContext(context.Background(), query, args)
}

// Close returns the connection to the writer.
func (c borrowedConn) Close() error {
	// ROLLBACK ends a transaction that a failed commit left open. It fails if there is none.
	_, _ = c.ExecContext(context.Background(), "ROLLBACK", nil)
	c.writer.idle <- struct{}{}
	return nil
}
