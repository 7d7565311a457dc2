package admin_test

import (
	"net/http"
	"testing"

	"roost/internal/server"
	"roost/internal/server/servertest"
)

func TestContextSizeSettings(t *testing.T) {
	t.Parallel()
	model := startMockModel(t, "one")
	s := servertest.Start(t, servertest.WithModel(model), func(c *server.Settings) { c.Models.ContextSize = 5000 })
	const fromEnvironment, stored = " /v1/admin/providers/openai/context-size", " /v1/admin/providers/local/context-size"
	s.Do(addProviderRequest, buildProviderJSON("local", model.URL, "small")).Expect(http.StatusCreated)
	s.Do("GET"+fromEnvironment, "").Expect(http.StatusOK, `"tokens":5000,"source":"setting","settings":[]`)
	s.Do("GET"+stored, "").Expect(http.StatusOK, `{"model":"small","tokens":0,"settings":[]}`)

	for _, path := range []string{fromEnvironment, stored} {
		s.Do("PUT"+path, `{"tokens":8000}`).Expect(http.StatusOK)
		s.Do("PUT"+path, `{"model":"org/large:latest","tokens":32000}`).Expect(http.StatusOK)
	}
	s.Restart(nil)
	for _, path := range []string{fromEnvironment, stored} {
		s.Do("GET"+path, "").Expect(http.StatusOK,
			`"tokens":8000,"source":"setting","settings":[{"tokens":8000},{"model":"org/large:latest","tokens":32000}]`)
		s.Do("GET"+path+"?model=org/large", "").Expect(http.StatusOK, `"tokens":32000,"source"`)
	}
	s.Do("GET /v1/audit", "").Expect(http.StatusOK, `"contextSize":"32000"`, `"forModel":"org/large:latest"`)

	s.Do("PUT"+fromEnvironment, `{"tokens":0}`).Expect(http.StatusOK)
	s.Do("GET"+fromEnvironment, "").Expect(http.StatusOK, `"tokens":5000,"source"`)
	s.Do("PUT"+stored, `{"tokens":16}`).Expect(http.StatusBadRequest, "from 2048")
	s.NewUser("ada@example.com").Do("PUT"+stored, `{"tokens":8000}`).Expect(http.StatusForbidden)

	s.Do("DELETE /v1/admin/providers/local", "").Expect(http.StatusOK)
	s.Do("PUT"+stored, `{"tokens":8000}`).Expect(http.StatusNotFound)
	s.Do(addProviderRequest, buildProviderJSON("local", model.URL, "small")).Expect(http.StatusCreated)
	s.Do("GET"+stored, "").Expect(http.StatusOK, `"settings":[]`)
}
