package db

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

// applyMigrations applies the pending migrations, each in a transaction of its own.
func applyMigrations(ctx context.Context, dialect goose.Dialect, pool *sql.DB, migrations fs.FS) error {
	provider, err := goose.NewProvider(dialect, pool, migrations,
		goose.WithTableName("schema_versions"), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	currentVersion, latestVersion, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if currentVersion > latestVersion {
		return fmt.Errorf("its schema is at version %d, and this Roost knows only %d. "+
			"Run the newer Roost, or restore a backup from before the upgrade.", currentVersion, latestVersion)
	}
	_, err = provider.Up(ctx)
	return err
}
