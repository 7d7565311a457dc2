package backup

import (
	"archive/tar"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"roost/internal/platform/jsonopt"
)

const (
	maxWindowBytes   = 64 << 20 // of memory for decompression; the writer uses far less
	maxManifestBytes = 1 << 20
)

var (
	errNotBackup   = errors.New("it is not a Roost backup")
	errNewerFormat = errors.New("its format is a newer Roost's, so restore it with that one")
)

// entry is a file, directory, symlink or blob, by its path in the data directory.
type entry struct {
	name, target string
	mode         fs.FileMode
	mtime        time.Time
}

// index describes an archive, without its content and rows.
type index struct {
	manifest
	directories, symlinks []entry            // parents precede their children
	entriesByMember       map[string][]entry // the files and blobs that have each member's content
	kinds                 map[string]byte    // by name

	actualCounts Summary
	hasManifest  bool
}

// forEachMember visits the members after the format line, and succeeds only if the archive's checksum is valid.
func forEachMember(ctx context.Context, archive io.Reader, visit func(h *tar.Header, body io.Reader) error) error {
	decoder, err := zstd.NewReader(contextReader{ctx, archive}, zstd.WithDecoderMaxWindow(maxWindowBytes), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer decoder.Close()
	r := tar.NewReader(decoder)
	h, err := r.Next()
	if errors.Is(err, zstd.ErrMagicMismatch) || errors.Is(err, tar.ErrHeader) || err == nil && h.Name != formatName {
		return errNotBackup
	} else if err != nil {
		return err
	}
	switch line, err := io.ReadAll(io.LimitReader(r, 64)); {
	case err != nil:
		return err
	case !strings.HasPrefix(string(line), formatPrefix):
		return errNotBackup
	case string(line) != formatLine:
		return errNewerFormat
	}
	for {
		h, err := r.Next()
		if err == io.EOF {
			_, err := io.Copy(io.Discard, decoder)
			return err
		} else if err != nil {
			return err
		}
		if err := visit(h, r); err != nil {
			return err
		}
	}
}

// inspectArchive reads all of archive, and rejects it if it is incomplete or contains an invalid path.
func inspectArchive(ctx context.Context, archive io.Reader) (*index, error) {
	x := &index{entriesByMember: map[string][]entry{}, kinds: map[string]byte{}}
	err := forEachMember(ctx, archive, x.addMember)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, errNotBackup), errors.Is(err, errNewerFormat):
		return nil, err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF), err == nil && !x.hasManifest:
		return nil, errors.New("it is truncated")
	case err != nil:
		return nil, fmt.Errorf("it is damaged: %w", err)
	case x.RowCount != x.actualCounts.RowCount || x.FileCount != x.actualCounts.FileCount || x.BlobCount != x.actualCounts.BlobCount || len(x.Proof) == 0:
		return nil, errors.New("it is damaged: its manifest does not match what it holds")
	}
	x.HasKey = x.Key != ""
	return x, nil
}

func (x *index) addMember(h *tar.Header, body io.Reader) error {
	switch {
	case x.hasManifest:
		return errors.New("unexpected archive entry after the manifest")
	case h.Typeflag != tar.TypeReg:
		return x.addEntry(h)
	case h.Name == getContentName(len(x.entriesByMember)):
		x.entriesByMember[h.Name] = nil
		return nil
	case strings.HasPrefix(h.Name, rowsPrefix):
		_, rows, err := decodeRows(body)
		x.actualCounts.RowCount += len(rows)
		return err
	case h.Name == manifestName:
		x.hasManifest = true
		return json.UnmarshalRead(io.LimitReader(body, maxManifestBytes), &x.manifest, jsonopt.Lenient)
	}
	return fmt.Errorf("unexpected archive entry %q", h.Name)
}

// addEntry accepts a name only once, and only in a directory from the archive, so no path traverses a symlink.
func (x *index) addEntry(h *tar.Header) error {
	e := entry{name: h.Name, target: h.Linkname, mode: fs.FileMode(h.Mode).Perm(), mtime: h.ModTime}
	_, isBlob := parseBlobKey(e.name)
	isBaseDir := h.Typeflag == tar.TypeDir && slices.Contains([]string{draftsDir, drivesDir, workDir}, e.name)
	hasValidParent := isBaseDir || isBlob && h.Typeflag == tar.TypeLink || x.kinds[path.Dir(e.name)] == tar.TypeDir
	if !hasValidParent || path.Clean(e.name) != e.name || x.kinds[e.name] != 0 {
		return fmt.Errorf("invalid entry path %q", e.name)
	}
	x.kinds[e.name] = h.Typeflag
	switch entries, isKnown := x.entriesByMember[e.target]; {
	case h.Typeflag == tar.TypeDir:
		x.directories = append(x.directories, e)
		return nil
	case h.Typeflag == tar.TypeSymlink:
		x.symlinks = append(x.symlinks, e)
	case h.Typeflag != tar.TypeLink || !isKnown:
		return fmt.Errorf("%q has no content", e.name)
	case len(entries) > 0 && (isBlob || strings.HasPrefix(entries[0].name, blobsDir+"/")):
		return fmt.Errorf("%q shares a blob's content", e.name)
	default:
		x.entriesByMember[e.target] = append(entries, e)
	}
	if isBlob {
		x.actualCounts.BlobCount++
	} else {
		x.actualCounts.FileCount++
	}
	return nil
}

func parseBlobKey(name string) (key string, ok bool) { return strings.CutPrefix(name, blobsDir+"/") }
