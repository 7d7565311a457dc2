package client

import (
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"roost/internal/platform/jsonopt"
	"roost/internal/workspace/files"
)

// ConfigDir is the directory that stores a user's logins and sync state.
type ConfigDir string

// Login is a credential, the server that it is for, and the workspace to use there.
type Login struct {
	URL       string `json:"url"`
	Workspace string `json:"workspace"`
	Token     string `json:"token"`
}

const loginsFile = "logins.json"

// LoadLogins returns one login for each server, the latest first.
func (d ConfigDir) LoadLogins() (logins []Login, err error) {
	err = d.readJSON(loginsFile, &logins)
	return logins, err
}

// SaveLogins replaces the stored logins.
func (d ConfigDir) SaveLogins(logins []Login) error { return d.writeJSON(loginsFile, logins) }

// syncState is the state of a directory and its agent at their last sync.
type syncState struct {
	Slug     string                     `json:"slug"`
	AnchorID string                     `json:"anchorId"` // empty until the directory is registered
	Path     string                     `json:"path"`
	Files    map[string]files.FileState `json:"files"`
}

// getSyncStatePath returns the state file for dir and the workspace of login.
func getSyncStatePath(login Login, dir string) string {
	return fmt.Sprintf("synced/%x.json", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", login.URL, login.Workspace, dir)))
}

// readJSON leaves value unchanged if the file name does not exist.
func (d ConfigDir) readJSON(name string, value any) error {
	name = filepath.Join(string(d), name)
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	} else if err := json.Unmarshal(data, value, jsonopt.Lenient); err != nil {
		return fmt.Errorf("%s is damaged; delete it and try again: %w", name, err)
	}
	return nil
}

// writeJSON atomically replaces the file name. The new file is never readable by other users.
func (d ConfigDir) writeJSON(name string, value any) error {
	name = filepath.Join(string(d), name)
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(name), ".new-")
	if err != nil {
		return err
	}
	if err = errors.Join(json.MarshalWrite(f, value, jsonopt.Stable), f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), name)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}
