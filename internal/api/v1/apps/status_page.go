package apps

import (
	"errors"
	"html/template"
	"net/http"
	"strings"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/lifecycle/app"
	"roost/internal/platform/apperr"
)

// maxLogLines is the number of trailing log lines that an error page shows to an editor.
const maxLogLines = 30

// statusPage is the page served at an app's origin when the request cannot be proxied.
type statusPage struct{ Title, Text, Log string }

var pageTemplate = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{{.Title}}</title>
<style>
html { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { background: light-dark(#fdfcfa, #1a1917); color: light-dark(#23201c, #ece8e1); margin: 0 }
main { max-width: 40rem; margin: 14vh auto 2rem; padding: 0 1.2rem }
h1 { font-size: 1.25rem }
pre { padding: 1rem; border-radius: 8px; background: #8882; font-size: 13px; white-space: pre-wrap; overflow-wrap: anywhere }
</style>
<main><h1>{{.Title}}</h1><p>{{.Text}}</p>{{with .Log}}<pre>{{.}}</pre>{{end}}</main></html>
`))

func (p statusPage) writeHTML(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = pageTemplate.Execute(w, p) // fails only if the client disconnected
}

func writeProgress(w http.ResponseWriter, visit app.Access) {
	w.Header().Set("Refresh", "0")
	statusPage{
		Title: "Starting " + visit.Label() + "…",
		Text:  "It opens here as soon as it is ready. After a change, it may have to install first.",
	}.writeHTML(w, http.StatusAccepted)
}

// writeError writes err as HTML for a browser, and otherwise as a /v1 JSON error. visit is zero unless the request was
// authorized.
func (h handler) writeError(w http.ResponseWriter, r *http.Request, visit app.Access, err error) {
	appErr, ok := errors.AsType[*apperr.Error](err)
	if !ok {
		appErr = apperr.Unavailable.New("Something went wrong on the server; its log has the details.")
		if r.Context().Err() == nil {
			h.Log.ErrorContext(r.Context(), "could not serve an app", "host", r.Host, "error", err)
		}
	}
	status := httpx.StatusOf(appErr)
	if !strings.Contains(r.Header.Get("Accept"), "text/html") {
		w.Header().Set("Cache-Control", "no-store")
		_ = httpx.WriteJSON(w, status, map[string]string{"error": string(appErr.Kind), "message": appErr.Error()})
		return
	}
	page := statusPage{Title: "This app cannot be opened", Text: appErr.Error()}
	if visit.Role.AtLeast(account.Editor) {
		text, _ := h.Apps.ReadLogs(visit.App) // the log is optional
		lines := strings.Split(strings.TrimSpace(text), "\n")
		page.Log = strings.Join(lines[max(0, len(lines)-maxLogLines):], "\n")
	}
	page.writeHTML(w, status)
}
