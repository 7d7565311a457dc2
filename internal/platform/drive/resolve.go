package drive

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"roost/internal/platform/apperr"
)

const maxLinks = 8 // os.Root's limit

// Resolve returns the path of name in d with every symlink resolved. Its last segments need not exist. An escaping symlink,
// or a file used as a directory, is an apperr.Error; fs.ErrNotExist means that d itself is missing.
func (d Dir) Resolve(name string) (string, error) {
	return queryRoot(d, func(r *os.Root) (string, error) { return resolveSymlinks(r.Lstat, r.Readlink, name) })
}

// ResolveIn is Dir.Resolve for any file system.
func ResolveIn(fsys fs.FS, name string) (string, error) {
	return resolveSymlinks(
		func(name string) (fs.FileInfo, error) { return fs.Lstat(fsys, name) },
		func(name string) (string, error) { return fs.ReadLink(fsys, name) }, name)
}

func resolveSymlinks(lstat func(string) (fs.FileInfo, error), readLink func(string) (string, error), name string) (string, error) {
	resolved, remaining, linkCount := ".", strings.Split(name, "/"), 0
	newEscapeError := func() error { return apperr.Invalid.New("The path %q goes through a link that leads outside.", name) }
	for len(remaining) > 0 {
		next := path.Join(resolved, remaining[0])
		if remaining = remaining[1:]; next == ".." {
			return "", newEscapeError()
		}
		info, err := lstat(next)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case errors.Is(err, syscall.ENAMETOOLONG):
			return "", apperr.Invalid.New("The path %q has a name that is too long.", name)
		case err != nil:
			return "", err
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := readLink(next)
			if err != nil {
				return "", err
			} else if path.IsAbs(target) {
				return "", newEscapeError()
			} else if linkCount++; linkCount > maxLinks {
				return "", apperr.Invalid.New("The path %q goes through too many links.", name)
			}
			remaining = append(strings.Split(target, "/"), remaining...)
			continue
		case !info.IsDir() && len(remaining) > 0:
			return "", apperr.Conflict.New("The path %q needs a folder at %q, which is a file.", name, next)
		}
		resolved = next
	}
	return resolved, nil
}

// IsWithin reports whether the clean path name is directory or a descendant of it.
func IsWithin(name, directory string) bool {
	return directory == "." || name == directory || strings.HasPrefix(name, directory+"/")
}
