package apps

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"testing"

	"roost/internal/lifecycle/app"
)

func FuzzCookiesForAnApp(f *testing.F) {
	f.Add(`theme="dark"; roost_session=a;;__Host-roost_app = b`)
	f.Fuzz(func(t *testing.T, cookies string) {
		in := &http.Request{URL: &url.URL{}, Header: http.Header{"Cookie": {cookies, "kept=1"}}}
		out := in.Clone(t.Context())
		rewriteRequest(&httputil.ProxyRequest{In: in, Out: out}, app.Access{})
		for _, cookie := range out.Cookies() {
			if isRoostCookie(cookie.Name) {
				t.Errorf("the app received %s", cookie)
			}
		}
		if len(out.CookiesNamed("kept")) < len(in.CookiesNamed("kept")) {
			t.Errorf("the app's own cookie is missing from %q", out.Header["Cookie"])
		}
	})
}
