package backup

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxDepth        = 256         // of directories, each of which is held open
	minStableAge    = time.Second // a file changed more recently could change again within one clock tick
	maxReadAttempts = 3           // for a file that changes while it is read
)

// excludedAppPaths match an app's private copy of its code and its version marker, which its next start recreates.
var excludedAppPaths = []string{workDir + "/*/app-*/code", workDir + "/*/app-*/installed"}

var errReplaced = errors.New("it was replaced each time that it was opened")

// node is the last observed state of a file, directory or symlink.
type node struct {
	kind     byte // the tar type flag; 0 if the entry is excluded
	mode     fs.FileMode
	mtime    time.Time
	target   string // a symlink's target, or the member with a file's content
	children map[string]*node
	warning  string
}

// contentIdentity is equal only for the same content, even if the file's directory has moved.
type contentIdentity struct {
	device, inode    uint64
	size, changeTime int64
}

// tree mirrors the data directory. Each refreshPaths updates a part of it, and copies only new content.
type tree struct {
	root     *os.Root
	out      *writer
	rootNode node
	copied   map[contentIdentity]string
}

// refreshPaths rescans paths recursively, in order.
func (t *tree) refreshPaths(ctx context.Context, paths ...string) error {
	for _, name := range paths {
		first, subpath, _ := strings.Cut(name, "/")
		if err := t.visitEntry(ctx, t.root, &t.rootNode, first, subpath); err != nil {
			return err
		}
	}
	return nil
}

// findNode returns nil if there is no such path.
func (t *tree) findNode(name string) *node {
	n := &t.rootNode
	for part := range strings.SplitSeq(name, "/") {
		if n = n.children[part]; n == nil {
			break
		}
	}
	return n
}

// removeChildren removes the entries of directory for which shouldRemove returns true.
func (t *tree) removeChildren(directory string, shouldRemove func(name string) bool) {
	if n := t.findNode(directory); n != nil {
		maps.DeleteFunc(n.children, func(name string, _ *node) bool { return shouldRemove(name) })
	}
}

// visitEntry updates parent's entry for the last element of name, which is in dir. A non-empty onlyPath limits the scan to
// that subpath. It uses directory descriptors instead of paths, so it reads all of a directory that is being moved.
func (t *tree) visitEntry(ctx context.Context, dir *os.Root, parent *node, name, onlyPath string) (err error) {
	base := path.Base(name)
	var n *node
	for range maxReadAttempts {
		if err = ctx.Err(); err != nil {
			return err
		}
		n, err = t.readEntry(ctx, dir, parent.children[base], name, onlyPath)
		if !errors.Is(err, errReplaced) && (err != nil || n.warning == "") {
			break
		}
	}
	switch {
	case err == nil:
		parent.children[base] = n
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		delete(parent.children, base)
	case errors.Is(err, errReplaced), errors.Is(err, fs.ErrPermission) && strings.Count(name, "/") > 1:
		// One user's unreadable entry must not fail the whole backup.
		parent.children[base] = &node{warning: fmt.Sprintf("is excluded: %v", err)}
	default:
		return fmt.Errorf("copying %s: %w", base, err)
	}
	return nil
}

func (t *tree) readEntry(ctx context.Context, dir *os.Root, previous *node, name, onlyPath string) (*node, error) {
	base, depth := path.Base(name), strings.Count(name, "/")
	info, err := dir.Lstat(base)
	if err != nil {
		return nil, err
	}
	n := &node{mode: info.Mode().Perm(), mtime: info.ModTime()}
	switch {
	case slices.ContainsFunc(excludedAppPaths, func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok }):
	case depth > maxDepth:
		n.warning = fmt.Sprintf("is excluded: it is more than %d directories deep", maxDepth)
	case info.IsDir():
		n.kind, n.children = tar.TypeDir, map[string]*node{}
		if onlyPath != "" && previous != nil && previous.kind == tar.TypeDir {
			n.children = previous.children
		}
		err = t.scanDirectory(ctx, dir, n, info, name, onlyPath)
	case depth == 0:
		err = errors.New("it is not a directory, and a backup does not follow symlinks")
	case info.Mode().IsRegular():
		err = t.copyFile(ctx, dir, n, info)
	case info.Mode()&fs.ModeSymlink != 0:
		n.kind = tar.TypeSymlink
		if n.target, err = dir.Readlink(base); errors.Is(err, syscall.EINVAL) {
			err = errReplaced
		} else if depth == 1 {
			n.warning = "is a symlink, and its target is excluded"
		}
	}
	return n, err // Sockets and pipes are skipped.
}

