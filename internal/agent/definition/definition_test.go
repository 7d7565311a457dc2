package definition_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"roost/internal/agent/definition"
)

func TestDiagnosticsIncludeFileAndLine(t *testing.T) {
	for config, expected := range map[string]string{
		"{\n\"tools\": [\"a\",]\n}":                                             "agent.json:2: not valid JSON",
		"{\r\n\"x\": 1,\r\n\"tools\": \"a\"\r\n}":                               `agent.json:3: "tools" must be an array`,
		`{"onboarding":{"kind":"app","app":"../b"}}`:                            `"onboarding.app" must be a path inside`,
		`{"mcpServers":{"a":{"url":"http://a","oauth":{"omitResource":true}}}}`: "needs oauth.scopes",
		"\n":                                    "agent.json:1: is empty",
		"[]":                                    "agent.json:1: the file must be an object",
		"{\n\n\"operationMode\": \"wild\"}":     `agent.json:3: "operationMode" must be one of`,
		"{\"mcpServers\": {\n\"a/b\": {\n}}}":   `agent.json:2: "mcpServers.a/b.url" must be an http or https URL`,
		"{\"model\": \"a\",\n\"model\": \"b\"}": "agent.json:2: not valid JSON",
		"{\"description\": \"caf\xe9\"}":        "save it as UTF-8",
		strings.Repeat(" ", definition.MaxFileBytes+1): "is larger than",
	} {
		_, err := definition.Load(fstest.MapFS{"agent.json": {Data: []byte(config)}})
		if _, ok := errors.AsType[*definition.Problem](err); !ok || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.60q: got %v, expected %s", config, err, expected)
		}
	}
}

func TestFilesAreOptionalButDirectoryIsRequired(t *testing.T) {
	dir := t.TempDir()
	if b, err := definition.Load(os.DirFS(dir)); err != nil || b.Prompt != "" || !b.Config.Knowledge.IsSearchable() {
		t.Errorf("got %+v, %v", b, err)
	}
	if _, err := definition.Load(os.DirFS(dir + "/gone")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestByteOrderMarks(t *testing.T) {
	b, err := definition.Load(fstest.MapFS{
		"AGENTS.md":  {Data: []byte("\xff\xfeH\x00\xe9\x00")},
		"agent.json": {Data: []byte("\uFEFF{\"language\":\"fr\"}")},
	})
	if err != nil || b.Prompt != "Hé" || b.Config.Language != "fr" {
		t.Errorf("got %+v, %v", b, err)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add([]byte(`{"tools":["a"],"x":{"y":[1]},"mcpServers":{"m":{"url":"http://a","z":1}},"maxContextTurns":0}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		config, err := definition.ParseConfig(data)
		if err != nil {
			if diagnostic, ok := errors.AsType[*definition.Problem](err); !ok || diagnostic.Line < 1 {
				t.Fatalf("got %v", err)
			}
			return
		}
		first, err := config.Encode()
		if err == nil {
			config, err = definition.ParseConfig(first)
		}
		if second, _ := config.Encode(); err != nil || string(first) != string(second) {
			t.Fatalf("%s became %s: %v", first, second, err)
		}
	})
}
