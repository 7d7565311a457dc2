package account

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"

	"roost/internal/platform/apperr"
)

const (
	minPasswordLength = 8
	maxPasswordLength = 256

	hashPasses          = 2
	saltBytes           = 16
	keyBytes            = 32
	maxConcurrentHashes = 2
	maxSlotWait         = 10 * time.Second

	releaseDelay  = time.Second
	minReleaseKiB = 1 << 10

	// hashFormat is the PHC string format, up to the salt and key. Each hash carries its own cost, so the cost can
	// rise without invalidating stored passwords.
	hashFormat = "$argon2id$v=19$m=%d,t=%d,p=1$%s"
)

// hasher runs argon2id with bounded concurrency, so that any number of sign-ins uses a fixed amount of memory.
type hasher struct {
	memoryKiB uint32
	slots     chan struct{}
	release   *time.Timer
}

func newHasher(memoryKiB uint32) *hasher {
	release := time.AfterFunc(releaseDelay, debug.FreeOSMemory)
	release.Stop()
	return &hasher{memoryKiB: memoryKiB, slots: make(chan struct{}, maxConcurrentHashes), release: release}
}

// runInSlot runs f once a hashing slot is free, waiting at most maxSlotWait.
func (h *hasher) runInSlot(ctx context.Context, f func() error) error {
	select {
	case h.slots <- struct{}{}:
		defer h.releaseSlot()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(maxSlotWait):
		busy := apperr.Unavailable.New("Too many passwords are being checked at once. Try again shortly.")
		busy.RetryAfter = maxSlotWait
		return busy
	}
}

// releaseSlot also schedules returning the hashes' memory to the OS once hashing stops. An idle server runs no GC, and
// would otherwise stay several times its normal size for minutes after a few sign-ins.
func (h *hasher) releaseSlot() {
	<-h.slots
	if h.memoryKiB >= minReleaseKiB {
		h.release.Reset(releaseDelay)
	}
}

// hashPassword validates a new password from the request field, and returns its stored form.
func (h *hasher) hashPassword(ctx context.Context, field, password string) (stored string, err error) {
	if n := utf8.RuneCountInString(password); n < minPasswordLength || n > maxPasswordLength {
		return "", apperr.Invalid.New("Field '%s' must have %d to %d characters.",
			field, minPasswordLength, maxPasswordLength)
	}
	salt := make([]byte, saltBytes)
	rand.Read(salt)
	err = h.runInSlot(ctx, func() error {
		stored = h.encodeHash(salt, argon2.IDKey([]byte(password), salt, hashPasses, h.memoryKiB, 1, keyBytes))
		return nil
	})
	return stored, err
}

// newDummyHash returns a hash that matches no password, and costs as much to verify as a real one.
func (h *hasher) newDummyHash() string {
	return h.encodeHash(make([]byte, saltBytes), make([]byte, keyBytes))
}

func (h *hasher) encodeHash(salt, key []byte) string {
	b64 := base64.RawStdEncoding
	return fmt.Sprintf(hashFormat, h.memoryKiB, hashPasses, b64.EncodeToString(salt)+"$"+b64.EncodeToString(key))
}

// verifyPassword reports whether stored is a hash of password. The caller holds a slot.
func verifyPassword(stored, password string) (bool, error) {
	var memoryKiB, passes uint32
	var saltAndKey string
	_, formatErr := fmt.Sscanf(stored, hashFormat, &memoryKiB, &passes, &saltAndKey)
	encodedSalt, encodedKey, _ := strings.Cut(saltAndKey, "$")
	salt, saltErr := base64.RawStdEncoding.DecodeString(encodedSalt)
	key, keyErr := base64.RawStdEncoding.DecodeString(encodedKey)
	if err := errors.Join(formatErr, saltErr, keyErr); err != nil {
		return false, fmt.Errorf("read stored password hash: %w", err)
	}
	return subtle.ConstantTimeCompare(key, argon2.IDKey([]byte(password), salt, passes, memoryKiB, 1, keyBytes)) == 1, nil
}
