package pdf

import (
	"slices"
	"strings"
	"unicode"

	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
)

const (
	maxBookmarks     = 20_000
	maxBookmarkDepth = 12
	maxTitleBytes    = 800 // bytes
)

// bookmarkWalk flattens the tree of bookmarks. The library's own walk never returns from a cycle.
type bookmarkWalk struct {
	*pdfInstance
	found []Bookmark
}

// readBookmarks returns the document's bookmarks, or nil if they do not describe its structure.
func (l *pdfInstance) readBookmarks() ([]Bookmark, error) {
	walk := bookmarkWalk{pdfInstance: l}
	if err := walk.visitChildren(nil, nil); err != nil {
		return nil, err
	}
	found := resolveBookmarkPages(walk.found)
	if !areInformative(found) {
		return nil, nil
	}
	return found, nil
}

func (w *bookmarkWalk) visitChildren(parent *references.FPDF_BOOKMARK, ancestors []Bookmark) error {
	first, err := w.pdfium.FPDFBookmark_GetFirstChild(&requests.FPDFBookmark_GetFirstChild{
		Document: w.document, Bookmark: parent,
	})
	if err != nil {
		return err
	}
	for current := first.Bookmark; current != nil && len(w.found) < maxBookmarks; {
		page, err := w.getDestinationPage(*current)
		if err != nil {
			return err
		}
		b := Bookmark{Depth: len(ancestors) + 1, Page: page}
		// The library returns an error for a missing title.
		if result, err := w.pdfium.FPDFBookmark_GetTitle(&requests.FPDFBookmark_GetTitle{Bookmark: *current}); err == nil {
			b.Title = strings.Clone(result.Title[:min(len(result.Title), maxTitleBytes)])
		}
		// PDFium's handles are not comparable. A first child may have its parent's title and page, but a grandchild is a
		// cycle.
		isDuplicate := func(a Bookmark) bool { return a.Title == b.Title && a.Page == b.Page }
		if slices.ContainsFunc(ancestors[:max(0, len(ancestors)-1)], isDuplicate) {
			return nil
		}
		w.found = append(w.found, b)
		if b.Depth < maxBookmarkDepth {
			if err := w.visitChildren(current, append(ancestors, b)); err != nil {
				return err
			}
		}
		next, err := w.pdfium.FPDFBookmark_GetNextSibling(&requests.FPDFBookmark_GetNextSibling{
			Document: w.document, Bookmark: *current,
		})
		if err != nil {
			return err
		}
		current = next.Bookmark
	}
	return nil
}

// getDestinationPage returns the page that a bookmark opens, or 0 if it opens none in this file.
func (l *pdfInstance) getDestinationPage(bookmark references.FPDF_BOOKMARK) (int, error) {
	action, err := l.pdfium.FPDFBookmark_GetAction(&requests.FPDFBookmark_GetAction{Bookmark: bookmark})
	if err != nil {
		return 0, err
	}
	if action.Action != nil {
		kind, err := l.pdfium.FPDFAction_GetType(&requests.FPDFAction_GetType{Action: *action.Action})
		if err != nil || kind.Type != enums.FPDF_ACTION_ACTION_GOTO {
			return 0, err
		}
	}
	// This follows an action too, even one that leads to another file.
	dest, err := l.pdfium.FPDFBookmark_GetDest(&requests.FPDFBookmark_GetDest{Document: l.document, Bookmark: bookmark})
	if err != nil || dest.Dest == nil {
		return 0, err
	}
	page, err := l.pdfium.FPDFDest_GetDestPageIndex(&requests.FPDFDest_GetDestPageIndex{
		Document: l.document, Dest: *dest.Dest,
	})
	if err != nil || page.Index >= l.pageCount {
		return 0, nil //nolint:nilerr // the library returns an error for a missing page
	}
	return page.Index + 1, nil
}

// resolveBookmarkPages gives a bookmark with no destination the page of its first child. It drops those that still have
// none, and duplicates caused by a cycle.
func resolveBookmarkPages(all []Bookmark) []Bookmark {
	for i := len(all) - 2; i >= 0; i-- {
		if all[i].Page == 0 && all[i+1].Depth > all[i].Depth {
			all[i].Page = all[i+1].Page
		}
	}
	var resolved []Bookmark
	seen := map[Bookmark]bool{}
	for _, b := range all {
		key := Bookmark{Title: b.Title, Page: b.Page}
		if b.Page > 0 && strings.TrimSpace(b.Title) != "" && !seen[key] {
			seen[key] = true
			resolved = append(resolved, b)
		}
	}
	return resolved
}

// areInformative is false for a lone bookmark, and for "Page 1", "Page 2" and the like, which scanners write.
func areInformative(bookmarks []Bookmark) bool {
	distinctTitles := map[string]bool{}
	for _, b := range bookmarks {
		distinctTitles[strings.TrimFunc(b.Title, func(r rune) bool { return !unicode.IsLetter(r) })] = true
	}
	if len(distinctTitles) > 1 {
		return true
	}
	// "Chapter 1" and "Chapter 2" are worth having, and differ from page labels in skipping pages.
	return len(bookmarks) > 1 && bookmarks[len(bookmarks)-1].Page-bookmarks[0].Page >= len(bookmarks)
}
