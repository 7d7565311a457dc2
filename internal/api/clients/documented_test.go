package clients

import (
	"mime"
	"strconv"
	"testing"

	"roost/internal/api/httpx/apitest"
)

// These replies are written by net/http and the MCP SDK, so they don't have the envelope that "default" describes.
func TestLibraryGeneratedResponsesAreDocumented(t *testing.T) {
	f := newFixture(t)
	var doc struct {
		Paths map[string]map[string]struct {
			Responses map[string]struct{ Content map[string]any }
		}
	}
	f.Do("GET /openapi.json", "").Expect(200).Decode(&doc)
	expectDocumented := func(method, path string, r apitest.Reply) {
		t.Helper()
		response, isListed := doc.Paths["/v1/ws/{ws}"+path][method].Responses[strconv.Itoa(r.Status)]
		mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		if !isListed || (r.Body != "" && response.Content[mediaType] == nil) {
			t.Errorf("%s %s does not document %d %s", method, path, r.Status, mediaType)
		}
	}

	f.Do("PUT "+workspacePath+"/files/short", "a").Expect(201)
	expectDocumented("get", "/files/{path}", f.WithHeader("Range", "bytes=9-").Do("GET "+workspacePath+"/files/short", "").Expect(416))

	const post, notification = "POST " + workspacePath + "/mcp", `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	client := f.WithHeader("Content-Type", "application/json").WithHeader("Accept", "application/json, text/event-stream")
	expectDocumented("post", "/mcp", client.Do(post, notification).Expect(202))
	expectDocumented("post", "/mcp", client.Do(post, "{}").Expect(400))
	expectDocumented("post", "/mcp", f.Do(post, notification).Expect(415))
}
