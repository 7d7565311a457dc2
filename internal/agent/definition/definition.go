// Package definition owns the format of an agent's directory. It reads through fs.FS, and never writes.
package definition

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// The names in an agent's directory.
const (
	PromptFile    = "AGENTS.md"
	InterviewFile = "ONBOARDING.md"
	ConfigFile    = "agent.json"
	KnowledgeDir  = "knowledge"
	SkillsDir     = ".agents/skills"
	SkillFile     = "SKILL.md"
	MemoriesDir   = ".agents/memories"

	LocalDir          = ".agents/local" // workspace-local files, which are never shared with the directory
	LocalMemoriesDir  = LocalDir + "/memories"
	LocalKnowledgeDir = LocalDir + "/knowledge"
)

// The names that Claude Code uses. Each is read only if its equivalent above is absent.
const (
	ClaudeDir       = ".claude"
	ClaudeSkillsDir = ClaudeDir + "/skills"
	MCPFile         = ".mcp.json" // a credential file to drive.IsPrivate, since it often has literal tokens
)

// The alternative locations of each part of a definition.
var (
	ClaudePromptFiles = []string{"CLAUDE.md", ClaudeDir + "/CLAUDE.md"} // both are read
	PromptFiles       = append([]string{PromptFile}, ClaudePromptFiles...)
	SkillsDirs        = []string{SkillsDir, ClaudeSkillsDir}
	// MainFiles has the prompt and the configuration. A directory with any of them is an agent's.
	MainFiles = slices.Concat(PromptFiles, []string{ConfigFile, MCPFile})
	// InstructionPaths has what an agent's author writes, except memories and the files that ImportIndex finds.
	InstructionPaths = slices.Concat(MainFiles, []string{InterviewFile}, SkillsDirs)
)

// Bounds on what every turn reads.
const (
	MaxFileBytes = 4 << 20  // of one file
	maxEntries   = 1000     // applied separately to SkillsDir, MemoriesDir and LocalDir
	maxTextBytes = 32 << 20 // of one agent's files together
)

// Problem is a diagnostic for one file of an agent's directory.
type Problem struct {
	File    string `json:"file" doc:"The path in the agent's folder."`
	Line    int    `json:"line"`
	Message string `json:"message"`
	Warning bool   `json:"warning" doc:"The file is used all the same."`
}

func newDiagnostic(file string, line int, message string) *Problem {
	return &Problem{File: file, Line: line, Message: message}
}

func (p *Problem) Error() string { return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message) }

// Definition is the parsed content of an agent's directory.
type Definition struct {
	Prompt      string
	Interview   string // ONBOARDING.md, if onboarding is by chat
	Config      Config
	Skills      []Skill   // sorted by directory name
	Memories    []Memory  // in the order of their paths, the local ones first
	Answers     []Memory  // the other text files in LocalDir, where onboarding saves its results
	Diagnostics []Problem // all of them, Load's error included

	UsesClaudePrompt bool // Prompt is from ClaudePromptFiles
	UsesMCPFile      bool // Config.MCPServers is from MCPFile, and must never be written to ConfigFile

	configText, mcpFileText []byte
}

// Memory is one curated memory.
type Memory struct {
	Name string // relative to MemoriesDir or, for a file in LocalDir, to the agent's directory
	Text string
}

// Path returns the memory's path in the agent's directory.
func (m Memory) Path() string {
	if strings.HasPrefix(m.Name, LocalDir+"/") {
		return m.Name
	}
	return path.Join(MemoriesDir, m.Name)
}

func isMemoryFile(name string) bool { return hasExtension(name, ".md", ".markdown", ".txt") }

// IsAnswerFile reports whether a file of this name in LocalDir is read.
func IsAnswerFile(name string) bool {
	return isMemoryFile(name) || hasExtension(name, ".json", ".yaml", ".yml")
}

// IsAnswerPath reports whether Load reads the file at name, a clean path relative to LocalDir, into Definition.Answers.
func IsAnswerPath(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return IsAnswerFile(name) && !strings.Contains("/"+name, "/.") &&
		!slices.Contains([]string{LocalMemoriesDir, LocalKnowledgeDir}, path.Join(LocalDir, first))
}

func hasExtension(name string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(name)))
}

// Load reads directory, in which every file is optional. The error is a *Problem if the prompt or agent.json is malformed,
// and wraps fs.ErrNotExist if directory is missing. A malformed skill or memory is omitted.
func Load(directory fs.FS) (Definition, error) { return newReader(nil).loadDefinition(directory) }

// LinkableFiles are the files of an agent's directory that Load reads through a symbolic link, such as AGENTS.md to CLAUDE.md.
var LinkableFiles = []string{PromptFile, ConfigFile, InterviewFile}

// IsLinkable reports whether the path name ends in one of LinkableFiles. It matches at any depth, because any subdirectory
// may be an agent.
func IsLinkable(name string) bool { return slices.Contains(LinkableFiles, path.Base(name)) }
