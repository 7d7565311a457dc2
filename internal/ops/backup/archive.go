// Package backup archives a complete installation while its servers run, and restores it on any engine.
//
// An archive is a tar file in one checksummed zstd frame. Its members come in this order:
//
//	format          the line "roost-backup 1"
//	content/N       the bytes of files and blobs, numbered from 0
//	drives/… etc.   directories, symbolic links, and each file and blob as a hard link to its content
//	rows/TABLE/N    JSON lines: the columns' names, and then one row per line
//	manifest.json
//
// Content comes before names so that nearly all of it can be copied with no lock held, before the database
// snapshot is taken. Content that has no name by then is not restored.
package backup

import (
	"archive/tar"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"roost/internal/platform/db"
)

const (
	formatName    = "format"
	formatPrefix  = "roost-backup "
	formatLine    = formatPrefix + "1\n"
	contentPrefix = "content/"
	rowsPrefix    = "rows/"
	manifestName  = "manifest.json"

	draftsDir, drivesDir, workDir, blobsDir = "drafts", "drives", "work", "blobs"

	maxConcurrency       = 8       // of blob transfers and file syncs
	maxBufferedBlobBytes = 4 << 20 // a larger blob is not buffered in memory
)

// Config locates an installation's data.
type Config struct {
	Dir         string // ROOST_DATA
	DatabaseURL string // ROOST_DATABASE_URL
	BlobURL     string // ROOST_BLOB_URL
	SecretKey   string // ROOST_SECRET_KEY
}

func (s Config) getDatabaseConfig() db.Config { return db.Config{Dir: s.Dir, URL: s.DatabaseURL} }

// Summary describes the contents of an archive.
type Summary struct {
	CreatedAt     time.Time `json:"taken"`
	SchemaVersion int64     `json:"schema"`
	RowCount      int       `json:"rows"`
	FileCount     int       `json:"files"`
	BlobCount     int       `json:"blobs"`

	HasKey   bool     `json:"-"` // whether the vault key is in it
	Warnings []string `json:"-"` // one message for each item that could not be copied exactly
}

type manifest struct {
	Summary
	Proof []byte `json:"vault_proof"` // only the vault key can unseal it
	Key   string `json:"vault_key,omitempty"`
}

// writer adds members to an archive. Only addContent is safe for concurrent use.
type writer struct {
	encoder *zstd.Encoder
	tar     *tar.Writer

	mu           sync.Mutex
	contentCount int
}

func newWriter(output io.Writer) (*writer, error) {
	// One encoder goroutine leaves the other cores to running servers.
	encoder, err := zstd.NewWriter(output, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithEncoderCRC(true))
	if err != nil {
		return nil, err
	}
	w := &writer{encoder: encoder, tar: tar.NewWriter(encoder)}
	return w, w.addMember(formatName, []byte(formatLine))
}

func (w *writer) addMember(name string, body []byte) error {
	if err := w.tar.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(body))}); err != nil {
		return err
	}
	_, err := w.tar.Write(body)
	return err
}

// addContent stores h.Size bytes of r, and returns their member's name. If r ends early, zeros fill the rest.
func (w *writer) addContent(h tar.Header, r io.Reader) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	h.Name = getContentName(w.contentCount)
	w.contentCount++
	if err := w.tar.WriteHeader(&h); err != nil {
		return "", err
	}
	_, err := io.CopyN(w.tar, io.MultiReader(r, zeroReader{}), h.Size)
	return h.Name, err
}

func getContentName(n int) string { return contentPrefix + strconv.Itoa(n) }

func (w *writer) close() error {
	if err := w.tar.Close(); err != nil {
		return err
	}
	return w.encoder.Close()
}

type zeroReader struct{}

func (zeroReader) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
