package dbtest_test

import (
	"testing"

	"roost/internal/platform/db/dbtest"
)

func TestEachDatabaseIsMigratedAndIsolated(t *testing.T) {
	for range 2 {
		if n, err := dbtest.Open(t).Exec(t.Context(), `INSERT INTO servers VALUES ($1, $2)`, "same", 1); n != 1 {
			t.Fatalf("inserted %d rows: %v", n, err)
		}
	}
}
