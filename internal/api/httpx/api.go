// Package httpx provides what all HTTP APIs share: routing, credentials, the Origin and Host checks, JSON decoding and
// validation, error envelopes and the OpenAPI document. Handlers register routes and return values or errors.
package httpx

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
)

// Config holds the settings that all routes share. Its zero value suits a server on loopback.
type Config struct {
	PublicURL      string   // ROOST_PUBLIC_URL: the server's external URL
	HostAliases    []string // ROOST_HOST_ALIASES: other host names that requests may use
	AllowedOrigins []string // ROOST_ALLOWED_ORIGINS: other front ends that may call with credentials
	TrustedProxies []string // ROOST_TRUSTED_PROXIES: addresses or CIDR ranges whose X-Forwarded-For is trusted
	Listen         string   // ROOST_LISTEN: if it holds a host name, requests may use that name
	MaxJSONBytes   int64    // ROOST_MAX_JSON_BYTES: the default is 4 MiB
	Version        string   // for the OpenAPI document
	AccessLog      bool     // ROOST_ACCESS_LOG: log each request at the level info, rather than debug
	Log            *slog.Logger
	Now            func() time.Time               // for the audit log; nil is time.Now
	Throttle       func(principalID string) error // optional: may reject any authenticated request
	IsDatabaseDown func() bool                    // optional: while true, authenticated routes return 503 without querying the database

	// OnRequest, if set, is called after each request. route is a pattern, "app" or "none".
	OnRequest func(route string, status int, timeToFirstByte time.Duration)
}

// API is the server's http.Handler. Register every route before serving; after that it is safe for concurrent use.
type API struct {
	accounts *account.Service
	log      *slog.Logger
	guard    *guard
	proxies  []netip.Prefix
	decoder  *decoder
	mux      *http.ServeMux
	doc      *huma.OpenAPI
	routes   []Route

	isDatabaseDown func() bool
	throttle       func(principalID string) error
	publicURL      string
	matchesHost    func(host string) bool
	hostHandler    http.Handler

	now         func() time.Time
	accessLog   bool
	onRequest   func(route string, status int, timeToFirstByte time.Duration)
	openStreams atomic.Int64
}

// New returns an API that serves GET /healthz and GET /openapi.json, and whatever is registered afterwards.
func New(cfg Config, accounts *account.Service) (*API, error) {
	if cfg.MaxJSONBytes < 0 {
		return nil, errors.New("ROOST_MAX_JSON_BYTES must not be negative")
	}
	guard, err := newGuard(cfg)
	if err != nil {
		return nil, err
	}
	proxies, err := parseProxies(cfg.TrustedProxies)
	if err != nil {
		return nil, err
	}
	a := &API{
		accounts: accounts,
		log:      cmp.Or(cfg.Log, slog.Default()),
		guard:    guard,
		proxies:  proxies,
		decoder:  &decoder{maxBytes: cmp.Or(cfg.MaxJSONBytes, 4<<20)},
		mux:      http.NewServeMux(),
		doc:      newDocument(cmp.Or(cfg.Version, "dev"), guard.getCookieName()),

		isDatabaseDown: cfg.IsDatabaseDown,
		throttle:       cfg.Throttle,
		publicURL:      strings.TrimSuffix(cfg.PublicURL, "/"),

		now:       cfg.Now,
		accessLog: cfg.AccessLog,
		onRequest: cfg.OnRequest,
	}
	a.mux.HandleFunc(catchAll, func(w http.ResponseWriter, r *http.Request) { writeError(w, r, a.newNoRouteError(w, r)) })
	a.registerBuiltins()
	return a, nil
}

// RouteHosts sends requests whose host satisfies matchesHost to handler, bypassing the API's checks and routes.
func (a *API) RouteHosts(matchesHost func(host string) bool, handler http.Handler) {
	a.matchesHost, a.hostHandler = matchesHost, handler
}

func (a *API) dispatchRequest(w *trackedResponse, r *http.Request) {
	if a.matchesHost != nil && a.matchesHost(r.Host) {
		w.route = "app"
		a.hostHandler.ServeHTTP(w, r)
		return
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	switch rejection := a.guard.checkRequest(w, r); {
	case rejection != nil:
		writeError(w, r, rejection)
	case isPreflight(r):
		writePreflight(w, r)
	default:
		a.mux.ServeHTTP(w, r)
	}
}

// catchAll matches requests that no route does, so that those responses also use the error envelope.
const catchAll = "/"

// newNoRouteError returns the error for a request that matched no route, and sets Allow if other methods match.
func (a *API) newNoRouteError(w http.ResponseWriter, r *http.Request) *apperr.Error {
	var allowedMethods []string
	for _, method := range []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"} {
		if _, pattern := a.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != catchAll {
			allowedMethods = append(allowedMethods, method)
		}
	}
	if len(allowedMethods) == 0 {
		return apperr.NotFound.New("There is no such route. GET /openapi.json lists them.")
	}
	methods := strings.Join(allowedMethods, ", ")
	w.Header().Set("Allow", methods)
	return methodNotAllowed.New("This route takes only %s.", methods)
}

type health struct {
	Status string `json:"status" enum:"ok"`
}

func (a *API) registerBuiltins() {
	Register(a, Route{
		Method: http.MethodGet, Path: "/healthz", Access: Public,
		ID: "health", Summary: "Check that the server is up", Tag: "Server",
	}, func(context.Context, *struct{}) (*Reply[health], error) {
		return &Reply[health]{Body: health{Status: "ok"}}, nil
	})

	marshalDocument := sync.OnceValues(a.doc.MarshalJSON)
	RegisterRaw(a, Route{Method: http.MethodGet, Path: "/openapi.json", Access: Public, Hidden: true}, nil,
		func(w http.ResponseWriter, _ *http.Request) error {
			data, err := marshalDocument()
			if err == nil {
				writeJSONBytes(w, http.StatusOK, data)
			}
			return err
		})
}
