package files

import (
	"archive/zip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

// Unzip extracts body into directory, which it creates if needed, and returns the file count. The drive is not modified
// until every entry is extracted and validated. An existing file is a conflict, unless overwrite is set.
func (s *Service) Unzip(ctx context.Context, ws account.Workspace, directory string, body io.Reader, overwrite bool) (fileCount int, err error) {
	if _, p, err := s.locateVisible(ws, directory, ShowCredentials); err != nil {
		return 0, err
	} else if p.Info != nil && !p.Info.IsDir() {
		return 0, p.RequireDirectory()
	}
	err = s.WithScratch(func(scratch drive.Dir, staged string) error {
		const tree = "tree"
		stagingDir := scratch.Sub(staged)
		if err := stagingDir.EnsureExists(); err != nil {
			return err
		}
		if fileCount, err = s.extractZip(ctx, body, stagingDir, tree); err != nil {
			return err
		}
		return s.ModifyDrive(ctx, ws, func(d drive.Dir) ([]string, error) {
			m := mergePlan{from: stagingDir, to: d, overwrite: overwrite}
			p, err := Locate(d, directory)
			if err == nil {
				err = m.planRenames(tree, true, p.Path)
			}
			var destinations []string
			for _, r := range m.renames {
				destinations = append(destinations, r.to)
			}
			if err == nil {
				err = s.checkTreeWritable(ctx, ws, destinations...)
			}
			if err == nil {
				err = s.checkAppWrite(ctx, ws, stagingDir, tree, p.Path)
			}
			if err != nil {
				return nil, err
			}
			var growth int64
			for _, r := range m.renames {
				growth += measureGrowth(ctx, stagingDir, r.from, d, r.to)
			}
			if err := s.Quota.Reserve(ctx, ws, growth); err != nil {
				return nil, err
			}
			for i, r := range m.renames {
				if err := stagingDir.Replace(r.from, d, r.to); err != nil {
					return destinations[:i+1], err
				}
			}
			return destinations, nil
		})
	})
	return fileCount, err
}

// extractZip spools body into stagingDir, since a zip's index is at its end, and extracts it to the subdirectory tree.
func (s *Service) extractZip(ctx context.Context, body io.Reader, stagingDir drive.Dir, tree string) (int, error) {
	spool, err := stagingDir.Create("zip")
	if err != nil {
		return 0, err
	}
	size, err := io.Copy(spool, body)
	if err := errors.Join(err, spool.Close()); err != nil {
		return 0, err
	}
	f, err := stagingDir.Open("zip")
	if err != nil {
		return 0, err
	}
	defer f.Close()
	limiter := s.newTreeLimiter("zip")
	entries, err := s.readIndex(f.(io.ReaderAt), size, limiter)
	if err != nil {
		return 0, err
	}
	return limiter.fileCount, stagingDir.WriteBatch(func(b *drive.Batch) error {
		for _, e := range entries {
			if err := ctx.Err(); err != nil {
				return err
			} else if err := e.extractTo(b, tree); err != nil {
				return err
			}
		}
		return nil
	})
}

type zipEntry struct {
	name        string
	isDirectory bool
	file        *zip.File
}

// readIndex validates every entry's name, type and size, and returns the entries to extract. archive/zip enforces the
// declared sizes.
func (s *Service) readIndex(r io.ReaderAt, size int64, limiter *treeLimiter) (entries []zipEntry, err error) {
	// The index is loaded into memory, so its size is limited in proportion to the file count limit.
	index := &limitedReaderAt{ReaderAt: r, remaining: 1<<20 + int64(s.MaxDirectoryFiles)<<10, err: limiter.newTooManyError()}
	archive, err := zip.NewReader(index, size)
	if apperr.KindOf(err) != "" {
		return nil, err
	} else if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, apperr.Invalid.New("The upload is not a zip file, or is damaged.")
	}
	index.err = nil
	names := zipNames{".": true}
	for _, f := range archive.File {
		e, err := s.readEntry(f)
		if err != nil {
			return nil, err
		} else if isMacOSMetadata(e.name) {
			continue
		}
		if err := names.addName(e.name, e.isDirectory, limiter); err != nil {
			return nil, err
		}
		if !e.isDirectory {
			if err := limiter.addEntry(f.FileInfo()); err != nil {
				return nil, err
			}
		}
		entries = append(entries, e)
	}
	if len(names) == 1 {
		return nil, apperr.Invalid.New("The zip is empty.")
	}
	return entries, nil
}

