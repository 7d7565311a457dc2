package mcp

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/tool/mcp/mcptest"
)

func TestBinaryContent(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\n...."
	newBlob := func(uri, mediaType, data string) sdk.Content {
		return &sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: uri, MIMEType: mediaType, Blob: []byte(data)}}
	}
	catalog := &Catalog{scope: Scope{SaveFile: func(_ context.Context, name string, data []byte) (string, error) {
		if len(data) > 1<<20 {
			return "", errors.New("quota exceeded")
		}
		return "/work/" + name, nil
	}}}
	for _, c := range []struct {
		content               sdk.Content
		expectedPattern       string
		imageCount, fileCount int
	}{
		{&sdk.ImageContent{MIMEType: "image/jpeg", Data: []byte(png)}, `as /work/image-\w{12}\.png\]$`, 1, 1},
		{&sdk.ImageContent{MIMEType: "image/png", Data: []byte("junk")}, `: not shown\]$`, 0, 1},
		{&sdk.ImageContent{MIMEType: "image/png", Data: []byte(png + strings.Repeat(".", 4<<20))}, `not saved \(quota exceeded\): not shown`, 0, 0},
		{newBlob("db://a/rows", "application/octet-stream", "é,1"), "^.Resource db://a/rows.\né,1$", 0, 0},
		{newBlob("db://a/Q1 report.pdf", "application/pdf", "%PDF-1.4"), `/work/Q1_report-\w{12}\.pdf: not shown`, 0, 1},
		{newBlob("db://a/..", "", "\x00"), `/work/\w+-\w{12}\.bin: not shown`, 0, 1},
	} {
		builder := resultBuilder{catalog: catalog}
		builder.addToolReply(t.Context(), &sdk.CallToolResult{Content: []sdk.Content{c.content}})
		result := builder.buildResult()
		if !regexp.MustCompile(c.expectedPattern).MatchString(result.Output) || len(result.Images) != c.imageCount || len(result.Files) != c.fileCount {
			t.Errorf("got %q, %d images and %d files; expected %q", result.Output, len(result.Images), len(result.Files), c.expectedPattern)
		}
	}
}

func TestIsRepeatedInText(t *testing.T) {
	for _, c := range []struct {
		structured string
		texts      []string
		expected   bool
	}{
		{`{"a":1,"b":2}`, []string{"Done.", `{"b": 2, "a": 1}`}, true},
		{`{"result":"text"}`, []string{"text"}, true},
		{`{"result":"7"}`, []string{"7"}, true},
		{`{"result":[{"a":1},{"a":2}]}`, []string{`{"a":1}`, `{"a":2}`}, true},
		{`{"count":2,"rows":[1,2]}`, []string{"2"}, false},
		{`{"a":1}`, nil, false},
	} {
		if isRepeatedInText([]byte(c.structured), c.texts) != c.expected {
			t.Errorf("wrong result for %+v", c)
		}
	}
}

func TestResourceIsReadFromItsOwnServer(t *testing.T) {
	newServer := func(name string) Server {
		return Server{Name: name, URL: mcptest.New(t, mcptest.Options{Setup: func(server *sdk.Server) {
			server.AddResource(&sdk.Resource{Name: "doc", URI: "doc://1"}, func(context.Context, *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
				return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: "doc://1", Text: "from " + name}}}, nil
			})
			addTool(server, "link", func(context.Context) *sdk.CallToolResult {
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.ResourceLink{Name: "doc", URI: "doc://1"}}}
			})
		}}).URL}
	}
	first, second := newServer("first"), newServer("second")
	second.IncludeTools = []string{"link"}
	tools := listToolsByName(t, newPool(t), "a", first, second)
	read := tools["read_mcp_resource"]
	assertRead := func(args, expected string, needsApproval bool) {
		t.Helper()
		question := read.Approval([]byte(args))
		if actual, err := runTool(t, read, args); err != nil || !strings.HasSuffix(actual, expected) || (question != "") != needsApproval {
			t.Errorf("%s = %q, %v, with the question %q", args, actual, err, question)
		}
	}
	_, err := runTool(t, read, `{"uri":"doc://1"}`)
	assertErrorContains(t, err, `set "server"`)
	assertRead(`{"uri":"doc://1","server":"first"}`, "from first", false)
	assertRead(`{"uri":"doc://1","server":"second"}`, "from second", true)
	if _, err := runTool(t, tools["second__link"], `{}`); err != nil {
		t.Fatal(err)
	}
	assertRead(`{"uri":"doc://1"}`, "from second", false)
	_, err = runTool(t, read, `{"uri":"doc://2","server":"first"}`)
	assertErrorContains(t, err, "not found")
}
