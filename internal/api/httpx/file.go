package httpx

import (
	"io"
	"io/fs"
	"mime"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

// ServeFile sends a user's file, which must be seekable, with ranges, and as an attachment.
func ServeFile(w http.ResponseWriter, r *http.Request, info fs.FileInfo, f fs.File) {
	SetAttachmentHeaders(w, info.Name())
	// A date has a resolution of one second, so only an ETag can prove that a cached copy is current.
	r.Header.Del("If-Modified-Since")
	changeTime, _ := drive.ChangeTime(info)
	http.ServeContent(w, r, info.Name(), changeTime, f.(io.ReadSeeker))
}

// ServeFileFS is ServeFile for the regular file name in dir. It returns apperr.NotFound for anything else.
func ServeFileFS(w http.ResponseWriter, r *http.Request, dir fs.FS, name string) error {
	errNotFound := apperr.NotFound.New("There is no file %q.", name)
	if !fs.ValidPath(name) {
		return errNotFound
	}
	f, err := dir.Open(name)
	if err != nil {
		return errNotFound
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return errNotFound
	}
	ServeFile(w, r, info, f)
	return nil
}

// SetAttachmentHeaders makes a browser save the response as name and execute none of its content.
func SetAttachmentHeaders(w http.ResponseWriter, name string) {
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
}

// DescribeFile documents a reply made by ServeFile.
func DescribeFile(op *huma.Operation) {
	op.Responses["200"] = &huma.Response{Content: BinaryContent("*/*")}
	op.Responses["206"] = &huma.Response{Description: "The range that was asked for", Content: BinaryContent("*/*")}
	op.Responses["416"] = &huma.Response{Description: "The range is malformed, or outside the file", Content: TextContent()}
}

// TextContent documents the plain-text errors that a library writes with http.Error.
func TextContent() map[string]*huma.MediaType {
	return map[string]*huma.MediaType{"text/plain": {Schema: &huma.Schema{Type: huma.TypeString}}}
}

// BinaryContent documents a body of raw bytes.
func BinaryContent(mediaType string) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{mediaType: {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}}
}
