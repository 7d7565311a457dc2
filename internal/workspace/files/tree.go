package files

import (
	"context"
	"io"
	"io/fs"

	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

// walkTree visits root and its descendants in pre-order. It skips temporary files and follows no link.
func walkTree(ctx context.Context, d drive.Dir, root Location, visit func(name string, info fs.FileInfo) error) error {
	if !root.Info.IsDir() {
		return visit(root.Path, root.Info)
	}
	return fs.WalkDir(d, root.Path, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if ctx.Err() != nil || drive.IsTemp(entry.Name()) {
			return ctx.Err()
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return visit(name, info)
	})
}

func copyFileTo(w io.Writer, d drive.Dir, name string) error {
	f, err := d.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}

// treeLimiter enforces the file count and size limits on one zip or copy.
type treeLimiter struct {
	subject                             string
	fileCount, directoryCount, maxFiles int
	byteCount, maxBytes                 int64
}

func (s *Service) newTreeLimiter(subject string) *treeLimiter {
	return &treeLimiter{subject: subject, maxFiles: s.MaxDirectoryFiles, maxBytes: s.MaxDirectoryBytes}
}

func (l *treeLimiter) addEntry(info fs.FileInfo) error {
	if info.IsDir() {
		return l.addDirectory()
	}
	if l.fileCount++; l.fileCount > l.maxFiles {
		return l.newTooManyError()
	}
	if size := info.Size(); size < 0 || size > l.maxBytes-l.byteCount {
		return apperr.TooLarge.New("The %s holds more than the limit of %d bytes (ROOST_MAX_REVISION_BYTES).", l.subject, l.maxBytes)
	}
	l.byteCount += info.Size()
	return nil
}

func (l *treeLimiter) addDirectory() error {
	if l.directoryCount++; l.directoryCount > l.maxFiles {
		return l.newTooManyError()
	}
	return nil
}

func (l *treeLimiter) newTooManyError() error {
	return apperr.TooLarge.New("The %s holds more than the limit of %d files or folders (ROOST_MAX_REVISION_FILES).", l.subject, l.maxFiles)
}
