package httpx_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
)

// User has the same name as account.User.
type User struct{ Nickname string }

func TestOpenAPI(t *testing.T) {
	f := newFixture(t, httpx.Config{Version: "1.2.3"})
	registerEchoRoutes(f.api)
	noop := func(http.ResponseWriter, *http.Request) error { return nil }
	httpx.RegisterRaw(f.api, newRoute("GET /v1/files/{path...}"), nil, noop)
	registerHandler(f.api, newRoute("GET /v1/ours"), func(context.Context) (User, error) { return User{}, nil })
	registerHandler(f.api, newRoute("GET /v1/theirs"), func(context.Context) (account.User, error) { return account.User{}, nil })
	hidden := httpx.Route{Method: "GET", Path: "/v1/unlisted", Access: httpx.SignedIn, Hidden: true}
	registerHandler(f.api, hidden, getPrincipalID)
	f.user.Do("GET /v1/unlisted", "").Expect(200)

	var doc struct {
		Paths map[string]map[string]struct {
			Security   []any
			Parameters []struct{ Name, In string }
			Responses  map[string]struct {
				Description string
				Content     map[string]struct{ Schema map[string]any }
			}
		}
	}
	f.anonymous.Do("GET /openapi.json", "").Expect(200, `"1.2.3"`, `"AccountUser":`, `"User":`).
		ExpectAbsent("unlisted").ExpectAbsent("$schema").ExpectAbsent("422").ExpectAbsent("ErrorModel").ExpectAbsent("problem+json").Decode(&doc)

	for _, r := range f.api.Routes() {
		if r.Hidden {
			continue
		}
		op := doc.Paths[strings.ReplaceAll(r.Path, "...", "")][strings.ToLower(r.Method)]
		envelope := "#/components/schemas/CodedError"
		if strings.HasPrefix(r.Path, "/api/v1/") {
			envelope = "#/components/schemas/SentenceError"
		}
		for _, status := range []string{"400", "500", "default"} {
			if actual := op.Responses[status].Content["application/json"].Schema["$ref"]; actual != envelope {
				t.Errorf("%s: %s is %v, expected %s", r.Path, status, actual, envelope)
			}
		}
		if op.Responses["200"].Description == "" || (len(op.Security) == 0) != (r.Access == httpx.Public) {
			t.Errorf("%s is described as %+v", r.Path, op)
		}
	}
	if actual := doc.Paths["/v1/files/{path}"]["get"].Parameters; len(actual) != 1 || actual[0].Name != "path" {
		t.Errorf("a raw route's parameters are %+v", actual)
	}
}
