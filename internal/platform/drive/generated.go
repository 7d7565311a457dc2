package drive

import (
	"path"
	"regexp"
	"strings"
)

var (
	dependencyDirectories = newSet(`node_modules bower_components jspm_packages .pnpm-store .venv .tox site-packages __pycache__`)
	// backupExtensions are added by editors and merge tools.
	backupExtensions = newSet(`.orig .rej .bak .swp .swo .swn .swx .kate-swp .crswap`)
	// ambiguousExtensions mark a backup only after another extension: "policy.md.old", but not "game.save".
	ambiguousExtensions = newSet(`.old .backup .save .tmp`)
	// tildeSuffixPattern matches "~", Emacs's numbered ".~1~" and Vim's ".un~".
	tildeSuffixPattern = regexp.MustCompile(`(\.~\d+|\.un)?~$`)
)

// IsDependencyDirectory reports whether the path segment name is a directory that a package manager or interpreter fills.
func IsDependencyDirectory(name string) bool { return dependencyDirectories[strings.ToLower(name)] }

// IsBackup reports whether the path segment name is an editor's backup, swap or lock file.
func IsBackup(name string) bool {
	_, isBackup := trimBackupAffix(strings.ToLower(name))
	return isBackup
}

// trimBackupAffix removes one backup prefix or suffix from the lower-case name. If the suffix is ambiguous, original is
// trimmed although isBackup is false.
func trimBackupAffix(name string) (original string, isBackup bool) {
	extension := path.Ext(name)
	stem := strings.TrimSuffix(name, extension)
	switch {
	case strings.HasSuffix(name, "~"):
		return tildeSuffixPattern.ReplaceAllString(name, ""), true
	case strings.HasPrefix(name, "~$"), strings.HasPrefix(name, ".#"):
		return name[2:], true
	case len(name) > 2 && name[0] == '#' && strings.HasSuffix(name, "#"):
		return name[1 : len(name)-1], true
	case strings.HasPrefix(name, ".~lock."):
		return strings.TrimSuffix(strings.TrimPrefix(name, ".~lock."), "#"), true
	case backupExtensions[extension]:
		return stem, true
	case ambiguousExtensions[extension]:
		return stem, strings.Contains(stem, ".")
	}
	return name, false
}
