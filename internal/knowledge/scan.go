package knowledge

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

const (
	knowledgeDir = "knowledge"
	// localDir holds documents that are never shared and that a replica may add. Their names have this prefix.
	localDir = ".agents/local/knowledge"
	// LinkedDirectoryName is the name of the failed document reported when the knowledge directory is a symbolic link.
	LinkedDirectoryName = knowledgeDir + "/"
)

// LocateDocument returns the subdirectory of the agent directory that holds document name, and the path within it.
func LocateDocument(name string) (dir, file string) {
	if file, local := strings.CutPrefix(name, localDir+"/"); local {
		return localDir, file
	} else if name == LinkedDirectoryName {
		return knowledgeDir, ""
	}
	return knowledgeDir, name
}

// clockTick is the coarsest file system timestamp resolution that readDocument allows for.
const clockTick = 10 * time.Millisecond

// errChanged means that a file has changed since it was listed.
var errChanged = errors.New("the file has changed")

// A fileVersion detects changes to a file without reading it. It is stable when the parent directory is moved.
type fileVersion struct{ size, fingerprint int64 }

// scanDocuments returns an entry per document in fsys, sorted by name. Entries rejected by their metadata are failed.
func scanDocuments(fsys fs.FS, maxBytes int64) ([]entry, error) {
	var entries []entry
	visitEntry := func(path string, d fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, knowledgeDir+"/")
		var info fs.FileInfo
		switch {
		case err != nil && path == knowledgeDir:
			return err
		case err != nil:
		case isIgnored(d.Name()) && d.IsDir():
			return fs.SkipDir
		case isIgnored(d.Name()) || d.IsDir() || !d.Type().IsRegular() && d.Type() != fs.ModeSymlink:
			return nil
		default:
			info, err = d.Info()
		}
		if !errors.Is(err, fs.ErrNotExist) {
			entries = append(entries, newListedEntry(name, info, err, maxBytes))
		}
		return nil
	}
	info, err := fs.Lstat(fsys, knowledgeDir)
	if err == nil && info.IsDir() {
		err = fs.WalkDir(fsys, knowledgeDir, visitEntry)
	} else if err == nil && info.Mode().Type() == fs.ModeSymlink {
		entries = append(entries, newListedEntry(LinkedDirectoryName, info, nil, maxBytes))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("listing documents: %w", err)
	}
	if info, err := fs.Lstat(fsys, localDir); err == nil && info.IsDir() {
		if err := fs.WalkDir(fsys, localDir, visitEntry); err != nil {
			return nil, fmt.Errorf("listing local documents: %w", err)
		}
	} else if err == nil && info.Mode().Type() == fs.ModeSymlink {
		entries = append(entries, newListedEntry(localDir+"/", info, nil, maxBytes))
	}
	slices.SortFunc(entries, compareByName)
	// Checked last, so that a directory moved during the walk is not reported as empty.
	return entries, checkRootExists(fsys)
}

func compareByName(a, b entry) int { return cmp.Compare(a.name, b.name) }

// isIgnored reports whether the path segment name is skipped without a diagnostic: a dot-file, an editor's backup file or a
// dependency directory.
func isIgnored(name string) bool {
	return strings.HasPrefix(name, ".") || drive.IsBackup(name) || drive.IsDependencyDirectory(name)
}

// GetDownloadPath returns the path of the document name in the agent directory fsys. It returns apperr.NotFound if that
// path is a credential file or goes through a symbolic link.
func GetDownloadPath(fsys fs.FS, name string) (string, error) {
	directory, file := LocateDocument(name)
	documentPath := directory + "/" + file
	if target, err := drive.ResolveIn(fsys, documentPath); err != nil || target != documentPath || drive.IsPrivate(target) {
		return "", apperr.NotFound.New("There is no file %q.", name)
	}
	return documentPath, nil
}

func newListedEntry(name string, info fs.FileInfo, err error, maxBytes int64) entry {
	e := entry{name: strings.ToValidUTF8(name, "\uFFFD")}
	if info != nil {
		e.fileVersion = fileVersion{info.Size(), drive.Fingerprint(info)}
	}
	switch {
	case !utf8.ValidString(name):
		e.failure = formatFailure(name, "Its name is not valid UTF-8. Rename it.")
	case err != nil:
		e.failure = formatFailure(name, newReadError(err).Error())
	case info.Mode().Type() == fs.ModeSymlink:
		e.failure = formatFailure(name, "It is a symbolic link, which is not followed. Replace it with a copy of its target.")
	case drive.IsPrivate(name):
		e.failure = formatFailure(name, "Its name is that of a credential file. Rename it if it holds no secret.")
	case e.size > maxBytes:
		e.failure = formatFailure(name, fmt.Sprintf("It is larger than %d bytes. Split it, or raise MAX_UPLOAD_BYTES.", maxBytes))
	}
	return e
}

func checkRootExists(fsys fs.FS) error {
	_, err := fs.Stat(fsys, ".")
	if errors.Is(err, fs.ErrNotExist) {
		return apperr.NotFound.New("The agent's folder is missing.")
	}
	return err
}

// newReadError wraps a file system error, omitting the server-side path.
func newReadError(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return apperr.Unavailable.New("The file system reports: %w.", err)
}

// readDocument returns at most e.size+1 bytes of e's file. It returns errChanged if the file no longer exists.
func readDocument(fsys fs.FS, e entry) ([]byte, error) {
	dir, name := LocateDocument(e.name)
	file, err := fsys.Open(dir + "/" + name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errChanged
	}
	if err != nil {
		return nil, newReadError(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil {
		// Wait for the end of the clock tick of the last write. Otherwise a second write of the same size, after the read
		// but within that tick, would go undetected.
		changeTime, _ := drive.ChangeTime(info)
		if age := time.Since(changeTime); age >= 0 {
			time.Sleep(clockTick - age)
		}
	}
	// If the size has changed since the listing, so has the fileVersion, and the next pass rereads the file.
	data := make([]byte, e.size+1)
	n, err := io.ReadFull(file, data)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, newReadError(err)
	}
	return data[:n], nil
}
