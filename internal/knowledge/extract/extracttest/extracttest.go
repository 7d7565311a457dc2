// Package extracttest provides an extractor and document fixtures for tests.
package extracttest

import (
	"testing"

	"roost/internal/knowledge/extract"
)

// New returns an extractor with the default limits, closed when the test ends. It keeps the compiled PDF engine in
// the user's cache directory, so only the first run compiles it. TestMain must call extract.ServeIfChild first.
func New(t testing.TB) *extract.Extractor {
	e := extract.New(extract.Config{})
	t.Cleanup(e.Close)
	return e
}
