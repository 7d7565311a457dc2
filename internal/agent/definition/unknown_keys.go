package definition

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxUnknownKeys  = 20 // warnings for one file
	maxSuggestedKey = 64 // bytes of a key for which a suggestion is computed
)

// keyHints has advice for the keys of other products, by the type of the enclosing object and the normalized key.
var keyHints = map[reflect.Type]map[string]string{
	reflect.TypeFor[Config](): indexHints(map[string]string{
		`did you mean "tools"?`:                                   "allowedtools enabledtools",
		`list only the permitted tools in "tools"`:                "disallowedtools disabledtools permissions",
		`did you mean "mcpServers"?`:                              "mcp servers contextservers",
		`did you mean "model"?`:                                   "llm modelname modelid provider",
		`did you mean "modelOptions"?`:                            "modelconfig modelsettings parameters options",
		`put it in "modelOptions"`:                                "temperature topp topk maxtokens maxoutputtokens reasoningeffort",
		`did you mean "suggestedFirstMessage"?`:                   "greeting welcomemessage firstmessage conversationstarters",
		"write the prompt in " + PromptFile:                       "prompt systemprompt system instructions",
		"put each skill in " + SkillsDir:                          "skills",
		"an agent gets its name when it is registered or renamed": "name",
	}),
	reflect.TypeFor[MCPServer](): indexHints(map[string]string{
		`did you mean "url"?`:                      "serverurl httpurl baseurl uri endpoint",
		`did you mean "env"?`:                      "environment",
		`did you mean "includeTools"?`:             "allowedtools enabledtools tools",
		`did you mean "excludeTools"?`:             "disallowedtools disabledtools",
		`did you mean "approvedTools"?`:            "alwaysallow autoapprove",
		`did you mean "approve"?`:                  "requireapproval trust",
		`"url" or "command" selects the transport`: "type transport",
		"remove the entry to disable the server":   "disabled enabled",
		`set the server's key, or use "headers"`:   "apikey key token authorization",
	}),
	reflect.TypeFor[OAuth](): indexHints(map[string]string{"set it as the server's key": "clientsecret"}),
}

func indexHints(keysByHint map[string]string) map[string]string {
	hints := map[string]string{}
	for hint, keys := range keysByHint {
		for key := range strings.FieldsSeq(keys) {
			hints[key] = hint
		}
	}
	return hints
}

// ListUnknownKeys returns a warning for each key of agent.json, or of the .mcp.json in use, that has no effect.
func (b Definition) ListUnknownKeys() []Problem {
	return slices.Concat(
		listUnknownKeys(ConfigFile, b.configText, reflect.TypeFor[Config]()),
		listUnknownKeys(MCPFile, b.mcpFileText, reflect.TypeFor[mcpFile]()))
}

// listUnknownKeys compares the JSON text of file with rootType. It stops at a syntax error.
func listUnknownKeys(file string, text []byte, rootType reflect.Type) (warnings []Problem) {
	decoder := jsontext.NewDecoder(bytes.NewReader(text))
	var checkValue func(valueType reflect.Type) error // valueType is nil for the value of an unknown key
	checkValue = func(valueType reflect.Type) error {
		if valueType != nil && valueType.Kind() == reflect.Pointer {
			valueType = valueType.Elem()
		}
		if valueType == nil || decoder.PeekKind() != '{' || valueType.Kind() != reflect.Struct && valueType.Kind() != reflect.Map {
			return decoder.SkipValue()
		}
		fieldTypes := getFieldTypes(valueType)
		_, err := decoder.ReadToken()
		for err == nil {
			var token jsontext.Token
			if token, err = decoder.ReadToken(); err != nil || token.Kind() == '}' {
				break
			}
			key := token.String()
			memberType := fieldTypes[key]
			if valueType.Kind() == reflect.Map {
				memberType = valueType.Elem()
			} else if memberType == nil && key != "$schema" && len(warnings) < maxUnknownKeys {
				message := fmt.Sprintf("unknown key %.120q has no effect", formatDottedKey(decoder.StackPointer()))
				if hint := suggestKey(key, valueType, fieldTypes); hint != "" {
					message += "; " + hint
				}
				warnings = append(warnings, Problem{file, getLineNumber(text, decoder.InputOffset()), message, true})
			}
			err = checkValue(memberType)
		}
		return err
	}
	_ = checkValue(rootType) // Load reports syntax errors
	return warnings
}

// getFieldTypes returns the types of a struct's fields by JSON name, or nil for any other type.
func getFieldTypes(objectType reflect.Type) map[string]reflect.Type {
	if objectType.Kind() != reflect.Struct {
		return nil
	}
	fieldTypes := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(objectType) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fieldTypes[name] = field.Type
		}
	}
	return fieldTypes
}

// suggestKey returns advice for the unknown key in an object of objectType, or "".
func suggestKey(key string, objectType reflect.Type, fieldTypes map[string]reflect.Type) (hint string) {
	if len(key) > maxSuggestedKey {
		return ""
	}
	normalized := strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(key))
	if objectType == reflect.TypeFor[mcpFileServer]() {
		objectType = reflect.TypeFor[MCPServer]()
	}
	if hint, found := keyHints[objectType][normalized]; found {
		return hint
	}
	maxDistance := min(len(normalized)/2, 2+len(normalized)/10) // a transposition counts as 2
	for _, name := range slices.Sorted(maps.Keys(fieldTypes)) {
		if distance := levenshtein.ComputeDistance(normalized, strings.ToLower(name)); distance <= maxDistance {
			hint, maxDistance = fmt.Sprintf("did you mean %q?", name), distance-1
		}
	}
	return hint
}
