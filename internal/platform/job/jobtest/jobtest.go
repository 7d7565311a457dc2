// Package jobtest runs background work in tests that have no server.
package jobtest

import (
	"errors"
	"log/slog"
	"testing"

	"roost/internal/platform/db"
	"roost/internal/platform/job"
)

// NewGroup returns a Group that logs to the test's output and stops when the test ends.
func NewGroup(t testing.TB) *job.Group {
	group := job.NewGroup(slog.New(slog.NewTextHandler(t.Output(), nil)))
	t.Cleanup(group.Stop)
	return group
}

// RunDue synchronously runs each item of kinds that is due. The kinds must have no GroupLimit.
func RunDue(t testing.TB, database *db.DB, kinds ...job.Kind) (err error) {
	for _, kind := range kinds {
		var args []any
		if kind.GetArgs != nil {
			args = kind.GetArgs()
		}
		keys, queryErr := db.Collect(t.Context(), database, db.ScanValue[string], kind.Query, args...)
		err = errors.Join(err, queryErr)
		for _, key := range keys {
			err = errors.Join(err, kind.Run(t.Context(), key))
		}
	}
	return err
}
