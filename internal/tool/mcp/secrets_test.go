package mcp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"roost/internal/platform/outbound"
	"roost/internal/tool/mcp"
)

func TestErrorsOmitQuerySecret(t *testing.T) {
	newEchoHandler := func(getMessage func(*http.Request) string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32000,"message":%q}}`, getMessage(r))
		}
	}
	for name, c := range map[string]struct {
		query  string
		server http.HandlerFunc
	}{
		"short":      {"k=zqx", newEchoHandler(func(r *http.Request) string { return r.RequestURI })},
		"decoded":    {"key=zqx%2Fsecret", newEchoHandler(func(r *http.Request) string { return r.URL.Query().Get("key") })},
		"escaped":    {"key=zqx%2Fsecret", newEchoHandler(func(r *http.Request) string { return r.URL.RawQuery[len("key="):] })},
		"disconnect": {"k=zqx", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
		"loop": {"k=zqx", func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, r.RequestURI, http.StatusTemporaryRedirect)
		}},
		"invalid redirect": {"k=zqx", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", "/%zz?"+r.URL.RawQuery)
			w.WriteHeader(http.StatusTemporaryRedirect)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(c.server)
			defer server.Close()
			client, err := outbound.New([]string{server.Listener.Addr().String()})
			if err != nil {
				t.Fatal(err)
			}
			pool := mcp.NewPool(client, mcp.ProcessConfig{})
			defer pool.Close()
			err = pool.Handshake(t.Context(), "owner", mcp.Server{Name: "s", URL: server.URL + "/mcp?" + c.query})
			if err == nil || strings.Contains(err.Error(), "zqx") {
				t.Errorf("got %v", err)
			}
		})
	}
}
