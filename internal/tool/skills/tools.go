package skills

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"roost/internal/agent/definition"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/platform/drive"
	"roost/internal/tool"
)

const (
	pageBytes        = 60_000 // per result, below the size at which a turn truncates results
	pageNoticeTokens = 50     // reserved for the next offset
	maxWalkedEntries = 2000   // per skill directory
)

type loadArgs struct {
	Name   string `json:"name" jsonschema:"The skill's name."`
	File   string `json:"file,omitempty" jsonschema:"One of the skill's files, to read instead of its instructions."`
	Offset int    `json:"offset,omitempty" jsonschema:"Where to read on from, as the last result said."`
}

type memoryArgs struct {
	Name   string `json:"name" jsonschema:"The memory's name."`
	Offset int    `json:"offset,omitempty" jsonschema:"Where to read on from, as the last result said."`
}

var (
	loadSkillSpec = tool.Define[loadArgs]("load_skill",
		"Returns a skill's instructions and a list of its files, or else one of those files. It runs nothing.")
	readMemorySpec = tool.Define[memoryArgs]("read_memory", "Returns a curated memory that is not shown in full.")
)

// NewTools returns the tools that read what BuildPrompt omits. There may be none.
func NewTools(agentFS fs.FS, b definition.Definition, limits Limits) (tools []tool.Tool) {
	s := toolset{agentFS, b, limits}
	if len(b.Skills) > 0 {
		load := loadSkillSpec.Bind(s.loadSkill)
		load.Output = tool.PublicOutput
		tools = append(tools, load)
	}
	if !canListSkills(b.Skills, limits.SkillTokens) {
		searchTool := searchSkillsSpec.Bind(s.searchSkills)
		searchTool.Output = tool.StatusOutput // it returns only what a shorter list has in the system prompt
		tools = append(tools, searchTool)
	}
	if _, omitted := fitMemories(b.Memories, limits.MemoryTokens); len(omitted) > 0 {
		segments := sync.OnceValue(func() []*search.Segment { return buildSegments(omitted) }) // only a turn that searches builds the index
		searchTool := searchMemoriesSpec.Bind(func(_ context.Context, args searchArgs) (tool.Result, error) {
			return tool.Result{Output: cmp.Or(searchSegments(omitted, segments(), args.Query, limits.ResultTokens), "Nothing matches. Try other words.")}, nil
		})
		tools = append(tools, readMemorySpec.Bind(s.readMemory), searchTool)
	}
	return tools
}

type toolset struct {
	agentFS fs.FS
	definition.Definition
	limits Limits
}

func (s toolset) loadSkill(_ context.Context, args loadArgs) (tool.Result, error) {
	skill, err := findByName(s.Skills, "skill", args.Name, func(s definition.Skill) string { return s.Name })
	if err != nil {
		return tool.Result{}, err
	}
	if args.File == "" {
		return s.paginateText(skill.Body+s.listFiles(skill), args.Offset)
	}
	name, text, err := path.Clean(args.File), "", fs.ErrNotExist
	if fs.ValidPath(name) && !drive.IsPrivate(name) {
		text, err = definition.ReadText(s.agentFS, path.Join(skill.Dir, name))
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok || errors.Is(err, fs.ErrNotExist) {
		return tool.Result{}, fmt.Errorf("the skill %q has no readable file %.200q", skill.Name, args.File)
	} else if err != nil {
		return tool.Result{}, fmt.Errorf("%q %w", name, err)
	}
	result, err := s.paginateText(text, args.Offset)
	result.TrustedURLs = slices.DeleteFunc(tool.FindURLs(text), func(url string) bool { return !strings.Contains(result.Output, url) })
	return result, err
}

func (s toolset) listFiles(skill definition.Skill) string {
	var names []string
	entryCount := 0
	// Errors are ignored: the instructions are useful without the file list.
	_ = fs.WalkDir(s.agentFS, skill.Dir, func(name string, entry fs.DirEntry, _ error) error {
		name = strings.TrimPrefix(name, skill.Dir+"/")
		switch entryCount++; {
		case entry == nil || entryCount > maxWalkedEntries:
			return fs.SkipAll
		case entry.IsDir() && (drive.IsPrivate(name) || drive.IsDependencyDirectory(entry.Name())):
			return fs.SkipDir
		case entry.Type().IsRegular() && !drive.IsPrivate(name) && name != definition.SkillFile:
			names = append(names, name)
		}
		return nil
	})
	if len(names) == 0 {
		return ""
	}
	return "\n\nThis skill's files, which load_skill reads when given \"file\":\n" + formatNameList(names, maxNameListTokens, path.Clean)
}

func (s toolset) readMemory(_ context.Context, args memoryArgs) (tool.Result, error) {
	memory, err := findByName(s.Memories, "memory", args.Name, func(m definition.Memory) string { return m.Name })
	if err != nil {
		return tool.Result{}, err
	}
	return s.paginateText(memory.Text, args.Offset)
}

func findByName[T any](items []T, kind, targetName string, name func(T) string) (zero T, err error) {
	for _, item := range items {
		if name(item) == targetName {
			return item, nil
		}
	}
	return zero, fmt.Errorf("there is no %s %.200q; choose from:\n%s", kind, targetName, formatNameList(items, maxNameListTokens, name))
}

// paginateText returns about pageBytes of text from offset, aligned to rune boundaries, followed by the next offset.
func (s toolset) paginateText(text string, offset int) (tool.Result, error) {
	if offset < 0 || offset > len(text) {
		return tool.Result{}, fmt.Errorf("the offset must be from 0 to %d", len(text))
	}
	alignToRune := func(index int) int {
		for index < len(text) && !utf8.RuneStart(text[index]) {
			index++
		}
		return min(index, len(text))
	}
	start := alignToRune(offset)
	output := llm.TruncateToTokens(text[start:alignToRune(offset+pageBytes)], max(s.limits.ResultTokens-pageNoticeTokens, pageNoticeTokens))
	end := start + len(output)
	if end < len(text) {
		output += fmt.Sprintf("\n\n[%d bytes remain. Read on with offset %d.]", len(text)-end, end)
	}
	return tool.Result{Output: output}, nil
}
