package extract

import (
	"strings"
	"testing"
	"testing/synctest"

	"roost/internal/platform/apperr"
)

func TestMemoryBudgetBlocksOnlyLargeDocuments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit, small, medium, large = 1 << 20, 10, 500, 2000
		e := New(Config{MaxMemory: limit})
		defer e.Close()
		extractCSV := func(rows int) error {
			_, err := e.Extract(t.Context(), "a.csv", []byte("a,b\n"+strings.Repeat("1,2\n", rows)))
			return err
		}
		assertSucceeds := func(scenario string, sizes ...int) {
			t.Helper()
			for _, rows := range sizes {
				if err := extractCSV(rows); err != nil {
					t.Errorf("%d rows, %s: %v", rows, scenario, err)
				}
			}
		}
		assertUnavailable := func(scenario string, rows int) {
			t.Helper()
			if err := extractCSV(rows); apperr.KindOf(err) != apperr.Unavailable || !strings.Contains(err.Error(), "ROOST_PARSE_TIMEOUT") {
				t.Errorf("%d rows, %s: %v", rows, scenario, err)
			}
		}
		assertSucceeds("one after another", large, large, medium, medium, medium, large)

		exclusive, other := lease{budget: e.budget}, lease{budget: e.budget}
		exclusive.growTo(t.Context(), limit/2)
		assertUnavailable("during a large extraction", large)
		assertSucceeds("during a large extraction", small, medium)

		other.growTo(t.Context(), 7*e.budget.blockSize)
		assertUnavailable("with the pool empty", medium)
		assertSucceeds("with the pool empty", small)

		done := make(chan error)
		go func() { done <- extractCSV(large) }()
		synctest.Wait()
		exclusive.releaseMemory()
		if err := <-done; err != nil {
			t.Errorf("after its wait: %v", err)
		}
	})
}
