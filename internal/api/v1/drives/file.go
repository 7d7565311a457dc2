package drives

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/api/httpx"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/workspace/files"
)

// Directory entries are small and a file tree loads all of them, so these page sizes are larger than those of other lists.
const defaultLimit, maxLimit = 1000, 10_000

type (
	directoryPage  = httpx.Page[files.FileEntry]
	listFilesInput struct {
		Path   string `query:"path" doc:"The folder. The default is the drive's root."`
		Cursor string `query:"cursor" doc:"The nextCursor of the page before."`
		Limit  int    `query:"limit" default:"1000" minimum:"1" maximum:"10000"`
	}
)

func (h fileHandler) listFiles(ctx context.Context, in *listFilesInput) (*httpx.Reply[directoryPage], error) {
	items, nextCursor, err := h.files.List(getWorkspace(ctx), in.Path, in.Cursor, in.Limit, getVisibility(ctx))
	page := directoryPage{Items: items}
	if nextCursor != "" {
		page.NextCursor = &nextCursor
	}
	return &httpx.Reply[directoryPage]{Body: page}, err
}

func (h fileHandler) listByPath(w http.ResponseWriter, r *http.Request) (err error) {
	in := listFilesInput{Path: r.PathValue("path"), Cursor: r.URL.Query().Get("cursor"), Limit: defaultLimit}
	if text := r.URL.Query().Get("limit"); text != "" {
		if in.Limit, err = strconv.Atoi(text); err != nil || in.Limit < 1 || in.Limit > maxLimit {
			return apperr.Invalid.New("Parameter 'limit' must be a number from 1 to %d.", maxLimit)
		}
	}
	reply, err := h.listFiles(r.Context(), &in)
	if err != nil {
		return err
	}
	return httpx.WriteJSON(w, http.StatusOK, reply.Body)
}

type manifestInput struct {
	Path string `query:"path" doc:"The folder. The default is the drive's root."`
}

func (h fileHandler) getManifest(ctx context.Context, in *manifestInput) (*httpx.Reply[files.FolderManifest], error) {
	manifest, err := h.files.GetManifest(ctx, getWorkspace(ctx), in.Path, getVisibility(ctx))
	return &httpx.Reply[files.FolderManifest]{Body: manifest}, err
}

func (h fileHandler) getFile(w http.ResponseWriter, r *http.Request) error {
	if isList, err := parseBoolQuery(r, "list"); err != nil {
		return err
	} else if isList {
		return h.listByPath(w, r)
	}
	f, err := h.files.Open(getWorkspace(r.Context()), r.PathValue("path"), getVisibility(r.Context()))
	if err != nil {
		return err
	}
	defer f.Close()
	if err := (files.Condition{IfMatch: r.Header.Get("If-Match")}).Check(r.PathValue("path"), true, f.ETag); err != nil {
		return err
	}
	r.Header.Del("If-Match") // already evaluated
	w.Header().Set("ETag", f.ETag)
	httpx.ServeFile(w, r, f.Info, f.File)
	return nil
}

// parseBoolQuery parses the boolean query parameter name, which defaults to false.
func parseBoolQuery(r *http.Request, name string) (bool, error) {
	text := r.URL.Query().Get(name)
	value, err := strconv.ParseBool(text)
	if err != nil && text != "" {
		return false, apperr.Invalid.New("Parameter '%s' must be true or false, or 1 or 0.", name)
	}
	return value, nil
}

func describeGet(op *huma.Operation, schemas huma.Registry) {
	httpx.DescribeFile(op)
	op.Responses["200"].Content["application/json"] = httpx.JSONContent[directoryPage](schemas)["application/json"]
	op.Responses["200"].Headers = map[string]*huma.Param{"ETag": {Schema: &huma.Schema{Type: huma.TypeString}}}
	op.Responses["304"] = &huma.Response{Description: "The file still has the ETag in If-None-Match"}
	op.Parameters = append(op.Parameters,
		newParam("query", "list", huma.TypeBoolean, "List the folder at this path, as listFiles does."),
		newParam("query", "cursor", huma.TypeString, "With list."),
		newParam("query", "limit", huma.TypeInteger, "With list."),
		newParam("header", "Range", huma.TypeString, "The bytes to send."),
		newParam("header", "If-None-Match", huma.TypeString, "The ETag of a copy that the client has."))
}

