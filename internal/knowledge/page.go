package knowledge

import (
	"context"
	"errors"
	"slices"

	"roost/internal/knowledge/search"
	"roost/internal/platform/apperr"
)

// DocumentPage is a document's state and one page of its extracted text.
type DocumentPage struct {
	State     string   `json:"state" enum:"pending,ready,failed"`
	Error     string   `json:"error,omitempty" doc:"Why the document failed."`
	Notes     []string `json:"notes" doc:"Warnings about content that was not extracted."`
	PageCount int      `json:"pageCount" doc:"0 if the document has no text."`
	Page      int      `json:"page" doc:"The page that was asked for, or else the last one."`
	Locator   string   `json:"locator,omitempty" doc:"The page's heading, sheet or slide."`
	Text      string   `json:"text"`
}

// ReadPage returns a page of the document name, numbered from 1 and clamped to the page count. It starts any pending
// extraction of that document but does not wait for it.
func (l *IndexManager) ReadPage(ctx context.Context, f Source, name string, page int) (DocumentPage, error) {
	plan, err := l.planUpdate(ctx, f)
	if err != nil {
		return DocumentPage{}, err
	}
	i, found := slices.BinarySearchFunc(plan.entries, entry{name: name}, compareByName)
	if !found {
		return DocumentPage{}, apperr.NotFound.New("There is no document named %q.", name)
	}
	e, doc := plan.entries[i], toDocuments(f.Mode.applyToEntries(plan.entries[i : i+1]))[0]
	result := DocumentPage{State: doc.State, Error: doc.Error, Notes: doc.Notes}
	if e.key != "" {
		var segment *search.Segment
		if segment, err = l.loadSegment(ctx, nil, e); err == nil {
			passage := segment.GetPage(min(max(page, 1), segment.PageCount()))
			result.PageCount, result.Page, result.Locator, result.Text = segment.PageCount(), passage.Page, passage.Locator, passage.Text
		} else if errors.Is(err, errChanged) { // the blob is missing or corrupt
			result, err = DocumentPage{State: Pending}, l.markLost(ctx, e.key)
		}
	}
	if err == nil && result.State == Pending {
		_, _, err = l.getIndexOrPass(f, maxScanAge)
	}
	return result, err
}
