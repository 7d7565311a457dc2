package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	modernc "modernc.org/sqlite"
)

const busyTimeout = "busy_timeout(10000)" // in milliseconds

// sqlite is one writer and a pool of readers on a file that this process alone has open.
type sqlite struct {
	lock           *flock.Flock
	writePool      *sql.DB
	writer         *writer
	readPool       *sql.DB
	readStatements statementCache
}

func openSQLite(ctx context.Context, dir string, migrations fs.FS) (*sqlite, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	lock, err := lockDir(dir)
	if err != nil {
		return nil, err
	}
	s := &sqlite{lock: lock}
	path := filepath.Join(dir, "roost.db")
	if err := s.openPools(ctx, path, migrations); err != nil {
		return nil, errors.Join(fmt.Errorf("Cannot open the database %s: %w", path, err), s.close())
	}
	return s, nil
}

// lockDir takes a lock that the kernel releases when this process exits, and that its children do not inherit.
func lockDir(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("Cannot create the data directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "roost.lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("Cannot lock the data directory: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("Another Roost server is using %s. Stop it, or choose another data directory. "+
			"Several servers can share PostgreSQL through ROOST_DATABASE_URL.", dir)
	}
	return lock, nil
}

func (s *sqlite) openPools(ctx context.Context, path string, migrations fs.FS) error {
	// SQLite would create the file world-readable. The WAL inherits this file's mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	file.Close()

	s.writePool, err = openSQLitePool(path, "journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)",
		"secure_delete(ON)", "temp_store(MEMORY)", "journal_size_limit(16777216)")
	if err != nil {
		return err
	}
	if err := applyMigrations(ctx, goose.DialectSQLite3, s.writePool, migrations); err != nil {
		return err
	}
	conn, err := s.writePool.Conn(ctx)
	if err != nil {
		return err
	}
	s.writer = newWriter(conn)

	// Every commit invalidates the readers' page caches, so large ones would waste memory.
	if s.readPool, err = openSQLitePool(path, "query_only(ON)", "cache_size(-256)"); err != nil {
		return err
	}
	limitPool(s.readPool, max(8, 2*runtime.GOMAXPROCS(0)), 15*time.Second)
	s.readStatements = statementCache{conn: s.readPool, cache: map[string]*sql.Stmt{}}
	return nil
}

func openSQLitePool(path string, pragmas ...string) (*sql.DB, error) {
	options := url.Values{"_pragma": append(pragmas, busyTimeout)}
	uri := url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: options.Encode()}
	return sql.Open("sqlite", uri.String())
}

// limitPool allows up to size connections, and closes each after idleTimeout.
func limitPool(pool *sql.DB, size int, idleTimeout time.Duration) {
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	pool.SetConnMaxIdleTime(idleTimeout)
}

func (s *sqlite) queryRows(ctx context.Context, query string, args []any) (*sql.Rows, error) {
	return s.readStatements.QueryContext(ctx, query, args...)
}

// queryRow checks ctx only before it starts. Cancellation needs two goroutines, which cost as much as the lookup.
func (s *sqlite) queryRow(ctx context.Context, query string, args []any) Row {
	if err := ctx.Err(); err != nil {
		return newFirstRow(nil, err)
	}
	return newFirstRow(s.queryRows(context.Background(), query, args))
}

func (s *sqlite) runTransaction(ctx context.Context, fn func(executor) error) error {
	return s.writer.runTransaction(ctx, fn)
}

// close also cleans up after a partially failed openPools.
func (s *sqlite) close() error {
	var errs []error
	if s.writer != nil {
		errs = append(errs, s.writer.close())
	}
	for _, pool := range []*sql.DB{s.readPool, s.writePool} {
		if pool != nil {
			errs = append(errs, pool.Close())
		}
	}
	return errors.Join(append(errs, s.lock.Unlock())...)
}

func isSQLiteError(err error, codes ...int) bool {
	e, ok := errors.AsType[*modernc.Error](err)
	return ok && slices.Contains(codes, e.Code())
}
