package replica

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/workspace/revision"
)

// listFieldPaths returns the dotted JSON paths of the leaf fields of structType.
func listFieldPaths(structType reflect.Type, prefix string) (paths []string) {
	for field := range structType.Fields() {
		if field.Name == "Unknown" { // keys that Roost preserves and never reads
			continue
		}
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fieldPath, fieldType := prefix+name, field.Type
		for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Map, reflect.Slice}, fieldType.Kind()) {
			if fieldType.Kind() != reflect.Pointer {
				fieldPath += ".*"
			}
			fieldType = fieldType.Elem()
		}
		if fieldType.Kind() == reflect.Struct {
			paths = append(paths, listFieldPaths(fieldType, fieldPath+".")...)
		} else {
			paths = append(paths, prefix+name)
		}
	}
	return paths
}

func TestEveryConfigFieldIsClassified(t *testing.T) {
	var classified []string
	for _, rule := range fieldRules {
		classified = append(classified, rule.fields...)
	}
	fields := listFieldPaths(reflect.TypeFor[definition.Config](), "")
	for _, field := range fields {
		if !slices.Contains(classified, field) {
			t.Errorf("agent.json field %q is not in fieldRules: classify it as harmless or as a permission", field)
		}
	}
	if len(classified) > len(fields) {
		t.Errorf("fieldRules has a duplicate or obsolete entry: %q, expected %q", classified, fields)
	}
}

