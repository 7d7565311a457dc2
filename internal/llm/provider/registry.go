// Package provider manages the model providers that administrators configure at run time. It stores them in the database
// and merges them with those from the environment into one llm.Providers.
package provider

import (
	"context"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"roost/internal/llm"
	"roost/internal/llm/vendors"
	"roost/internal/platform/db"
	"roost/internal/platform/vault"
)

// Config holds a Registry's dependencies.
type Config struct {
	DB       *db.DB
	Vault    *vault.Vault
	Log      *slog.Logger
	Now      func() time.Time
	Settings vendors.Config
	Embedder string // ROOST_EMBEDDER, whose provider can't be removed
}

// Registry is safe for concurrent use.
type Registry struct {
	// Models reflects a local change when the mutating method returns, and another server's after Refresh.
	Models *llm.Providers

	config  Config
	factory *vendors.Factory
	builtIn []entry

	contextSettings atomic.Pointer[contextSettings]

	mu     sync.Mutex // held during the database read, so that a stale result never overwrites a newer one
	stored []entry    // oldest first
}

type entry struct {
	source   vendors.Source
	provider llm.Provider
	row      row // zero for a built-in provider
}

// Open loads the stored providers without contacting them.
func Open(ctx context.Context, c Config) (*Registry, error) {
	factory, err := vendors.New(c.Settings)
	if err != nil {
		return nil, err
	}
	r := &Registry{config: c, factory: factory}
	for _, source := range factory.BuiltIn {
		r.builtIn = append(r.builtIn, entry{source: source, provider: r.newProvider(source)})
	}
	preferred, providers, err := r.loadProviders(ctx)
	if err != nil {
		return nil, err
	}
	if r.Models, err = llm.NewProviders(c.Settings.Model, providers...); err != nil {
		return nil, err
	}
	r.Models.Replace(preferred, providers...)
	return r, nil
}

// ChangedTopic is published after a write, so that other servers call Refresh.
const ChangedTopic db.Topic = "providers-changed"

// Refresh reloads Models from the database.
func (r *Registry) Refresh(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	preferred, providers, err := r.loadProviders(ctx)
	if err == nil {
		r.Models.Replace(preferred, providers...)
	}
	return err
}

// loadProviders updates r.stored and r.contextSettings.
// With no default set, the oldest is preferred, so adding one changes no agent's model.
func (r *Registry) loadProviders(ctx context.Context) (preferred string, providers []llm.Provider, err error) {
	rows, err := db.Collect(ctx, r.config.DB, scanRow, selectRows+` ORDER BY created_at, name`)
	if err != nil {
		return "", nil, err
	}
	var defaultName string
	if err := r.config.DB.QueryRow(ctx, `SELECT COALESCE(MAX(name), '') FROM provider_default`).Scan(&defaultName); err != nil {
		return "", nil, err
	}
	if err := r.loadContextSettings(ctx); err != nil {
		return "", nil, err
	}
	stored := make([]entry, len(rows))
	for i, row := range rows {
		stored[i] = r.getOrCreateEntry(row)
	}
	r.stored = stored

	for _, e := range r.listActiveEntries() {
		if e.provider.Model != nil && (preferred == "" || e.source.Name == defaultName) {
			preferred = e.source.Name
		}
		providers = append(providers, e.provider)
	}
	for _, e := range r.builtIn {
		if !slices.ContainsFunc(providers, func(p llm.Provider) bool { return p.Name == e.source.Name }) {
			providers = append(providers, e.provider)
		}
	}
	return preferred, providers, nil
}

// getOrCreateEntry reuses the entry and cached model list of an unchanged row. A key that can't be unsealed is omitted.
func (r *Registry) getOrCreateEntry(row row) entry {
	if i := slices.IndexFunc(r.stored, func(e entry) bool { return e.row == row }); i >= 0 {
		return r.stored[i]
	}
	source, err := r.unsealSource(row)
	if err != nil {
		r.config.Log.Error("could not read a provider's key: enter it again", "provider", row.name, "error", err)
	}
	return entry{source: source, provider: r.newProvider(source), row: row}
}

// listActiveEntries returns the providers configured by the environment, then the stored ones that they don't shadow.
func (r *Registry) listActiveEntries() []entry {
	active := slices.DeleteFunc(slices.Clone(r.builtIn), func(e entry) bool { return e.provider.Model == nil })
	for _, e := range r.stored {
		if !r.isFromEnvironment(e.source.Name) {
			active = append(active, e)
		}
	}
	return active
}

func (r *Registry) isFromEnvironment(name string) bool {
	return slices.ContainsFunc(r.builtIn, func(e entry) bool { return e.source.Name == name && e.provider.Model != nil })
}

// Info is the provider data that is visible to administrators.
type Info struct {
	Name            string
	Kind            vendors.Kind
	BaseURL         string // empty for the vendor's default
	DefaultModel    string
	HasKey          bool
	FromEnvironment bool
}

// List describes the providers: those from the environment, then the stored ones, oldest first.
func (r *Registry) List() []Info {
	r.mu.Lock()
	defer r.mu.Unlock()
	var infos []Info
	for _, e := range r.listActiveEntries() {
		s := e.source
		info := Info{
			Name: s.Name, Kind: s.Kind, BaseURL: s.BaseURL, DefaultModel: s.DefaultModel,
			HasKey: s.Key != "", FromEnvironment: r.isFromEnvironment(s.Name),
		}
		if u, err := url.Parse(s.BaseURL); err == nil && info.FromEnvironment {
			u.User, u.RawQuery = nil, "" // either may hold a secret
			info.BaseURL, info.DefaultModel = u.String(), r.Models.GetDefaultModel(s.Name)
		}
		infos = append(infos, info)
	}
	return infos
}

// GetDefaultProvider returns the default provider's name, or "" if no provider is configured.
func (r *Registry) GetDefaultProvider() string {
	if len(r.Models.ListConfigured()) == 0 {
		return ""
	}
	return r.Models.GetDefaultProvider()
}

// IsDefaultFixed reports whether ROOST_MODEL names the default provider.
func (r *Registry) IsDefaultFixed() bool { return parseProviderName(r.config.Settings.Model) != "" }

func parseProviderName(ref string) string {
	name, _, _ := strings.Cut(ref, "/")
	return name
}
