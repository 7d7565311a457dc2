package filetools

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"roost/internal/platform/apperr"
)

func (k *toolset) searchFiles(ctx context.Context, args readArgs) (string, error) {
	const maxMatches, maxQueryBytes, contextBytes, snippetBytes = 200, 1000, 100, 300
	if len(args.Query) > maxQueryBytes {
		return "", apperr.Invalid.New("query must have at most %d bytes.", maxQueryBytes)
	}
	if !args.Regex {
		args.Query = regexp.QuoteMeta(args.Query)
	}
	pattern, err := regexp.Compile("(?i)" + args.Query)
	if err != nil {
		return "", apperr.Invalid.New("query is not a regular expression (%v).", err)
	}
	out := newLineBuffer(ctx, maxMatches)
	args.Recursive = true
	err = k.walkFiles(ctx, args, out, func(ctx context.Context, t target) {
		if !t.Info.Mode().IsRegular() {
			return
		}
		data, err := k.loadContent(t)
		if err != nil || !isText(data) {
			out.skippedCount++
			return
		}
		for n, line := range splitLines(string(data), getLineLimit(ctx)) {
			if out.truncationReason != "" || ctx.Err() != nil {
				return
			} else if match := pattern.FindStringIndex(line); match != nil {
				snippet := truncateText(line[max(0, match[0]-contextBytes):], snippetBytes)
				out.addLine(fmt.Sprintf("%s:%d: %s", t.formatPath(t.Path), n, strings.ToValidUTF8(snippet, "")))
			}
		}
	})
	return out.formatOutput("Nothing matches."), err
}
