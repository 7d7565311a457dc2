package filetools

import (
	"context"
	"fmt"
	"path"
	"strings"

	"roost/internal/agent"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/tool"
	"roost/internal/workspace/files"
	"roost/internal/workspace/quota"
)

type writeArgs struct {
	Path    string `json:"path"`
	OldText string `json:"old_text,omitempty" jsonschema:"To edit: text that occurs exactly once in the file, without line numbers."`
	Content string `json:"content" jsonschema:"What replaces old_text, or else the file's whole new text."`
}

func (args writeArgs) isEdit() bool { return args.OldText != "" }

var writeSpec = tool.Define[writeArgs]("write_file",
	"Create or replace a text file. With old_text, replace only that piece and keep the rest.")

func (k *toolset) resolveWriteTarget(name string) (target, error) {
	t, err := k.resolveTarget(name)
	switch {
	case err != nil:
	case !t.isWorkDir && k.checkAgentDirWritable() != nil:
		err = k.checkAgentDirWritable()
	case t.revision != nil:
		err = agent.ErrReadOnly(t.Path)
	case t.Path == "." || strings.HasSuffix(name, "/"):
		err = apperr.Invalid.New("The path must end in a file's name.")
	case t.Info != nil:
		err = t.getDisplayLocation().RequireFile()
	}
	return t, err
}

func (k *toolset) writeFile(ctx context.Context, args writeArgs) (string, error) {
	k.writeMu.Lock()
	defer k.writeMu.Unlock()
	t, err := k.resolveWriteTarget(args.Path)
	if err != nil {
		return "", err
	} else if args.isEdit() {
		return k.editFile(ctx, t, args)
	}
	condition, err := k.checkOverwrite(t)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Wrote %d bytes to %s.", len(args.Content), t.formatPath(t.Path)), k.storeContent(ctx, t, args.Content, condition)
}

func (k *toolset) editFile(ctx context.Context, t target, args writeArgs) (string, error) {
	data, err := k.loadContent(t)
	if err != nil {
		return "", err
	} else if !isText(data) {
		return "", apperr.Invalid.New("%q is not UTF-8 text, so it cannot be edited.", args.Path)
	}
	text, err := replaceOnce(string(data), args.OldText, args.Content)
	if err == nil && args.removesText() {
		_, err = k.checkOverwrite(t)
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Edited %s.", t.formatPath(t.Path)), k.storeContent(ctx, t, text, files.Condition{IfMatch: files.ComputeETag(data)})
}

func replaceOnce(text, old, replacement string) (string, error) {
	if crlfCount := strings.Count(text, "\r\n"); crlfCount > 0 && crlfCount == strings.Count(text, "\n") { // read_file shows no \r
		crlf := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		old, replacement = crlf.Replace(old), crlf.Replace(replacement)
	}
	switch index := strings.Index(text, old); {
	case index < 0:
		return "", apperr.Invalid.New("old_text is not in the file. Read the file, and copy the text exactly.")
	case strings.Contains(text[index+1:], old):
		return "", apperr.Invalid.New("old_text is in the file more than once. Add the text around it.")
	default:
		return text[:index] + replacement + text[index+len(old):], nil
	}
}

func (k *toolset) storeContent(ctx context.Context, t target, content string, c files.Condition) error {
	if t.isWorkDir {
		if int64(len(content)) > k.Files.MaxFileBytes {
			return drive.NewTooLargeError(t.formatPath(t.Path), k.Files.MaxFileBytes)
		}
		if err := k.Quota.Reserve(ctx, k.Agent.Workspace, int64(len(content))-quota.MeasurePath(ctx, t.dir, t.Path)); err != nil {
			return err
		}
		if err := t.dir.Sub(path.Dir(t.Path)).EnsureExists(); err != nil {
			return err
		}
		k.trackWrite(t, c, files.ComputeETag([]byte(content)))
		return t.dir.WriteFile(t.Path, strings.NewReader(content))
	}
	written, err := k.Files.Put(files.WithApp(ctx, k.App), k.Agent.Workspace, files.WriteRequest{
		Directory: k.Agent.Anchor.Path, Path: t.Path, Content: strings.NewReader(content), Condition: c,
	})
	if err == nil {
		k.trackWrite(t, c, written.ETag)
	} else if !t.dir.Exists() {
		return errAgentDirNotFound
	}
	return err
}
