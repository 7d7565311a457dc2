package drive

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"strings"
	"unicode"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/unicode/norm"

	"roost/internal/platform/apperr"
)

// Upload is an incoming file. Name is untrusted, and is not a path.
type Upload struct {
	Name    string
	Content io.Reader
}

// Uploads yields files one at a time; each must be read before the next.
type Uploads = iter.Seq2[Upload, error]

// SaveUploads streams uploads into d, creating d for the first, and returns their file names when all are durable. It never
// overwrites, and rejects credential files. After an error the caller removes d.
func (d Dir) SaveUploads(uploads Uploads, maxFileBytes int64) (names []string, err error) {
	var syncs errgroup.Group // a file is flushed while the next arrives
	syncs.SetLimit(8)
	defer func() { err = errors.Join(err, syncs.Wait()) }()

	namer := Namer{}
	for upload, err := range uploads {
		if err == nil {
			err = CheckUploadName(upload.Name)
		}
		if err == nil && names == nil {
			err = d.EnsureExists()
		}
		if err != nil {
			return nil, err
		}
		var f *os.File
		name, err := namer.AllocateName(SanitizeFileName(upload.Name), func(name string) (err error) {
			f, err = d.Create(name)
			return err
		})
		if err != nil {
			return nil, err
		}
		if err := CopyLimited(f, upload, maxFileBytes); err != nil {
			return nil, errors.Join(err, f.Close())
		}
		syncs.Go(func() error { return errors.Join(f.Sync(), f.Close()) })
		names = append(names, name)
	}
	if names == nil {
		return nil, nil
	}
	return names, d.Sync()
}

// CopyLimited copies upload to w, and fails as soon as it exceeds limit bytes.
func CopyLimited(w io.Writer, upload Upload, limit int64) error {
	n, err := io.Copy(w, io.LimitReader(upload.Content, limit+1))
	if err == nil && n > limit {
		return NewTooLargeError(upload.Name, limit)
	}
	return err
}

// NewTooLargeError returns the error for a file that exceeds limit bytes.
func NewTooLargeError(name string, limit int64) error {
	return apperr.TooLarge.New("File %q is larger than the limit of %d bytes (MAX_UPLOAD_BYTES).", name, limit)
}

// Namer finds unused file names by numbering: "a.pdf", "a (2).pdf". It stores the last number of each name.
type Namer map[string]int

// AllocateName calls try with each candidate for name until it stops failing with fs.ErrExist.
func (n Namer) AllocateName(name string, try func(candidate string) error) (string, error) {
	ext := path.Ext(name)
	for {
		n[name]++
		candidate := name
		if n[name] > 1 {
			candidate = fmt.Sprintf("%s (%d)%s", strings.TrimSuffix(name, ext), n[name], ext)
		}
		if err := try(candidate); !errors.Is(err, fs.ErrExist) {
			return candidate, err
		}
	}
}

// CheckUploadName returns an apperr.Invalid if label names a credential file, before or after SanitizeFileName.
func CheckUploadName(label string) error {
	if IsPrivate(strings.ReplaceAll(strings.TrimSpace(label), `\`, "/")) || IsPrivate(SanitizeFileName(label)) {
		return apperr.Invalid.New("%q is the name of a credential file, and those never reach a model. Rename it if it holds no secret.", label)
	}
	return nil
}

// SanitizeFileName converts label to one path segment that is not hidden and is short enough for any file system.
func SanitizeFileName(label string) string {
	const maxStemBytes, maxExtensionBytes = 200, 20
	name := label[strings.LastIndexAny(label, `/\`)+1:]
	name = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return -1
		}
		return r
	}, norm.NFC.String(strings.ToValidUTF8(name, "_")))
	name = strings.TrimSpace(name)
	if name = strings.TrimLeft(name, ".~ "); name == "" { // a leading dot or tilde would hide it from the index
		return "file"
	}
	ext := path.Ext(name)
	if len(ext) > maxExtensionBytes {
		ext = ""
	}
	stem := strings.TrimSuffix(name, ext)
	name = strings.ToValidUTF8(stem[:min(len(stem), maxStemBytes)], "") + ext
	if IsBackup(name) { // the index would skip it without a diagnostic
		name += "_"
	}
	return name
}
