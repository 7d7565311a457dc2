package agents_test

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"roost/agents"
	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/tool/catalog"
)

func loadDefinition(t *testing.T, o agents.Official) definition.Definition {
	t.Helper()
	b, err := definition.Load(o.FS)
	if err != nil || len(b.Diagnostics) > 0 {
		t.Fatalf("%s: %v, %+v", o.Name, err, b.Diagnostics)
	}
	return b
}

func TestEachTagHasTwoAgents(t *testing.T) {
	all := agents.All()
	byTag := map[string][]string{}
	for _, o := range all {
		for _, tag := range loadDefinition(t, o).Config.Tags {
			byTag[tag] = append(byTag[tag], o.Name)
		}
	}
	tags := []string{"sales", "marketing", "engineering", "customer-support", "operations", "people", "product", "personal"}
	for _, tag := range tags {
		if len(byTag[tag]) != 2 {
			t.Errorf("%s has %v", tag, byTag[tag])
		}
	}
	if len(all) != 2*len(tags) {
		t.Errorf("got %d agents", len(all))
	}
}

func TestEveryAgentIsComplete(t *testing.T) {
	tools := catalog.New(catalog.Config{}, nil, nil)
	for _, o := range agents.All() {
		t.Run(o.Name, func(t *testing.T) {
			b := loadDefinition(t, o)
			if n := utf8.RuneCountInString(o.Title); n == 0 || n > 32 || o.Summary == "" {
				t.Errorf("the title is %q and the summary %q", o.Title, o.Summary)
			}
			if b.Prompt == "" || len(b.Skills) == 0 || b.Config.Description == "" || b.Config.SuggestedFirstMessage == "" {
				t.Error("it needs a prompt, a skill, a description and a first message")
			}
			if b.Config.Model != "" || len(b.Config.Unknown) > 0 {
				t.Errorf("agent.json has the model %q and the unknown keys %s", b.Config.Model, b.Config.Unknown)
			}
			if _, err := tools.SelectTools(b.Config.Tools, catalog.FetchPolicy{}); err != nil {
				t.Error(err)
			}
			expectFile(t, o, o.Icon)
			checkReferences(t, o, b)
			checkOnboarding(t, o, b.Config.Onboarding)
			for _, entry := range tools.ListEntries() {
				if regexp.MustCompile("`"+entry.Slug+"`").MatchString(joinInstructions(b)) != slices.Contains(b.Config.Tools, entry.Slug) {
					t.Errorf("the instructions and agent.json disagree on the tool %s", entry.Slug)
				}
			}
		})
	}
}

func expectFile(t *testing.T, o agents.Official, name string) {
	t.Helper()
	if _, err := fs.ReadFile(o.FS, name); err != nil {
		t.Error(err)
	}
}

func joinInstructions(b definition.Definition) string {
	parts := []string{b.Prompt}
	for _, skill := range b.Skills {
		parts = append(parts, skill.Body)
	}
	return strings.Join(parts, "\n")
}

func checkReferences(t *testing.T, o agents.Official, b definition.Definition) {
	t.Helper()
	referencePattern := regexp.MustCompile(`(references|assets|scripts)/[\w-]+\.\w+`)
	for _, skill := range b.Skills {
		for _, name := range referencePattern.FindAllString(skill.Body, -1) {
			expectFile(t, o, path.Join(skill.Dir, name))
		}
	}
}

func checkOnboarding(t *testing.T, o agents.Official, onboarding *definition.Onboarding) {
	t.Helper()
	switch {
	case onboarding == nil:
	case onboarding.Kind == definition.OnboardingChat:
		expectFile(t, o, "ONBOARDING.md")
	case !slices.ContainsFunc(o.Apps, func(app agent.AppSpec) bool {
		return app.Path == onboarding.App && slices.Contains(app.Scopes, account.ScopeAgents)
	}):
		t.Errorf("no app at %q has the scope to complete onboarding", onboarding.App)
	}
}
