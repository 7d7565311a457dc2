package remote

import (
	"context"
	"encoding/json/v2"
	"errors"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/platform/jsonopt"
)

func TestRetrySchedule(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		status                 int
		retryAfter, body       string
		attempts               int
		minElapsed, maxElapsed time.Duration
		expectedRetryAfter     time.Duration
	}{
		"backs off":        {503, "", "", 4, 2625 * time.Millisecond, 3500 * time.Millisecond, 0},
		"seconds":          {429, "7", "", 4, 21 * s, 21 * s, 7 * s},
		"a date":           {429, "Sat, 01 Jan 2000 00:00:30 GMT", "", 4, 30 * s, 30 * s, 0},
		"Gemini's body":    {429, "", `{"error":{"details":[{"retryDelay": "9s"}]}}`, 4, 27 * s, 27 * s, 9 * s},
		"too long to wait": {429, "3600", "", 1, 0, 0, time.Hour},
		"no credit":        {429, "", `{"error":{"code":"insufficient_quota"}}`, 1, 0, 0, 0},
		"bad request":      {400, "", "", 1, 0, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				attempts, start := 0, time.Now()
				_, err := Endpoint{}.NewModel("m", func(context.Context, *Call) (Result, error) {
					attempts++
					r := ParseAPIError(c.status, []byte(c.body))
					r.retryAfter = parseRetryAfter(http.Header{"Retry-After": {c.retryAfter}}, []byte(c.body))
					return Result{}, r
				}).Generate(t.Context(), llm.Request{}, nil)
				f, ok := errors.AsType[*apperr.Error](err)
				if elapsed := time.Since(start); !ok || f.RetryAfter != c.expectedRetryAfter || attempts != c.attempts ||
					elapsed < c.minElapsed || elapsed > c.maxElapsed {
					t.Errorf("%d attempts in %s: %#v", attempts, elapsed, err)
				}
			})
		})
	}
}

func TestToolSchema(t *testing.T) {
	const empty = `{"properties":{},"type":"object"}`
	for raw, expected := range map[string]string{
		``:                  empty,
		`{"type":"object"}`: empty,
		`{"properties":{"items":{"type":"array"}}}`: `{"properties":{"items":{"items":{},"type":"array"}},"type":"object"}`,
		`{"oneOf":[{"properties":{"a":{"const":1}},"required":["a"]},{"properties":{"a":{"const":2}}}]}`: `{"properties":` +
			`{"a":{"anyOf":[{"const":1},{"const":2}]}},"type":"object"}`,
		`{"$ref":"#/$defs/x","$defs":{"x":{"$ref":"#/$defs/x","properties":{"a":{}},"required":["a"]}}}`: `{"$defs":{"x":` +
			`{"$ref":"#/$defs/x","properties":{"a":{}},"required":["a"]}},"properties":{"a":{}},"required":["a"],"type":"object"}`,
	} {
		if actual, _ := json.Marshal(NormalizeToolSchema([]byte(raw)), jsonopt.Stable); string(actual) != expected {
			t.Errorf("%s\n     got %s\nexpected %s", raw, actual, expected)
		}
	}
}

// FuzzToolSchema verifies that any schema, even one with cyclic references, normalizes to a finite one.
func FuzzToolSchema(f *testing.F) {
	f.Add(`{"allOf":[{"$ref":"#/properties/a"}],"properties":{"a":{"properties":{"b":{"type":["array"]}}}}}`)
	f.Add(`{"$ref":"#/properties","properties":{"properties":{"x":{}}},"anyOf":[{"$ref":"#/missing/step"}]}`)
	f.Fuzz(func(t *testing.T, raw string) {
		s := NormalizeToolSchema([]byte(raw))
		if _, err := json.Marshal(s, jsonopt.Stable); err != nil || s["type"] != "object" || s["properties"] == nil {
			t.Error(s, err)
		}
	})
}

func TestNormalizationKeepsPrefixAndDoesNotMutateInput(t *testing.T) {
	call := llm.Message{Role: llm.RoleAssistant, Calls: []llm.ToolCall{{ID: "f:0", Name: "f"}}}
	result := llm.Message{Role: llm.RoleTool, Results: []llm.ToolResult{{CallID: "f:0"}}}
	history := []llm.Message{{Role: llm.RoleUser, Text: "a"}, call, result, call, result}
	ids := func(n int) (ids []string) {
		c := &Call{Messages: history[:n], Tools: []llm.Tool{{Name: "f"}}}
		c.Messages = c.normalizeMessages("p")
		c.NormalizeCallIDs()
		for _, m := range c.Messages {
			for _, call := range m.Calls {
				ids = append(ids, call.ID)
			}
		}
		return ids
	}
	if short, long := ids(3), ids(5); !slices.Equal(short, long[:1]) || long[0] == long[1] {
		t.Error(short, long)
	}
	if call.Calls[0].ID != "f:0" || result.Results[0].CallID != "f:0" {
		t.Error("the caller's messages changed")
	}
}