type fileWritten struct {
	OK   bool   `json:"ok"`
	ETag string `json:"etag" doc:"With its quotes, as If-Match takes it."`
	Size int64  `json:"size"`
}

func (h fileHandler) putFile(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("path")
	switch {
	case r.Header.Get("Content-Range") != "":
		return apperr.Invalid.New("A file is written whole: leave out Content-Range.")
	case name == "" || strings.HasSuffix(name, "/"):
		return apperr.Invalid.New("The path must end in a file's name. To make a folder, use the file action mkdir.")
	case r.ContentLength > h.files.MaxFileBytes:
		return drive.NewTooLargeError(name, h.files.MaxFileBytes)
	}
	write := files.WriteRequest{Path: name, Condition: parseCondition(r)}
	executable, err := parseBoolQuery(r, "executable")
	if err != nil {
		return err
	} else if r.URL.Query().Get("executable") != "" {
		write.Executable = &executable
	}
	if write.Content, err = httpx.UploadBody(w, r, h.maxRequestBytes); err != nil {
		return err
	}
	result, err := h.files.Put(withAppRestrictions(r.Context()), getWorkspace(r.Context()), write)
	if err != nil {
		return err
	}
	status := http.StatusOK
	if result.Created {
		status = http.StatusCreated
	}
	w.Header().Set("ETag", result.ETag)
	return httpx.WriteJSON(w, status, fileWritten{OK: true, ETag: result.ETag, Size: result.Size})
}

func describePut(op *huma.Operation, schemas huma.Registry) {
	op.RequestBody = &huma.RequestBody{Content: httpx.BinaryContent("application/octet-stream")}
	op.Responses["200"] = &huma.Response{Description: "The file was replaced", Content: httpx.JSONContent[fileWritten](schemas)}
	op.Responses["201"] = &huma.Response{Description: "The file is new", Content: httpx.JSONContent[fileWritten](schemas)}
	op.Parameters = append(op.Parameters,
		newParam("query", "executable", huma.TypeBoolean, "Set or clear the executable bit. Otherwise a replaced file keeps it."),
		newParam("header", "If-Match", huma.TypeString, "Write only if the file still has this ETag."),
		newParam("header", "If-None-Match", huma.TypeString, "With *, write only if there is no file."))
}

// deleteFile is a raw route so that an empty path reaches the check that protects the drive root.
func (h fileHandler) deleteFile(w http.ResponseWriter, r *http.Request) (err error) {
	ctx, name := withAppRestrictions(r.Context()), r.PathValue("path")
	if directory := r.URL.Query().Get("prune"); directory != "" {
		err = h.files.Prune(ctx, getWorkspace(ctx), directory, name, parseCondition(r))
	} else {
		err = h.files.Delete(ctx, getWorkspace(ctx), name, parseCondition(r))
	}
	if err != nil {
		return err
	}
	return httpx.WriteJSON(w, http.StatusOK, filesChanged{OK: true})
}

func describeDelete(op *huma.Operation, schemas huma.Registry) {
	op.Responses["200"] = &huma.Response{Content: httpx.JSONContent[filesChanged](schemas)}
	op.Parameters = append(op.Parameters,
		newParam("query", "prune", huma.TypeString, "A folder above the file. Empty folders between the two are also deleted."),
		newParam("header", "If-Match", huma.TypeString, "Delete only if the file still has this ETag."))
}

func parseCondition(r *http.Request) files.Condition {
	return files.Condition{IfMatch: r.Header.Get("If-Match"), IfNoneMatch: r.Header.Get("If-None-Match")}
}
