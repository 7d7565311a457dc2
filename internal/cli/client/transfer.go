package client

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"strconv"

	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/workspace/files"
)

func newConcurrentChangeError(name string) error {
	return apperr.PreconditionFailed.New("%q changed while files were being copied. Run the command again.", name)
}

// uploadChange applies c on the server, if the file still matches the manifest.
func (d *Directory) uploadChange(ctx context.Context, root *os.Root, c Change) error {
	method, query, body := http.MethodDelete, url.Values{"prune": {d.Path}}, io.Reader(nil)
	if c.to != absent {
		file, err := root.Open(c.Path)
		if err != nil {
			return err
		}
		defer file.Close()
		method, query, body = http.MethodPut, url.Values{"executable": {strconv.FormatBool(c.to.Executable)}}, file
	}
	req, err := d.client.newRequest(ctx, method, d.getFileURL(c.Path, query), body)
	if err != nil {
		return err
	}
	req.ContentLength = c.to.Size // so that a file over the limit is rejected before it is sent
	if c.from == absent {
		req.Header.Set("If-None-Match", "*")
	} else {
		req.Header.Set("If-Match", c.from.ETag)
	}
	var written struct{ ETag string }
	err = d.client.sendAndDecode(req, &written)
	if apperr.KindOf(err) == apperr.PreconditionFailed || err == nil && written.ETag != c.to.ETag {
		return newConcurrentChangeError(c.Path)
	}
	return err
}

// downloadChange applies c locally and atomically, if the file is unchanged since the scan.
func (d *Directory) downloadChange(ctx context.Context, root *os.Root, c Change) error {
	if c.to == absent {
		if err := checkUnchanged(root, c); err != nil {
			return err
		} else if err := root.Remove(c.Path); err != nil {
			return err
		}
		// Delete the parent directories that are now empty.
		dir := path.Dir(c.Path)
		for dir != "." && root.Remove(dir) == nil {
			dir = path.Dir(dir)
		}
		return nil
	}
	if err := root.MkdirAll(path.Dir(c.Path), 0o777); err != nil {
		return err
	}
	tempPath := path.Join(path.Dir(c.Path), drive.GetTempName(rand.Text()))
	defer func() { _ = root.Remove(tempPath) }() // already renamed on success
	if err := d.fetchFile(ctx, root, c, tempPath); err != nil {
		return err
	} else if actual, err := files.GetFileState(root.FS(), tempPath); err != nil {
		return err
	} else if actual.ETag != c.to.ETag {
		return newConcurrentChangeError(c.Path)
	} else if err := checkUnchanged(root, c); err != nil {
		return err
	}
	return root.Rename(tempPath, c.Path)
}

func (d *Directory) fetchFile(ctx context.Context, root *os.Root, c Change, tempPath string) error {
	req, err := d.client.newRequest(ctx, http.MethodGet, d.getFileURL(c.Path, nil), nil)
	if err != nil {
		return err
	}
	body, err := d.client.sendRequest(req)
	if err != nil {
		return err
	}
	defer body.Close()
	mode := fs.FileMode(0o666)
	if old, err := root.Lstat(c.Path); err == nil {
		mode = old.Mode().Perm() &^ 0o111 // a private file stays private
	}
	if c.to.Executable {
		mode |= mode & 0o444 >> 2
	}
	file, err := root.OpenFile(tempPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, io.LimitReader(body, c.to.Size))
	return errors.Join(err, file.Sync(), file.Close())
}

func checkUnchanged(root *os.Root, c Change) error {
	current, err := files.GetFileState(root.FS(), c.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if current != c.from {
		return newConcurrentChangeError(c.Path)
	}
	return nil
}
