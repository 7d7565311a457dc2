package apps

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"time"

	"roost/internal/lifecycle/app"
	"roost/internal/platform/apperr"
)

const (
	tokenExchangePath = "/.roost/enter"
	authCookieName    = "__Host-roost_app"

	progressPageTimeout = 2 * time.Second // how long a navigation waits for the app before it gets the progress page
	recheckInterval     = 2 * time.Second // how long a stream or a WebSocket may outlive its authorization
)

// offlinePolicy is the Content-Security-Policy that confines an offline app's pages to its own origin, with no popups.
const offlinePolicy = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; form-action 'self'; " +
	"sandbox allow-scripts allow-same-origin allow-forms allow-modals allow-downloads"

var (
	errCrossOrigin     = apperr.Forbidden.New("An app takes requests only from its own pages, and no service worker.")
	errOfflineTopLevel = apperr.Conflict.New("An update changed this app's code. Until an editor acknowledges it, the app opens only inside Roost.")
)

// serveApp handles every request to an app's origin.
func (h handler) serveApp(w http.ResponseWriter, r *http.Request) {
	id := h.Origins.parseAppID(r.Host)
	if isCrossOrigin(r) {
		h.writeError(w, r, app.Access{}, errCrossOrigin)
		return
	} else if r.URL.Path == tokenExchangePath {
		h.exchangeToken(w, r, id)
		return
	}
	cookie, _ := r.Cookie(authCookieName)
	authorize := func(ctx context.Context) (app.Access, error) {
		return h.Apps.Authorize(ctx, id, cmp.Or(cookie, &http.Cookie{}).Value)
	}
	visit, err := authorize(r.Context())
	if err != nil {
		h.writeError(w, r, app.Access{}, err)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go func() {
		defer cancel()
		h.watchAccess(ctx, authorize)
	}()
	if err := h.forwardRequest(w, r.WithContext(ctx), visit); err != nil {
		h.writeError(w, r, visit, err)
	}
}

// watchAccess returns when ctx is done, authorize fails or the server is stopping.
func (h handler) watchAccess(ctx context.Context, authorize func(context.Context) (app.Access, error)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(recheckInterval):
		}
		if _, err := authorize(ctx); err != nil || h.Stopping.Err() != nil {
			return
		}
	}
}

// isCrossOrigin replaces SameSite, which a cookie used in a frame cannot set: other sites and apps may only navigate here.
// It also reports service worker requests, since a worker would see one-time tokens and outlive access.
func isCrossOrigin(r *http.Request) bool {
	if r.Header.Get("Service-Worker") != "" {
		return true
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "": // a WebSocket, an old browser or a non-browser client
		origin, err := url.Parse(r.Header.Get("Origin"))
		return err != nil || origin.String() != "" && !strings.EqualFold(origin.Host, r.Host)
	}
	return !isNavigation(r)
}

func isNavigation(r *http.Request) bool {
	return r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Mode") == "navigate"
}

