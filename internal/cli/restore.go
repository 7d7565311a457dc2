package cli

import (
	"context"

	"roost/internal/ops/backup"
)

type restoreCommand struct {
	Site storageFlags `embed:""`
	File string       `arg:"" help:"An archive that roost backup wrote."`
}

func (r *restoreCommand) Run(ctx context.Context, con console) error {
	storage, err := r.Site.resolveStorage()
	if err != nil {
		return err
	}
	summary, err := backup.Restore(ctx, storage, r.File)
	if err != nil {
		return err
	}
	printSummary(con, "Restored "+r.File+" into "+storage.Dir, summary)
	if storage.SecretKey != "" {
		printSanitized(con.out, "The vault key was not stored. Start the server with the same ROOST_SECRET_KEY.\n")
	} else {
		printSanitized(con.out, "The vault key is in %s.\n", describeKeyLocation(storage))
	}
	return nil
}
