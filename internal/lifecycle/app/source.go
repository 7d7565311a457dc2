package app

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

// source is the result of a scan of an app's directory.
type source struct {
	dir         fs.FS
	entries     []sourceEntry
	fingerprint string // changes if a file or the declaration may have changed
}

type sourceEntry struct {
	name       string
	mode       fs.FileMode
	linkTarget string
}

// resolveDirectory returns an app's directory, and its resolved path in its agent's. In a replica it reads the applied
// revision, since the copy in the drive may be partially updated.
func (s *Service) resolveDirectory(ctx context.Context, r Registered) (dir fs.FS, resolvedPath string, err error) {
	missingErr := apperr.Unavailable.New("The app has no folder at %q.", r.DrivePath())
	if !r.Agent.IsReplica() {
		agentDir := s.Agents.GetDirectory(r.Agent)
		if resolvedPath, err = agentDir.Resolve(r.Path); err != nil || drive.IsPrivate(resolvedPath) || !agentDir.Sub(resolvedPath).Exists() {
			return nil, "", missingErr
		}
		return agentDir.Sub(resolvedPath), resolvedPath, nil
	}
	if source := &r.Agent.Anchor.Source; r.CodeUnacknowledged && !r.IsOffline() {
		source.Applied = source.Acknowledged
	}
	agentDir := s.Replicas.GetFS(ctx, r.Agent)
	if info, err := fs.Lstat(agentDir, r.Path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, "", missingErr
	}
	dir, err = fs.Sub(agentDir, r.Path)
	return dir, r.Path, err
}

// scanSource reads the names, sizes and times in an app's directory, but no content.
func (s *Service) scanSource(ctx context.Context, r Registered) (src source, err error) {
	var resolvedPath string
	if src.dir, resolvedPath, err = s.resolveDirectory(ctx, r); err != nil {
		return src, err
	}
	nested, err := s.Agents.GetNested(ctx, r.Agent)
	if err != nil {
		return src, err
	} else if nested.Contains(resolvedPath) {
		return src, apperr.Unavailable.New("The app's folder %q belongs to another agent. Declare the app there.", r.DrivePath())
	}
	hasher, size := sha256.New(), int64(0)
	fmt.Fprintf(hasher, "%q %q\n", r.getBuildKey(), r.Agent.Anchor.Source.Applied)
	err = fs.WalkDir(src.dir, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case d.IsDir() && (r.isExcluded(path.Join(resolvedPath, name), d) || nested.Contains(path.Join(resolvedPath, name))):
			return fs.SkipDir
		case r.isExcluded(path.Join(resolvedPath, name), d):
			return nil
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		e := sourceEntry{name: name, mode: info.Mode().Type() | info.Mode()&0o100}
		if e.mode&fs.ModeSymlink != 0 {
			e.linkTarget, err = fs.ReadLink(src.dir, name)
		}
		if fmt.Fprintf(hasher, "%#v\n", e); e.mode.IsRegular() {
			size += info.Size()
			fmt.Fprintln(hasher, drive.Fingerprint(info))
		}
		if src.entries = append(src.entries, e); len(src.entries) > s.MaxFiles || size > s.MaxBytes {
			return apperr.TooLarge.New("An app's folder may hold at most %d files (ROOST_MAX_REVISION_FILES) and %d bytes "+
				"(ROOST_MAX_REVISION_BYTES).", s.MaxFiles, s.MaxBytes)
		}
		return errors.Join(err, ctx.Err())
	})
	src.fingerprint = string(hasher.Sum(nil))
	return src, err
}

// getBuildKey encodes the fields of the declaration that a private copy depends on.
func (r Registered) getBuildKey() string {
	return fmt.Sprintf("%q %q %d", r.InstallCommand, r.Command, r.Port)
}

// isExcluded matches what the copy omits: secrets, install output, and .agents, where an app that saved its answers would
// trigger its own restart.
func (r Registered) isExcluded(name string, d fs.DirEntry) bool {
	return drive.IsPrivate(name) || d.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 ||
		d.Name() == ".agents" || d.Name() == "node_modules" && r.InstallCommand != ""
}

// computeVersion hashes the content, so that saving an unchanged file triggers no install.
func (src source) computeVersion(ctx context.Context, r Registered) (string, error) {
	treeHash := sha256.New()
	fmt.Fprintf(treeHash, "%q\n", r.getBuildKey())
	for _, e := range src.entries {
		fileHash := sha256.New()
		if e.mode.IsRegular() {
			if err := src.copyFile(ctx, e, fileHash); err != nil {
				return "", err
			}
		}
		fmt.Fprintf(treeHash, "%#v %x\n", e, fileHash.Sum(nil))
	}
	return fmt.Sprintf("%.12x", treeHash.Sum(nil)), nil
}

func (src source) copyFile(ctx context.Context, e sourceEntry, dest io.Writer) error {
	f, err := src.dir.Open(e.name)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(dest, f)
	return errors.Join(err, ctx.Err())
}

// copyTo copies src to the new directory dest. Links stay links: in the sandbox they reach only what the app already can.
func (src source) copyTo(ctx context.Context, dest drive.Dir) error {
	if err := dest.EnsureExists(); err != nil {
		return err
	}
	return dest.WriteBatch(func(b *drive.Batch) (err error) {
		for _, e := range src.entries {
			switch {
			case e.mode.IsDir():
				err = b.AddDirectory(e.name)
			case e.mode.IsRegular():
				err = b.AddFile(e.name, e.mode, func(f *os.File) error { return src.copyFile(ctx, e, f) })
			default:
				err = b.AddSymlink(e.name, e.linkTarget)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