func TestUnacknowledgedFieldsAreRestricted(t *testing.T) {
	server := func(fields string) string {
		return `{"mcpServers":{"crm":{"url":"https://crm.example.com"` + fields + `}}}`
	}
	command := func(fields string) string { return `{"mcpServers":{"crm":{"command":"npx"` + fields + `}}}` }
	tests := []struct {
		field, acknowledged, updated string
		expectedConfig               string // defaults to acknowledged
		expectedKinds                []PermissionKind
	}{
		{"model", `{"model":"openai"}`, `{"model":"google"}`, "", []PermissionKind{Model}},
		{"mcpServers.*.excludeTools", server(`,"excludeTools":["a"]`), server(``), "", []PermissionKind{MCPTool}},
		{"mcpServers.*.includeTools", server(`,"includeTools":["a"]`), server(``), "", []PermissionKind{MCPTool}},
		{"mcpServers.*.includeTools", server(`,"includeTools":["a"]`), server(`,"includeTools":["a","b"]`), "", []PermissionKind{MCPTool}},
		{
			"mcpServers.*.includeTools", server(`,"includeTools":["a"]`), server(`,"includeTools":["b"]`),
			server(`,"includeTools":["a"],"excludeTools":["a"]`), []PermissionKind{MCPTool},
		},
		{"model", `{"model":"openai"}`, `{}`, "", []PermissionKind{Model}},
		{"tools", `{"tools":["a","b"]}`, `{"tools":["b","c","c"]}`, `{"tools":["b"]}`, []PermissionKind{Tool}},
		{"fileTools", `{"fileTools":false}`, `{}`, "", []PermissionKind{FileTools}},
		{"shell.hosts", `{"shell":{"hosts":["a.com"]}}`, `{"shell":{"hosts":["a.com","*"]}}`, "", []PermissionKind{ShellHost}},
		{"shell.hosts", `{"shell":{"hosts":["*"]}}`, `{"shell":{"hosts":["a.com"]}}`, `{"shell":{"hosts":["a.com"]}}`, nil},
		{"webFetch.hosts", `{"webFetch":{"hosts":["a.com"]}}`, `{"webFetch":{"hosts":["a.com","b.com"]}}`, "", []PermissionKind{WebFetchHost}},
		{"mcpServers.*.url", server(""), `{"mcpServers":{"crm":{"url":"https://b.com"}}}`, `{}`, []PermissionKind{MCPServer, Approval}},
		{"mcpServers.*.approve", server(""), server(`,"approve":"never"`), "", []PermissionKind{Approval}},
		{"mcpServers.*.approve", server(`,"approve":"always"`), server(""), "", []PermissionKind{Approval}},
		{"mcpServers.*.approve", server(`,"approve":"never"`), server(""), server(""), nil},
		{"mcpServers.*.approvedTools", server(`,"approvedTools":["a"]`), server(`,"approvedTools":["a","b"]`), "", []PermissionKind{ApprovedTool}},
		{"mcpServers.*.oauth.clientId", server(""), server(`,"oauth":{"clientId":"x"}`), "", []PermissionKind{MCPOAuth}},
		{"mcpServers.*.oauth.scopes", server(`,"oauth":{"scopes":["read"]}`), server(""), "", []PermissionKind{MCPOAuth}},
		{"mcpServers.*.oauth.assumePkce", server(""), server(`,"oauth":{"assumePkce":true}`), "", []PermissionKind{MCPOAuth}},
		{
			"mcpServers.*.oauth.omitResource", server(`,"oauth":{"scopes":["read"]}`), server(`,"oauth":{"scopes":["read"],"omitResource":true}`),
			"", []PermissionKind{MCPOAuth},
		},
		{"mcpServers.*.headers", server(""), server(`,"headers":{"A":"${secrets.A}"}`), "", []PermissionKind{MCPHeaders}},
		{"mcpServers.*.headers", server(`,"headers":{"Read-Only":"1"}`), server(""), "", []PermissionKind{MCPHeaders}},
		{"mcpServers.*.command", `{}`, command(`,"hosts":["a.com"]`), `{}`, []PermissionKind{MCPCommand, MCPHost, Approval}},
		{"mcpServers.*.args", command(""), command(`,"args":["a"]`), `{}`, []PermissionKind{MCPCommand, Approval}},
		{"mcpServers.*.env", command(""), command(`,"env":{"NODE_OPTIONS":"a"}`), `{}`, []PermissionKind{MCPCommand, Approval}},
		{"mcpServers.*.hosts", command(`,"hosts":["a.com"]`), command(`,"hosts":["a.com","b.com"]`), "", []PermissionKind{MCPHost}},
		{"memory", `{"memory":"off"}`, `{}`, "", []PermissionKind{PersonalMemory}},
		{"memory", `{"memory":"off"}`, `{"memory":"shared"}`, "", []PermissionKind{SharedMemory}},
		{"memory", `{"memory":"shared"}`, `{"memory":"off"}`, `{"memory":"off"}`, nil},
		{"description", `{}`, `{"description":"New","modelOptions":{"seed":1}}`, `{"description":"New","modelOptions":{"seed":1}}`, nil},
	}
	parseConfig := func(text string) definition.Config { return must(definition.ParseConfig([]byte(text))) }
	tested := map[string]bool{}
	for _, test := range tests {
		tested[test.field] = true
		acknowledged, updated := &version{configs: map[string]definition.Config{"key": parseConfig(test.acknowledged)}}, parseConfig(test.updated)
		r := restrictConfig(&version{}, acknowledged, "key", "slug", updated)
		var kinds []PermissionKind
		for _, permission := range r.withheld {
			kinds = append(kinds, permission.Kind)
		}
		if test.expectedConfig == "" {
			test.expectedConfig = test.acknowledged
		}
		actual, expected := must(r.config.Encode()), must(parseConfig(test.expectedConfig).Encode())
		if !slices.Equal(actual, expected) || !slices.Equal(kinds, test.expectedKinds) {
			t.Errorf("%s to %s: got %s %v, expected %s %v", test.acknowledged, test.updated, actual, kinds, expected, test.expectedKinds)
		}
		if !reflect.DeepEqual(updated, parseConfig(test.updated)) {
			t.Errorf("restrictConfig modified its argument %s", test.updated)
		}
	}
	for _, rule := range fieldRules {
		for _, field := range rule.fields {
			if rule.restrict != nil && !tested[field] {
				t.Errorf("permission field %q has no test case", field)
			}
		}
	}
}

