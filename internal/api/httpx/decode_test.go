package httpx_test

import (
	"bytes"
	"context"
	"net/http"
	"strings"
	"testing"

	"roost/internal/api/httpx"
	"roost/internal/api/httpx/apitest"
	"roost/internal/platform/apperr"
)

type server struct {
	URL     string `json:"url" format:"uri"`
	Timeout int    `json:"timeout,omitempty" default:"30"`
}

type settings struct {
	Name    string   `json:"name" minLength:"1" maxLength:"5"`
	Mode    string   `json:"mode,omitempty" enum:"fast,slow" default:"fast"`
	Count   int8     `json:"count,omitempty"`
	Servers []server `json:"servers" required:"false"`
}

// echoPaths are a typed route and a raw one, which must treat every body alike.
var echoPaths = []string{"/api/v1/typed", "/api/v1/raw"}

func registerEchoRoutes(api *httpx.API) {
	httpx.Register(api, newRoute("POST /api/v1/typed"), echoSettings)
	httpx.RegisterRaw(api, newRoute("POST /api/v1/raw"), nil, func(w http.ResponseWriter, r *http.Request) error {
		var s settings
		if err := api.Decode(r.Body, &s); err != nil {
			return err
		}
		return httpx.WriteJSON(w, http.StatusOK, s)
	})
}

func echoSettings(_ context.Context, in *struct{ Body settings }) (*httpx.Reply[settings], error) {
	return &httpx.Reply[settings]{Body: in.Body}, nil
}

const defaultBody = `{"name":"a","mode":"fast","servers":[]}`

var bodyCases = []struct {
	body     string
	status   int
	expected string
}{
	{`{"name":"a"}`, 200, defaultBody},
	{"\uFEFF" + `{"name":"a","unknown":1,"mode":null}`, 200, defaultBody},
	{`{"name":"a","NAME":"b"}`, 200, defaultBody},
	{`{"name":"a","note":"\\u0000"}`, 200, defaultBody},
	{`{"name":"a","servers":[{"url":"http://a"}]}`, 200, `[{"url":"http://a","timeout":30}]`},
	{`{}`, 400, `{"error":"Field 'name' is required."}`},
	{`{"NAME":"a"}`, 400, `{"error":"Field 'name' is required."}`},
	{`{"name":"a","servers":[{}]}`, 400, `{"error":"Field 'servers[0].url' is required."}`},
	{`{"name":""}`, 400, `Field 'name' must not be empty.`},
	{`{"name":null}`, 400, `Field 'name' is invalid: expected string.`},
	{`{"name":"SECRET"}`, 400, `Field 'name' is invalid: expected length <= 5.`},
	{`{"name":"a","mode":"SECRET"}`, 400, `fast, slow`},
	{`{"name":"a","servers":[{"url":"http://a:SECRET"}]}`, 400, `Field 'servers[0].url' is invalid`},
	{`{"name":"a","count":1e1}`, 400, `Field 'count' has the wrong type or is out of range.`},
	{`{"name":"a","name":"SECRET"}`, 400, `Field 'name' is given twice.`},
	{`{"name":"a","servers":[{"url":"SECRET\u0000"}]}`, 400, `Field 'servers[0].url' must not contain NUL.`},
	{`{"name":SECRET}`, 400, `Invalid JSON at byte 8.`},
	{`{"name":"a"} SECRET`, 400, `Invalid JSON`},
	{"{\"name\":\"\xff\"}", 400, `Invalid JSON`},
	{`["SECRET"]`, 400, `The JSON is invalid: expected object.`},
	{`null`, 400, `The JSON is invalid: expected object.`},
	{``, 400, `Expected JSON, but it is empty.`},
	{`{"name":"a"}` + strings.Repeat(" ", 88), 200, defaultBody},
	{`{"name":"a"}` + strings.Repeat(" ", 89), 413, `100 bytes, the limit set by ROOST_MAX_JSON_BYTES`},
}

func TestBodyValidation(t *testing.T) {
	f := newFixture(t, httpx.Config{MaxJSONBytes: 100})
	registerEchoRoutes(f.api)
	curl := f.user.WithHeader("Content-Type", "application/x-www-form-urlencoded")
	for _, client := range []apitest.Client{f.user, curl} {
		for _, path := range echoPaths {
			for _, c := range bodyCases {
				client.Do("POST "+path, c.body).Expect(c.status, c.expected).ExpectAbsent("SECRET").ExpectAbsent("$schema")
			}
		}
	}
}

func TestDefaultSizeLimits(t *testing.T) {
	f := newFixture(t, httpx.Config{})
	registerEchoRoutes(f.api)
	httpx.Register(f.api, httpx.Route{Method: "POST", Path: "/v1/public", Access: httpx.Public}, echoSettings)
	padBody := func(size int) string { return defaultBody + strings.Repeat(" ", size-len(defaultBody)) }

	f.user.Do("POST /api/v1/typed", padBody(4<<20)).Expect(200)
	f.user.Do("POST /api/v1/typed", padBody(4<<20+1)).Expect(413, "ROOST_MAX_JSON_BYTES")
	f.anonymous.Do("POST /v1/public", padBody(64<<10)).Expect(200)
	f.anonymous.Do("POST /v1/public", padBody(64<<10+1)).Expect(413, "before signing in")
}

func TestParameterValidation(t *testing.T) {
	f := newFixture(t, httpx.Config{})
	type query struct {
		ID    int    `path:"id"`
		Q     string `query:"q" required:"true"`
		Limit int    `query:"limit" maximum:"9"`
	}
	httpx.Register(f.api, newRoute("GET /v1/things/{id}"), func(context.Context, *query) (*struct{}, error) { return nil, nil })

	f.user.Do("GET /v1/things/1?q=a", "").Expect(204)
	f.user.Do("GET /v1/things/1", "").Expect(400, `{"error":"invalid_request","message":"Parameter 'q' is required."}`)
	f.user.Do("GET /v1/things/SECRET?q=a", "").Expect(400, "Parameter 'id' is invalid").ExpectAbsent("SECRET")
	f.user.Do("GET /v1/things/1?q=a&limit=10", "").Expect(400, "Parameter 'limit' is invalid: expected number <= 9.")
}

func FuzzDecode(f *testing.F) {
	for _, c := range bodyCases {
		f.Add([]byte(c.body))
	}
	api, err := httpx.New(httpx.Config{}, nil)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var s settings
		if err := api.Decode(bytes.NewReader(data), &s); err != nil {
			if apperr.KindOf(err) != apperr.Invalid {
				t.Fatalf("bad input became an internal error: %v", err)
			}
		} else if n := len([]rune(s.Name)); n < 1 || n > 5 || strings.Contains(s.Name, "\x00") {
			t.Fatalf("the name %q passed validation", s.Name)
		}
	})
}
