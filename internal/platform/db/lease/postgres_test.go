//go:build services

package lease

import (
	"sync"
	"testing"
	"time"

	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/polltest"
)

func TestOnlyExpiredServersLoseTheirWork(t *testing.T) {
	d := dbtest.Open(t)
	if !d.IsShared() {
		t.Fatal("ROOST_TEST_DATABASE_URL is not set")
	}
	expired, hasOwner := startWork(t, d)
	live := acquireLease(t, d)
	if !hasOwner() {
		t.Fatal("a second server took a live one's work")
	}

	execSQL(t, d, `UPDATE servers SET expires_at = 0`)
	live.interval = time.Millisecond
	var wg sync.WaitGroup
	wg.Go(func() { live.Run(t.Context(), func() {}) })
	t.Cleanup(wg.Wait)
	polltest.WaitUntilEqual(t, "whether the expired server has its lease", false, hasOwner)

	// The expired server renews, and both servers can own work again.
	if err := expired.renewLease(t.Context(), true); err != nil {
		t.Fatal(err)
	}
	execSQL(t, d, `INSERT INTO work VALUES ($1), ($2)`, expired.ID, live.ID)
}
