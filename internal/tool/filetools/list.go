package filetools

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/tool"
)

// walkTimeout bounds one list or search.
const walkTimeout = 5 * time.Second

func (k *toolset) listFiles(ctx context.Context, args readArgs) (string, error) {
	const maxEntries = 1000
	out := newLineBuffer(ctx, maxEntries)
	err := k.walkFiles(ctx, args, out, func(_ context.Context, t target) {
		switch {
		case t.Info.IsDir():
			out.addLine(t.formatPath(t.Path) + "/")
		case t.Info.Mode().IsRegular():
			out.addLine(fmt.Sprintf("%s (%d bytes)", t.formatPath(t.Path), t.Info.Size()))
		default:
			out.addLine(t.formatPath(t.Path) + " (link)")
		}
	})
	return out.formatOutput("There are no files."), err
}

// walkFiles visits the visible entries at args.Path in name order, until out is full or walkTimeout elapses. It follows no
// symlink below the root.
func (k *toolset) walkFiles(ctx context.Context, args readArgs, out *lineBuffer, visit func(context.Context, target)) error {
	glob := strings.TrimPrefix(cmp.Or(args.Glob, "*"), "**/")
	if _, err := path.Match(glob, ""); err != nil || strings.Contains(glob, "/") {
		return apperr.Invalid.New("glob must be a pattern for a file's name, such as *.md. Give the folder as path.")
	}
	if args.Path == "" && !k.CanReadAgentDir {
		args.Path = WorkPath
	}
	root, err := k.resolveTarget(args.Path)
	switch {
	case err != nil || root.Info == nil && root.isWorkDir && root.Path == ".":
		return err
	case root.Info == nil:
		return root.getDisplayLocation().RequireDirectory()
	}
	timeoutCtx, cancel := context.WithTimeout(ctx, walkTimeout)
	defer cancel()
	err = fs.WalkDir(root.getFS(), root.Path, func(name string, e fs.DirEntry, err error) error {
		switch {
		case out.truncationReason != "" || timeoutCtx.Err() != nil:
			return fs.SkipAll
		case name == root.Path && (err != nil || e.IsDir()):
			return err
		case err != nil:
			out.skippedCount++
			return fs.SkipDir
		}
		isHidden := root.checkVisible(name, name) != nil
		if matched, _ := path.Match(glob, e.Name()); matched && !isHidden {
			if t, ok := k.resolveVisibleEntry(root, name, e); ok {
				visit(timeoutCtx, t)
			}
		}
		if e.IsDir() && (isHidden || !args.Recursive || drive.IsDependencyDirectory(e.Name())) {
			return fs.SkipDir
		}
		return nil
	})
	if timeoutCtx.Err() != nil {
		out.truncationReason = fmt.Sprintf("Stopped after %v.", walkTimeout)
	}
	return cmp.Or(ctx.Err(), err)
}

// resolveVisibleEntry returns false for special files, and for symlinks that the tools would not follow.
func (k *toolset) resolveVisibleEntry(root target, name string, e fs.DirEntry) (t target, ok bool) {
	info, err := e.Info()
	if err == nil && e.Type()&fs.ModeSymlink != 0 {
		_, err = k.resolveTarget(root.formatPath(name))
	} else if !e.IsDir() && !e.Type().IsRegular() {
		return t, false
	}
	root.Path, root.Info = name, info
	return root, err == nil
}

// lineBuffer is a bounded list of lines that reports truncation and skipped files.
type lineBuffer struct {
	lines            strings.Builder
	remainingLines   int
	remainingTokens  int
	truncationReason string // empty if the output is complete
	skippedCount     int    // unreadable files and directories
}

// newLineBuffer returns a buffer for up to maxLines, within the result limit of ctx.
func newLineBuffer(ctx context.Context, maxLines int) *lineBuffer {
	const noticeTokens = 50
	return &lineBuffer{remainingLines: maxLines, remainingTokens: tool.GetResultLimit(ctx) - noticeTokens}
}

// addLine reports whether line fits. The first line always does.
func (r *lineBuffer) addLine(line string) bool {
	r.remainingLines, r.remainingTokens = r.remainingLines-1, r.remainingTokens-llm.EstimateTokens(line)-1
	if r.lines.Len() > 0 && (r.remainingLines < 0 || r.remainingTokens < 0 || r.lines.Len()+len(line) > maxOutputBytes) {
		r.truncationReason = "There is more."
	} else if r.truncationReason == "" {
		r.lines.WriteString(line + "\n")
	}
	return r.truncationReason == ""
}

func (r *lineBuffer) formatOutput(emptyText string) string {
	text := cmp.Or(r.lines.String(), emptyText+"\n")
	if r.truncationReason != "" {
		text += fmt.Sprintf("[%s Narrow the path or the pattern.]\n", r.truncationReason)
	}
	if r.skippedCount > 0 {
		text += fmt.Sprintf("[Skipped %d files that are too large, unreadable or not plain text. Read them without query.]\n", r.skippedCount)
	}
	return text
}
