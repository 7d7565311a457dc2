package provider

import (
	"context"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"roost/internal/llm/vendors"
	"roost/internal/platform/apperr"
)

const (
	maxURLBytes   = 2000
	maxKeyBytes   = 8000
	maxModelBytes = 200
)

var validName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,31}$`)

// Spec is an administrator's input for a provider.
type Spec struct {
	Name         string
	Kind         vendors.Kind
	BaseURL      string
	Key          *string // nil keeps the stored key, and is rejected if the URL has changed
	DefaultModel string
}

// buildSource validates spec, and uses the stored key if spec.Key is nil. No error includes the URL or the key.
func (r *Registry) buildSource(ctx context.Context, spec Spec) (s vendors.Source, err error) {
	s = vendors.Source{
		Name: spec.Name, Kind: spec.Kind, DefaultModel: strings.TrimSpace(spec.DefaultModel),
		BaseURL: strings.TrimRight(strings.TrimSpace(spec.BaseURL), "/"),
	}
	if err := checkName(s.Name); err != nil {
		return s, err
	}
	address, kindOfName := s.GetBaseURL(), vendors.Kind(s.Name)
	switch u, err := url.Parse(address); {
	case !s.Kind.IsSelfHosted() && s.Kind.BaseURL() == "":
		return s, apperr.Invalid.New("A provider's kind is google, openai, anthropic, ollama or compatible.")
	case s.Name == "extractive" || kindOfName.BaseURL() != "" && kindOfName != s.Kind:
		return s, apperr.Invalid.New("The name %q is reserved. Choose another.", s.Name)
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || len(address) > maxURLBytes:
		return s, apperr.Invalid.New("The base URL must be an http:// or https:// URL, such as http://127.0.0.1:8080/v1.")
	case u.User != nil || strings.ContainsAny(address, "?#"):
		return s, apperr.Invalid.New("The base URL can't hold a password, a query or a fragment. A secret goes in the key.")
	}
	if err := checkModelName(s.DefaultModel); err != nil {
		return s, err
	}
	if spec.Key != nil {
		s.Key = strings.TrimSpace(*spec.Key)
	} else if s.Key, err = r.loadStoredKey(ctx, s); err != nil {
		return s, err
	}
	switch {
	case len(s.Key) > maxKeyBytes || strings.ContainsFunc(s.Key, func(c rune) bool { return c < ' ' || c > '~' }):
		return s, apperr.Invalid.New("The key must be one line of at most %d ASCII characters. Copy it again.", maxKeyBytes)
	case s.Key == "" && (!s.Kind.IsSelfHosted() || r.factory.NewProvider(s).Model == nil):
		return s, apperr.Invalid.New("The provider %q needs a key.", s.Name)
	}
	return s, nil
}

func checkModelName(name string) error {
	if len(name) > maxModelBytes || strings.ContainsFunc(name, unicode.IsControl) {
		return apperr.Invalid.New("A model's name is one line of at most %d bytes.", maxModelBytes)
	}
	return nil
}

func checkName(name string) error {
	if !validName.MatchString(name) {
		return apperr.Invalid.New("A provider's name is a lower-case letter, then up to 31 more, or digits, - or _.")
	}
	return nil
}
