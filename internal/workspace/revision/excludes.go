package revision

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"

	"roost/internal/platform/drive"
)

// ExclusionReason says why no revision contains a path.
type ExclusionReason string

// The reasons for an exclusion.
const (
	ReasonCredential  ExclusionReason = "credential"
	ReasonBackup      ExclusionReason = "backup"
	ReasonDependency  ExclusionReason = "dependency"
	ReasonLocal       ExclusionReason = "local"
	ReasonLink        ExclusionReason = "link"
	ReasonUnsupported ExclusionReason = "unsupported" // a special file, or a name that is not UTF-8
)

// Exclusion is a file or directory that no revision contains.
type Exclusion struct {
	Path   string          `json:"path" doc:"Relative to the folder. A directory stands for all of its content."`
	Reason ExclusionReason `json:"reason" enum:"credential,backup,dependency,local,link,unsupported"`
}

// getExclusionReason returns why the entry name of type fileType is excluded, or "". It assumes that the parent of name is
// not excluded.
func getExclusionReason(name string, fileType fs.FileMode) ExclusionReason {
	directory, base := path.Split(name)
	parent := path.Base(directory)
	switch {
	case drive.IsPrivate(parent + "/" + base):
		return ReasonCredential
	case drive.IsBackup(base):
		return ReasonBackup
	case drive.IsDependencyDirectory(base):
		return ReasonDependency
	case strings.EqualFold(base, "local") && strings.EqualFold(parent, agentsDir):
		return ReasonLocal
	case fileType == fs.ModeSymlink:
		return ReasonLink
	case !fileType.IsDir() && !fileType.IsRegular(), !utf8.ValidString(name):
		return ReasonUnsupported
	}
	return ""
}

// isExcludedName reports whether the last segment of name excludes it from revisions.
func isExcludedName(name string) bool { return getExclusionReason(name, 0) != "" }

// IsExcluded reports whether the clean, relative path name, or one of its parents, is excluded from revisions.
func IsExcluded(name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if isExcludedName(name) {
			return true
		}
	}
	return false
}

// ListExclusions returns the entries of directory that a revision omits, in walk order. It does not descend into them.
func ListExclusions(ctx context.Context, directory fs.FS) ([]Exclusion, error) {
	exclusions := []Exclusion{}
	err := fs.WalkDir(directory, ".", func(name string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) { // deleted during the walk
			return nil
		} else if err != nil {
			return newReadError(name, err)
		}
		reason := getExclusionReason(name, entry.Type())
		if _, _, isRecorded := statLinkTarget(directory, name); !isRecorded && reason != "" && !drive.IsTemp(entry.Name()) {
			exclusions = append(exclusions, Exclusion{strings.ToValidUTF8(name, "\uFFFD"), reason})
		}
		if reason != "" && entry.IsDir() {
			return fs.SkipDir
		}
		return ctx.Err()
	})
	return exclusions, err
}

// withoutExcluded moves the files that IsExcluded matches from m.Files to m.Excluded. A stored manifest has such files if
// it is older than the rule that excludes them.
func (m Manifest) withoutExcluded() Manifest {
	filtered := Manifest{Agents: m.Agents}
	for _, file := range m.Files {
		if IsExcluded(file.Path) {
			filtered.Excluded = append(filtered.Excluded, file)
		} else {
			filtered.Files = append(filtered.Files, file)
		}
	}
	return filtered
}
