package definition

import (
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

// GenerateSchema returns the JSON Schema of agent.json.
func GenerateSchema() (*jsonschema.Schema, error) {
	s, err := jsonschema.For[Config](nil)
	if err != nil {
		return nil, err
	}
	s.Schema, s.Title = "https://json-schema.org/draft/2020-12/schema", ConfigFile
	knowledge, onboarding, server := s.Properties["knowledge"], s.Properties["onboarding"], s.Properties["mcpServers"].AdditionalProperties
	for _, object := range []*jsonschema.Schema{s, knowledge, onboarding, server, server.Properties["oauth"], s.Properties["shell"], s.Properties["webFetch"]} {
		// The generator treats the Unknown field, which preserves unknown keys, as a property.
		isUnknown := func(name string) bool { return name == "Unknown" }
		delete(object.Properties, "Unknown")
		object.Required, object.PropertyOrder = slices.DeleteFunc(object.Required, isUnknown), slices.DeleteFunc(object.PropertyOrder, isUnknown)
		object.AdditionalProperties = nil
	}
	s.Properties["operationMode"].Enum = toEnumValues(modes)
	s.Properties["memory"].Enum = toEnumValues(memoryModes)
	s.Properties["maxContextTurns"].Minimum = new(0.0)
	knowledge.Properties["mode"].Enum = toEnumValues(knowledgeModes)
	onboarding.Properties["kind"].Enum = toEnumValues(onboardingKinds)
	onboarding.If = &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{"kind": {Const: new(any(OnboardingApp))}}}
	onboarding.Then = &jsonschema.Schema{Required: []string{"app"}}
	server.OneOf = []*jsonschema.Schema{{Required: []string{"url"}}, {Required: []string{"command"}}}
	server.Properties["approve"].Enum = toEnumValues(approvalModes)
	server.Properties["timeout"].Minimum, server.Properties["timeout"].Maximum = new(0.0), new(float64(maxTimeout))
	return s, nil
}

func toEnumValues[S ~string](allowed []S) (values []any) {
	for _, value := range allowed {
		values = append(values, string(value))
	}
	return values
}
