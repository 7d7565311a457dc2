package definition_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"roost/internal/agent/definition"
)

const skillPath = ".agents/skills/tea/SKILL.md"

func loadFiles(t *testing.T, files map[string]string) definition.Definition {
	t.Helper()
	directory := fstest.MapFS{}
	for name, text := range files {
		directory[name] = &fstest.MapFile{Data: []byte(text)}
	}
	b, err := definition.Load(directory)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestSkillFrontMatterVariantsAreAccepted(t *testing.T) {
	expected := []definition.Skill{{Name: "tea", Description: "Use when: it's late", Dir: ".agents/skills/tea", Body: "Boil.\n---\nPour."}}
	for _, header := range []string{
		"---\nname: tea\ndescription: \"Use when: it's late\"\n---\n",
		"\uFEFF---\r\nname: tea\r\ndescription: Use when: it's late\r\n---\r\n",
		"\n--- \nname: tea\ndescription: Use when:\n  it's late\nmetadata:\n  version: 1\n--- \n\n",
		"---\nname: tea\ndescription: >-\n  Use when:\n  it's late\nallowed-tools: [a, b]\n---\n",
		"---\nname: tea\ndescription: |\n  Use when: it's\n  late\nargument-hint: [a] [b]\n---\n",
	} {
		if b := loadFiles(t, map[string]string{skillPath: header + "Boil.\n---\nPour.\n"}); !reflect.DeepEqual(b.Skills, expected) || b.Diagnostics != nil {
			t.Errorf("%q: got %+v, %+v", header, b.Skills, b.Diagnostics)
		}
	}
}

func TestInvalidSkillDoesNotAffectOthers(t *testing.T) {
	for _, c := range []struct {
		text, expected string
		warning        bool
	}{
		{"# Tea", ":1: must start with front matter", false},
		{"---\nname: tea\n", ":1: must start with front matter", false},
		{"---\n---\n", `:1: needs a "description"`, false},
		{"---\nname: tea\ndescription: [a]\n---", `:3: needs a "description"`, false},
		{"---\nname: tea\ndescription: d\nx: \"\\q\"\n---\n", ":4: the front matter is not valid", false},
		{"---\nname: tea\nname: b\n---\n", ":3: the front matter is not valid", false},
		{"---\n- a\n---\n", ":2: the front matter is not valid", false},
		{"---\nname: jam\ndescription: d\n---\n", `:1: has the name "jam"`, false},
		{"caf\xe9", ":1: is not text", false},
		{"---\ndescription: d\nname: coffee\n---\n", `:3: the name "coffee" differs`, true},
		{"---\ndescription: d\n---\n", `:1: needs a "name"`, true},
		{"---\nname: tea\ndescription: " + strings.Repeat("é", 1025) + "\n---\n", ":3: the description is cut", true},
	} {
		b := loadFiles(t, map[string]string{skillPath: c.text, ".agents/skills/jam/SKILL.md": "---\nname: jam\ndescription: d\n---\n"})
		if len(b.Diagnostics) == 0 {
			t.Fatalf("%.60q has no diagnostic", c.text)
		}
		p := b.Diagnostics[len(b.Diagnostics)-1]
		if !strings.HasPrefix(p.Error(), skillPath+c.expected) || p.Warning != c.warning || (len(b.Skills) == 2) != c.warning || b.Skills[0].Name != "jam" {
			t.Errorf("%.60q: got %+v and %d skills, expected %s", c.text, p, len(b.Skills), c.expected)
		}
	}
}

func TestOnlyTextFilesLoadAsMemories(t *testing.T) {
	b := loadFiles(t, map[string]string{
		".agents/memories/a.md": "A\n", ".agents/memories/b/c.TXT": "C", ".agents/memories/bad.md": "\xe9",
		".agents/memories/d.png": "D", ".agents/memories/.env.txt": "E", ".agents/memories/.git/f.md": "F",
	})
	if expected := []definition.Memory{{Name: "a.md", Text: "A"}, {Name: "b/c.TXT", Text: "C"}}; !reflect.DeepEqual(b.Memories, expected) {
		t.Errorf("got %+v", b.Memories)
	}
	if len(b.Diagnostics) != 1 || b.Diagnostics[0].File != ".agents/memories/bad.md" {
		t.Errorf("got %+v", b.Diagnostics)
	}
}

func TestMemoriesOverLimitAreReported(t *testing.T) {
	files := map[string]string{}
	for i := range 1005 {
		files[fmt.Sprintf(".agents/memories/%04d.md", i)] = "m"
	}
	if b := loadFiles(t, files); len(b.Memories) != 1000 || len(b.Diagnostics) != 1 || !strings.HasSuffix(b.Diagnostics[0].File, "1000.md") {
		t.Errorf("got %d memories, %+v", len(b.Memories), b.Diagnostics)
	}
}

func FuzzSkill(f *testing.F) {
	f.Add("---\nname: tea\ndescription: a: b\n  c\n---\nBody")
	f.Add("---\r\nx: &a {name: n}\r\n<<: *a\r\ndescription: >\r\n  d\r\n---")
	f.Fuzz(func(t *testing.T, text string) {
		b := loadFiles(t, map[string]string{skillPath: text})
		rejected := false
		for _, p := range b.Diagnostics {
			if rejected = rejected || !p.Warning; p.Line < 1 || p.File != skillPath {
				t.Fatalf("got %+v", p)
			}
		}
		if rejected == (len(b.Skills) == 1) {
			t.Fatalf("got %+v with %+v", b.Skills, b.Diagnostics)
		}
		for _, s := range b.Skills {
			if n := utf8.RuneCountInString(s.Description); n == 0 || n > 1024 || strings.Contains(s.Name+s.Description, "\n") {
				t.Fatalf("got %+v", s)
			}
		}
	})
}
