package account_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"roost/internal/auth/account"
	"roost/internal/auth/account/accounttest"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db/dbtest"
)

func TestPersonalSlugs(t *testing.T) {
	database := dbtest.Open(t)
	long := strings.Repeat("a", 37)
	for _, c := range [][2]string{
		{"Ada.L+x@example.com", "ada-l-x"},
		{"root@example.com", "root-2"},
		{"ada-l-x-4@example.com", "ada-l-x-4"},
		{"ada.l.x@example.org", "ada-l-x-5"},
		{"小明@example.com", "user"},
		{long + ".bcdef@example.com", long + "-bc"},
		{long + ".bcdef@example.org", long + "-7"},
	} {
		home := accounttest.CreateUser(t, database, c[0]).Home
		stored, err := accounttest.NewService(database).GetWorkspaceByID(t.Context(), home.ID)
		if err != nil || stored != home || home.Slug != c[1] || !home.Personal {
			t.Errorf("%s: got %+v, stored as %+v (%v); expected slug %s", c[0], home, stored, err, c[1])
		}
	}
	if _, err := accounttest.NewService(database).GetWorkspaceByID(t.Context(), "none"); apperr.KindOf(err) != apperr.NotFound {
		t.Errorf("an unknown workspace: %v", err)
	}
}

func TestBootstrapFromSettings(t *testing.T) {
	database := dbtest.Open(t)
	accounts := account.New(database, account.Config{})
	for _, partialSettings := range [][2]string{{"ada@example.com", ""}, {"", "first password"}} {
		_, err := accounts.Bootstrap(t.Context(), partialSettings[0], partialSettings[1])
		if err == nil || !strings.Contains(err.Error(), "ROOST_ADMIN_PASSWORD") {
			t.Errorf("%q: got %v", partialSettings, err)
		}
	}
	for _, settings := range [][2]string{{"ada@example.com", "first password"}, {"ada@example.com", "ignored now"}, {}} {
		if token, err := accounts.Bootstrap(t.Context(), settings[0], settings[1]); token != "" || err != nil {
			t.Fatalf("%q: got %q, %v", settings, token, err)
		}
	}
	// This service has a different hash cost, and must verify the password with the stored cost.
	signIn, err := accounttest.NewService(database).SignIn(t.Context(), "ada@example.com", "first password", netip.Addr{})
	if err != nil {
		t.Fatal(err)
	}
	if p, err := accounts.Authenticate(t.Context(), signIn.Token); err != nil || !p.User.Admin || p.ID() != "user:1" {
		t.Errorf("got %+v, %v", p, err)
	}

	var passwordHash, tokenHash string
	err = database.QueryRow(t.Context(), `SELECT password_hash, token_hash FROM users, sign_ins`).
		Scan(&passwordHash, &tokenHash)
	if err != nil || !strings.HasPrefix(passwordHash, "$argon2id$v=19$m=19456,t=2,p=1$") || tokenHash == signIn.Token {
		t.Errorf("stored %q and %q (%v)", passwordHash, tokenHash, err)
	}
}

func TestIDsAreNeverReused(t *testing.T) {
	database := dbtest.Open(t)
	first := accounttest.CreateUser(t, database, "ada@example.com")
	if _, err := database.Exec(t.Context(), `DELETE FROM users`); err != nil {
		t.Fatal(err)
	}
	if second := accounttest.CreateUser(t, database, "ada@example.com"); second.ID() == first.ID() {
		t.Errorf("%s was reused", first.ID())
	}
}

func TestSignInFailsAfterConcurrentPasswordReset(t *testing.T) {
	database := dbtest.Open(t)
	ada := accounttest.CreateUser(t, database, "ada@example.com").User
	// A sign-in reads the clock before and after it loads the hash. The reset runs during the second read.
	clockReadCount := 0
	accounts := account.New(database, account.Config{Now: func() time.Time {
		if clockReadCount++; clockReadCount == 2 {
			if err := accounttest.NewService(database).ResetPassword(t.Context(), ada.ID, "a new password"); err != nil {
				t.Error(err)
			}
		}
		return time.Now()
	}})
	_, err := accounts.SignIn(t.Context(), ada.Email, accounttest.Password, netip.Addr{})
	if apperr.KindOf(err) != apperr.Unauthorized {
		t.Errorf("got %v, expected Unauthorized", err)
	}
}

// BenchmarkRefusedSignIn shows that a rejection takes the same time whether or not the email has an account.
func BenchmarkRefusedSignIn(b *testing.B) {
	now := time.Now()
	accounts := account.New(dbtest.Open(b), account.Config{Now: func() time.Time { return now }})
	if _, err := accounts.Bootstrap(b.Context(), "known@example.com", accounttest.Password); err != nil {
		b.Fatal(err)
	}
	for _, localPart := range []string{"known", "unknown"} {
		b.Run(localPart, func(b *testing.B) {
			for b.Loop() {
				now = now.Add(time.Hour)
				_, err := accounts.SignIn(b.Context(), localPart+"@example.com", "wrong", netip.Addr{})
				if apperr.KindOf(err) != apperr.Unauthorized {
					b.Fatal(err)
				}
			}
		})
	}
}
