package agent

import (
	"context"
	"slices"
	"strings"

	"roost/internal/agent/definition"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

// secretPurpose separates the vault bindings of secrets from those of MCP keys.
const secretPurpose = "agent secret"

// Secrets holds an agent's secret values, by name and then by destination.
type Secrets map[string]map[string]string

// Add sets the value of the secret name for destination.
func (s Secrets) Add(name, destination, value string) {
	if s[name] == nil {
		s[name] = map[string]string{}
	}
	s[name][destination] = value
}

// SecretState says whether a secret has a value for a destination.
type SecretState string

// The states of a secret.
const (
	SecretMissing        SecretState = "missing"
	SecretStored         SecretState = "stored"
	SecretBoundElsewhere SecretState = "bound_elsewhere" // it was entered for other destinations only
	SecretUnused         SecretState = "unused"          // it is stored, and agent.json does not reference it
)

// GetValue returns the value for use, which is empty unless the state is SecretStored.
func (s Secrets) GetValue(use definition.SecretUse) (string, SecretState) {
	if value, found := s[use.Name][use.Destination]; found {
		return value, SecretStored
	} else if len(s[use.Name]) > 0 {
		return "", SecretBoundElsewhere
	}
	return "", SecretMissing
}

// GetSecrets returns the decrypted secrets of anchorID.
func (s *Store) GetSecrets(ctx context.Context, anchorID string) (Secrets, error) {
	type storedSecret struct {
		name, destination string
		sealed            []byte
	}
	rows, err := db.Collect(ctx, s.DB, func(row db.Row) (r storedSecret, err error) {
		err = row.Scan(&r.name, &r.destination, &r.sealed)
		return r, err
	}, `SELECT name, destination, sealed FROM agent_secrets WHERE anchor_id = $1`, anchorID)
	if err != nil {
		return nil, err
	}
	secrets := Secrets{}
	for _, r := range rows {
		value, err := s.Vault.Unseal(r.sealed, secretPurpose, anchorID, r.name, r.destination)
		if err != nil {
			return nil, err
		}
		secrets.Add(r.name, r.destination, value)
	}
	return secrets, nil
}

// SetSecret replaces the secret name, and binds it to its destinations in uses. If it has none, the error is an apperr.NotFound.
func (s *Store) SetSecret(ctx context.Context, anchorID, name, value string, uses []definition.SecretUse) error {
	var destinations []string
	for _, use := range uses {
		if use.Name == name && !slices.Contains(destinations, use.Destination) {
			destinations = append(destinations, use.Destination)
		}
	}
	if len(destinations) == 0 {
		return apperr.NotFound.New("This agent's agent.json does not reference ${secrets.%.80s}. Add the reference first: a secret is bound to its destination.", name)
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		if _, err := deleteSecretRows(ctx, tx, anchorID, name); err != nil {
			return err
		}
		for _, destination := range destinations {
			_, err := tx.Exec(ctx, `
				INSERT INTO agent_secrets (anchor_id, name, destination, sealed) VALUES ($1, $2, $3, $4)
				ON CONFLICT (anchor_id, name, destination) DO UPDATE SET sealed = excluded.sealed`,
				anchorID, name, destination, s.Vault.Seal(value, secretPurpose, anchorID, name, destination))
			if err != nil {
				return err
			}
		}
		return recordAnchorChange(ctx, tx, audit.SecretSet, anchorID, audit.Details{"name": name, "destinations": strings.Join(destinations, " ")})
	})
}

// DeleteSecret deletes the secret name for every destination. It is idempotent.
func (s *Store) DeleteSecret(ctx context.Context, anchorID, name string) error {
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		if rowCount, err := deleteSecretRows(ctx, tx, anchorID, name); err != nil || rowCount == 0 {
			return err
		}
		return recordAnchorChange(ctx, tx, audit.SecretRemoved, anchorID, audit.Details{"name": name})
	})
}

func deleteSecretRows(ctx context.Context, tx *db.Tx, anchorID, name string) (rowCount int64, err error) {
	return tx.Exec(ctx, `DELETE FROM agent_secrets WHERE anchor_id = $1 AND name = $2`, anchorID, name)
}
