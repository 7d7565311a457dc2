package tool

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"roost/internal/platform/jsonopt"
)

// Spec is a tool's name, description and schema. The schema is generated once from Args.
type Spec[Args any] struct {
	name, description string
	schema            func() compiledSchema
}

type compiledSchema struct {
	raw      jsontext.Value
	resolved *jsonschema.Resolved
}

// Define describes a tool whose arguments are the struct Args. A field is required unless it is tagged omitempty, and
// its jsonschema tag is its description. Keep the result in a package variable: binding it is cheap.
func Define[Args any](name, description string) Spec[Args] {
	return Spec[Args]{name, description, sync.OnceValue(func() compiledSchema {
		schema := mustSucceed(jsonschema.For[Args](nil))
		schema.AdditionalProperties = nil // models add harmless extra arguments
		return compiledSchema{mustSucceed(json.Marshal(schema, jsonopt.Stable)), mustSucceed(schema.Resolve(nil))}
	})}
}

// Bind returns the tool that validates its arguments and passes them to run.
func (s Spec[Args]) Bind(run func(context.Context, Args) (Result, error)) Tool {
	return Tool{
		Name: s.name, Description: s.description, Schema: s.schema().raw,
		Run: func(ctx context.Context, raw jsontext.Value) (Result, error) {
			args, err := s.Decode(raw)
			if err != nil {
				return Result{}, fmt.Errorf("invalid arguments for %s: %w", s.name, err)
			}
			return run(ctx, args)
		},
	}
}

// BindApproval returns a Tool.Approval that passes a call's arguments to buildPrompt, if they are valid.
func (s Spec[Args]) BindApproval(buildPrompt func(Args) string) func(jsontext.Value) string {
	return func(raw jsontext.Value) string {
		args, err := s.Decode(raw)
		if err != nil {
			return "" // Run rejects the arguments
		}
		return buildPrompt(args)
	}
}

// Decode validates and decodes a call's arguments. A null is treated as an omitted argument.
func (s Spec[Args]) Decode(raw jsontext.Value) (args Args, err error) {
	var fields map[string]any
	if err := json.Unmarshal(raw, &fields, jsonopt.Lenient); err != nil {
		return args, err
	}
	maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
	if err := s.schema().resolved.Validate(fields); err != nil {
		return args, err
	}
	return args, json.Unmarshal(raw, &args, jsonopt.Lenient)
}

// mustSucceed panics on err, which only an invalid Args type can cause.
func mustSucceed[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
