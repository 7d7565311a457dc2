package llm_test

import (
	"encoding/json/jsontext"
	"reflect"
	"strings"
	"testing"

	"roost/internal/llm"
	"roost/internal/platform/apperr"
)

func TestOptionSynonyms(t *testing.T) {
	actual, err := llm.ParseOptions(map[string]any{
		"temperature": 0, "topP": jsontext.Value("0.5"), "max_output_tokens": 2e6, "stop_sequences": "END",
		"thinkingLevel": "LOW", "seed": nil, "model": "other",
	})
	expected := llm.Options{
		Temperature: new(0.0), TopP: new(0.5), MaxTokens: new(int64(2e6)), Stop: []string{"END"}, ReasoningEffort: "low",
	}
	if err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %+v, %v", actual, err)
	}
}

func TestInvalidOptionErrorNamesOption(t *testing.T) {
	for name, value := range map[string]any{
		"temperature": "0.2", "top_p": 1.5, "topK": 2.5, "max_tokens": 0, "seed": 1e12, "stop": []any{"a", 1},
		"stop_sequences": "", "reasoning_effort": "lots", "thinking_budget": true,
	} {
		err := llm.CheckOptions(map[string]any{name: value})
		if apperr.KindOf(err) != apperr.Invalid || !strings.Contains(err.Error(), `"`+name+`"`) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
