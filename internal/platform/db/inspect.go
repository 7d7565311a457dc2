package db

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Inspect calls read with a read-only connection and the table names. Servers may be using the database: it creates, locks
// and migrates nothing. It does not call read if the SQLite file does not exist.
func Inspect(ctx context.Context, cfg Config, read func(q Querier, tables []string) error) error {
	file, err := cfg.getSQLitePath()
	if err != nil {
		return err
	}
	if _, err := os.Stat(file); cfg.URL == "" && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	d, err := openDirectConn(ctx, cfg.URL, file, "query_only(ON)")
	if err != nil {
		return err
	}
	defer d.Close()
	tables, err := d.ListTables(ctx)
	if err == nil {
		err = read(&d, tables)
	}
	if err != nil {
		return fmt.Errorf("Cannot open the database %s: %w", d.chooseByEngine(file, "at ROOST_DATABASE_URL"), err)
	}
	return nil
}