func (s *Service) readEntry(f *zip.File) (e zipEntry, err error) {
	name := f.Name
	if !utf8.ValidString(name) { // the format's original encoding
		if name, err = charmap.CodePage437.NewDecoder().String(name); err != nil {
			return e, err
		}
	}
	name = strings.ReplaceAll(name, `\`, "/") // as some Windows programs write them
	e = zipEntry{isDirectory: f.Mode().IsDir() || strings.HasSuffix(name, "/"), file: f}
	if e.name, err = cleanPath(name); err != nil {
		return e, apperr.Invalid.New("The zip's entry %q cannot be unpacked. %w", name, err)
	}
	const encrypted = 1
	switch {
	case strings.Index(name, ":/") == 1:
		err = apperr.Invalid.New("The zip's entry %q has an absolute path.", name)
	case f.Mode().Type()&^fs.ModeDir != 0:
		err = apperr.Invalid.New("The zip's entry %q is a link or a device; only files and folders are taken.", name)
	case f.Flags&encrypted != 0:
		err = apperr.Invalid.New("The zip's entry %q is encrypted.", name)
	case f.UncompressedSize64 > uint64(s.MaxFileBytes):
		err = drive.NewTooLargeError(name, s.MaxFileBytes)
	}
	return e, err
}

func isMacOSMetadata(name string) bool {
	base := path.Base(name)
	return base == ".DS_Store" || strings.HasPrefix(base, "._") || slices.Contains(strings.Split(name, "/"), "__MACOSX")
}

// zipNames maps each explicit or implied name in a zip to whether it is a directory.
type zipNames map[string]bool

func (n zipNames) addName(name string, isDirectory bool, limiter *treeLimiter) error {
	if wasDirectory, seen := n[name]; seen && wasDirectory && isDirectory {
		return nil
	} else if seen {
		return newDuplicateEntryError(name)
	}
	if n[name] = isDirectory; isDirectory {
		if err := limiter.addDirectory(); err != nil {
			return err
		}
	}
	return n.addName(path.Dir(name), true, limiter)
}

func newDuplicateEntryError(name string) error {
	return apperr.Invalid.New("The zip holds %q twice.", name)
}

func (e zipEntry) extractTo(b *drive.Batch, tree string) (err error) {
	if name := path.Join(tree, e.name); e.isDirectory {
		err = b.AddDirectory(name)
	} else {
		err = b.AddFile(name, e.file.Mode(), e.copyTo)
	}
	if errors.Is(err, fs.ErrExist) { // on a file system that ignores case
		return newDuplicateEntryError(e.name)
	}
	return err
}

func (e zipEntry) copyTo(dest *os.File) error {
	content, err := e.file.Open()
	if err == nil {
		defer content.Close()
		_, err = io.Copy(dest, content)
	}
	if _, isPathError := errors.AsType[*fs.PathError](err); err != nil && !isPathError {
		return apperr.Invalid.New("The zip's entry %q cannot be read (%v).", e.name, err)
	}
	return err
}

// limitedReaderAt fails with err, unless that is nil, once more than remaining bytes have been read.
type limitedReaderAt struct {
	io.ReaderAt
	remaining int64
	err       error
}

func (c *limitedReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	if c.remaining -= int64(len(p)); c.remaining < 0 && c.err != nil {
		return 0, c.err
	}
	return c.ReaderAt.ReadAt(p, offset)
}

// mergePlan moves a staged tree into a drive with the fewest renames, all planned before the first is executed.
type mergePlan struct {
	from, to  drive.Dir
	overwrite bool
	renames   []rename
}

type rename struct{ from, to string }

func (m *mergePlan) planRenames(staged string, isDirectory bool, dest string) error {
	p, err := statLocation(m.to, dest)
	switch {
	case err != nil:
		return err
	case p.Info == nil:
	case p.Info.Mode()&fs.ModeSymlink != 0:
		return apperr.Conflict.New("%q is a link, and a zip is never unpacked through one.", dest)
	case isDirectory:
		if err := p.RequireDirectory(); err != nil {
			return err
		}
		entries, err := fs.ReadDir(m.from, staged)
		for _, e := range entries {
			if err := m.planRenames(path.Join(staged, e.Name()), e.IsDir(), path.Join(p.Path, e.Name())); err != nil {
				return err
			}
		}
		return err
	case p.RequireFile() != nil:
		return p.RequireFile()
	case !m.overwrite:
		return apperr.Conflict.New("There is already a file at %q. Pass overwrite=true to replace it.", dest)
	}
	m.renames = append(m.renames, rename{staged, dest})
	return nil
}
