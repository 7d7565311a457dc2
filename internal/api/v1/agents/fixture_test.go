package agents_test

import (
	"net/http"
	"testing"

	"roost/internal/server/servertest"
)

type object = servertest.Object

const workspacePath = "/v1/ws/team"

// fixture is a server with the workspace "team".
type fixture struct {
	*servertest.Server
	t *testing.T
}

func newFixture(t *testing.T, options ...servertest.Option) fixture {
	t.Parallel()
	f := fixture{servertest.Start(t, options...), t}
	f.NewWorkspace("team")
	return f
}

// newAgentFixture is newFixture with the registered agent "desk".
func newAgentFixture(t *testing.T, options ...servertest.Option) fixture {
	f := newFixture(t, options...)
	f.registerAgent("desk")
	return f
}

func (f fixture) registerAgent(slug string) {
	f.t.Helper()
	f.Do("POST "+workspacePath+"/agents", servertest.JSON(object{"path": slug, "slug": slug})).Expect(http.StatusCreated)
}

func (f fixture) writeOnDisk(name, content string) {
	f.t.Helper()
	f.WriteOnDisk("team", name, content)
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T comparable](t *testing.T, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("got %+v, expected %+v", actual, expected)
	}
}
