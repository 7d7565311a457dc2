package admin_test

import "testing"

func TestIfNoneMatchNeverReplacesBudgetLimitOrPrice(t *testing.T) {
	s, _ := startServer(t)
	s.NewUser("ada@example.com")
	createOnly := s.WithHeader("If-None-Match", "*")
	createOnly.Do("PUT /v1/admin/caps", `{"kind":"person","name":"ada@example.com","cost":20}`).Expect(204)
	createOnly.Do("PUT /v1/admin/caps", `{"kind":"person","name":"Ada@example.com","tokens":777}`).Expect(412, "already has a cap")
	createOnly.Do("PUT /v1/admin/prices", `{"model":"openai/m","input":3,"cached":1,"output":9}`).Expect(204)
	createOnly.Do("PUT /v1/admin/prices", `{"model":"openai/m","input":777,"cached":0,"output":0}`).Expect(412, "already has a price")
	s.Do("GET /v1/admin/budgets", "").Expect(200, `"cost":20`, `"input":3`).ExpectAbsent("777")
}
