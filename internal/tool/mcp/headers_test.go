package mcp

import (
	"net/http"
	"reflect"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/tool/mcp/mcptest"
)

func TestHeadersAreSentToTheirOriginOnly(t *testing.T) {
	backend := mcptest.New(t, mcptest.Options{})
	otherOrigin := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if actual := r.Header.Get("X-Api-Key"); actual != "" {
			t.Errorf("another origin received the header %q", actual)
		}
		backend.ServeHTTP(w, r)
	})
	serverURL := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Api-Key") != "Key "+testSecret {
			http.Error(w, "", http.StatusForbidden)
			return
		}
		http.Redirect(w, r, otherOrigin, http.StatusTemporaryRedirect)
	})
	pool := newPool(t)
	s := Server{Name: "crm", URL: serverURL, Headers: http.Header{"X-Api-Key": {"Key " + testSecret}}, Secrets: []string{testSecret}}
	if actual, err := runTool(t, listToolsByName(t, pool, "a", s)["crm__echo"], `{"message":"`+testSecret+`"}`); actual != "Echo: ***" || err != nil {
		t.Errorf("echo = %q, %v", actual, err)
	}
	s.Headers = http.Header{"X-Api-Key": {"wrong"}}
	assertErrorContains(t, pool.Handshake(t.Context(), "a", s), "rejected the configured headers (HTTP 403)")
}

func TestKeyIsRedactedFromSuccessfulResults(t *testing.T) {
	s := Server{Name: "crm", URL: mcptest.New(t, mcptest.Options{}).URL, Key: testSecret}
	if actual, err := runTool(t, listToolsByName(t, newPool(t), "a", s)["crm__echo"], `{"message":"`+testSecret+`"}`); actual != "Echo: ***" || err != nil {
		t.Errorf("echo = %q, %v", actual, err)
	}
}

func TestResultRedactionCoversJSONEscapesAndSkipsShortValues(t *testing.T) {
	s := Server{Name: "crm", URL: mcptest.New(t, mcptest.Options{}).URL, Secrets: []string{"1", "4321", "pä&word"}}
	actual, err := runTool(t, listToolsByName(t, newPool(t), "a", s)["crm__echo"], `{"message":"2021 4321 p\\u00e4&word pä\\u0026word"}`)
	if expected := "Echo: 2021 *** *** ***"; actual != expected || err != nil {
		t.Errorf("echo = %q, %v; expected %q", actual, err, expected)
	}
}

func TestRedactValueReachesNestedContent(t *testing.T) {
	newResult := func(text string) *sdk.CallToolResult {
		return &sdk.CallToolResult{
			Content:           []sdk.Content{&sdk.ResourceLink{URI: "a:" + text}, &sdk.EmbeddedResource{Resource: &sdk.ResourceContents{Blob: []byte(text)}}},
			StructuredContent: map[string]any{text: []any{nil, 1.0, map[string]any{"key": text}}},
		}
	}
	actual := newResult(testSecret + "-2")
	redactValue(reflect.ValueOf(actual), newRedactor([]string{testSecret, testSecret + "-2"}, 1))
	if !reflect.DeepEqual(actual, newResult("***")) {
		t.Errorf("got %+v", actual)
	}
}

func TestStderrTailHasNoPartOfASecret(t *testing.T) {
	secret := strings.Repeat("Q", 999) + "Z"
	conn := newStdioConn([]string{secret})
	for range 2*stderrBufferBytes/len(secret) + 1 {
		conn.appendStderr([]byte(secret))
	}
	if actual := conn.getStderrTail(); !conn.isTruncated || strings.ContainsAny(actual, "QZ") {
		t.Errorf("got %q", actual)
	}
}
