package definition_test

import (
	"encoding/json/v2"
	"testing"

	"roost/internal/agent/definition"
	"roost/internal/platform/jsonopt"
)

func TestSchemaMatchesParser(t *testing.T) {
	schema, err := definition.GenerateSchema()
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		`{"$schema":"x","Unknown":1,"tags":["a"],"trainable":false,"fileTools":false,"memory":"off"}`: true,
		`{"onboarding":{"kind":"app","app":"./setup","hideAfterOnboarded":false,"x":1}}`:              true,
		`{"mcpServers":{"m":{"url":"http://a","approve":"never"}},"knowledge":{"mode":"vector"}}`:     true,

		`{"memory":"all"}`:               false,
		`{"trainable":"no"}`:             false,
		`{"onboarding":{}}`:              false,
		`{"onboarding":{"kind":"form"}}`: false,
		`{"onboarding":{"kind":"app"}}`:  false,
		`{"mcpServers":{"m":{}}}`:        false,
		`{"maxContextTurns":-1}`:         false,
	} {
		var tree any
		if err := json.Unmarshal([]byte(text), &tree, jsonopt.Lenient); err != nil {
			t.Fatal(err)
		}
		_, parseErr := definition.ParseConfig([]byte(text))
		if schemaErr := resolved.Validate(tree); (parseErr == nil) != valid || (schemaErr == nil) != valid {
			t.Errorf("%s: parser error %v, schema error %v", text, parseErr, schemaErr)
		}
	}
}

func TestShellHosts(t *testing.T) {
	for host, valid := range map[string]bool{
		"*": true, "a.test": true, "*.a.test:443": true, "10.0.0.1:80": true,
		"": false, "https://a.test": false, "a.test/x": false, "a.*": false, "a.test:x": false, "a b": false, "a.test,b.test": false,
	} {
		if invalid := (definition.Config{Shell: definition.Shell{Hosts: []string{host}}}).Validate(); (invalid == nil) != valid {
			t.Errorf("%q: %v", host, invalid)
		}
	}
}
