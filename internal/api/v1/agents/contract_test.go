//go:build services

package agents_test

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"roost/internal/api/httpx/apitest"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/jsonopt"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

// operation is one entry of the published contract.
type operation struct {
	Method, Path, Scope       string
	Request, Response, Errors *jsonschema.Schema
	Idempotent                bool

	succeeded bool
}

// contractFixture validates requests and responses against their operations. TestContract fails if an operation never
// succeeded.
type contractFixture struct {
	personalFixture
	operations map[string]*operation // by method and path
}

const workspacePathTemplate = "/v1/ws/{workspaceSlug}"

var pathParamPattern = regexp.MustCompile(`\{[\w-]+\}`)

func TestContract(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(os.Getenv("ROOST_REFERENCE_DIR"), "spec", "folder-agents.operations.json"))
	if err != nil {
		t.Fatalf("ROOST_REFERENCE_DIR: %v", err)
	}
	var operations []*operation
	requireNoError(t, json.Unmarshal(data, &operations, jsonopt.Lenient))
	withModel := servertest.WithModel(llmtest.New(t, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "Hello."} }))
	withCampaign := func(c *server.Settings) { c.Market.CampaignAgents = []string{"Retired"} }
	c := contractFixture{newPersonalFixture(t, withModel, withCampaign), map[string]*operation{}}
	for _, op := range operations {
		c.operations[op.Method+" "+normalizePath(op.Path)] = op
	}

	for _, scenario := range []func(contractFixture){runRegistrationScenario, runOnboardingScenario, runMarketplaceScenario} {
		scenario(c)
	}

	for _, route := range c.Roost().API.Routes() {
		if op := c.operations[route.Method+" "+normalizePath(route.Path)]; op != nil {
			assertEqual(t, string(route.Access.Scope()), op.Scope)
		}
	}
	assertEqual(t, len(operations), 19)
	for _, op := range operations {
		if !op.succeeded {
			t.Errorf("no scenario covers %s %s", op.Method, op.Path)
		}
	}
}

func normalizePath(path string) string { return pathParamPattern.ReplaceAllString(path, "{}") }

// callOperation sends a request such as "PATCH /agents/{hr}", with parameters in braces, and validates the response against
// the contract. A successful idempotent operation is repeated, and must return the same response.
func (c contractFixture) callOperation(request string, body object, status int) apitest.Reply {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	op := c.operations[method+" "+normalizePath(workspacePathTemplate+path)]
	if op == nil {
		c.t.Fatalf("%s is not in the contract", request)
	}
	var text string
	if body != nil {
		text = servertest.JSON(body)
	}
	request = method + " /v1/ws/" + c.Workspace + strings.NewReplacer("{", "", "}", "").Replace(path)
	reply := c.Do(request, text).Expect(status)
	if status >= 400 {
		if op.Errors != nil && !strings.Contains(reply.Body, `"message"`) { // a typed error has no message
			c.validateSchema(op.Errors, reply.Body)
		} else {
			reply.Expect(status, `"error":"`, `"message":"`)
		}
		return reply
	}
	op.succeeded = true
	if op.Request != nil {
		c.validateSchema(op.Request, text)
	}
	c.validateSchema(op.Response, reply.Body)
	if op.Idempotent {
		c.AdvanceClock(time.Second)
		assertEqual(c.t, c.Do(request, text).Expect(status).Body, reply.Body)
	}
	return reply
}

func (c contractFixture) validateSchema(schema *jsonschema.Schema, text string) {
	c.t.Helper()
	resolved, err := schema.Resolve(nil)
	requireNoError(c.t, err)
	var value any
	requireNoError(c.t, json.Unmarshal([]byte(text), &value, jsonopt.Lenient))
	if err := resolved.Validate(value); err != nil {
		c.t.Errorf("%s: %v", text, err)
	}
}

func runRegistrationScenario(c contractFixture) {
	c.callOperation("GET /agents", nil, 200)
	c.callOperation("POST /agents", object{"path": "bare", "slug": "bare", "apps": []any{}}, 201)
	c.callOperation("POST /agents", object{"path": "bare", "slug": "bare", "apps": []any{object{
		"path": "bare/site", "slug": "site", "command": "serve", "apiScopes": []any{"agents"},
		"installCommand": "build", "port": 8080, "name": "Site", "icon": "icon.png",
	}}}, 200)
	c.callOperation("POST /agents", object{"path": "hr", "slug": "hr", "name": strings.Repeat("🪺", 32), "icon": "i.png"}, 201)
	c.callOperation("POST /agents", object{"path": "hr", "slug": "hr"}, 200)
	c.callOperation("POST /agents", object{"path": "it", "slug": "hr"}, 409)
	c.callOperation("PATCH /agents/root", object{"name": "Robin"}, 200)
	c.callOperation("PATCH /agents/{hr}", object{"name": "People", "icon": "art/i.png"}, 200)
	c.callOperation("PATCH /agents/{hr}", object{"name": nil}, 400)
	c.callOperation("POST /agents/{hr}/disabled", object{"disabled": true}, 200)

	requireNoError(c.t, os.Remove(c.getDrivePath("bare")))
	for _, name := range []string{"<`>", "[draft] " + strings.Repeat("long ", 12)} {
		c.Do("PUT /api/v1/user_agents", servertest.JSON(object{"name": name})).Expect(201)
	}
	c.callOperation("GET /agents", nil, 200).Expect(200, "broken", "disabledAt", "draft long")

	c.callOperation("POST /agents/{hr}/disabled", object{"disabled": false}, 200)
	c.callOperation("DELETE /agents/{hr}", nil, 200)
}
