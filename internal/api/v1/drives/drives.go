package drives

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/workspace/files"
)

type fileHandler struct {
	files           *files.Service
	maxRequestBytes int64
}

// RegisterFileRoutes registers the file, file action and zip routes on api.
func RegisterFileRoutes(api *httpx.API, service *files.Service, maxRequestBytes int64) {
	h := fileHandler{service, maxRequestBytes}
	const filePath, preconditionFailed, tooLarge = "/files/{path...}", http.StatusPreconditionFailed, http.StatusRequestEntityTooLarge
	httpx.Register(api, newRoute(http.MethodGet, "/files", "listFiles", "List a folder"), h.listFiles)
	httpx.RegisterRaw(api, newRoute(http.MethodGet, filePath, "getFile", "Download a file, or list a folder", preconditionFailed), describeGet, h.getFile)
	httpx.RegisterRaw(api, newRoute(http.MethodPut, filePath, "putFile", "Make or replace a file", preconditionFailed, tooLarge), describePut, h.putFile)
	httpx.RegisterRaw(api, newRoute(http.MethodDelete, filePath, "deleteFile", "Delete a file or folder", preconditionFailed), describeDelete, h.deleteFile)
	httpx.Register(api, newRoute(http.MethodGet, "/manifest", "getManifest", "List all of a folder's files, with hashes", tooLarge), h.getManifest)
	httpx.Register(api, newRoute(http.MethodPost, "/file-actions", "actOnFiles", "Move, copy or make a folder", tooLarge), h.applyFileAction)
	httpx.RegisterRaw(api, newRoute(http.MethodGet, "/zip", "downloadZip", "Download a folder as a zip"), describeZip, h.downloadZip)
	httpx.RegisterRaw(api, newRoute(http.MethodPost, "/zip", "uploadZip", "Unpack a zip into a folder", tooLarge), describeUnzip, h.uploadZip)
}

// newRoute returns a route that requires the viewer role for GET, and the editor role otherwise.
func newRoute(method, path, id, summary string, errorStatuses ...int) httpx.Route {
	access := httpx.Member(account.Editor, account.ScopeFilesWrite)
	if method == http.MethodGet {
		access = httpx.Member(account.Viewer, account.ScopeFilesRead)
	}
	return httpx.NewRoute("Files", method, "/v1/ws/{ws}"+path, access, id, summary, append(errorStatuses, http.StatusConflict)...)
}

func getWorkspace(ctx context.Context) account.Workspace { return httpx.Workspace(ctx).Workspace }

// getVisibility returns the caller's file filter. Revisions need it too, since one may predate the rule that excludes a file.
func getVisibility(ctx context.Context) files.Visibility {
	return files.GetVisibility(httpx.Principal(ctx), httpx.Workspace(ctx).Role)
}

// withAppRestrictions returns a context that applies the app write restrictions if the caller is an app.
func withAppRestrictions(ctx context.Context) context.Context {
	return files.WithApp(ctx, httpx.Principal(ctx).App)
}

type filesChanged struct {
	OK bool `json:"ok"`
}

type changedReply = httpx.Reply[filesChanged]

func newChangedReply(err error) (*changedReply, error) {
	return &changedReply{Body: filesChanged{OK: true}}, err
}

type fileAction struct {
	Action string `json:"action" enum:"move,copy,mkdir"`
	From   string `json:"from,omitempty" doc:"For move and copy."`
	To     string `json:"to,omitempty" doc:"For move and copy: the whole new path, which must be free."`
	Path   string `json:"path,omitempty" doc:"For mkdir."`
}

func (h fileHandler) applyFileAction(ctx context.Context, in *struct{ Body fileAction }) (*changedReply, error) {
	switch a := in.Body; {
	case a.Action == "mkdir" && a.Path == "":
		return nil, apperr.Invalid.New("The action mkdir needs 'path'.")
	case a.Action == "mkdir":
		return newChangedReply(h.files.Mkdir(withAppRestrictions(ctx), getWorkspace(ctx), a.Path))
	case a.From == "" || a.To == "":
		return nil, apperr.Invalid.New("The action %s needs 'from' and 'to'.", a.Action)
	case a.Action == "move":
		return newChangedReply(h.files.Move(withAppRestrictions(ctx), getWorkspace(ctx), a.From, a.To))
	default:
		return newChangedReply(h.files.Copy(withAppRestrictions(ctx), getWorkspace(ctx), a.From, a.To))
	}
}

func newParam(in, name, schemaType, description string) *huma.Param {
	return &huma.Param{In: in, Name: name, Description: description, Schema: &huma.Schema{Type: schemaType}}
}
