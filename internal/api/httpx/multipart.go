package httpx

import (
	"bufio"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"path"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

// formBufferSize avoids a system call for every 4 KiB, the read size of mime/multipart.
const formBufferSize = 64 << 10

// Form describes a body that is JSON, or else multipart with that JSON as its first part and files after it.
type Form struct {
	JSONPartName string // the name of the JSON part
	Optional     bool   // the JSON part may be omitted
	Files        UploadConfig
}

// UploadConfig is shared by all routes that accept files.
type UploadConfig struct {
	MaxRequestBytes int64
	ExpectPDF       func() // called as a PDF starts to arrive
}

// JSONContent documents a JSON body of type T.
func JSONContent[T any](schemas huma.Registry) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{jsonType: {Schema: schemas.Schema(reflect.TypeFor[T](), true, "")}}
}

// DescribeForm documents a Form whose JSON is a T.
func DescribeForm[T any](op *huma.Operation, schemas huma.Registry, jsonPartName string) {
	content := JSONContent[T](schemas)
	content["multipart/form-data"] = &huma.MediaType{
		Schema: &huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{
			jsonPartName: content[jsonType].Schema,
			"files[]":    {Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeString, Format: "binary"}},
		}},
		Encoding: map[string]*huma.Encoding{jsonPartName: {ContentType: jsonType}},
	}
	op.RequestBody = &huma.RequestBody{Required: true, Description: "In multipart, " + jsonPartName + " comes first.", Content: content}
}

// ReadForm decodes a form's JSON into v. Its files stay unread, for the caller to stream; they are nil if it is not multipart.
func (a *API) ReadForm(w http.ResponseWriter, r *http.Request, f Form, v any) (drive.Uploads, error) {
	body, err := UploadBody(w, r, f.Files.MaxRequestBytes)
	if err != nil {
		return nil, err
	}
	mediaType, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if mediaType != "multipart/form-data" {
		return nil, a.Decode(body, v)
	}
	if params["boundary"] == "" {
		return nil, apperr.Invalid.New("Malformed multipart body: the Content-Type header has no boundary.")
	}
	parts := multipart.NewReader(bufio.NewReaderSize(body, formBufferSize), params["boundary"])
	firstPart, err := readNextPart(parts)
	switch {
	case err != nil:
	case firstPart != nil && firstPart.FormName() == f.JSONPartName:
		if err = a.Decode(partReader{firstPart}, v); apperr.KindOf(err) == apperr.Invalid && !strings.HasPrefix(err.Error(), "Field") {
			err = apperr.Invalid.New("Part '%s': %w", f.JSONPartName, err)
		}
		firstPart = nil
	case !f.Optional:
		err = f.newPartOrderError()
	}
	return f.iterateFiles(parts, firstPart), err
}

func (f Form) newPartOrderError() error {
	return apperr.Invalid.New("Part '%s' must come first in the multipart body, and only once.", f.JSONPartName)
}

// iterateFiles yields the file parts, starting with part if it is not nil.
func (f Form) iterateFiles(parts *multipart.Reader, part *multipart.Part) drive.Uploads {
	return func(yield func(drive.Upload, error) bool) {
		for ; ; part = nil {
			var err error
			if part == nil {
				if part, err = readNextPart(parts); part == nil && err == nil {
					return
				}
			}
			if err == nil {
				err = f.checkFilePart(part)
			}
			if errors.Is(err, errNoFileChosen) {
				continue
			} else if err != nil {
				yield(drive.Upload{}, err)
				return
			}
			if strings.EqualFold(path.Ext(part.FileName()), ".pdf") {
				f.Files.ExpectPDF()
			}
			if !yield(drive.Upload{Name: part.FileName(), Content: partReader{part}}, nil) {
				return
			}
		}
	}
}

// errNoFileChosen marks the empty part that a browser sends for a file input with no selection.
var errNoFileChosen = errors.New("no file chosen")

func (f Form) checkFilePart(part *multipart.Part) error {
	switch name := part.FormName(); {
	case name == f.JSONPartName:
		return f.newPartOrderError()
	case name != "files[]" && name != "files":
		return apperr.Invalid.New("Part %q is not expected. Send '%s', then each file as 'files[]'.", name, f.JSONPartName)
	case part.FileName() != "":
		return nil
	}
	if n, _ := io.ReadFull(part, make([]byte, 1)); n == 0 {
		return errNoFileChosen
	}
	return apperr.Invalid.New("A 'files[]' part has no filename.")
}

// readNextPart returns nil after the last part.
func readNextPart(parts *multipart.Reader) (*multipart.Part, error) {
	part, err := parts.NextPart()
	if err == io.EOF { // a wrapped EOF means a truncated body
		return nil, nil
	}
	return part, convertMultipartError(err, "")
}

// partReader reports an unreadable part as a client error, not a server error.
type partReader struct{ part *multipart.Part }

// Read fills b, because a part returns 4 KiB per call and each Read causes a disk write.
func (p partReader) Read(b []byte) (n int, err error) {
	for n < len(b) && err == nil {
		var readCount int
		readCount, err = p.part.Read(b[n:])
		n += readCount
	}
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, convertMultipartError(err, p.part.FileName())
}

func convertMultipartError(err error, filename string) error {
	switch {
	case err == nil || apperr.KindOf(err) != "":
		return err
	case filename != "":
		return apperr.Invalid.New("Malformed multipart body: it ends in the middle of file %q.", filename)
	}
	return apperr.Invalid.New("Malformed multipart body: a boundary or a part's header is missing or wrong.")
}
