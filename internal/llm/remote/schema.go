package remote

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"

	"roost/internal/platform/jsonopt"
)

// Schema is a decoded JSON Schema.
type Schema = map[string]any

// DecodeSchema returns raw, or the empty schema if raw is not an object.
func DecodeSchema(raw jsontext.Value) (schema Schema) {
	if json.Unmarshal(raw, &schema, jsonopt.Lenient) != nil || schema == nil {
		return Schema{}
	}
	return schema
}

// NormalizeToolSchema returns raw in a form that every API accepts: a top-level object with properties and no combinator,
// in which every array has items. It may be looser than raw; the tool still validates its arguments.
func NormalizeToolSchema(raw jsontext.Value) Schema {
	root := DecodeSchema(raw)
	properties := Schema{}
	required := collectProperties(root, root, properties, map[string]bool{})
	for _, keyword := range []string{"$schema", "$ref", "allOf", "anyOf", "oneOf", "not", "enum", "required"} {
		delete(root, keyword)
	}
	root["type"], root["properties"] = "object", properties
	if len(required) > 0 {
		slices.Sort(required)
		root["required"] = slices.Compact(required)
	}
	WalkSchema(root, func(s Schema) {
		types, _ := s["type"].([]any)
		if s["items"] == nil && (s["type"] == "array" || slices.Contains(types, "array")) {
			s["items"] = Schema{}
		}
	})
	return root
}

// collectProperties adds the properties of s and its branches to merged, and returns those that s always requires.
func collectProperties(root, s, merged Schema, visitedRefs map[string]bool) (required []string) {
	properties, _ := s["properties"].(Schema)
	for name, property := range properties {
		if existing, ok := merged[name]; ok {
			property = Schema{"anyOf": []any{existing, property}}
		}
		merged[name] = property
	}
	required = filterByType[string](s["required"])
	requiredBranches := filterByType[Schema](s["allOf"])
	if ref, _ := s["$ref"].(string); strings.HasPrefix(ref, "#/") && !visitedRefs[ref] {
		visitedRefs[ref] = true
		target := root
		for segment := range strings.SplitSeq(ref[len("#/"):], "/") {
			target, _ = target[segment].(Schema)
		}
		requiredBranches = append(requiredBranches, target)
	}
	for _, branch := range requiredBranches {
		required = append(required, collectProperties(root, branch, merged, visitedRefs)...)
	}
	for _, branch := range slices.Concat(filterByType[Schema](s["anyOf"]), filterByType[Schema](s["oneOf"])) {
		collectProperties(root, branch, merged, visitedRefs)
	}
	return required
}

// WalkSchema visits s and then its subschemas. It distinguishes keywords from properties of the same name.
func WalkSchema(s Schema, visit func(Schema)) {
	visit(s)
	for keyword, value := range s {
		var children []Schema
		switch keyword {
		case "properties", "patternProperties", "$defs", "definitions":
			schemasByName, _ := value.(Schema)
			children = filterByType[Schema](slices.Collect(maps.Values(schemasByName)))
		case "items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf", "not", "if", "then", "else":
			children = append(filterByType[Schema](value), filterByType[Schema]([]any{value})...)
		}
		for _, child := range children {
			WalkSchema(child, visit)
		}
	}
}

// filterByType returns the Ts in v, if v is a list.
func filterByType[T any](v any) (matches []T) {
	list, _ := v.([]any)
	for _, element := range list {
		if t, ok := element.(T); ok {
			matches = append(matches, t)
		}
	}
	return matches
}
