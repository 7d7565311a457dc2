package client

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"roost/internal/agent/definition"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/workspace/files"
	"roost/internal/workspace/revision"
)

// scanLocal returns the manifest of the local directory. A link that package definition follows, such as AGENTS.md to
// CLAUDE.md, is in Links and also in Files, with the state of its target, if that target is itself a file of the manifest.
func (d *Directory) scanLocal(ctx context.Context) (files.FolderManifest, error) {
	directory := os.DirFS(d.dir)
	manifest, err := files.BuildManifest(ctx, directory)
	if err != nil {
		return manifest, err
	}
	for _, link := range manifest.Links {
		if !definition.IsLinkable(link) {
			continue
		}
		target, err := drive.ResolveIn(directory, link)
		if err != nil && apperr.KindOf(err) == "" && !errors.Is(err, fs.ErrNotExist) {
			return manifest, err
		}
		if state, found := manifest.Files[target]; found {
			manifest.Files[link] = state
		}
	}
	return manifest, nil
}

// planPush returns the plan that sends the manifest local to the server, whose manifest is remote.
func (d *Directory) planPush(ctx context.Context, local, remote files.FolderManifest, policy Policy) (Plan, error) {
	local.Links = slices.DeleteFunc(local.Links, func(link string) bool { return local.Files[link] != absent })
	plan := compareManifests(d.base, local, remote, policy)
	plan.DefinitionLinks = slices.DeleteFunc(slices.Clone(local.Links), func(link string) bool {
		return !isInDefinition(link) && !d.isClaudeDefinitionPath(link)
	})
	exclusions, err := revision.ListExclusions(ctx, os.DirFS(d.dir))
	plan.Excluded = slices.DeleteFunc(exclusions, func(e revision.Exclusion) bool {
		return e.Reason == revision.ReasonLink || e.Path == ".git" || files.IsSynced(e.Path) && e.Reason == revision.ReasonCredential ||
			slices.Contains(local.Links, e.Path)
	})
	return plan, err
}

// isClaudeDefinitionPath reports whether name is one of Claude Code's files that the agent would read. A link such as
// CLAUDE.md to AGENTS.md is not.
func (d *Directory) isClaudeDefinitionPath(name string) bool {
	return slices.Contains(definition.ClaudePromptFiles, name) && !d.hasFile(definition.PromptFile) ||
		drive.IsWithin(name, definition.ClaudeSkillsDir) && !d.hasFile(definition.SkillsDir)
}

// isInDefinition reports whether the path name is part of an agent's prompt, configuration, skills, memories or documents.
func isInDefinition(name string) bool {
	return definition.IsLinkable(name) || slices.ContainsFunc(strings.Split(name, "/"), func(segment string) bool {
		return segment == definition.KnowledgeDir || segment == path.Dir(definition.SkillsDir)
	})
}
