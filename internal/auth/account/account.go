// Package account owns authentication and membership: users, passwords, identities, sign-ins, workspaces, roles,
// invitations and API keys.
package account

import (
	"cmp"
	"time"

	"roost/internal/platform/db"
	"roost/internal/platform/hook"
)

// Config holds the settings for accounts. Its zero value is the default.
type Config struct {
	// SignInTTL is how long a sign-in lasts (ROOST_SIGN_IN_TTL). The default is 30 days.
	SignInTTL time.Duration
	// Passwords is the password policy. The default is PasswordsRequired.
	Passwords PasswordPolicy
	// HashMemoryKiB is the memory that hashing a new password takes. The default is 19 MiB; only tests lower it.
	HashMemoryKiB uint32
	// Now is the clock. The default is time.Now.
	Now func() time.Time
	// MakeDrive is the last step of creating a workspace, which fails if it does. It must accept an existing drive.
	MakeDrive func(slug string) error
}

// Service stores accounts in the database. It is safe for concurrent use, and caches nothing, so a change made by any
// server applies to the next request.
type Service struct {
	db        *db.DB
	now       func() time.Time
	signInTTL time.Duration
	passwords PasswordPolicy
	hasher    *hasher
	throttle  *throttle
	watches   *accessWatches
	makeDrive func(slug string) error

	OnRemoveMember hook.Hook[MemberRemoval]
}

// New returns a Service over a migrated database.
func New(database *db.DB, cfg Config) *Service {
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	if cfg.MakeDrive == nil {
		cfg.MakeDrive = func(string) error { return nil }
	}
	loginThrottle := newThrottle(cfg.Now)
	database.Subscribe(failedLoginTopic, loginThrottle.handleNotification)
	watches := &accessWatches{byUserID: map[int64]map[*accessWatch]bool{}}
	database.Subscribe(accessChangedTopic, watches.handleNotification)
	return &Service{
		db:        database,
		now:       cfg.Now,
		signInTTL: cmp.Or(cfg.SignInTTL, 30*24*time.Hour),
		passwords: cfg.Passwords,
		hasher:    newHasher(cmp.Or(cfg.HashMemoryKiB, 19<<10)),
		throttle:  loginThrottle,
		watches:   watches,
		makeDrive: cfg.MakeDrive,
	}
}
