package agent

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

const (
	maxPathBytes    = 1024 // well inside what PostgreSQL can index
	maxSegmentBytes = 255  // what file systems allow
)

// CleanPath returns the canonical form of a client's drive path, "." for the root. It is purely lexical: drive.Dir prevents
// links from escaping the drive.
func CleanPath(text string) (string, error) {
	segments := strings.Split(text[:min(len(text), maxPathBytes)], "/")
	switch {
	case len(text) > maxPathBytes || slices.ContainsFunc(segments, func(s string) bool { return len(s) > maxSegmentBytes }):
		return "", apperr.Invalid.New("A path may have at most %d bytes, and each name in it %d.", maxPathBytes, maxSegmentBytes)
	case strings.ContainsRune(text, 0) || !utf8.ValidString(text):
		return "", apperr.Invalid.New("The path %q must be UTF-8 text without NUL.", text)
	case path.IsAbs(text):
		return "", apperr.Invalid.New("The path %q must be relative: leave out the first slash.", text)
	case slices.Contains(segments, ".."):
		return "", apperr.Invalid.New("The path %q must not contain '..'.", text)
	}
	return path.Clean(text), nil
}

// checkDirectoryPath rejects a path where no directory exists or can be created. It also rejects a link within the drive,
// which would give one directory two identities.
func checkDirectoryPath(driveRoot drive.Dir, name string) error {
	prefix := rootPath
	for segment := range strings.SplitSeq(name, "/") {
		prefix = path.Join(prefix, segment)
		switch info, err := driveRoot.Lstat(prefix); {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case info.Mode()&fs.ModeSymlink != 0:
			return apperr.Invalid.New("%q is a link. Name a real folder inside the drive.", prefix)
		case !info.IsDir():
			return apperr.Invalid.New("%q is a file, where a folder is needed.", prefix)
		}
	}
	return nil
}
