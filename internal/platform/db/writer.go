package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"
)

// maxBatchAge bounds how long a finished write waits for others to join its commit.
const maxBatchAge = 5 * time.Millisecond

// writer implements group commit on SQLite's one write connection, without a goroutine. Each Write runs in a savepoint,
// then passes the open transaction to the next waiter, or commits the batch if there is none. An uncontended write is
// therefore never delayed.
type writer struct {
	conn      *sql.Conn
	pool      *sql.DB // shares conn; see DB.GetPool
	stmts     statementCache
	idle      chan struct{} // holds a token while no transaction is open; closed by close
	handoff   chan *batch   // unbuffered, so that an open transaction always has an owner
	closeOnce sync.Once
}

// batch is one SQLite transaction.
type batch struct {
	startedAt time.Time
	err       error         // set by the batch's current owner, and final once done is closed
	done      chan struct{} // closed when it has committed or rolled back
}

func newWriter(conn *sql.Conn) *writer {
	w := &writer{
		conn:    conn,
		stmts:   statementCache{conn: conn, cache: map[string]*sql.Stmt{}},
		idle:    make(chan struct{}, 1),
		handoff: make(chan *batch),
	}
	w.pool = sql.OpenDB(writerConnector{w})
	w.pool.SetMaxIdleConns(0) // an idle connection would block the writer
	w.idle <- struct{}{}
	return w
}

func (w *writer) runTransaction(ctx context.Context, fn func(executor) error) error {
	b, err := w.acquireBatch(ctx)
	if err != nil {
		return err
	}
	if err := w.runInSavepoint(b, fn); err != nil {
		return err
	}
	<-b.done
	return b.err
}

func (w *writer) acquireBatch(ctx context.Context) (*batch, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case b := <-w.handoff:
		return b, nil
	case _, open := <-w.idle:
		if !open {
			return nil, errClosed
		}
		b := &batch{startedAt: time.Now(), done: make(chan struct{})}
		w.execControl(b, "BEGIN IMMEDIATE")
		return b, nil
	}
}

// runInSavepoint runs fn in a savepoint, and releases b even if fn panics.
func (w *writer) runInSavepoint(b *batch, fn func(executor) error) error {
	succeeded := false
	defer func() {
		if !succeeded {
			w.execControl(b, "ROLLBACK TO turn")
		}
		w.execControl(b, "RELEASE turn")
		w.releaseBatch(b)
	}()
	if w.execControl(b, "SAVEPOINT turn"); b.err != nil {
		return b.err
	}
	err := fn(w)
	succeeded = err == nil
	return err
}

func (w *writer) releaseBatch(b *batch) {
	if b.err == nil && time.Since(b.startedAt) < maxBatchAge {
		select {
		case w.handoff <- b:
			return
		default:
		}
	}
	if w.execControl(b, "COMMIT"); b.err != nil {
		// This fails only where SQLite has rolled back by itself, as it may when the disk is full.
		_, _ = w.ExecContext(context.Background(), "ROLLBACK")
	}
	close(b.done)
	w.idle <- struct{}{}
}

// execControl runs a transaction control statement, unless b has already failed. An error fails all of b.
func (w *writer) execControl(b *batch, statement string) {
	if b.err != nil {
		return
	}
	if _, err := w.ExecContext(context.Background(), statement); err != nil {
		b.err = fmt.Errorf("writing to the database (%s): %w", statement, err)
	}
}

// ExecContext checks ctx only before it starts. The driver cancels by interrupting the connection, which would roll back
// the whole batch.
func (w *writer) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return w.stmts.ExecContext(context.Background(), query, args...)
}

// QueryContext treats ctx as ExecContext does.
func (w *writer) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return w.stmts.QueryContext(context.Background(), query, args...)
}

// truncateWAL checkpoints and truncates the write-ahead log. A long read, such as a backup's, blocks that. Writes continue
// between attempts; after maxAttempts the log is left for the next call.
func (w *writer) truncateWAL(ctx context.Context) error {
	const maxAttempts, retryDelay = 20, 200 * time.Millisecond
	for range maxAttempts {
		if blocked, err := w.runCheckpoint(); err != nil || !blocked {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryDelay):
		}
	}
	return nil
}

// runCheckpoint runs between two transactions, and waits only briefly for readers.
func (w *writer) runCheckpoint() (blocked bool, err error) {
	if _, open := <-w.idle; !open {
		return false, errClosed
	}
	defer func() { w.idle <- struct{}{} }()
	ctx := context.Background()
	if _, err := w.conn.ExecContext(ctx, "PRAGMA busy_timeout = 50"); err != nil {
		return false, err
	}
	err = w.conn.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&blocked, new(int), new(int))
	_, restoreErr := w.conn.ExecContext(ctx, "PRAGMA "+busyTimeout)
	return blocked, errors.Join(err, restoreErr)
}

// close permanently takes the idle token.
func (w *writer) close() (err error) {
	w.closeOnce.Do(func() {
		<-w.idle
		close(w.idle)
		for _, stmt := range w.stmts.cache {
			stmt.Close()
		}
		err = errors.Join(w.pool.Close(), w.conn.Close())
	})
	return err
}
