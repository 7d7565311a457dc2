package backup

import (
	"context"
	"os"

	"roost/internal/platform/db"
	"roost/internal/platform/db/schema"
	"roost/internal/platform/vault"
)

// KeyFile is the vault key's file in the data directory, unless ROOST_SECRET_KEY is set.
const KeyFile = "secret.key"

// checkKey fails if a server in dir would reject key, which may be empty, for the database that has proof. It opens the
// vault on a temporary database.
func checkKey(ctx context.Context, proof []byte, dir, key string) error {
	temp, err := os.MkdirTemp("", "roost-key-*")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	d, err := db.Open(ctx, db.Config{Dir: temp}, schema.Migrations)
	if err != nil {
		return err
	}
	defer d.Close()
	if _, err := d.Exec(ctx, `INSERT INTO vault_proof (id, sealed) VALUES (1, $1)`, proof); err != nil {
		return err
	}
	_, err = vault.Open(ctx, d, dir, key)
	return err
}
