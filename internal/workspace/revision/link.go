package revision

import (
	"io/fs"
	"path"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

// statLinkTarget returns the target of the link name, if a revision records that target's content under name: name must be
// linkable, and the target a regular file in directory that is not excluded.
func statLinkTarget(directory fs.FS, name string) (target string, info fs.FileInfo, ok bool) {
	if !definition.IsLinkable(name) {
		return "", nil, false
	}
	target, err := drive.ResolveIn(directory, name)
	if err != nil || IsExcluded(target) {
		return "", nil, false
	}
	info, err = fs.Lstat(directory, target)
	return target, info, err == nil && info.Mode().IsRegular()
}

// isDefinitionLink reports whether name is linkable, and is a symbolic link in directory.
func isDefinitionLink(directory drive.Dir, name string) bool {
	if !definition.IsLinkable(name) {
		return false
	}
	info, err := directory.Lstat(name)
	return err == nil && info.Mode().Type() == fs.ModeSymlink
}

// checkDefinitionLinks returns an apperr.Conflict if a revision of directory would omit the prompt or configuration of one
// of agents, because it is a link that cannot be recorded. A dangling link counts as an absent file.
func checkDefinitionLinks(directory drive.Dir, agents []agent.Declaration) error {
	for _, declaration := range agents {
		for _, base := range definition.LinkableFiles {
			name := path.Join(declaration.Path, base)
			if !isDefinitionLink(directory, name) {
				continue
			}
			_, err := directory.Stat(name)
			if _, _, isRecorded := statLinkTarget(directory, name); !isRecorded && !isNotExist(err) {
				return apperr.Conflict.New("Changes are not being recorded: %q is a link whose target is outside the folder, "+
					"or excluded from revisions. Replace the link with a file.", name)
			}
		}
	}
	return nil
}

// isRestoredByLink reports whether file is a link in directory that has the content of file once manifest is restored.
func isRestoredByLink(directory drive.Dir, manifest Manifest, file File) bool {
	if !isDefinitionLink(directory, file.Path) {
		return false
	}
	target, _ := directory.Resolve(file.Path) // no manifest has the empty path that an error gives
	i, found := manifest.SearchFiles(target)
	return found && manifest.Files[i].Hash == file.Hash
}
