package provider

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/url"

	"roost/internal/llm/vendors"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

const (
	columns    = `name, kind, base_url, sealed_key, default_model`
	selectRows = `SELECT ` + columns + ` FROM provider`
)

type row struct {
	name, kind, baseURL, sealedKey, defaultModel string
}

func scanRow(dbRow db.Row) (r row, err error) {
	var sealed []byte
	err = dbRow.Scan(&r.name, &r.kind, &r.baseURL, &sealed, &r.defaultModel)
	r.sealedKey = string(sealed)
	return r, err
}

// getAssociatedData includes the full URL, not just its origin, because a gateway may route paths to different parties.
func getAssociatedData(s vendors.Source) []string {
	return []string{"provider", s.Name, s.GetBaseURL()}
}

// sealKey returns the value of the column sealed_key.
func (r *Registry) sealKey(s vendors.Source) any {
	if s.Key == "" {
		return nil
	}
	return r.config.Vault.Seal(s.Key, getAssociatedData(s)...)
}

func (r *Registry) unsealSource(row row) (s vendors.Source, err error) {
	s = vendors.Source{
		Name: row.name, Kind: vendors.Kind(row.kind), BaseURL: row.baseURL, DefaultModel: row.defaultModel,
		KeySetting: "its key under Providers",
	}
	if row.sealedKey != "" {
		s.Key, err = r.config.Vault.Unseal([]byte(row.sealedKey), getAssociatedData(s)...)
	}
	return s, err
}

// loadStoredKey returns the key stored under s.Name, if it was stored for the same URL.
func (r *Registry) loadStoredKey(ctx context.Context, s vendors.Source) (string, error) {
	row, err := scanRow(r.config.DB.QueryRow(ctx, selectRows+` WHERE name = $1`, s.Name))
	if errors.Is(err, sql.ErrNoRows) || err == nil && row.sealedKey == "" {
		return "", nil
	} else if err != nil {
		return "", err
	}
	key, err := r.config.Vault.Unseal([]byte(row.sealedKey), getAssociatedData(s)...)
	if err != nil {
		return "", apperr.Invalid.New("The stored key of %q is for another URL. Enter the key again.", s.Name)
	}
	return key, nil
}

// Add stores a new provider.
func (r *Registry) Add(ctx context.Context, spec Spec) error {
	if spec.Key == nil {
		spec.Key = new("")
	}
	s, err := r.buildStorableSource(ctx, spec)
	if err != nil {
		return err
	}
	err = r.config.DB.Write(ctx, func(tx *db.Tx) error {
		n, err := tx.Exec(ctx, `INSERT INTO provider (name, kind, base_url, sealed_key, default_model, created_at)
			VALUES ($1, $2, $3, $4, $5, $6)`,
			s.Name, string(s.Kind), s.BaseURL, r.sealKey(s), s.DefaultModel, r.config.Now().UnixMilli())
		return audit.RecordIf(ctx, tx, newAuditChange(s.Name, audit.ProviderAdded, diffSources(vendors.Source{}, s)), n, err)
	})
	if db.IsUniqueViolation(err) {
		return apperr.Conflict.New("There is already a provider named %q. Edit it, or choose another name.", s.Name)
	}
	return r.publishChange(ctx, err)
}

// Edit replaces the stored provider of the same name.
func (r *Registry) Edit(ctx context.Context, spec Spec) error {
	s, err := r.buildStorableSource(ctx, spec)
	if err != nil {
		return err
	}
	return r.publishChange(ctx, r.config.DB.Write(ctx, func(tx *db.Tx) error {
		lockedRow, err := scanRow(tx.QueryRow(ctx, `UPDATE provider SET name = name WHERE name = $1 RETURNING `+columns, s.Name))
		if errors.Is(err, sql.ErrNoRows) {
			return newNotFoundError(s.Name)
		} else if err != nil {
			return err
		}
		before, unsealErr := r.unsealSource(lockedRow)
		details := diffSources(before, s)
		if len(details) == 0 && unsealErr == nil {
			return nil
		}
		n, err := tx.Exec(ctx, `UPDATE provider SET kind = $2, base_url = $3, sealed_key = $4, default_model = $5 WHERE name = $1`,
			s.Name, string(s.Kind), s.BaseURL, r.sealKey(s), s.DefaultModel)
		return audit.RecordIf(ctx, tx, newAuditChange(s.Name, audit.ProviderChanged, details), n, err)
	}))
}

