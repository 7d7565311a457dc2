package filetools

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"roost/internal/knowledge/extract"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/tool"
)

type readArgs struct {
	Path      string `json:"path,omitempty" jsonschema:"A file or folder. The default is the top folder."`
	Offset    int    `json:"offset,omitempty" jsonschema:"The first line, from 1."`
	Limit     int    `json:"limit,omitempty" jsonschema:"The most lines."`
	Page      int    `json:"page,omitempty" jsonschema:"The first page of a PDF or Office file."`
	Query     string `json:"query,omitempty" jsonschema:"Return only the lines with this text, in any letter case."`
	Regex     bool   `json:"regex,omitempty" jsonschema:"query is an RE2 expression."`
	Glob      string `json:"glob,omitempty" jsonschema:"Only file names that match, such as *.md."`
	Recursive bool   `json:"recursive,omitempty" jsonschema:"List subfolders too."`
}

var readSpec = tool.Define[readArgs]("read_file",
	"Read a text, PDF or Office file or a scan in numbered lines, or list a folder. With query, search the text files at path.")

// maxLineBytes is the length at which a line is split, so that a single-line file can be paginated too.
const maxLineBytes = 4000

// getLineLimit returns the length at which a line is split, so that one line always fits in a result.
func getLineLimit(ctx context.Context) int {
	const minLineBytes = 100
	return min(maxLineBytes, max(tool.GetResultLimit(ctx)*3/4, minLineBytes))
}

// readPath searches, lists or reads, as args and the type of the file at args.Path select.
func (k *toolset) readPath(ctx context.Context, args readArgs) (string, error) {
	switch {
	case min(args.Offset, args.Limit, args.Page) < 0:
		return "", apperr.Invalid.New("offset, limit and page must not be negative.")
	case args.Query != "":
		return k.searchFiles(ctx, args)
	case args.Path == "":
		return k.listFiles(ctx, args)
	}
	t, err := k.resolveTarget(args.Path)
	if err != nil {
		return "", err
	} else if t.Path == "." || t.Info != nil && t.Info.IsDir() {
		return k.listFiles(ctx, args)
	}
	return k.readFile(ctx, t, args)
}

func (k *toolset) readFile(ctx context.Context, t target, args readArgs) (string, error) {
	data, err := k.loadContent(t)
	if err != nil {
		return "", err
	}
	text, firstLine := string(data), max(1, args.Offset)
	if !isText(data) || extract.IsRTF(data) {
		var pageLine int
		if text, pageLine, err = k.extractText(ctx, t, data, args.Page); err != nil {
			return "", err
		}
		firstLine = max(firstLine, pageLine)
	}
	out := newLineBuffer(ctx, cmp.Or(args.Limit, 2000))
	lastLine, lineCount := 0, 0
	for n, line := range splitLines(text, getLineLimit(ctx)) {
		if lineCount = n; n >= firstLine && out.truncationReason == "" && out.addLine(fmt.Sprintf("%d\t%s", n, line)) {
			lastLine = n
		}
	}
	switch {
	case lineCount == 0:
		return "The file is empty.", nil
	case lastLine == 0:
		return "", apperr.Invalid.New("The file has only %d lines.", lineCount)
	case lastLine < lineCount:
		fmt.Fprintf(&out.lines, "[Lines %d to %d of %d. Read on with offset %d.]", firstLine, lastLine, lineCount, lastLine+1)
	}
	return out.lines.String(), nil
}

// loadContent reads the file at t, up to Files.MaxFileBytes.
func (k *toolset) loadContent(t target) ([]byte, error) {
	if err := t.getDisplayLocation().RequireFile(); err != nil {
		return nil, err
	} else if t.Info.Size() > k.Files.MaxFileBytes {
		return nil, drive.NewTooLargeError(t.formatPath(t.Path), k.Files.MaxFileBytes)
	}
	f, err := t.getFS().Open(t.Path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var content bytes.Buffer
	content.Grow(int(t.Info.Size()) + bytes.MinRead)
	err = drive.CopyLimited(&content, drive.Upload{Name: t.formatPath(t.Path), Content: f}, k.Files.MaxFileBytes)
	return content.Bytes(), err
}

// isText reports whether data is shown verbatim, which an exact edit requires.
func isText(data []byte) bool {
	return !bytes.HasPrefix(data, []byte("%PDF-")) && bytes.IndexByte(data, 0) < 0 && utf8.Valid(data)
}

// extractText returns a document's text with a marker before each page, and the line number of the marker for page.
func (k *toolset) extractText(ctx context.Context, t target, data []byte, page int) (text string, line int, err error) {
	doc, err := k.Extractor.Extract(ctx, t.Path, data)
	if err != nil {
		return "", 0, fmt.Errorf("%q cannot be read. %w", t.formatPath(t.Path), err)
	} else if page > len(doc.Pages) {
		return "", 0, apperr.Invalid.New("The document has only %d pages.", len(doc.Pages))
	}
	var out strings.Builder
	for _, note := range doc.Notes {
		fmt.Fprintf(&out, "[%s]\n", note)
	}
	for i, p := range doc.Pages {
		marker := strings.TrimSpace(fmt.Sprintf("[Page %d of %d] %s", i+1, len(doc.Pages), p.Locator))
		if i+1 == page {
			line = 1
			for range splitLines(out.String(), getLineLimit(ctx)) {
				line++
			}
		}
		fmt.Fprintf(&out, "%s\n%s\n", marker, p.Text)
	}
	return out.String(), line, nil
}

// splitLines yields the numbered lines of text, without terminators. A line over maxBytes counts as several.
func splitLines(text string, maxBytes int) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		n := 0
		for line := range strings.Lines(text) {
			line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
			for hasMore := true; hasMore; hasMore = line != "" {
				head := truncateText(line, maxBytes)
				if n++; !yield(n, head) {
					return
				}
				line = line[len(head):]
			}
		}
	}
}

// truncateText returns at most n bytes of text, ending on a rune boundary.
func truncateText(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for minLength := n - utf8.UTFMax; n > minLength && !utf8.RuneStart(text[n]); {
		n--
	}
	return text[:n]
}
