package client

import (
	"maps"
	"path"
	"slices"

	"roost/internal/workspace/files"
	"roost/internal/workspace/revision"
)

// absent is the state of a nonexistent file.
var absent files.FileState

// Change updates one destination file to the source's state.
type Change struct {
	Path     string
	from, to files.FileState
}

// Verb returns the kind of change: add, update or delete.
func (c Change) Verb() string {
	switch absent {
	case c.from:
		return "add"
	case c.to:
		return "delete"
	}
	return "update"
}

// Policy specifies which destination data may be overwritten.
type Policy struct {
	Force  bool // its edits, to any file that the source has or once had
	Delete bool // the files that the source never had
}

// Plan lists the changes that apply the source's edits to the destination. Each list is sorted by path.
type Plan struct {
	Changes   []Change
	Conflicts []string // edited on both sides
	Blocked   []string // a link or a destination-only file conflicts with the path; no Policy overrides this
	Preserved []string // edited only at the destination
	Links     []string // the source's, which are not sent

	// Only a push sets these.
	DefinitionLinks []string             // the Links without which the agent would behave differently; they abort the push
	Excluded        []revision.Exclusion // the other local entries that are not sent, except .git

	nextBase map[string]files.FileState // the base of the next comparison, before any change is applied
}

// compareManifests builds a plan by three-way comparison of source, dest and their common base.
func compareManifests(base map[string]files.FileState, source, dest files.FolderManifest, policy Policy) Plan {
	plan := Plan{Links: source.Links, nextBase: map[string]files.FileState{}}
	if len(dest.Files) == 0 || len(source.Files) == 0 {
		base = nil // an emptied or removed directory is refilled, and never empties the other side
	}
	allFiles := maps.Clone(source.Files)
	maps.Copy(allFiles, dest.Files)
	sourceLinks := newSet(source.Links)
	for _, name := range slices.Sorted(maps.Keys(allFiles)) {
		baseState, sourceState, destState := base[name], source.Files[name], dest.Files[name]
		if sourceState == destState {
			baseState = sourceState
		}
		if baseState != absent {
			plan.nextBase[name] = baseState
		}
		isDestOnly := sourceState == absent && baseState == absent
		switch {
		case sourceState == destState, sourceLinks[name], hasAncestorIn(name, sourceLinks):
		case destState == baseState, isDestOnly && policy.Delete, !isDestOnly && policy.Force:
			plan.Changes = append(plan.Changes, Change{name, destState, sourceState})
		case sourceState == baseState:
			plan.Preserved = append(plan.Preserved, name)
		default:
			plan.Conflicts = append(plan.Conflicts, name)
		}
	}
	plan.Blocked = findBlockedPaths(plan.Changes, dest)
	return plan
}

// findBlockedPaths returns the changes that would replace a link in dest, and the new files that collide with its remaining
// paths.
func findBlockedPaths(changes []Change, dest files.FolderManifest) (names []string) {
	remaining := newSet(slices.AppendSeq(slices.Clone(dest.Links), maps.Keys(dest.Files)))
	for _, c := range changes {
		if c.to == absent {
			delete(remaining, c.Path)
		}
	}
	directories := map[string]bool{}
	for name := range remaining {
		for dir := path.Dir(name); !directories[dir]; dir = path.Dir(dir) {
			directories[dir] = true
		}
	}
	for _, c := range changes {
		if slices.Contains(dest.Links, c.Path) || c.from == absent && (remaining[c.Path] || directories[c.Path] || hasAncestorIn(c.Path, remaining)) {
			names = append(names, c.Path)
		}
	}
	return names
}

func hasAncestorIn(name string, set map[string]bool) bool {
	dir := path.Dir(name)
	return dir != "." && (set[dir] || hasAncestorIn(dir, set))
}

func newSet(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
