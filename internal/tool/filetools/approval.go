package filetools

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"roost/internal/agent/definition"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

// buildWritePrompt applies to an edit even if args.OldText is absent, since another call of the same step could insert it.
func (k *toolset) buildWritePrompt(args writeArgs) string {
	if args.isEdit() {
		return k.buildApprovalPrompt(args.Path, "edit", args.removesText(), formatExcerpt("- ", args.OldText)+"\n"+formatExcerpt("+ ", args.Content))
	}
	return k.buildApprovalPrompt(args.Path, "write", true, fmt.Sprintf("Its whole content will be (%d bytes):\n%s", len(args.Content), formatExcerpt("+ ", args.Content)))
}

func (k *toolset) buildApprovalPrompt(name, verb string, removesText bool, change string) string {
	t, err := k.resolveWriteTarget(name)
	if apperr.KindOf(err) != "" { // the call will be rejected, for a reason that no other tool call can change
		return ""
	}
	var reasons []string
	if !t.isWorkDir {
		if err != nil || k.affectsDefinition(t.Path) {
			reasons = append(reasons, "This file decides how an agent behaves.")
		}
		if viewers := k.DescribeViewers(t.Path); viewers != "" {
			reasons = append(reasons, fmt.Sprintf("It can be seen by %s.", viewers))
		}
	}
	if err == nil && removesText && k.needsOverwriteApproval(t) {
		reasons = append(reasons, "No revision has its current content, so this cannot be undone.")
	}
	if reasons == nil {
		return ""
	}
	file := fmt.Sprintf("%q", name)
	if t.Path != "" && t.formatPath(t.Path) != path.Clean(name) {
		file = fmt.Sprintf("%q (through the link %s)", t.formatPath(t.Path), file)
	}
	if t.Info != nil && verb == "write" {
		// Including the size and change time also invalidates the approval if the file changes.
		verb = "replace"
		changeTime, _ := drive.ChangeTime(t.Info)
		reasons = append(reasons, fmt.Sprintf("It now has %d bytes, written at %s UTC.",
			t.Info.Size(), changeTime.UTC().Format("2006-01-02 15:04:05.000")))
	}
	return fmt.Sprintf("May the agent %s %s? %s\n\n%s", verb, file, strings.Join(reasons, " "), change)
}

// formatExcerpt prefixes each line, so that none can imitate the prompt, and reports the number of truncated bytes.
func formatExcerpt(prefix, text string) string {
	const maxExcerptBytes = 1500
	head := truncateText(text, maxExcerptBytes)
	excerpt := prefix + strings.ReplaceAll(strings.TrimSuffix(head, "\n"), "\n", "\n"+prefix)
	if len(head) < len(text) {
		excerpt += fmt.Sprintf("\n(and %d more bytes)", len(text)-len(head))
	}
	return excerpt
}

// definitionPaths are the paths in an agent directory that make up the agent definition. All of .claude counts,
// because Claude Code runs the hooks and commands in it.
var definitionPaths = append([]string{definition.MemoriesDir, definition.LocalDir, ".claude"}, definition.InstructionPaths...)

// affectsDefinition reports whether the symlink-free path name is part of the definition of any current or future agent,
// directly, as an import or as the target of a symlink. An agent follows neither out of its directory, so only the ancestors
// of name are checked.
func (k *toolset) affectsDefinition(name string) bool {
	driveRoot := k.Volume.Drive(k.Agent.Workspace.Slug)
	name, err := driveRoot.Resolve(path.Join(k.Agent.Anchor.Path, name))
	if err != nil || definition.NewImportIndex(driveRoot).Contains(name) {
		return true
	}
	foldedPath, visited := drive.FoldPath(name), map[string]bool{}
	for dir := name; dir != "."; {
		dir = path.Dir(dir)
		if runsPrivilegedCode(driveRoot.Sub(dir)) {
			return true
		}
		for _, definitionPath := range definitionPaths {
			if start := path.Join(dir, definitionPath); drive.IsWithin(foldedPath, drive.FoldPath(start)) || resolvesToPath(driveRoot, start, foldedPath, visited) {
				return true
			}
		}
	}
	return false
}

// runsPrivilegedCode reports whether a stdio server of the agent in directory may run any file there with a network or a secret.
func runsPrivilegedCode(directory fs.FS) bool {
	agentDefinition, _ := definition.Load(directory) // a malformed definition starts no server
	return slices.ContainsFunc(slices.Collect(maps.Values(agentDefinition.Config.MCPServers)), definition.MCPServer.RunsPrivilegedCode)
}

// resolvesToPath reports whether start, or a symlink under it, resolves to foldedPath or one of its ancestors.
func resolvesToPath(driveRoot drive.Dir, start, foldedPath string, visited map[string]bool) bool {
	resolved, err := driveRoot.Resolve(start)
	if err != nil || visited[resolved] {
		return false
	}
	if visited[resolved] = true; drive.IsWithin(foldedPath, drive.FoldPath(resolved)) {
		return true
	}
	entries, _ := fs.ReadDir(driveRoot, resolved) // empty for a file, or for a directory that the agent can't read either
	for _, e := range entries {
		if !e.Type().IsRegular() && resolvesToPath(driveRoot, path.Join(resolved, e.Name()), foldedPath, visited) {
			return true
		}
	}
	return false
}
