package vault_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"roost/internal/platform/db"
	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/vault"
)

func makeKey(fill byte, size int) string {
	return base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{fill}, size))
}

func openVault(t *testing.T, d *db.DB, dir, key string) *vault.Vault {
	t.Helper()
	v, err := vault.Open(t.Context(), d, dir, key)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func assertSecret(t *testing.T, v *vault.Vault, sealed []byte, binding ...string) {
	t.Helper()
	if actual, err := v.Unseal(sealed, binding...); actual != "hunter2" || err != nil {
		t.Errorf("Unseal = %q, %v", actual, err)
	}
}

func TestUnsealRejectsModifiedCiphertextOrBinding(t *testing.T) {
	v := openVault(t, dbtest.Open(t), t.TempDir(), makeKey(1, 32))
	sealed := v.Seal("hunter2", "ab", "c")
	assertSecret(t, v, sealed, "ab", "c")
	if bytes.Contains(sealed, []byte("hunter2")) || bytes.Equal(sealed, v.Seal("hunter2", "ab", "c")) {
		t.Error("the ciphertext contains the plaintext or is deterministic")
	}
	assertRejected := func(sealed []byte, binding ...string) {
		if actual, err := v.Unseal(sealed, binding...); !errors.Is(err, vault.ErrUnseal) {
			t.Errorf("Unseal(%x, %q) = %q, %v", sealed, binding, actual, err)
		}
	}
	for _, binding := range [][]string{nil, {"abc"}, {"a", "bc"}, {"c", "ab"}, {"ab", "c", ""}} {
		assertRejected(sealed, binding...)
	}
	for i := range sealed {
		flipped := bytes.Clone(sealed)
		flipped[i] ^= 1
		assertRejected(flipped, "ab", "c")
		assertRejected(sealed[:i], "ab", "c")
	}
}

func TestGeneratedKeyIsPrivateAndPersistent(t *testing.T) {
	d, dir := dbtest.Open(t), filepath.Join(t.TempDir(), "new")
	sealed := openVault(t, d, dir, "").Seal("hunter2")
	assertSecret(t, openVault(t, d, dir, ""), sealed)

	path := filepath.Join(dir, "secret.key")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("key file: %v, %v", info, err)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	assertSecret(t, openVault(t, d, t.TempDir(), string(content)), sealed)
}

func TestConcurrentOpensShareOneKey(t *testing.T) {
	d, dir := dbtest.Open(t), t.TempDir()
	sealed := make([][]byte, 8)
	var wg sync.WaitGroup
	for i := range sealed {
		wg.Go(func() {
			if v, err := vault.Open(t.Context(), d, dir, ""); err != nil {
				t.Error(err)
			} else {
				sealed[i] = v.Seal("hunter2")
			}
		})
	}
	wg.Wait()
	for _, s := range sealed {
		assertSecret(t, openVault(t, d, dir, ""), s)
	}
}

func TestOpenRejectsWrongKey(t *testing.T) {
	d, dir := dbtest.Open(t), t.TempDir()
	openVault(t, d, dir, makeKey(1, 32))
	for invalidKey, expected := range map[string]string{
		makeKey(2, 32): "ROOST_SECRET_KEY does not match this database",
		makeKey(1, 16): "ROOST_SECRET_KEY must hold 32 bytes",
		"not base64!":  "ROOST_SECRET_KEY must hold 32 bytes",
		"":             "Set ROOST_SECRET_KEY to it, or restore " + dir,
	} {
		_, err := vault.Open(t.Context(), d, dir, invalidKey)
		if err == nil || !strings.Contains(err.Error(), expected) || invalidKey != "" && strings.Contains(err.Error(), invalidKey) {
			t.Errorf("key %q: %v", invalidKey, err)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Errorf("a failed Open created %v", entries)
	}
}
