// Package vault manages the key that encrypts secrets at rest. Callers store the sealed bytes in their own tables.
package vault

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"database/sql"
	"encoding/base64"
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"roost/internal/platform/db"
	"roost/internal/platform/jsonopt"
)

const (
	keySize       = 32
	formatVersion = 1 // the first byte of a sealed value: AES-256-GCM with a random nonce
	proofBinding  = "vault proof"
)

// ErrUnseal means that a value was altered, or sealed with another key or binding.
var ErrUnseal = errors.New("the secret was sealed for another owner or destination, or is damaged")

// Vault seals and unseals secrets. It is safe for concurrent use.
type Vault struct {
	aead cipher.AEAD
}

// Open uses key (ROOST_SECRET_KEY) or, if key is empty, the file secret.key in the data directory dir, which the first
// start generates. It rejects any key except the one that the database was first opened with.
func Open(ctx context.Context, d *db.DB, dir, key string) (*Vault, error) {
	sealed, err := readProof(ctx, d)
	isFirstStart := errors.Is(err, sql.ErrNoRows)
	if err != nil && !isFirstStart {
		return nil, err
	}
	source := "ROOST_SECRET_KEY"
	if key == "" {
		source = filepath.Join(dir, "secret.key")
		key, err = loadKey(source, isFirstStart)
		if errors.Is(err, fs.ErrNotExist) && !isFirstStart {
			return nil, fmt.Errorf("This database's secrets need their key. Set ROOST_SECRET_KEY to it, or restore %s.", source)
		} else if err != nil {
			return nil, fmt.Errorf("Cannot use the key file: %w", err)
		}
	}
	v, err := newVault(key, source)
	if err != nil {
		return nil, err
	}
	if isFirstStart {
		_, err := d.Exec(ctx, `INSERT INTO vault_proof (id, sealed) VALUES (1, $1) ON CONFLICT DO NOTHING`, v.Seal("", proofBinding))
		if err != nil {
			return nil, err
		}
		if sealed, err = readProof(ctx, d); err != nil {
			return nil, err
		}
	}
	if _, err := v.Unseal(sealed, proofBinding); err != nil {
		return nil, fmt.Errorf("The key in %s does not match this database. "+
			"Set ROOST_SECRET_KEY to the key that it was first started with.", source)
	}
	return v, nil
}

func newVault(key, source string) (*Vault, error) {
	raw, err := base64.StdEncoding.DecodeString(strings.TrimSpace(key))
	if err != nil || len(raw) != keySize {
		return nil, fmt.Errorf("%s must hold %d bytes in base64, as `openssl rand -base64 %[2]d` prints.", source, keySize)
	}
	block, err := aes.NewCipher(raw)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Vault{aead: aead}, err
}

func readProof(ctx context.Context, d *db.DB) (sealed []byte, err error) {
	err = d.QueryRow(ctx, `SELECT sealed FROM vault_proof`).Scan(&sealed)
	return sealed, err
}

// Seal encrypts a secret so that only the same binding, such as its owner and its destination's origin, unseals it.
// The binding is not stored.
func (v *Vault) Seal(plaintext string, binding ...string) []byte {
	return v.aead.Seal([]byte{formatVersion}, nil, []byte(plaintext), encodeAssociatedData(binding))
}

// Unseal returns the secret, or ErrUnseal.
func (v *Vault) Unseal(sealed []byte, binding ...string) (string, error) {
	if len(sealed) == 0 || sealed[0] != formatVersion {
		return "", ErrUnseal
	}
	plaintext, err := v.aead.Open(nil, nil, sealed[1:], encodeAssociatedData(binding))
	if err != nil {
		return "", ErrUnseal
	}
	return string(plaintext), nil
}

// SealJSON seals the JSON encoding of value, which must be encodable.
func (v *Vault) SealJSON(value any, binding ...string) []byte {
	plaintext, _ := json.Marshal(value, jsonopt.Stable)
	return v.Seal(string(plaintext), binding...)
}

// UnsealJSON reverses SealJSON, and decodes into target.
func (v *Vault) UnsealJSON(sealed []byte, target any, binding ...string) error {
	plaintext, err := v.Unseal(sealed, binding...)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(plaintext), target)
}

// SealToken is SealJSON, in base64 for a URL or a cookie.
func (v *Vault) SealToken(value any, binding ...string) string {
	return base64.RawURLEncoding.EncodeToString(v.SealJSON(value, binding...))
}

// UnsealToken reverses SealToken, and reports whether token is valid for binding.
func (v *Vault) UnsealToken(token string, target any, binding ...string) bool {
	sealed, err := base64.RawURLEncoding.DecodeString(token)
	return err == nil && v.UnsealJSON(sealed, target, binding...) == nil
}

// encodeAssociatedData length-prefixes each part, so that ("ab", "c") and ("a", "bc") differ.
func encodeAssociatedData(binding []string) []byte {
	var data []byte
	for _, part := range binding {
		data = append(binary.AppendUvarint(data, uint64(len(part))), part...)
	}
	return data
}
