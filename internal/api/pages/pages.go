// Package pages serves the web app's static files. The app loads everything else from the API.
package pages

import (
	"io/fs"
	"net/http"

	"github.com/klauspost/compress/gzhttp"

	"roost/internal/api/httpx"
	"roost/internal/platform/apperr"
	"roost/web"
)

// policy lets a page run only the app's scripts, and load nothing from another host. The editor and the menus set styles
// inline.
const policy = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' blob: data:; object-src 'none'; " +
	"base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

// pagePaths are the routes that serve index.html.
var pagePaths = []string{"/", "/setup", "/recover", "/invite", "/welcome", "/account", "/connections", "/usage", "/reference", "/new", "/drafts/{id}", "/admin/{page}", "/market", "/market/{id}", "/w/{rest...}"}

// Register adds the routes. Pages may frame the hosts that the CSP source appsSource matches.
func Register(api *httpx.API, appsSource string) {
	policy := policy + "; frame-src 'self' " + appsSource
	addRoute := func(path string, handle func(http.ResponseWriter, *http.Request) error) {
		httpx.RegisterRaw(api, httpx.Route{Method: http.MethodGet, Path: path, Access: httpx.Public, Hidden: true}, nil, handle)
	}
	for _, path := range pagePaths {
		addRoute(path, func(w http.ResponseWriter, r *http.Request) error {
			return serveStaticFile(w, r, policy, "dist/index.html", "no-cache")
		})
	}
	addRoute("/assets/{name...}", func(w http.ResponseWriter, r *http.Request) error {
		// An asset's name changes with its content.
		return serveStaticFile(w, r, policy, "dist/assets/"+r.PathValue("name"), "public, max-age=31536000, immutable")
	})
}

func serveStaticFile(w http.ResponseWriter, r *http.Request, policy, name, cacheControl string) error {
	if info, err := fs.Stat(web.Build, name); err != nil || info.IsDir() {
		return apperr.NotFound.New("The web app has no such file. Reload the page.")
	}
	w.Header().Set("Cache-Control", cacheControl)
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Referrer-Policy", "same-origin")
	gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, web.Build, name)
	})).ServeHTTP(w, r)
	return nil
}
