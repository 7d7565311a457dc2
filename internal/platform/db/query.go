package db

import (
	"cmp"
	"context"
	"database/sql"
	"strings"
)

// Querier reads, from a *DB or inside a *Tx.
type Querier interface {
	Query(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRow(ctx context.Context, query string, args ...any) Row
}

// Row is one row of a result. If QueryRow found none, Scan returns sql.ErrNoRows.
type Row interface {
	Scan(dest ...any) error
}

// Collect runs query and returns the result of scan for each row. The slice is never nil, so that it encodes as a JSON
// array.
func Collect[T any](ctx context.Context, q Querier, scan func(Row) (T, error), query string, args ...any) ([]T, error) {
	rows, err := q.Query(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	items := []T{}
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if err := rows.Err(); err != nil {
		return nil, wrapOutageError(err)
	}
	return items, nil
}

// ScanValue scans a row that has one column.
func ScanValue[T any](row Row) (value T, err error) {
	err = row.Scan(&value)
	return value, err
}

// SanitizeText removes NUL bytes from text and replaces invalid UTF-8 with U+FFFD. PostgreSQL rejects both.
func SanitizeText(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "\uFFFD")
}

// firstRow is like sql.Row, but over rows that a Tx can still inspect and close.
type firstRow struct {
	rows *sql.Rows
	err  error
}

func newFirstRow(rows *sql.Rows, err error) Row { return firstRow{rows, err} }

func (r firstRow) Scan(dest ...any) error {
	if r.err != nil {
		return r.err
	}
	if !r.rows.Next() {
		return cmp.Or(wrapOutageError(r.rows.Err()), sql.ErrNoRows)
	}
	return cmp.Or(r.rows.Scan(dest...), wrapOutageError(r.rows.Close()))
}
