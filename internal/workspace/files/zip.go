package files

import (
	"archive/zip"
	"context"
	"io"
	"io/fs"
	"path"
	"strings"

	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/drive"
)

// Archive is a directory that is ready to be streamed as a zip.
type Archive struct {
	Name      string // the zip's file name
	drive     drive.Dir
	directory Location

	visibility Visibility
}

// PrepareZip resolves directory, so that an error can be returned before the response starts.
func (s *Service) PrepareZip(ws account.Workspace, directory string, visibility Visibility) (Archive, error) {
	d, p, err := s.locateVisible(ws, directory, visibility)
	if err != nil {
		return Archive{}, err
	}
	return Archive{path.Base(path.Join(ws.Slug, p.Path)) + ".zip", d, p, visibility}, p.RequireDirectory()
}

// Write streams the directory's entries, with paths relative to it. A linkable file, such as AGENTS.md, has the content of
// its target. Other links and hidden paths are omitted.
func (a Archive) Write(ctx context.Context, w io.Writer) error {
	archive := zip.NewWriter(w)
	err := walkTree(ctx, a.drive, a.directory, func(name string, info fs.FileInfo) error {
		source := name
		if info.Mode().Type() == fs.ModeSymlink && definition.IsLinkable(name) {
			if target, err := Locate(a.drive, name); err == nil && target.Info != nil && !target.Info.IsDir() && !drive.IsPrivate(target.Path) {
				source, info = target.Path, target.Info
			}
		}
		if hidden := a.visibility.Hides(name); hidden && info.IsDir() {
			return fs.SkipDir
		} else if hidden || name == a.directory.Path || !info.IsDir() && !info.Mode().IsRegular() {
			return nil
		}
		header := &zip.FileHeader{Name: strings.TrimPrefix(name, a.directory.Path+"/"), Method: zip.Deflate, Modified: info.ModTime()}
		if header.SetMode(info.Mode()); info.IsDir() {
			header.Name += "/"
		}
		entry, err := archive.CreateHeader(header)
		if err != nil || info.IsDir() {
			return err
		}
		return copyFileTo(entry, a.drive, source)
	})
	if err != nil {
		return err
	}
	return archive.Close()
}
