package httpx

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// Route declares an operation and its required access.
type Route struct {
	Method        string
	Path          string // a ServeMux pattern, except that a final slash matches only itself
	ID            string // the OpenAPI operationId
	Summary       string
	Tag           string
	Status        int // on success; the default is 200, or 204 for a typed route that replies with no body
	Access        Access
	Errors        []int  // statuses to document, beyond 400, 500 and those that follow from Access
	RejectionBody any    // a value of the type of its Rejections' Body, for documentation
	ErrorPrefix   string // prefixes the message of a 500, such as "Failed to promote agent: "
	Hidden        bool   // left out of the OpenAPI document
}

// NewRoute returns a documented route. errorStatuses becomes its Errors.
func NewRoute(tag, method, path string, access Access, id, summary string, errorStatuses ...int) Route {
	return Route{Method: method, Path: path, Access: access, ID: id, Summary: summary, Tag: tag, Errors: errorStatuses}
}

// WithStatus returns a copy of r whose success status is status.
func (r Route) WithStatus(status int) Route {
	r.Status = status
	return r
}

// Routes lists every registered route, hidden ones too.
func (a *API) Routes() []Route { return slices.Clone(a.routes) }

// RegisterRaw adds a route whose handler reads and writes HTTP itself, for uploads, streams and downloads. Access is
// checked first, as for Register, and losing it cancels the request's context.
//
// An error becomes the response if nothing has been written. Otherwise it is logged and the connection is aborted, so that
// a client cannot mistake a partial response for a complete one.
//
// describe, which may be nil, adds the request body, the success response and any query parameters to the operation.
// RegisterRaw panics if the route declares no Access or conflicts with another.
func RegisterRaw(a *API, route Route, describe func(*huma.Operation, huma.Registry),
	handle func(http.ResponseWriter, *http.Request) error,
) {
	if route.Access != Public {
		handle = a.watchAccess(handle)
	}
	a.mountRoute(route, handle)
	if route.Hidden {
		return
	}
	op := a.newOperation(route)
	if describe != nil {
		describe(&op, a.doc.Components.Schemas)
	}
	completeRawOperation(&op)
	a.doc.AddOperation(&op)
}

// handlerFunc is the common signature of typed and raw route handlers.
type handlerFunc func(http.ResponseWriter, *http.Request) error

func (a *API) mountRoute(route Route, handle handlerFunc) {
	pattern := route.Method + " " + route.Path
	if route.Access == (Access{}) {
		panic("httpx: " + pattern + " declares no Access")
	}
	if inWorkspace := strings.HasPrefix(route.Path+"/", workspacePath+"/"); inWorkspace != (route.Access.role != "") {
		panic("httpx: " + pattern + ": routes under " + workspacePath + ", and no others, have Member access")
	}
	name := pattern
	if strings.HasSuffix(pattern, "/") {
		pattern += "{$}"
	}
	a.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		tracked := w.(*trackedResponse) // only dispatchRequest calls the mux
		tracked.route = name
		if err := a.callHandler(tracked, r, route.Access, handle); err != nil {
			a.handleError(tracked, r, route, err)
		}
	})
	a.routes = append(a.routes, route)
}

// callHandler checks access before the body is read, then runs handle. It returns a panic as an error.
func (a *API) callHandler(w *trackedResponse, r *http.Request, access Access, handle handlerFunc) (err error) {
	defer func() {
		if p := recover(); p == http.ErrAbortHandler { //nolint:errorlint // net/http compares it the same way
			panic(p)
		} else if p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	if a.isDatabaseDown != nil && access != Public && a.isDatabaseDown() {
		return db.ErrUnavailable
	}
	requester, err := a.authorizeRequest(r, access)
	if err == nil && a.throttle != nil && access != Public {
		err = a.throttle(requester.principal.ID())
	}
	if err != nil {
		return err
	}
	return handle(w, r.WithContext(a.newAuthorizedContext(r.Context(), w, requester)))
}

// handleError converts a handler's error to the response. Only the message of an apperr.Error reaches the caller.
func (a *API) handleError(w *trackedResponse, r *http.Request, route Route, err error) {
	if rejection, ok := errors.AsType[*Rejection](err); ok && !w.started {
		w.Header().Set("Cache-Control", "no-store")
		_ = WriteJSON(w, rejection.Status, rejection.Body) // a plain struct always encodes
		return
	}
	appErr, _ := errors.AsType[*apperr.Error](err)
	if errors.Is(err, db.ErrUnavailable) {
		appErr = apperr.Unavailable.New("The database cannot be reached. Try again shortly.")
		appErr.RetryAfter = time.Second
	} else if db.IsDiskFull(err) {
		appErr = db.ErrDiskFull
	}
	isUnexpected := appErr == nil || StatusOf(appErr) == http.StatusInternalServerError
	if isUnexpected {
		appErr = internalError.New("%sSomething went wrong on the server; its log has the details.", route.ErrorPrefix)
	}
	clientDisconnected := r.Context().Err() != nil && (w.started || errors.Is(err, context.Canceled))
	if (isUnexpected || appErr == db.ErrDiskFull || w.started) && !clientDisconnected {
		a.log.ErrorContext(r.Context(), "request failed", "method", route.Method, "route", route.Path, "error", err)
	}
	if w.started {
		panic(http.ErrAbortHandler)
	}
	writeError(w, r, appErr)
	drainBody(w, r)
}
