package shell

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"roost/internal/platform/drive"
	"roost/internal/tool"
)

const (
	maxRetainedBytes = 15_000 // for each of the output's head and tail
	maxListedFiles   = 50     // per call
)

// headTailBuffer retains the start and the end of unbounded output. Errors are usually at the end.
type headTailBuffer struct {
	head, tail []byte
	totalBytes int
}

func (t *headTailBuffer) Write(p []byte) (int, error) {
	headCount := min(maxRetainedBytes-len(t.head), len(p))
	t.head, t.tail, t.totalBytes = append(t.head, p[:headCount]...), append(t.tail, p[headCount:]...), t.totalBytes+len(p)
	t.tail = slices.Delete(t.tail, 0, max(0, len(t.tail)-maxRetainedBytes))
	return len(p), nil
}

func (t *headTailBuffer) formatOutput() string {
	marker := ""
	if omittedBytes := t.totalBytes - len(t.head) - len(t.tail); omittedBytes > 0 {
		marker = fmt.Sprintf("\n[%d bytes of output are cut here. To see them, send the output to a file.]\n", omittedBytes)
	}
	text := strings.ReplaceAll(strings.ToValidUTF8(string(t.head)+marker+string(t.tail), "\uFFFD"), "\x00", "\uFFFD")
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

type fileState struct {
	size, fingerprint int64
}

// directorySnapshot maps the path of each regular file in a work directory to its state.
type directorySnapshot map[string]fileState

// scanDirectory follows no symlink, and skips dotfiles and dependency directories. It also restores the owner's permissions
// on directories, since the session could not be deleted without them.
func scanDirectory(work drive.Dir) directorySnapshot {
	files := directorySnapshot{}
	root, err := work.OpenRoot()
	if err != nil {
		return files
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		switch {
		case err != nil:
		case info.IsDir() && info.Mode()&0o700 != 0o700:
			_ = root.Chmod(name, info.Mode().Perm()|0o700)
		case info.Mode().IsRegular() && utf8.ValidString(name) && !slices.ContainsFunc(strings.Split(name, "/"), isIgnoredName):
			files[name] = fileState{info.Size(), drive.Fingerprint(info)}
		}
		return nil //nolint:nilerr // what cannot be read is not offered, and the rest still is
	})
	return files
}

func isIgnoredName(name string) bool {
	return strings.HasPrefix(name, ".") || drive.IsDependencyDirectory(name)
}

// listChangesSince returns the files created or modified since before, shallowest first.
func (current directorySnapshot) listChangesSince(before directorySnapshot) (changed []tool.File) {
	for name, state := range current {
		if previous, ok := before[name]; !ok || previous != state {
			changed = append(changed, tool.File{Name: name, Size: state.size})
		}
	}
	slices.SortFunc(changed, func(a, b tool.File) int {
		return cmp.Or(strings.Count(a.Name, "/")-strings.Count(b.Name, "/"), strings.Compare(a.Name, b.Name))
	})
	return changed
}

func formatFileList(listed []tool.File, totalCount int) string {
	if totalCount == 0 {
		return ""
	}
	lines := []string{"\nFiles made or changed, which the user is offered to download:"}
	for _, f := range listed {
		lines = append(lines, fmt.Sprintf("- %q (%d bytes)", f.Name, f.Size))
	}
	if omittedCount := totalCount - len(listed); omittedCount > 0 {
		lines = append(lines, fmt.Sprintf("[%d more are not offered. Put them in one archive if the user needs them.]", omittedCount))
	}
	return strings.Join(lines, "\n")
}
