// Package accounttest creates users for other packages' tests, without the cost of real password hashing.
package accounttest

import (
	"net/netip"
	"testing"

	"roost/internal/auth/account"
	"roost/internal/platform/db"
)

// Password is the password of every user that this package creates.
const Password = "a password for tests"

// NewService returns an account service that hashes passwords as cheaply as argon2id allows.
func NewService(database *db.DB) *account.Service {
	return account.New(database, account.Config{HashMemoryKiB: 8})
}

// CreateUser creates an ordinary user, with their personal workspace.
func CreateUser(t testing.TB, database *db.DB, email string) account.Principal {
	t.Helper()
	return createUser(t, database, account.NewUser{Email: email, Password: Password})
}

// CreateAdmin creates an administrator.
func CreateAdmin(t testing.TB, database *db.DB, email string) account.Principal {
	t.Helper()
	return createUser(t, database, account.NewUser{Email: email, Password: Password, Admin: true})
}

// IssueToken signs in a user created by this package, and returns the Bearer token.
func IssueToken(t testing.TB, database *db.DB, p account.Principal) string {
	t.Helper()
	signIn, err := NewService(database).SignIn(t.Context(), p.User.Email, Password, netip.Addr{})
	if err != nil {
		t.Fatalf("sign in %s: %v", p.User.Email, err)
	}
	return signIn.Token
}

func createUser(t testing.TB, database *db.DB, newUser account.NewUser) account.Principal {
	t.Helper()
	p, err := NewService(database).CreateUser(t.Context(), newUser)
	if err != nil {
		t.Fatalf("create %s: %v", newUser.Email, err)
	}
	return p
}