// exchangeToken exchanges a one-time token for the authentication cookie.
func (h handler) exchangeToken(w http.ResponseWriter, r *http.Request, id string) {
	value, err := h.Apps.RedeemLaunchToken(r.Context(), id, r.URL.Query().Get("ticket"))
	if err != nil {
		h.writeError(w, r, app.Access{}, err)
		return
	}
	http.SetCookie(w, partitionCookie(&http.Cookie{Name: authCookieName, Value: value, Path: "/", HttpOnly: true}))
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

// partitionCookie restricts c to the app's host, and makes it usable in a cross-site frame.
func partitionCookie(c *http.Cookie) *http.Cookie {
	c.Domain, c.Secure, c.SameSite, c.Partitioned = "", true, http.SameSiteNoneMode, true
	return c
}

// forwardRequest starts the app if necessary and proxies r to it. If it returns an error, it has written nothing to w.
func (h handler) forwardRequest(w http.ResponseWriter, r *http.Request, visit app.Access) (proxyErr error) {
	// Roost's frame-src restricts where a frame navigates; nothing restricts a top-level page.
	if visit.IsOffline() && r.Header.Get("Sec-Fetch-Dest") == "document" {
		return errOfflineTopLevel
	}
	instance, release, err := h.Apps.Acquire(r.Context(), visit.Registered)
	if err != nil {
		return err
	}
	defer release()
	waitCtx := r.Context()
	if isNavigation(r) {
		var cancel context.CancelFunc
		waitCtx, cancel = context.WithTimeout(waitCtx, progressPageTimeout)
		defer cancel()
	}
	transport, err := instance.WaitReady(waitCtx)
	if errors.Is(err, context.DeadlineExceeded) {
		writeProgress(w, visit)
		return nil
	} else if err != nil {
		return err
	}
	proxy := httputil.ReverseProxy{
		Transport:      transport,
		Rewrite:        func(p *httputil.ProxyRequest) { rewriteRequest(p, visit) },
		ModifyResponse: func(response *http.Response) error { h.sanitizeResponse(response, visit); return nil },
		ErrorLog:       slog.NewLogLogger(h.Log.Handler(), slog.LevelDebug),
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) {
			proxyErr = apperr.Upstream.New("The app did not answer. Its log may say why.")
		},
	}
	proxy.ServeHTTP(w, r)
	return proxyErr
}

// rewriteRequest adds the user's identity headers and strips all Roost credentials.
func rewriteRequest(p *httputil.ProxyRequest, visit app.Access) {
	p.Out.URL.Scheme, p.Out.URL.Host = "http", "app"
	header := p.Out.Header
	for name := range header {
		// Some frameworks read an underscore as a hyphen.
		if strings.HasPrefix(strings.ReplaceAll(strings.ToLower(name), "_", "-"), "x-roost-") {
			delete(header, name)
		}
	}
	if strings.Contains(header.Get("Authorization"), "roost_") {
		header.Del("Authorization")
	}
	var cookies []string
	for pair := range strings.SplitSeq(strings.Join(header.Values("Cookie"), ";"), ";") {
		if name, _, _ := strings.Cut(pair, "="); strings.TrimSpace(pair) != "" && !isRoostCookie(strings.TrimSpace(name)) {
			cookies = append(cookies, strings.TrimSpace(pair))
		}
	}
	if header.Del("Cookie"); len(cookies) > 0 {
		header.Set("Cookie", strings.Join(cookies, "; "))
	}
	scheme, _, _ := strings.Cut(visit.Parent, ":")
	header.Set("X-Forwarded-Proto", scheme)
	header.Set("X-Forwarded-Host", p.In.Host)
	header.Set("X-Roost-User", strconv.FormatInt(visit.Principal.User.ID, 10))
	header.Set("X-Roost-Role", string(visit.Role))
}

func isRoostCookie(cookieName string) bool {
	name := strings.TrimPrefix(cookieName, "__Host-")
	return name == "roost_app" || name == "roost_session"
}

// sanitizeResponse prevents response from affecting other origins, and restricts framing to Roost and AllowedOrigins.
func (h handler) sanitizeResponse(response *http.Response, visit app.Access) {
	cookies, header := response.Cookies(), response.Header
	for _, name := range []string{"Set-Cookie", "Clear-Site-Data", "X-Frame-Options"} {
		header.Del(name)
	}
	for _, cookie := range cookies {
		if !isRoostCookie(cookie.Name) {
			header.Add("Set-Cookie", partitionCookie(cookie).String())
		}
	}
	header.Add("Content-Security-Policy", "frame-ancestors 'self' "+strings.Join(append([]string{visit.Parent}, h.AllowedOrigins...), " "))
	if visit.IsOffline() {
		header.Add("Content-Security-Policy", offlinePolicy)
		header.Set("Cache-Control", "no-store") // a revalidated copy would keep offlinePolicy after the acknowledgement
	}
	if header.Get("Cache-Control") == "" { // heuristic caching would show a page after its files or access have changed
		header.Set("Cache-Control", "private, no-cache")
	}
}
