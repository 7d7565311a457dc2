package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	modernc "modernc.org/sqlite"
)

// directConn is one connection to a database that is neither locked nor migrated, for a long transaction.
type directConn struct {
	pool       *sql.DB
	conn       *sql.Conn
	isPostgres bool
}

func (c Config) getSQLitePath() (string, error) {
	return filepath.Abs(filepath.Join(c.Dir, "roost.db"))
}

// openDirectConn connects to PostgreSQL at url or, if that is empty, to a SQLite file.
func openDirectConn(ctx context.Context, url, file string, pragmas ...string) (d directConn, err error) {
	location := file
	if d.isPostgres = url != ""; d.isPostgres {
		location = "at ROOST_DATABASE_URL"
		cfg, err := parseURL(url)
		if err != nil {
			return d, err
		}
		d.pool = stdlib.OpenDB(*cfg)
	} else if d.pool, err = openSQLitePool(file, pragmas...); err != nil {
		return d, err
	}
	if d.conn, err = d.pool.Conn(ctx); err != nil {
		return d, errors.Join(fmt.Errorf("Cannot open the database %s: %w", location, err), d.pool.Close())
	}
	return d, nil
}

// Close rolls back any uncommitted transaction. It is idempotent.
func (d *directConn) Close() error {
	_ = d.conn.Close() // It only returns the connection to the pool.
	return d.pool.Close()
}

// Query implements Querier.
func (d *directConn) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return d.conn.QueryContext(ctx, query, args...)
}

// QueryRow implements Querier.
func (d *directConn) QueryRow(ctx context.Context, query string, args ...any) Row {
	return newFirstRow(d.Query(ctx, query, args...))
}

// chooseByEngine returns the argument for d's engine.
func (d *directConn) chooseByEngine(sqlite, postgres string) string {
	if d.isPostgres {
		return postgres
	}
	return sqlite
}

func (d *directConn) execStatements(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := d.conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// ListTables lists the tables that hold domain data. It omits the migration history, and River's tables, whose contents are
// specific to one engine and are rebuilt from domain rows.
func (d *directConn) ListTables(ctx context.Context) ([]string, error) {
	return Collect(ctx, d, ScanValue[string],
		`SELECT name FROM (`+d.getTableNamesSQL()+`) t WHERE name <> 'schema_versions' AND substr(name, 1, 6) <> 'river_' ORDER BY name`)
}

func (d *directConn) getTableNamesSQL() string {
	return d.chooseByEngine(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'`,
		`SELECT tablename::text AS name FROM pg_tables WHERE schemaname = current_schema()`)
}

func quoteIdentifier(name string) string { return pgx.Identifier{name}.Sanitize() }

// Snapshot is a point-in-time view of a database. It is not safe for concurrent use, and must be closed.
type Snapshot struct {
	directConn
	Version int64 // of the schema
}

// OpenSnapshot takes a snapshot of a database that servers may be using. It is read-only, and blocks no write.
func OpenSnapshot(ctx context.Context, cfg Config) (*Snapshot, error) {
	file, err := cfg.getSQLitePath()
	if err == nil && cfg.URL == "" {
		_, err = os.Stat(file) // SQLite would create it
	}
	if err != nil {
		return nil, fmt.Errorf("ROOST_DATABASE_URL is not set, and the data directory has no database: %w", err)
	}
	d, err := openDirectConn(ctx, cfg.URL, file, "query_only(ON)")
	if err != nil {
		return nil, err
	}
	s := &Snapshot{directConn: d}
	if err := s.Renew(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("Cannot read Roost's tables: %w", err), s.Close())
	}
	return s, nil
}

// Renew starts a new read transaction, at the current state.
func (s *Snapshot) Renew(ctx context.Context) error {
	s.Release(ctx)
	err := s.execStatements(ctx, s.chooseByEngine(`BEGIN`,
		`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0`))
	if err != nil {
		return err
	}
	// On both engines the first read establishes the snapshot.
	return s.QueryRow(ctx, `SELECT max(version_id) FROM schema_versions`).Scan(&s.Version)
}

// Release ends the read transaction. Until Renew, each query sees the current state.
func (s *Snapshot) Release(ctx context.Context) {
	_ = s.execStatements(ctx, `ROLLBACK`) // SQLite fails if there is no transaction. The next query reports any other error.
}

// Detach prepares the snapshot for a slow reader. A reader of SQLite's WAL blocks PurgeDeletedData and the writes queued
// behind it, so the pages are copied into an unlinked file in dir. It is a no-op on PostgreSQL.
func (s *Snapshot) Detach(ctx context.Context, dir string) error {
	if s.isPostgres {
		return nil
	}
	temp, err := os.CreateTemp(dir, ".roost-snapshot-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := temp.Close(); err != nil {
		return err
	}
	uri, err := buildFileURI(temp.Name())
	if err != nil {
		return err
	}
	err = s.conn.Raw(func(conn any) error {
		backup, err := conn.(interface {
			NewBackup(uri string) (*modernc.Backup, error)
		}).NewBackup(uri + "?_pragma=synchronous(OFF)&_pragma=journal_mode(OFF)")
		if err != nil {
			return err
		}
		_, err = backup.Step(-1)
		return errors.Join(err, backup.Finish())
	})
	if err = errors.Join(err, s.Close()); err != nil {
		return fmt.Errorf("copying the database into %s: %w", dir, err)
	}
	pool, err := sql.Open("sqlite", uri+"?immutable=1")
	if err != nil {
		return err
	}
	conn, err := pool.Conn(ctx)
	if err != nil {
		return errors.Join(err, pool.Close())
	}
	s.directConn = directConn{pool: pool, conn: conn}
	return s.Renew(ctx)
}

func buildFileURI(name string) (string, error) {
	name, err := filepath.Abs(name)
	return "file:" + strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23").Replace(name), err
}

// ScanTable calls visit with each row of table; visit must not retain row. On both engines a value is nil, or the int64,
// float64, bool, string or []byte that matches its column's type.
func (s *Snapshot) ScanTable(ctx context.Context, table string, visit func(columns []string, row []any) error) error {
	rows, err := s.Query(ctx, `SELECT * FROM `+quoteIdentifier(table))
	if err != nil {
		return err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	columns, row, destinations := make([]string, len(types)), make([]any, len(types)), make([]any, len(types))
	for i, t := range types {
		columns[i], destinations[i] = t.Name(), &row[i]
	}
	for rows.Next() {
		if err := rows.Scan(destinations...); err != nil {
			return err
		}
		for i, t := range types {
			row[i] = convertToDeclaredType(row[i], t.DatabaseTypeName())
		}
		if err := visit(columns, row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// convertToDeclaredType compensates for SQLite, which stores a value with its given type, and a boolean as an integer.
func convertToDeclaredType(value any, declaredType string) any {
	switch v := value.(type) {
	case int64:
		if declaredType == "BOOLEAN" {
			return v != 0
		}
	case []byte:
		if declaredType == "TEXT" {
			return string(v)
		}
	case string:
		if declaredType == "BYTEA" {
			return []byte(v)
		}
	}
	return value
}