func newAuditChange(name string, action audit.Action, details audit.Details) audit.Change {
	return audit.Change{Action: action, Target: audit.Target{ID: name, Name: name}, Details: details}
}

// diffSources reports only the host of a new URL, since a gateway's path may contain a secret.
func diffSources(before, after vendors.Source) audit.Details {
	d := audit.Details{}
	if after.Kind != before.Kind {
		d["kind"] = string(after.Kind)
	}
	if u, err := url.Parse(after.BaseURL); err == nil && after.BaseURL != before.BaseURL {
		d["host"] = cmp.Or(u.Host, "default")
	}
	if after.DefaultModel != before.DefaultModel {
		d["model"] = cmp.Or(after.DefaultModel, "default")
	}
	if after.Key == "" && before.Key != "" {
		d["key"] = "removed"
	} else if after.Key != before.Key {
		d["key"] = "set"
	}
	return d
}

// Remove deletes a stored provider, its key and its context sizes. It fails if the server needs that provider to start.
func (r *Registry) Remove(ctx context.Context, name string) error {
	if err := cmp.Or(checkName(name), r.checkNotFromEnvironment(name)); err != nil {
		return err
	}
	for setting, ref := range map[string]string{"ROOST_MODEL": r.config.Settings.Model, "ROOST_EMBEDDER": r.config.Embedder} {
		if parseProviderName(ref) == name {
			return apperr.Conflict.New("%s names the provider %q. Change that setting first.", setting, name)
		}
	}
	return r.publishChange(ctx, r.config.DB.Write(ctx, func(tx *db.Tx) error {
		if rowCount, err := tx.Exec(ctx, `DELETE FROM provider WHERE name = $1`, name); err != nil {
			return err
		} else if rowCount == 0 {
			return newNotFoundError(name)
		}
		if _, err := tx.Exec(ctx, `DELETE FROM provider_default WHERE name = $1`, name); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `DELETE FROM provider_context_size WHERE provider = $1`, name); err != nil {
			return err
		}
		return audit.Record(ctx, tx, newAuditChange(name, audit.ProviderRemoved, nil))
	}))
}

// SetDefault sets the provider for agents that specify none.
func (r *Registry) SetDefault(ctx context.Context, name string) error {
	if r.IsDefaultFixed() {
		return apperr.Conflict.New("ROOST_MODEL sets the default provider. Unset it to choose one here.")
	}
	if err := r.checkConfigured(ctx, name); err != nil {
		return err
	}
	return r.publishChange(ctx, r.config.DB.Write(ctx, func(tx *db.Tx) error {
		n, err := tx.Exec(ctx, `INSERT INTO provider_default (id, name) VALUES (1, $1)
			ON CONFLICT (id) DO UPDATE SET name = excluded.name WHERE provider_default.name <> excluded.name`, name)
		return audit.RecordIf(ctx, tx, newAuditChange(name, audit.DefaultProviderSet, nil), n, err)
	}))
}

// publishChange notifies other servers and refreshes r if err is nil, even if ctx has been canceled.
func (r *Registry) publishChange(ctx context.Context, err error) error {
	if err != nil {
		return err
	}
	r.config.DB.Publish(ChangedTopic, "")
	return r.Refresh(context.WithoutCancel(ctx))
}

func (r *Registry) buildStorableSource(ctx context.Context, spec Spec) (vendors.Source, error) {
	if err := r.checkNotFromEnvironment(spec.Name); err != nil {
		return vendors.Source{}, err
	}
	return r.buildSource(ctx, spec)
}

func (r *Registry) checkNotFromEnvironment(name string) error {
	if r.isFromEnvironment(name) {
		return apperr.Conflict.New("The provider %q comes from the server's environment, and is changed only there.", name)
	}
	return nil
}

func newNotFoundError(name string) error {
	return apperr.NotFound.New("There is no provider named %q.", name)
}
