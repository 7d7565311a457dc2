package definition_test

import (
	"testing"

	"roost/internal/agent/definition"
)

func TestApproveToolInText(t *testing.T) {
	for input, expected := range map[string]string{
		"\uFEFF" + `{"mcpServers":{"a/{":{"url":"http://x"}}}`:                   `{"mcpServers":{"a/{":{"approvedTools": ["t"],"url":"http://x"}}}`,
		`{"mcpServers":{"a/{":{"url":"http://x","approvedTools" : null}},"z":1}`: `{"mcpServers":{"a/{":{"url":"http://x","approvedTools" : ["t"]}},"z":1}`,
		`{"mcpServers":{"a/{":{"approvedTools":[ "]" ],"url":"http://x"}}}`:      `{"mcpServers":{"a/{":{"approvedTools":["]", "t"],"url":"http://x"}}}`,
		`{"mcpServers":{"a/{":{"approvedTools":["t"],"url":"http://x"}}}`:        `{"mcpServers":{"a/{":{"approvedTools":["t"],"url":"http://x"}}}`,
		`{"mcpServers":{"other":{"url":"http://x"}}}`:                            "",
		`{"mcpServers":`: "",
	} {
		output, err := definition.ApproveToolInText([]byte(input), "a/{", "t")
		if string(output) != expected || (err != nil) != (expected == "") {
			t.Errorf("%s: got %s and error %v, expected %s", input, output, err, expected)
		}
	}
}
