package vault

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"roost/internal/platform/drive"
)

// loadKey reads the key file at path. If it is missing and generate is set, it generates one first.
func loadKey(path string, generate bool) (string, error) {
	key, err := os.ReadFile(path)
	if generate && errors.Is(err, fs.ErrNotExist) {
		if err := generateKey(path); err != nil {
			return "", err
		}
		key, err = os.ReadFile(path)
	}
	return string(key), err
}

// generateKey creates path atomically and durably, with mode 0600. It uses a hard link instead of a rename, so that servers
// which start concurrently on one volume all use the first one's key.
func generateKey(path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, ".secret-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	key := make([]byte, keySize)
	rand.Read(key)
	_, err = temp.WriteString(base64.StdEncoding.EncodeToString(key) + "\n")
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := os.Link(temp.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return drive.SyncAndClose(os.Open(dir))
}
