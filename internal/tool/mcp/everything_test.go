//go:build services

package mcp

import (
	"regexp"
	"strings"
	"testing"

	"roost/internal/tool/mcp/mcptest"
)

func TestReferenceServer(t *testing.T) {
	pool, s := newPool(t), Server{Name: "ref", URL: mcptest.StartReferenceServer(t)}
	if err := pool.Handshake(t.Context(), "a", s); err != nil {
		t.Fatal(err)
	}
	tools := listToolsByName(t, pool, "a", s)
	for _, c := range []struct{ tool, args, expected string }{
		{"echo", `{"message":"héllo"}`, "Echo: héllo"},
		{"get-sum", `{"a":2,"b":40}`, "42"},
		{"get-tiny-image", `{}`, "[Image, image/png, "},
		{"get-structured-content", `{"location":"Chicago"}`, `"temperature"`},
		{"get-resource-links", `{"count":1}`, "[Link to "},
		{"get-resource-reference", `{"resourceType":"Text","resourceId":1}`, "[Resource demo://"},
		{"trigger-long-running-operation", `{"duration":0.1,"steps":2}`, "completed"},
	} {
		if actual, err := runTool(t, tools["ref__"+c.tool], c.args); err != nil || !strings.Contains(actual, c.expected) {
			t.Errorf("%s = %q, %v; expected %q", c.tool, actual, err, c.expected)
		}
	}
	_, err := runTool(t, tools["ref__get-sum"], `{"a":"two"}`)
	assertErrorContains(t, err, "get-sum")

	if result, err := tools["ref__get-tiny-image"].Run(t.Context(), []byte(`{}`)); err != nil || len(result.Images) != 1 {
		t.Errorf("get-tiny-image returned %d images, %v", len(result.Images), err)
	}
	if offer := pool.OpenCatalog(t.Context(), Scope{Owner: "a"}, []Server{s}).BuildOffer(noLimits); !strings.Contains(offer.Prompt, "\n> # Everything Server") {
		t.Errorf("the prompt is %q", offer.Prompt)
	}
	output, _ := runTool(t, tools["ref__get-resource-links"], `{"count":2}`)
	links := regexp.MustCompile(`demo://[^\]]+`).FindAllString(output, -1)
	if len(links) != 2 {
		t.Fatalf("got %q", output)
	}
	for _, uri := range links { // one is text, and the other a blob of text
		if actual, err := runTool(t, tools["read_mcp_resource"], `{"uri":"`+uri+`"}`); err != nil || !strings.Contains(actual, "created at") {
			t.Errorf("%s = %q, %v", uri, actual, err)
		}
	}
	_, err = runTool(t, tools["read_mcp_resource"], `{"uri":"demo://missing"}`)
	assertErrorContains(t, err, "not found")
}
