package audit

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"roost/internal/platform/db"
	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/job/jobtest"
)

type fixture struct {
	*Log
	t   *testing.T
	now time.Time
}

func newFixture(t *testing.T) *fixture {
	l := &fixture{t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	l.Log = &Log{DB: dbtest.Open(t), Now: func() time.Time { return l.now }, Retention: 48 * time.Hour}
	return l
}

// recordChanges records c n times in one transaction, each from the address that getAddressIndex selects.
func (l *fixture) recordChanges(record func(context.Context, *db.Tx, Change) error, c Change, n int, getAddressIndex func(int) int) {
	l.t.Helper()
	err := l.DB.Write(l.t.Context(), func(tx *db.Tx) (err error) {
		for i := 0; i < n && err == nil; i++ {
			address := netip.AddrFrom4([4]byte{10, 0, byte(getAddressIndex(i) >> 8), byte(getAddressIndex(i))})
			err = record(WithOrigin(l.t.Context(), Origin{Address: address, Now: l.Now}), tx, c)
		}
		return err
	})
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *fixture) assertCounts(f Filter, expectedEntries int, expectedAttempts int64) {
	l.t.Helper()
	entries, err := l.List(l.t.Context(), f, 10_000)
	var sum int64
	for _, e := range entries {
		sum += e.AttemptCount
	}
	if err != nil || len(entries) != expectedEntries || sum != expectedAttempts {
		l.t.Fatalf("%+v: got %d entries for %d attempts, %v; expected %d for %d", f, len(entries), sum, err, expectedEntries, expectedAttempts)
	}
}

func getSameAddress(int) int       { return 1 }
func getDistinctAddress(i int) int { return i + 2 }

func TestRecordAttemptBoundsEntryCount(t *testing.T) {
	l := newFixture(t)
	unknown, known := Change{Action: SignInFailed}, Change{Action: SignInFailed, Target: Target{ID: "7"}}
	l.recordChanges(RecordAttempt, unknown, 50, getSameAddress)
	l.assertCounts(Filter{}, 1, 50)
	l.recordChanges(RecordAttempt, unknown, 300, getDistinctAddress)
	l.assertCounts(Filter{}, maxAttemptEntries+1, 350)
	l.recordChanges(RecordAttempt, known, 20, getDistinctAddress) // a known target still gets its own entry
	l.assertCounts(Filter{}, maxAttemptEntries+2, 370)
	l.now = l.now.Add(attemptWindow + time.Second)
	l.recordChanges(RecordAttempt, known, 3, getDistinctAddress)
	l.assertCounts(Filter{Since: l.now.UnixMilli()}, 3, 3)
}

func TestTimeFilterAndExpiry(t *testing.T) {
	l := newFixture(t)
	l.recordChanges(Record, Change{Action: KeyCreated}, 3, getSameAddress)
	l.now = l.now.Add(time.Millisecond)
	l.recordChanges(Record, Change{Action: KeyRevoked}, 2, getSameAddress)
	l.assertCounts(Filter{Since: l.now.UnixMilli()}, 2, 2)
	l.assertCounts(Filter{Until: l.now.UnixMilli()}, 3, 3)
	l.assertCounts(Filter{Until: 1 << 62}, 5, 5)
	l.now = l.now.Add(l.Retention)
	if err := jobtest.RunDue(t, l.DB, l.NewExpiryJob()); err != nil {
		t.Fatal(err)
	}
	l.assertCounts(Filter{Action: KeyCreated}, 0, 0)
	l.assertCounts(Filter{}, 2, 2)
}

func TestRollbackDiscardsEntry(t *testing.T) {
	l, errRollback := newFixture(t), errors.New("undone")
	err := l.DB.Write(t.Context(), func(tx *db.Tx) error {
		return errors.Join(Record(t.Context(), tx, Change{Action: KeyCreated}), errRollback)
	})
	if !errors.Is(err, errRollback) {
		t.Fatal(err)
	}
	l.assertCounts(Filter{}, 0, 0)
}

func TestEachFilterUsesIndexWithoutSort(t *testing.T) {
	sqlite := dbtest.OpenAt(t, db.Config{Dir: t.TempDir()})
	for index, f := range map[string]Filter{
		"sqlite_autoindex_audit_1": {Since: 1, Until: 2},
		"audit_workspace":          {WorkspaceSlug: "team", Before: "1"},
		"audit_action":             {Action: KeyCreated},
		"audit_actor":              {ActorEmail: "a@example.com"},
		"audit_workspace_action":   {WorkspaceSlug: "team", Action: KeyCreated},
	} {
		query, args := f.buildQuery(50)
		steps, err := db.Collect(t.Context(), sqlite, func(row db.Row) (step string, err error) {
			err = row.Scan(new(int), new(int), new(int), &step)
			return step, err
		}, "EXPLAIN QUERY PLAN "+query, args...)
		if plan := fmt.Sprint(steps); err != nil || !strings.Contains(plan, "INDEX "+index+" ") || strings.Contains(plan, "B-TREE") {
			t.Errorf("%+v is read by %s, %v; expected %s", f, plan, err, index)
		}
	}
}
