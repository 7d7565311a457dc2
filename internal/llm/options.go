package llm

import (
	"encoding/json/v2"
	"maps"
	"math"
	"slices"
	"strings"

	"roost/internal/platform/apperr"
	"roost/internal/platform/jsonopt"
)

// Options is an agent's validated modelOptions. A nil or empty field was not set. Providers read nothing else from
// Request.Options, so no option can replace the model, the prompt or a credential.
type Options struct {
	Temperature, TopP                 *float64
	FrequencyPenalty, PresencePenalty *float64
	MinP, RepetitionPenalty           *float64
	TopK, MaxTokens, Seed             *int64
	ThinkingBudget                    *int64 // in tokens; 0 turns thinking off, and -1 leaves the amount to the model
	ReasoningEffort                   string
	Stop                              []string
}

// IsThinkingOff reports whether o asks the model not to reason.
func (o Options) IsThinkingOff() bool {
	return o.ReasoningEffort == "none" || o.ThinkingBudget != nil && *o.ThinkingBudget == 0
}

// CheckOptions returns an error that names an option with the wrong type or range. Unknown options are ignored.
func CheckOptions(options map[string]any) error {
	_, err := ParseOptions(options)
	return err
}

// ParseOptions parses the known options, in snake_case or camelCase, and ignores the others.
func ParseOptions(options map[string]any) (Options, error) {
	var o Options
	// Sorted, so that the same synonym wins every time.
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if options[name] == nil {
			continue
		}
		if expected, ok := o.setOption(name, options[name]); !ok {
			return Options{}, apperr.Invalid.New("The model option %q must be %s.", name, expected)
		}
	}
	return o, nil
}

// MergeOptions returns base with overrides applied. Synonyms of an option count as the same option.
func MergeOptions(base, overrides map[string]any) (map[string]any, error) {
	if len(overrides) == 0 {
		return base, nil
	}
	merged := map[string]any{}
	for _, options := range []map[string]any{base, overrides} {
		parsed, err := ParseOptions(options)
		if err != nil {
			return nil, err
		}
		var byField map[string]any // each field name is a valid synonym of its option
		convertViaJSON(parsed, &byField)
		for name, value := range byField {
			if value != nil && value != "" {
				merged[name] = value
			}
		}
	}
	return merged, nil
}

// setOption stores option name. If v is invalid, expected describes the valid values.
func (o *Options) setOption(name string, v any) (expected string, ok bool) {
	switch strings.ToLower(strings.ReplaceAll(name, "_", "")) {
	case "temperature":
		return "a number from 0 to 2", setNumber(&o.Temperature, v, 0, 2)
	case "topp":
		return "a number from 0 to 1", setNumber(&o.TopP, v, 0, 1)
	case "minp":
		return "a number from 0 to 1", setNumber(&o.MinP, v, 0, 1)
	case "frequencypenalty":
		return "a number from -2 to 2", setNumber(&o.FrequencyPenalty, v, -2, 2)
	case "presencepenalty":
		return "a number from -2 to 2", setNumber(&o.PresencePenalty, v, -2, 2)
	case "repetitionpenalty", "repeatpenalty":
		return "a number from 0 to 2", setNumber(&o.RepetitionPenalty, v, 0, 2)
	case "topk":
		return "a whole number, 0 or more", setNumber(&o.TopK, v, 0, math.MaxInt32)
	case "maxtokens", "maxoutputtokens", "maxcompletiontokens", "maxnewtokens":
		return "a whole number, 1 or more", setNumber(&o.MaxTokens, v, 1, math.MaxInt32)
	case "seed":
		return "a whole number that fits 32 bits", setNumber(&o.Seed, v, math.MinInt32, math.MaxInt32)
	case "thinkingbudget", "budgettokens":
		return "a whole number, -1 or more", setNumber(&o.ThinkingBudget, v, -1, math.MaxInt32)
	case "reasoningeffort", "effort", "thinkinglevel":
		efforts := []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
		effort, _ := v.(string)
		o.ReasoningEffort = strings.ToLower(effort)
		return "one of " + strings.Join(efforts, ", "), slices.Contains(efforts, o.ReasoningEffort)
	case "stop", "stopsequences":
		if sequence, ok := v.(string); ok {
			v = []string{sequence}
		}
		return "a text or a list of texts, none empty", convertViaJSON(v, &o.Stop) && !slices.Contains(o.Stop, "")
	}
	return "", true
}

func setNumber[N int64 | float64](dst **N, v any, minimum, maximum N) bool {
	var n N
	if !convertViaJSON(v, &n) || n < minimum || n > maximum {
		return false
	}
	*dst = &n
	return true
}

// convertViaJSON copies v to dst through JSON, so that the Go type that a decoder chose for v is irrelevant.
func convertViaJSON(v, dst any) bool {
	data, err := json.Marshal(v, jsonopt.Stable)
	return err == nil && json.Unmarshal(data, dst) == nil
}
