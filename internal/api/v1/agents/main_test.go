package agents_test

import (
	"testing"

	"roost/internal/knowledge/extract"
)

func TestMain(m *testing.M) {
	extract.ServeIfChild()
	m.Run()
}