func (t *tree) scanDirectory(ctx context.Context, parent *os.Root, n *node, info fs.FileInfo, name, onlyPath string) error {
	dir, err := parent.OpenRoot(info.Name())
	if err != nil {
		return detectReplacement(err, parent, info)
	}
	defer dir.Close()
	f, err := openSameEntry(dir, ".", info)
	if err != nil {
		return err
	}
	defer f.Close()
	if onlyPath != "" {
		first, subpath, _ := strings.Cut(onlyPath, "/")
		return t.visitEntry(ctx, dir, n, name+"/"+first, subpath)
	}
	children, err := f.Readdirnames(0)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := t.visitEntry(ctx, dir, n, name+"/"+child, ""); err != nil {
			return err
		}
	}
	return nil
}

// openSameEntry opens the entry that info describes, but not a replacement such as a symlink or a pipe.
func openSameEntry(dir *os.Root, name string, info fs.FileInfo) (*os.File, error) {
	f, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, detectReplacement(err, dir, info)
	}
	if opened, err := f.Stat(); err != nil || !isSameEntry(opened, info) {
		return nil, errors.Join(errReplaced, err, f.Close())
	}
	return f, nil
}

func isSameEntry(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Mode().Type() == b.Mode().Type()
}

// detectReplacement returns errReplaced if the entry of dir is no longer previous, and otherwise err.
func detectReplacement(err error, dir *os.Root, previous fs.FileInfo) error {
	if current, statErr := dir.Lstat(previous.Name()); statErr == nil && !isSameEntry(current, previous) {
		return errReplaced
	}
	return err
}

func (t *tree) copyFile(ctx context.Context, dir *os.Root, n *node, info fs.FileInfo) error {
	f, err := openSameEntry(dir, info.Name(), info)
	if err != nil {
		return err
	}
	defer f.Close()
	var before, after unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &before); err != nil {
		return err
	}
	id := contentIdentity{uint64(before.Dev), before.Ino, before.Size, before.Ctim.Nano()} //nolint:unconvert // int32 on macOS
	n.kind, n.target, n.mtime = tar.TypeLink, t.copied[id], time.Unix(before.Mtim.Unix())
	if n.target != "" {
		return nil
	}
	isStable := time.Since(time.Unix(0, id.changeTime)) > minStableAge
	n.target, err = t.out.addContent(tar.Header{Size: id.size, Mode: int64(n.mode), ModTime: n.mtime}, contextReader{ctx, f})
	if err = errors.Join(err, unix.Fstat(int(f.Fd()), &after)); err != nil {
		return err
	}
	if after.Size != before.Size || after.Mtim != before.Mtim {
		n.warning = "kept changing while it was read, so its copy may be torn"
	} else if isStable {
		t.copied[id] = n.target
	}
	return nil
}

// writeHeaders writes a tar header for each entry under n, parents first.
func (t *tree) writeHeaders(n *node, directory string, summary *Summary) error {
	for _, base := range slices.Sorted(maps.Keys(n.children)) {
		child, name := n.children[base], path.Join(directory, base)
		if child.warning != "" {
			summary.Warnings = append(summary.Warnings, fmt.Sprintf("%q %s.", name, child.warning))
		}
		if child.kind == 0 {
			continue
		} else if child.kind != tar.TypeDir {
			summary.FileCount++
		}
		err := t.out.tar.WriteHeader(&tar.Header{
			Format:   tar.FormatPAX, // which keeps nanoseconds
			Typeflag: child.kind, Name: name, Linkname: child.target, Mode: int64(child.mode), ModTime: child.mtime,
		})
		if err != nil {
			return err
		}
		if err := t.writeHeaders(child, name, summary); err != nil {
			return err
		}
	}
	return nil
}

// contextReader stops a long copy when ctx ends.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}
