package lease

import (
	"context"
	"database/sql"
	"testing"

	"roost/internal/platform/db"
	"roost/internal/platform/db/dbtest"
)

func acquireLease(t *testing.T, d *db.DB) *Lease {
	t.Helper()
	l, err := Acquire(t.Context(), d)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func execSQL(t *testing.T, d *db.DB, query string, args ...any) {
	t.Helper()
	if _, err := d.Exec(t.Context(), query, args...); err != nil {
		t.Fatal(err)
	}
}

// startWork assigns one row of work to a new lease, and returns a function that reports whether it still has an owner.
func startWork(t *testing.T, d *db.DB) (l *Lease, hasOwner func() bool) {
	l = acquireLease(t, d)
	execSQL(t, d, `CREATE TABLE work (holder TEXT REFERENCES servers (id) ON DELETE SET NULL)`)
	execSQL(t, d, `INSERT INTO work VALUES ($1)`, l.ID)
	return l, func() bool {
		var leaseOwner sql.NullString
		if err := d.QueryRow(t.Context(), `SELECT holder FROM work`).Scan(&leaseOwner); err != nil {
			t.Fatal(err)
		}
		return leaseOwner.Valid
	}
}

func TestReleaseFreesWork(t *testing.T) {
	l, hasOwner := startWork(t, dbtest.Open(t))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	l.Run(ctx, func() { t.Error("the lease expired") })
	if !hasOwner() {
		t.Fatal("the work was freed before Release")
	}
	if err := l.Release(t.Context()); err != nil || hasOwner() {
		t.Errorf("after Release: hasOwner %t, %v", hasOwner(), err)
	}
}

func TestSQLiteRestartReleasesWorkImmediately(t *testing.T) {
	d := dbtest.OpenAt(t, db.Config{Dir: t.TempDir()})
	_, hasOwner := startWork(t, d)
	acquireLease(t, d)
	if hasOwner() {
		t.Error("the dead server still holds its work")
	}
}
