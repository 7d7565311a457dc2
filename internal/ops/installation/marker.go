package installation

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"roost/internal/platform/blob"
	"roost/internal/platform/drive"
)

// MarkerName names the file in the data directory, and the blob, that contain the installation id.
const MarkerName = "installation"

// markers are the ids stored outside the database. A missing one is "".
type markers struct{ file, blob string }

// readMarkers accepts nil blobs if the blob directory does not exist.
func readMarkers(ctx context.Context, dir string, blobs *blob.Store) (m markers, err error) {
	content, err := os.ReadFile(filepath.Join(dir, MarkerName))
	if ignoreNotExist(err) != nil {
		return m, fmt.Errorf("Cannot read the data directory (ROOST_DATA): %w", err)
	}
	m.file = strings.TrimSpace(string(content))
	if blobs == nil {
		return m, nil
	}
	if content, err = blobs.Get(ctx, MarkerName); ignoreNotExist(err) != nil {
		return m, fmt.Errorf("Cannot read the blob store (ROOST_BLOB_URL): %w", err)
	}
	m.blob = strings.TrimSpace(string(content))
	return m, nil
}

// writeMissing durably writes id to the markers that are missing.
func (m markers) writeMissing(ctx context.Context, dir string, blobs *blob.Store, id string) error {
	if m.file == "" {
		if err := writeMarkerFile(dir, id); err != nil {
			return fmt.Errorf("Cannot write to the data directory (ROOST_DATA): %w", err)
		}
	}
	if m.blob == "" {
		if err := blobs.Put(ctx, MarkerName, strings.NewReader(id+"\n")); err != nil {
			return fmt.Errorf("Cannot write to the blob store (ROOST_BLOB_URL): %w", err)
		}
	}
	return nil
}

// writeMarkerFile may leave an empty file after a crash, which is treated as missing.
func writeMarkerFile(dir, id string) error {
	file, err := os.OpenFile(filepath.Join(dir, MarkerName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(id + "\n")
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return drive.SyncAndClose(os.Open(dir))
}
