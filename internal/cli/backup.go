package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"roost/internal/ops/backup"
)

// storageFlags are the server settings that locate its data.
type storageFlags struct {
	Dir         string `name:"data" env:"ROOST_DATA" placeholder:"DIR" help:"Data directory (default: roost in your user data directory)."`
	DatabaseURL string `env:"ROOST_DATABASE_URL" help:"PostgreSQL, instead of SQLite."`
	BlobURL     string `env:"ROOST_BLOB_URL" help:"An S3 bucket, instead of a directory."`
	SecretKey   string `env:"ROOST_SECRET_KEY" help:"The vault key (default: secret.key in the data directory)."`
}

func (f storageFlags) resolveStorage() (site backup.Config, err error) {
	f.Dir, err = resolveDataDir(f.Dir)
	return backup.Config(f), err
}

type backupCommand struct {
	Site       storageFlags `embed:""`
	IncludeKey bool         `env:"ROOST_INCLUDE_KEY" help:"Put the vault key in the archive, so that whoever has it can read every secret."`
	File       string       `arg:"" help:"The archive to write, which must not exist."`
}

func (b *backupCommand) Run(ctx context.Context, con console) error {
	storage, err := b.Site.resolveStorage()
	if err != nil {
		return err
	}
	summary, err := backup.Create(ctx, storage, b.File, b.IncludeKey)
	if err != nil {
		return err
	}
	printSummary(con, "Backed up "+storage.Dir+" to "+b.File, summary)
	if summary.HasKey {
		fmt.Fprintln(con.out, "The vault key is IN this archive: whoever has the file can read every stored secret.")
	} else {
		printSanitized(con.out, "The vault key is NOT in this archive, and no restore works without it.\n"+
			"It is in %s. Keep a copy, apart from the archive.\n", describeKeyLocation(storage))
	}
	return nil
}

func describeKeyLocation(storage backup.Config) string {
	file := filepath.Join(storage.Dir, backup.KeyFile)
	if _, err := os.Stat(file); err != nil || storage.SecretKey != "" {
		return "the server's ROOST_SECRET_KEY"
	}
	return file
}

func printSummary(con console, headline string, summary backup.Summary) {
	for _, warning := range summary.Warnings {
		printSanitized(con.err, "roost: warning: %s\n", warning)
	}
	printSanitized(con.out, "%s\n  As of:   %s\n  Holding: %d rows (schema %d), %d files, %d blobs\n",
		headline, summary.CreatedAt.Format("2006-01-02 15:04:05 MST"), summary.RowCount, summary.SchemaVersion, summary.FileCount, summary.BlobCount)
}
