package memories_test

import (
	"strings"
	"testing"
	"time"

	"roost/internal/memory/memorytest"
	"roost/internal/tool/memories"
)

func TestTools(t *testing.T) {
	s := memorytest.Open(t)
	scope := s.NewScope("ada")
	scope.Editor = true
	session := s.InsertSession(scope, time.Date(2020, 5, 8, 23, 0, 0, 0, time.UTC), "I drink tea")
	tools := memories.NewTools(s.Store, scope, memories.Turn{SessionID: session})
	const remember, forget, search = 0, 1, 2
	callTool := func(toolIndex int, args, expected string) string {
		t.Helper()
		result, err := tools[toolIndex].Run(t.Context(), []byte(args))
		if err != nil {
			result.Output = err.Error()
		}
		if !strings.Contains(result.Output, expected) {
			t.Errorf("%s %s returned %q, expected %q", tools[toolIndex].Name, args, result.Output, expected)
		}
		return result.Output
	}
	id := strings.Trim(strings.Fields(callTool(remember, `{"content":"Plays chess"}`, "mem_"))[2], ".")
	callTool(remember, `{"content":" "}`, "empty")
	callTool(search, `{"query":"chess"}`, id)
	callTool(search, `{"query":"tea","to":"2020-05-08"}`, `2020-05-08 (said by the user): "I drink tea"`)
	callTool(search, `{"query":"tea","from":"2020-05-09"}`, "Nothing")
	callTool(search, `{"query":"tea","from":"May"}`, `"from" must be a date`)
	callTool(forget, `{"id":"`+id+`"}`, "Forgotten")
	callTool(search, `{"query":"chess"}`, "Nothing")

	id, err := s.Publish(t.Context(), scope, "The office is in Oslo")
	if err != nil {
		t.Fatal(err)
	}
	callTool(forget, `{"id":"`+id+`"}`, "whole workspace")
	if scope.Mode = "off"; memories.NewTools(s.Store, scope, memories.Turn{}) != nil {
		t.Error("expected no tools with memory off")
	}
}
