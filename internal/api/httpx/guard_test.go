package httpx_test

import (
	"context"
	"strings"
	"testing"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
)

func TestHostCheck(t *testing.T) {
	f := newFixture(t, httpx.Config{HostAliases: []string{"Host.Docker.Internal.", " roost_api"}, PublicURL: "https://Roost.example.com/", Listen: "box.example:8787"})
	for _, host := range []string{
		"localhost:1", "127.0.0.1", "[::1]:8787", "192.0.2.7:80",
		"roost.example.com", "ROOST.example.com.:443", "box.example", "host.docker.internal:8787", "roost_api",
	} {
		f.anonymous.WithHeader("Host", host).Do("GET /healthz", "").Expect(200)
	}
	for _, host := range []string{"other.example", "a.roost_api", "localhost.other.example", "127.0.0.1.other.example:8787"} {
		f.user.WithHeader("Host", host).Do("GET /healthz", "").Expect(403, "ROOST_PUBLIC_URL", "ROOST_HOST_ALIASES")
	}
}

func TestOriginCheck(t *testing.T) {
	const allowOrigin, allowedOrigin = "Access-Control-Allow-Origin", "https://app.example"
	f := newFixture(t, httpx.Config{PublicURL: "https://roost.example", AllowedOrigins: []string{"https://App.example:443/"}})
	registerHandler(f.api, newRoute("POST /v1/act"), getPrincipalID)

	f.user.WithHeader("Origin", "https://roost.example").Do("POST /v1/act", "").Expect(200)
	f.user.WithHeader("Host", "localhost:1").WithHeader("Origin", "http://localhost:1").Do("POST /v1/act", "").Expect(200)
	for _, origin := range []string{"https://other.example", "http://app.example", "http://localhost:2", "null"} {
		browser := f.user.WithHeader("Origin", origin)
		browser.Do("POST /v1/act", "").Expect(403, "ROOST_ALLOWED_ORIGINS").ExpectHeader(allowOrigin, "")
		browser.WithHeader("Sec-Fetch-Site", "same-site").Do("POST /v1/act", "").Expect(403)
		browser.WithHeader("Access-Control-Request-Method", "POST").Do("OPTIONS /v1/act", "").Expect(403)
		browser.Do("GET /healthz", "").Expect(200).ExpectHeader(allowOrigin, "")
	}

	browser := f.anonymous.WithHeader("Origin", allowedOrigin).WithHeader("Sec-Fetch-Site", "cross-site")
	browser.WithHeader("Access-Control-Request-Method", "POST").WithHeader("Access-Control-Request-Headers", "authorization").
		Do("OPTIONS /v1/act", "").Expect(204).
		ExpectHeader(allowOrigin, allowedOrigin).ExpectHeader("Access-Control-Allow-Headers", "authorization")
	browser.Do("POST /v1/act", "").Expect(401).ExpectHeader(allowOrigin, allowedOrigin)
	browser.WithToken(f.token).Do("POST /v1/act", "").Expect(200).
		ExpectHeader("Access-Control-Allow-Credentials", "true").ExpectHeader("Vary", "Origin")
}

func TestConfigErrorsNameTheSetting(t *testing.T) {
	for setting, configs := range map[string][]httpx.Config{
		"ROOST_PUBLIC_URL":      {{PublicURL: "roost.example"}, {PublicURL: "https://example.com/roost"}},
		"ROOST_ALLOWED_ORIGINS": {{AllowedOrigins: []string{"*"}}, {AllowedOrigins: []string{"https://*.example"}}},
		"ROOST_HOST_ALIASES": {
			{HostAliases: []string{"*.example"}}, {HostAliases: []string{"roost:8787"}}, {HostAliases: []string{"http://roost"}}, {HostAliases: []string{""}},
		},
		"ROOST_TRUSTED_PROXIES": {{TrustedProxies: []string{"proxy.example"}}},
		"ROOST_MAX_JSON_BYTES":  {{MaxJSONBytes: -1}},
	} {
		for _, cfg := range configs {
			if _, err := httpx.New(cfg, nil); err == nil || !strings.Contains(err.Error(), setting) {
				t.Errorf("%+v: got %v, expected an error naming %s", cfg, err, setting)
			}
		}
	}
}

func TestCookieUnderHTTPS(t *testing.T) {
	f := newFixture(t, httpx.Config{PublicURL: "https://roost.example"})
	registerHandler(f.api, newRoute("GET /v1/me"), getPrincipalID)
	cookie := f.api.NewCookie(account.SignIn{Token: "t"})
	if actual, expected := cookie.String(), "__Host-roost_session=t; Path=/; HttpOnly; Secure; SameSite=Lax"; actual != expected {
		t.Errorf("got %s, expected %s", actual, expected)
	}
	f.anonymous.WithHeader("Cookie", "__Host-roost_session="+f.token).Do("GET /v1/me", "").Expect(200)
	f.anonymous.WithHeader("Cookie", "roost_session="+f.token).Do("GET /v1/me", "").Expect(401)
}

func TestClientAddress(t *testing.T) {
	for expected, proxies := range map[string][]string{
		"127.0.0.1":    nil,
		"192.0.2.9":    {"127.0.0.1"},
		"198.51.100.2": {"127.0.0.1", "192.0.2.0/24"},
	} {
		f := newFixture(t, httpx.Config{TrustedProxies: proxies})
		registerHandler(f.api, newRoute("GET /v1/address"), func(ctx context.Context) (string, error) {
			return httpx.ClientAddress(ctx).String(), nil
		})
		f.user.WithHeader("X-Forwarded-For", "203.0.113.1, 198.51.100.2, 192.0.2.9").Do("GET /v1/address", "").Expect(200, expected)
	}
}
