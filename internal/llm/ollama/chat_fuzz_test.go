package ollama

import (
	"encoding/json/jsontext"
	"strings"
	"testing"

	"roost/internal/llm/remote"
)

func FuzzReadStream(f *testing.F) {
	f.Add(`{"message":{"content":"a","thinking":"b","tool_calls":[{"function":{"name":"f","arguments":null}}]}}` + "\n" + `{"done":true}`)
	f.Add(`{"error":"failed"}`)
	f.Add("<html>")
	f.Fuzz(func(t *testing.T, stream string) {
		result, err := readStream(strings.NewReader(stream), &remote.Call{})
		if err == nil && result.Native != nil && !jsontext.Value(result.Native).IsValid() {
			t.Errorf("invalid native message %q", result.Native)
		}
	})
}
