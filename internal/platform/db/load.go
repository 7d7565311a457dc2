package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"
)

// Loader creates and fills a database's tables in one transaction. Foreign keys are checked at commit, so rows may come in
// any order, and tables may refer to each other. It must be closed.
type Loader struct {
	directConn
	SanitizedCount int // values in which U+FFFD replaced what PostgreSQL rejects: NUL, or invalid UTF-8

	foreignKeys []string // the statements that recreate PostgreSQL's foreign keys
}

// GetLatestVersion returns the highest schema version in migrations.
func GetLatestVersion(migrations fs.FS) (int64, error) {
	names, err := fs.Glob(migrations, "*.sql")
	if err != nil || len(names) == 0 {
		return 0, err
	}
	return goose.NumericComponent(names[len(names)-1])
}

// CheckEmpty returns an error if the schema of the PostgreSQL database at url has any table.
func CheckEmpty(ctx context.Context, url string) error {
	d, err := openDirectConn(ctx, url, "")
	if err != nil {
		return err
	}
	return errors.Join(d.checkEmpty(ctx), d.Close())
}

func (d *directConn) checkEmpty(ctx context.Context) error {
	tables, err := Collect(ctx, d, ScanValue[string], d.getTableNamesSQL())
	if err == nil && len(tables) > 0 {
		return fmt.Errorf("The database %s is not empty: it has the table %s. Give a new one, on which no server has started.",
			d.chooseByEngine("in the data directory", "at ROOST_DATABASE_URL"), tables[0])
	}
	return err
}

// BeginLoad creates the empty tables of schema version in an empty database. Open later migrates it from there.
func BeginLoad(ctx context.Context, cfg Config, migrations fs.FS, version int64) (*Loader, error) {
	file, err := cfg.getSQLitePath()
	if err == nil && cfg.URL == "" {
		var f *os.File // SQLite would create it world-readable.
		if f, err = os.OpenFile(file, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err == nil {
			err = f.Close()
		}
	}
	if err != nil {
		return nil, err
	}
	d, err := openDirectConn(ctx, cfg.URL, file, "foreign_keys(OFF)", "synchronous(FULL)", "cache_size(-32768)")
	if err != nil {
		return nil, err
	}
	l := &Loader{directConn: d}
	if err := l.createSchema(ctx, migrations, version); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Loader) createSchema(ctx context.Context, migrations fs.FS, version int64) error {
	// Servers migrate under the same advisory lock, so one that starts now waits for the load.
	err := l.execStatements(ctx, l.chooseByEngine(`BEGIN IMMEDIATE`, `BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0;
		SELECT pg_advisory_xact_lock(hashtext('roost.' || current_schema()))`))
	if err != nil {
		return err
	}
	if err := l.checkEmpty(ctx); err != nil {
		return err
	}
	if err := l.migrateTo(ctx, migrations, version); err != nil {
		return err
	}
	if err := l.dropForeignKeys(ctx); err != nil {
		return err
	}
	tables, err := l.ListTables(ctx)
	for _, table := range tables { // A migration may have inserted rows.
		err = errors.Join(err, l.execStatements(ctx, `DELETE FROM `+quoteIdentifier(table)))
	}
	return err
}

// migrateTo updates goose's version table but does not use its runner, which commits each migration.
func (l *Loader) migrateTo(ctx context.Context, migrations fs.FS, version int64) error {
	dialect := database.Dialect(l.chooseByEngine(string(goose.DialectSQLite3), string(goose.DialectPostgres)))
	versionStore, err := database.NewStore(dialect, "schema_versions")
	if err != nil {
		return err
	}
	names, err := fs.Glob(migrations, "*.sql")
	err = errors.Join(err, versionStore.CreateVersionTable(ctx, l.conn), versionStore.Insert(ctx, l.conn, database.InsertRequest{}))
	if err != nil {
		return err
	}
	for _, name := range names {
		number, err := goose.NumericComponent(name)
		if err != nil || number > version {
			return err
		}
		text, err := fs.ReadFile(migrations, name)
		if err != nil {
			return err
		}
		up, _, _ := strings.Cut(string(text), "-- +goose Down")
		if err := l.execStatements(ctx, up); err != nil {
			return fmt.Errorf("migration %s: %w", name, err)
		}
		if err := versionStore.Insert(ctx, l.conn, database.InsertRequest{Version: number}); err != nil {
			return err
		}
	}
	return nil
}

func (l *Loader) dropForeignKeys(ctx context.Context) error {
	if !l.isPostgres {
		return nil
	}
	drops, err := Collect(ctx, l, func(row Row) (drop string, err error) {
		var add string
		err = row.Scan(&drop, &add)
		l.foreignKeys = append(l.foreignKeys, add)
		return drop, err
	}, `SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
	           format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(c.oid))
	    FROM pg_constraint c JOIN pg_namespace n ON n.oid = connamespace WHERE contype = 'f' AND nspname = current_schema()`)
	if err != nil {
		return err
	}
	return l.execStatements(ctx, drops...)
}

// Insert adds rows, whose values have the types that Snapshot.ScanTable returns. It may modify rows.
func (l *Loader) Insert(ctx context.Context, table string, columns []string, rows [][]any) error {
	if l.isPostgres {
		return l.copyRows(ctx, table, columns, rows)
	}
	names, placeholders := make([]string, len(columns)), make([]string, len(columns))
	for i, column := range columns {
		names[i], placeholders[i] = quoteIdentifier(column), "?"
	}
	insert, err := l.conn.PrepareContext(ctx,
		`INSERT INTO `+quoteIdentifier(table)+` (`+strings.Join(names, ", ")+`) VALUES (`+strings.Join(placeholders, ", ")+`)`)
	if err != nil {
		return err
	}
	defer insert.Close()
	for _, row := range rows {
		if _, err := insert.ExecContext(context.Background(), row...); err != nil { // a cancellable ctx doubles the cost
			return err
		}
	}
	return nil
}

func (l *Loader) copyRows(ctx context.Context, table string, columns []string, rows [][]any) error {
	for _, row := range rows {
		for i, value := range row {
			text, _ := value.(string)
			if valid := strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD"); valid != text {
				row[i] = valid
				l.SanitizedCount++
			}
		}
	}
	return l.conn.Raw(func(conn any) error {
		_, err := conn.(*stdlib.Conn).Conn().CopyFrom(ctx, pgx.Identifier{table}, columns, pgx.CopyFromRows(rows))
		return err
	})
}

// Commit checks the foreign keys and commits the load. Cancelling ctx does not interrupt the commit itself.
func (l *Loader) Commit(ctx context.Context) error {
	if l.isPostgres {
		if err := l.execStatements(ctx, l.foreignKeys...); err != nil {
			return err
		}
	} else {
		var table, parent string
		err := l.QueryRow(ctx, `SELECT "table", parent FROM pragma_foreign_key_check`).Scan(&table, &parent)
		if err == nil {
			return fmt.Errorf("a row of %s refers to a row of %s that is missing", table, parent)
		} else if !errors.Is(err, sql.ErrNoRows) {
			return err
		}
	}
	return l.execStatements(context.WithoutCancel(ctx), `COMMIT`)
}
