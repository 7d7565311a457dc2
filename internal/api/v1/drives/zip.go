package drives

import (
	"bufio"
	"mime"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/api/httpx"
	"roost/internal/platform/apperr"
)

const zipMediaType = "application/zip"

func (h fileHandler) downloadZip(w http.ResponseWriter, r *http.Request) error {
	archive, err := h.files.PrepareZip(getWorkspace(r.Context()), r.URL.Query().Get("path"), getVisibility(r.Context()))
	if err != nil {
		return err
	}
	httpx.SetAttachmentHeaders(w, archive.Name)
	out := bufio.NewWriterSize(streamWriter{httpx.NewStream(w, zipMediaType)}, 64<<10)
	if err := archive.Write(r.Context(), out); err != nil {
		return err
	}
	return out.Flush()
}

// streamWriter sets a deadline on each write, so that a client that stops reading is disconnected.
type streamWriter struct{ *httpx.Stream }

func (s streamWriter) Write(p []byte) (int, error) {
	if err := s.Send(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

func newDirectoryParam() *huma.Param {
	return newParam("query", "path", huma.TypeString, "The folder. The default is the drive's root.")
}

func describeZip(op *huma.Operation, _ huma.Registry) {
	op.Parameters = append(op.Parameters, newDirectoryParam())
	op.Responses["200"] = &huma.Response{Content: httpx.BinaryContent(zipMediaType)}
}

type zipUnpacked struct {
	OK    bool `json:"ok"`
	Files int  `json:"files" doc:"How many files were written."`
}

func (h fileHandler) uploadZip(w http.ResponseWriter, r *http.Request) error {
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType == "multipart/form-data" {
		return apperr.Invalid.New("Send the zip itself as the body, not a form.")
	}
	overwrite, err := parseBoolQuery(r, "overwrite")
	if err != nil {
		return err
	}
	body, err := httpx.UploadBody(w, r, h.maxRequestBytes)
	if err != nil {
		return err
	}
	fileCount, err := h.files.Unzip(withAppRestrictions(r.Context()), getWorkspace(r.Context()), r.URL.Query().Get("path"), body, overwrite)
	if err != nil {
		return err
	}
	return httpx.WriteJSON(w, http.StatusOK, zipUnpacked{OK: true, Files: fileCount})
}

func describeUnzip(op *huma.Operation, schemas huma.Registry) {
	op.Parameters = append(op.Parameters, newDirectoryParam(),
		newParam("query", "overwrite", huma.TypeBoolean, "Replace the files that are there already."))
	op.RequestBody = &huma.RequestBody{Required: true, Content: httpx.BinaryContent(zipMediaType)}
	op.Responses["200"] = &huma.Response{Content: httpx.JSONContent[zipUnpacked](schemas)}
}
