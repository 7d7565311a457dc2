package definition

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// Skill is a directory with a SKILL.md, as defined by the Agent Skills specification.
type Skill struct {
	Name        string
	Description string // on one line
	Dir         string // relative to the agent's directory
	Body        string // what follows the front matter
}

// The specification's limits in characters, and our own on what the YAML parser is given.
const (
	maxSkillName, maxSkillDescription = 64, 1024
	maxFrontMatterBytes               = 64 << 10
)

var (
	frontMatter = regexp.MustCompile(`(?s)\A(\s*---[ \t]*\n(?:.*?\n)??)---[ \t]*(?:\n|\z)`)
	skillName   = regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{N}]+(-[\p{Ll}\p{Lo}\p{N}]+)*$`)
	// plainValue is a top-level key whose value is not quoted or a block, with the lines that continue it.
	plainValue = regexp.MustCompile(`(?m)^([\w-]+:[ \t]+)([^\s"'|>].*(?:\n[ \t]+.*)*)`)
)

// parseSkill returns the zero Skill unless all of its diagnostics are warnings.
func parseSkill(file, text string) (Skill, []Problem) {
	header, body, diagnostic := splitSkill(file, strings.ReplaceAll(text, "\r\n", "\n"))
	if diagnostic != nil {
		return Skill{}, []Problem{*diagnostic}
	}
	skill := Skill{Name: collapseWhitespace(header.Name), Description: collapseWhitespace(header.Description), Dir: path.Dir(file), Body: body}
	if skill.Description == "" {
		return Skill{}, []Problem{*newDiagnostic(file, max(header.Description.Line, 1), `needs a "description" that says when to use the skill`)}
	}
	var warnings []Problem
	warn := func(node yaml.Node, format string, args ...any) {
		warnings = append(warnings, Problem{file, max(node.Line, 1), fmt.Sprintf(format, args...), true})
	}
	switch directory := path.Base(skill.Dir); {
	case skill.Name == "" || utf8.RuneCountInString(skill.Name) > maxSkillName:
		warn(header.Name, `needs a "name" of 1 to %d characters; the folder's is used`, maxSkillName)
		skill.Name = directory
	case skill.Name != directory:
		warn(header.Name, "the name %q differs from the folder's, %q", skill.Name, directory)
	case !skillName.MatchString(skill.Name):
		warn(header.Name, "the name should have only lower-case letters and digits, with single hyphens between")
	}
	if utf8.RuneCountInString(skill.Description) > maxSkillDescription {
		warn(header.Description, "the description is cut to %d characters", maxSkillDescription)
		skill.Description = string([]rune(skill.Description)[:maxSkillDescription])
	}
	return skill, warnings
}

// skillHeader is the part of the front matter that Roost uses. A yaml.Node has a line number, and expands no alias.
type skillHeader struct {
	Name        yaml.Node `yaml:"name"`
	Description yaml.Node `yaml:"description"`
}

func splitSkill(file, text string) (header skillHeader, body string, diagnostic *Problem) {
	match := frontMatter.FindStringSubmatch(text[:min(len(text), maxFrontMatterBytes)])
	if match == nil {
		return header, "", newDiagnostic(file, 1, fmt.Sprintf(
			`must start with front matter of up to %d bytes between two "---" lines`, maxFrontMatterBytes))
	}
	var doc yaml.Node
	err := yaml.Unmarshal([]byte(match[1]), &doc)
	// Accept "description: Use when: ...", which is invalid YAML but which other clients accept.
	if err != nil {
		err = yaml.Unmarshal([]byte(plainValue.ReplaceAllStringFunc(match[1], quoteValue)), &doc)
	}
	if err == nil {
		err = doc.Decode(&header)
	}
	if err != nil {
		line, message := 1, strings.TrimPrefix(err.Error(), "yaml: ")
		if loadErrs, ok := errors.AsType[*yaml.LoadErrors](err); ok {
			line, message = loadErrs.Errors[0].Mark.Line, `it must hold keys such as "name" and "description", each once`
		} else if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
			line, message = syntax.Mark.Line, syntax.Message
		}
		return header, "", newDiagnostic(file, max(line, 1), "the front matter is not valid: "+message)
	}
	return header, strings.TrimSpace(text[len(match[0]):]), nil
}

func quoteValue(entry string) string {
	key, value, _ := strings.Cut(entry, ":")
	return key + ": '" + strings.ReplaceAll(strings.TrimLeft(value, " \t"), "'", "''") + "'"
}

func collapseWhitespace(n yaml.Node) string {
	if n.Alias != nil {
		n = *n.Alias
	}
	if n.Tag == "!!null" {
		return ""
	}
	return strings.Join(strings.Fields(n.Value), " ")
}
