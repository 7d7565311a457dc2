package skills_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"roost/internal/agent/definition"
	"roost/internal/tool/skills"
)

var limits = skills.Limits{SkillTokens: 10_000, MemoryTokens: 5_000, ResultTokens: 28_000}

func newFile(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }

// loadSkills returns the prompt for agentFS, and a function that calls its first tool and returns the output or error.
func loadSkills(t *testing.T, agentFS fs.FS) (string, func(args string) string) {
	t.Helper()
	b, err := definition.Load(agentFS)
	tools := skills.NewTools(agentFS, b, limits)
	if err != nil || len(tools) == 0 {
		t.Fatalf("got %d tools, %v", len(tools), err)
	}
	return skills.BuildPrompt(b, limits), func(args string) string {
		result, err := tools[0].Run(t.Context(), []byte(args))
		if err != nil {
			return "error: " + err.Error()
		}
		return result.Output
	}
}

func TestNoToolsWhenPromptContainsEverything(t *testing.T) {
	small := definition.Definition{Memories: []definition.Memory{{Name: "m.md", Text: "Milk first."}}}
	if skills.BuildPrompt(definition.Definition{}, limits) != "" || skills.NewTools(nil, small, limits) != nil || !strings.Contains(skills.BuildPrompt(small, limits), "Milk first.") {
		t.Errorf("got %q", skills.BuildPrompt(small, limits))
	}
}

func TestLoadSkillReturnsInstructionsAndFiles(t *testing.T) {
	const dir = ".agents/skills/tea/"
	prompt, callTool := loadSkills(t, fstest.MapFS{
		dir + "SKILL.md":   newFile("---\nname: tea\ndescription: Makes tea.\n---\nBoil."),
		dir + "notes/a.md": newFile("Green."), dir + "pot.png": newFile("\x89PNG\x00"),
		dir + ".env.local": newFile("secret"), dir + ".git/config": newFile("secret"), "AGENTS.md": newFile("secret"),
		dir + "link": {Mode: fs.ModeSymlink, Data: []byte(".env.local")},
		dir + "door": {Mode: fs.ModeSymlink, Data: []byte(".git")},
	})
	if !strings.HasSuffix(prompt, "\n- tea: Makes tea.") {
		t.Errorf("got %q", prompt)
	}
	if actual := callTool(`{"name":"tea"}`); !strings.HasPrefix(actual, "Boil.") || !strings.HasSuffix(actual, ":\n- notes/a.md\n- pot.png\n") {
		t.Errorf("got %q", actual)
	}
	for name, expected := range map[string]string{
		"./notes/a.md": "Green.", "pot.png": "is not text", "notes": "is not a file", "link": "is a link", "door/config": "is a link",
		".env.local": "no readable file", "notes/../.git/config": "no readable file", "../../../AGENTS.md": "no readable file",
	} {
		if actual := callTool(fmt.Sprintf(`{"name":"tea","file":%q}`, name)); !strings.Contains(actual, expected) {
			t.Errorf("%s: got %q, expected %q", name, actual, expected)
		}
	}
	if actual := callTool(`{"name":"coffee"}`); !strings.Contains(actual, "choose from:\n- tea") {
		t.Errorf("got %q", actual)
	}
}

func TestOmittedMemoryIsListedAndPaginated(t *testing.T) {
	long := "a" + strings.Repeat("é", 40_000)
	prompt, callTool := loadSkills(t, fstest.MapFS{".agents/memories/long.md": newFile(long), ".agents/memories/short.md": newFile("Milk first.")})
	if !strings.Contains(prompt, "Milk first.") || !strings.HasSuffix(prompt, "\n- long.md") || strings.Contains(prompt, "é") {
		t.Errorf("got %.300q", prompt)
	}
	first, note, _ := strings.Cut(callTool(`{"name":"long.md"}`), "\n\n")
	remainder := callTool(fmt.Sprintf(`{"name":"long.md","offset":%d}`, len(first)))
	if first+remainder != long || !utf8.ValidString(first) || !strings.Contains(note, fmt.Sprint("offset ", len(first))) {
		t.Errorf("got %d and %d bytes, and %q", len(first), len(remainder), note)
	}
	if actual := callTool(`{"name":"long.md","offset":-1}`); !strings.HasPrefix(actual, "error: the offset") {
		t.Errorf("got %.80q", actual)
	}
}

func TestMemoriesOverBudgetAreSearchable(t *testing.T) {
	filler := strings.Repeat("The office plants are watered on Fridays.\n\n", 500)
	search := skills.NewTools(nil, definition.Definition{Memories: []definition.Memory{
		{Name: "pinned.md", Text: "Refunds are pinned."},
		{Name: "plants.md", Text: filler},
		{Name: "shop.md", Text: filler + "A refund takes nine days.\n\n" + filler},
	}}, limits)[1]
	result, err := search.Run(t.Context(), []byte(`{"query":"refunds"}`))
	if actual := result.Output; err != nil || !strings.HasPrefix(actual, `<memory name="shop.md">`) ||
		!strings.Contains(actual, "nine days") || strings.Contains(actual, "plants.md") || len(actual) > len(filler)/2 {
		t.Errorf("got %q, %v", actual, err)
	}
	if result, _ = search.Run(t.Context(), []byte(`{"query":"zeppelin"}`)); !strings.HasPrefix(result.Output, "Nothing") {
		t.Errorf("got %q", result.Output)
	}
}

func TestPromptSizeIsBounded(t *testing.T) {
	var b definition.Definition
	for i := range 1000 {
		name, text := fmt.Sprintf("%060d", i), strings.Repeat("x", 1000)
		b.Skills = append(b.Skills, definition.Skill{Name: name, Description: text})
		b.Memories = append(b.Memories, definition.Memory{Name: name, Text: text})
	}
	if prompt := skills.BuildPrompt(b, limits); len(prompt) > 57<<10 || strings.Count(prompt, "- and ") != 2 {
		t.Errorf("got %d bytes", len(prompt))
	}
}

func TestSkillsOverBudgetAreSearchable(t *testing.T) {
	var b definition.Definition
	for i := range 199 {
		b.Skills = append(b.Skills, definition.Skill{Name: fmt.Sprint("report-", i), Description: strings.Repeat("Writes a report. ", 20)})
	}
	b.Skills = append(b.Skills, definition.Skill{Name: "zymurgy", Description: "Plans the brewing of beer."})
	if prompt := skills.BuildPrompt(b, limits); !strings.Contains(prompt, "200 skills") || strings.Contains(prompt, "Writes") {
		t.Errorf("got %.300q", prompt)
	}
	search := func(query string) string {
		result, err := skills.NewTools(nil, b, limits)[1].Run(t.Context(), fmt.Appendf(nil, `{"query":%q}`, query))
		if err != nil {
			t.Fatal(err)
		}
		return result.Output
	}
	if actual := search("brew a beer"); actual != "- zymurgy: Plans the brewing of beer.\n" {
		t.Errorf("got %q", actual)
	}
	if actual := search("report"); strings.Count(actual, "\n") != 8 {
		t.Errorf("got %q", actual)
	}
	b.Skills[199].Description = "Plans the making of wine."
	if actual := search("beer"); !strings.HasPrefix(actual, "No skill") {
		t.Errorf("after an edit, got %q", actual)
	}
}
