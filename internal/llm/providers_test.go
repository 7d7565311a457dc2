package llm_test

import (
	"errors"
	"strings"
	"testing"

	"roost/internal/llm"
	"roost/internal/platform/apperr"
)

func newConfiguredProvider(name string) llm.Provider {
	return llm.Provider{
		Name:         name,
		DefaultModel: name + "-default",
		Model:        func(string) llm.Model { return nil },
	}
}

func newProviders(t *testing.T, defaultRef string) *llm.Providers {
	t.Helper()
	ps, err := llm.NewProviders(defaultRef, llm.Provider{Name: "a", Setting: "A_KEY"}, newConfiguredProvider("b"), newConfiguredProvider("c"))
	if err != nil {
		t.Fatal(err)
	}
	return ps
}

func TestResolve(t *testing.T) {
	for _, c := range []struct{ defaultRef, ref, expected string }{
		{"", "", "b b-default"},
		{"", "c", "c c-default"},
		{"", "c/org/name", "c org/name"},
		{"", "/org/name", "b org/name"},
		{"c", "", "c c-default"},
		{"c/big", "", "c big"},
		{"c/big", "c", "c big"},
		{"c/big", "/small", "c small"},
		{"c/big", "b", "b b-default"},
		{"/big", "", "b big"},
	} {
		actual, err := newProviders(t, c.defaultRef).Resolve(t.Context(), c.ref)
		if err != nil || actual.Provider+" "+actual.Name != c.expected {
			t.Errorf("%+v: got %+v, %v", c, actual, err)
		}
	}
}

func TestResolveDoesNotSubstituteUnconfiguredProvider(t *testing.T) {
	ps := newProviders(t, "a/big")
	if err := ps.CheckReference("a"); err != nil {
		t.Error(err)
	}
	for _, ref := range []string{"", "a", "/small"} {
		_, err := ps.Resolve(t.Context(), ref)
		if err == nil || !strings.Contains(err.Error(), "A_KEY") || !strings.Contains(err.Error(), "b, c") {
			t.Errorf("%q: %v", ref, err)
		}
	}
}

func TestUnknownProvider(t *testing.T) {
	err := newProviders(t, "").CheckReference("acme/big")
	if apperr.KindOf(err) != apperr.Invalid || !strings.Contains(err.Error(), `"acme"`) {
		t.Error(err)
	}
	if _, err := llm.NewProviders("acme"); err == nil || !strings.Contains(err.Error(), "ROOST_MODEL") {
		t.Error(err)
	}
}

func TestNoProviderUntilOneIsConfigured(t *testing.T) {
	var ps llm.Providers
	ps.Replace("", llm.Provider{Name: "a"})
	for _, ref := range []string{"", "a", "acme/big"} {
		if _, err := ps.Resolve(t.Context(), ref); !errors.Is(err, llm.ErrNoProvider) {
			t.Errorf("%q: %v", ref, err)
		}
	}
	ps.Replace("", newConfiguredProvider("a"))
	if actual, err := ps.Resolve(t.Context(), ""); err != nil || actual.Name != "a-default" {
		t.Error(actual, err)
	}
}
