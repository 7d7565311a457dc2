package definition

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"roost/internal/platform/drive"
)

const (
	maxImportDepth = 5
	maxImports     = 100 // distinct paths, missing ones included
)

var (
	importPattern   = regexp.MustCompile(`(?:^|[\s\pZ])@((?:\\ |[^\s\pZ#])+)`)
	codeSpanPattern = regexp.MustCompile("``.*?``|`[^`]*`")
	fencePattern    = regexp.MustCompile("^\\s*(```+|~~~+)([^`]*)$")
	// filePathPattern matches an import that is clearly a file, unlike a mention such as @ada or @types/node.
	filePathPattern = regexp.MustCompile(`(?i)^(~|\.{0,2})/|\.(md|markdown|txt|json)$`)
)

// readPrompt reads AGENTS.md or, if that does not exist, Claude Code's instructions.
func (r *reader) readPrompt(root dir) {
	diagnosticCount := len(r.Diagnostics)
	if r.Prompt = r.readOptionalFile(root, PromptFile); r.files[PromptFile] == nil && len(r.Diagnostics) == diagnosticCount {
		r.Prompt, _ = r.readClaudePrompt(root)
		r.UsesClaudePrompt = r.Prompt != ""
	}
}

// readClaudePrompt returns the text of ClaudePromptFiles, followed by that of the files that they import. paths has every
// path that it tried, whether or not it exists.
func (r *reader) readClaudePrompt(root dir) (prompt string, paths []string) {
	type pendingFile struct {
		promptImport
		importer string // "" for one of ClaudePromptFiles
		depth    int
	}
	var queue []pendingFile
	for _, name := range ClaudePromptFiles {
		queue = append(queue, pendingFile{target: name})
	}
	var sections []string
	for i := 0; i < len(queue); i++ {
		file := queue[i]
		name := path.Join(path.Dir(file.importer), file.target)
		if slices.Contains(paths, name) {
			continue
		}
		var info fs.FileInfo
		var err error
		switch {
		case !fs.ValidPath(name) || path.IsAbs(file.target) || strings.HasPrefix(file.target, "~"):
			err = errors.New("is outside the agent's directory")
		case drive.IsPrivate(name):
			err = errors.New("is a credential file")
		case file.depth > maxImportDepth || len(paths) >= maxImports:
			err = fmt.Errorf("is past the limit of %d imports, nested %d deep", maxImports, maxImportDepth)
		default:
			paths = append(paths, name)
			info, err = statWithoutLinks(root.statFS, name)
		}
		switch {
		case file.importer == "" && err != nil:
			if _, statErr := fs.Stat(root.statFS, name); statErr == nil { // otherwise only a parent is a link or a file
				r.reportError(name, err)
			}
		case err != nil:
			r.reportImport(file.importer, file.promptImport, err)
		case file.importer == "" || info.Mode().IsRegular():
			diagnosticCount := len(r.Diagnostics)
			text := r.readFile(root, name, info, nil).text
			for _, found := range parseImports(text) {
				queue = append(queue, pendingFile{found, name, file.depth + 1})
			}
			if file.importer != "" {
				r.downgradeDiagnostics(diagnosticCount, "; it is not imported")
			}
			if file.importer != "" && text != "" {
				text = fmt.Sprintf("Contents of %s:\n\n%s", name, text)
			}
			if text != "" {
				sections = append(sections, text)
			}
		}
	}
	return strings.Join(sections, "\n\n"), paths
}

// reportImport records a warning that file could not import target because of err.
func (r *reader) reportImport(file string, failed promptImport, err error) {
	if _, isPathErr := errors.AsType[*fs.PathError](err); isPathErr {
		if !filePathPattern.MatchString(failed.target) {
			return
		}
		err = errors.New("does not exist, or cannot be read")
	}
	if len(r.Diagnostics) < maxImports {
		r.Diagnostics = append(r.Diagnostics, Problem{file, failed.line, fmt.Sprintf("@%.200s is not imported: it %v", failed.target, err), true})
	}
}

// promptImport is an @path in a Markdown file. target is relative to that file.
type promptImport struct {
	target string
	line   int
}

// parseImports returns the first maxImports imports of text that are outside code spans and fenced code blocks.
func parseImports(text string) (imports []promptImport) {
	lineNumber, openFence := 0, ""
	for line := range strings.Lines(text) {
		lineNumber++
		if trimmed := strings.TrimSpace(line); strings.HasPrefix(trimmed, "```") || strings.HasPrefix(trimmed, "~~~") {
			if match := fencePattern.FindStringSubmatch(trimmed); match != nil && openFence == "" {
				openFence = match[1]
			} else if match != nil && match[2] == "" && strings.HasPrefix(match[1], openFence) {
				openFence = ""
			}
		}
		if openFence != "" || !strings.Contains(line, "@") {
			continue
		}
		for _, match := range importPattern.FindAllStringSubmatch(codeSpanPattern.ReplaceAllString(line, "`"), maxImports-len(imports)) {
			if target := strings.TrimRight(strings.ReplaceAll(match[1], `\ `, " "), ".,;:!?)"); target != "" {
				imports = append(imports, promptImport{target, lineNumber})
			}
		}
	}
	return imports
}

// ImportIndex finds the files that any CLAUDE.md in a drive imports. It reads each directory's prompt once, and is not safe
// for concurrent use.
type ImportIndex struct {
	drive drive.Dir
	paths map[string][]string // by directory
}

// NewImportIndex returns an empty index of driveRoot.
func NewImportIndex(driveRoot drive.Dir) ImportIndex {
	return ImportIndex{driveRoot, map[string][]string{}}
}

// Contains reports whether a file at the symlink-free drive path name is, or would be if it existed, part of the prompt of
// a current or future agent.
func (x ImportIndex) Contains(name string) bool {
	for directory := name; directory != "." && directory != "/"; {
		directory = path.Dir(directory)
		paths, isCached := x.paths[directory]
		if !isCached {
			if root, err := openRootDirectory(x.drive.Sub(directory)); err == nil {
				_, paths = newReader(nil).readClaudePrompt(root)
				root.close()
			}
			x.paths[directory] = paths
		}
		if slices.ContainsFunc(paths, func(imported string) bool {
			return drive.FoldPath(path.Join(directory, imported)) == drive.FoldPath(name)
		}) {
			return true
		}
	}
	return false
}
