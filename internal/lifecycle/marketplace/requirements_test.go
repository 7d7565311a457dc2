package marketplace

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/chat/turn"
	"roost/internal/llm"
	"roost/internal/platform/sandbox"
	"roost/internal/tool/catalog"
)

func TestMissingRequirements(t *testing.T) {
	scripts := fstest.MapFS{".agents/skills/report/scripts/run.py": {}, ".agents/skills/report/examples/run.js": {}}
	withShell := definition.Config{Tools: []string{"shell"}}
	for name, test := range map[string]struct {
		listing   Listing
		installed string   // the one program that commands find
		expected  []string // a substring of each message
	}{
		"scripts without the shell tool": {},
		"suspended":                      {listing: Listing{Suspended: true, isBroken: true}, expected: []string{"suspended"}},
		"malformed directory":            {listing: Listing{isBroken: true}, expected: []string{"malformed"}},
		"unknown tool":                   {listing: Listing{config: definition.Config{Tools: []string{"teleport"}}}, expected: []string{"teleport"}},
		"scripts with the shell tool":    {listing: Listing{config: withShell}, expected: []string{"python3"}},
		"installed interpreter":          {listing: Listing{config: withShell}, installed: "python3"},
		"several causes": {
			listing: Listing{config: definition.Config{Tools: []string{"teleport", "shell"}}}, expected: []string{"teleport", "python3"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			test.listing.ID, test.listing.directory = officialPrefix+"code-reviewer", scripts // an agent without apps
			service := New(Config{
				Validator: &turn.Validator{Catalog: catalog.New(catalog.Config{}, nil, nil), Models: &llm.Providers{}},
				Sandbox:   sandbox.New(sandbox.Config{Unconfined: true}),
			})
			for _, program := range []string{"python3", "node"} {
				service.programCache.Store(program, program == test.installed)
			}
			actual, err := service.listMissingRequirements(t.Context(), test.listing)
			if err != nil || !slices.EqualFunc(actual, test.expected, strings.Contains) {
				t.Errorf("got %q and %v, expected messages that contain %q", actual, err, test.expected)
			}
		})
	}
}

func TestInterpretersOfApps(t *testing.T) {
	for _, test := range []struct {
		app      agent.AppSpec
		expected []string
	}{
		{agent.AppSpec{Command: "exec node app.js"}, []string{"node"}},
		{agent.AppSpec{Command: "node app.js", InstallCommand: "python3 build.py"}, []string{"python3", "node"}},
		{agent.AppSpec{Command: "./nodemon"}, nil},
	} {
		if actual := listInterpreters(Listing{directory: fstest.MapFS{}}, []agent.AppSpec{test.app}); !slices.Equal(actual, test.expected) {
			t.Errorf("%+v requires %q, expected %q", test.app, actual, test.expected)
		}
	}
}
