//go:build services

package admin_test

import (
	"log/slog"
	"net/http"
	"slices"
	"testing"

	"roost/internal/platform/polltest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

func TestProviderChangesPropagateToOtherServers(t *testing.T) {
	s := servertest.Start(t)
	if s.Settings.Storage.DatabaseURL == "" {
		t.Fatal("this test needs PostgreSQL: set ROOST_TEST_DATABASE_URL")
	}
	other, err := server.Open(t.Context(), s.Settings, server.Options{Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()

	s.Do(addProviderRequest, buildProviderJSON("local", startMockModel(t, "hello").URL, "small", secret)).Expect(http.StatusCreated)
	polltest.WaitUntil(t, "the other server has the provider", func() ([]string, bool) {
		providers := other.ListProviders()
		return providers, slices.Contains(providers, "local")
	})
	s.Do("DELETE /v1/admin/providers/local", "").Expect(http.StatusOK)
	polltest.WaitUntil(t, "the other server has no provider", func() ([]string, bool) {
		providers := other.ListProviders()
		return providers, len(providers) == 0
	})
}