func TestChangedCodeOfPrivilegedStdioServerIsWithheld(t *testing.T) {
	for _, test := range []struct {
		server, changedFile string
		isWithheld          bool
	}{
		{`{"command":"node","args":["server.js"],"hosts":["a.com"]}`, "lib.js", true},
		{`{"command":"node","args":["server.js"],"env":{"T":"${secrets.T}"}}`, "server.js", true},
		{`{"command":"sh","args":["./server.md"],"hosts":["a.com"]}`, "server.md", true},
		{`{"command":"sh","args":["-c","cd /agent; sh server.md"],"hosts":["a.com"]}`, "server.md", true},
		{`{"command":"node","args":["server.js"],"env":{"NODE_OPTIONS":"--require=/agent/hook.md"},"hosts":["a.com"]}`, "hook.md", true},
		{`{"command":"node","args":["server.js"],"hosts":["a.com"]}`, "AGENTS.md", false},
		{`{"command":"node","args":["server.js"]}`, "server.js", false},
		{`{"command":"npx","args":["server"],"hosts":["a.com"]}`, "server.js", false},
	} {
		config := must(definition.ParseConfig([]byte(`{"mcpServers":{"s":` + test.server + `}}`)))
		newVersion := func(hash string) *version {
			v := &version{configs: map[string]definition.Config{"key": config}}
			v.Agents, v.Files = []agent.Declaration{{Key: "key", Path: "."}}, []revision.File{{Path: test.changedFile, Hash: hash}}
			v.codeDigests = hashCode(v)
			return v
		}
		r := restrictConfig(newVersion("new"), newVersion("old"), "key", "slug", config)
		isListed := slices.Contains(r.withheld, Permission{"slug", MCPCode, "s", ""})
		if isListed != test.isWithheld || (len(r.config.MCPServers) == 0) != test.isWithheld {
			t.Errorf("%s after a change to %s: got the servers %v and the permissions %v", test.server, test.changedFile, r.config.MCPServers, r.withheld)
		}
	}
}

func TestIsCode(t *testing.T) {
	for name, expected := range map[string]bool{
		"AGENTS.md": false, "agent.json": false, ".agents/skills/a/SKILL.md": false, "knowledge/a.PDF": false,
		"knowledge/site/a.html": false, ".agents/memories/a.txt": false, ".agents/evals/a.yaml": false,
		".agents/skills/a/scripts/run.py": true, "knowledge/run.sh": true, "Makefile": true, "requirements.txt": true,
		"web/package.json": true, "web/index.html": true, "knowledge-base/a.json": true,
	} {
		if actual := isCode(name); actual != expected {
			t.Errorf("isCode(%q) = %t, expected %t", name, actual, expected)
		}
	}
}

func TestToolFiltersAllowTheIntersection(t *testing.T) {
	var filters []definition.MCPServer
	lists := [][]string{nil, {"a"}, {"b"}, {"a", "b"}}
	for _, include := range lists {
		for _, exclude := range lists {
			filters = append(filters, definition.MCPServer{IncludeTools: include, ExcludeTools: exclude})
		}
	}
	for _, acknowledged := range filters {
		for _, requested := range filters {
			r := &restriction{
				config:       definition.Config{MCPServers: map[string]definition.MCPServer{"s": requested}},
				acknowledged: definition.Config{MCPServers: map[string]definition.MCPServer{"s": acknowledged}},
			}
			restrictToolFilters(r)
			isWider := false
			for _, tool := range []string{"a", "b", "unnamed"} {
				isWider = isWider || requested.AllowsTool(tool) && !acknowledged.AllowsTool(tool)
				if actual := r.config.MCPServers["s"].AllowsTool(tool); actual != (requested.AllowsTool(tool) && acknowledged.AllowsTool(tool)) {
					t.Errorf("from %v to %v: AllowsTool(%q) = %v", acknowledged, requested, tool, actual)
				}
			}
			if isWider != (len(r.withheld) > 0) {
				t.Errorf("from %v to %v: withheld %v", acknowledged, requested, r.withheld)
			}
		}
	}
}
