package draft

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"roost/internal/agent/definition"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

// newAgentDirectory returns a directory with the documents a.txt and sub/b.txt.
func newAgentDirectory(t *testing.T) drive.Dir {
	volume, err := drive.OpenVolume(t.TempDir())
	requireNoError(t, err)
	directory := volume.Drafts().Sub("draft")
	requireNoError(t, directory.Sub("knowledge/sub").EnsureExists())
	for _, name := range []string{"AGENTS.md", "knowledge/a.txt", "knowledge/sub/b.txt"} {
		requireNoError(t, directory.WriteFile(name, strings.NewReader("old")))
	}
	return directory
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestUploadNames(t *testing.T) {
	directory := newAgentDirectory(t)
	for name, test := range map[string]struct{ uploads, expected []string }{
		"unused name":                              {[]string{"c.txt"}, []string{"c.txt"}},
		"name of a document":                       {[]string{"a.txt"}, []string{"a (2).txt"}},
		"name of a directory":                      {[]string{"sub"}, []string{"sub (2)"}},
		"the alternative is a later upload's name": {[]string{"a.txt", "a (2).txt"}, []string{"a (3).txt", "a (2).txt"}},
	} {
		if actual, err := allocateNames(directory, test.uploads); err != nil || !slices.Equal(actual, test.expected) {
			t.Errorf("%s: got %q and %v, expected %q", name, actual, err, test.expected)
		}
	}
}

func TestOnlyDocumentsCanBeRemoved(t *testing.T) {
	directory := newAgentDirectory(t)
	actual, err := resolveDocumentNames(directory, []string{"a.txt", "knowledge/sub/b.txt"})
	if expected := []string{"a.txt", "sub/b.txt"}; err != nil || !slices.Equal(actual, expected) {
		t.Errorf("got %q and %v, expected %q", actual, err, expected)
	}
	for _, name := range []string{"", ".", "knowledge/", "sub", "missing.txt", "AGENTS.md", "../AGENTS.md", "sub/../a.txt", "/a.txt"} {
		if _, err := resolveDocumentNames(directory, []string{"a.txt", name}); apperr.KindOf(err) != apperr.Invalid {
			t.Errorf("%q: the error is %v, expected kind Invalid", name, err)
		}
	}
}

func TestEditSteps(t *testing.T) {
	for name, test := range map[string]struct {
		edit                 preparedEdit
		uploads, storedNames []string
		expected             editSteps
	}{
		"empty edit": {},
		"prompt and configuration": {
			edit:     preparedEdit{Prompt: new(""), Config: func(*definition.Config) error { return nil }},
			expected: editSteps{Replace: map[string]string{tempPromptFile: "AGENTS.md", tempConfigFile: "agent.json"}},
		},
		"an upload does not overwrite a document": {uploads: []string{"a.txt"}, storedNames: []string{"a (2).txt"}},
		"an upload replaces a removed document": {
			edit:    preparedEdit{remove: []string{"a.txt", "b.txt", "a.txt"}},
			uploads: []string{"c.txt", "a.txt"}, storedNames: []string{"c.txt", "a (2).txt"},
			expected: editSteps{Replace: map[string]string{"knowledge/a (2).txt": "knowledge/a.txt"}, Remove: []string{"knowledge/b.txt"}},
		},
	} {
		actual := test.edit.buildSteps(test.uploads, test.storedNames)
		if !maps.Equal(actual.Replace, test.expected.Replace) || !slices.Equal(actual.Remove, test.expected.Remove) {
			t.Errorf("%s: got %+v, expected %+v", name, actual, test.expected)
		}
	}
}
