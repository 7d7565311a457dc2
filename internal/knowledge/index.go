package knowledge

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"roost/internal/knowledge/search"
	"roost/internal/platform/apperr"
)

// maxConcurrentBlobs limits the blobs that one search or cleanup processes concurrently.
const maxConcurrentBlobs = 8

// The states of a document.
const (
	Pending = "pending"
	Ready   = "ready"
	Failed  = "failed"
)

// Document is a file in a knowledge directory and its indexing state.
type Document struct {
	Name  string // the path inside knowledge/
	Size  int64
	State string // Pending, Ready or Failed
	Pages int
	Error string   // if Failed, a message with the document's name and the cause
	Notes []string // warnings about parts that could not be read
}

func toDocuments(entries []entry) []Document {
	docs := make([]Document, len(entries))
	for i, e := range entries {
		docs[i] = Document{Name: e.name, Size: e.size, State: Pending, Pages: e.pages, Error: e.failure}
		if e.failure != "" {
			docs[i].State = Failed
		} else if e.key != "" {
			docs[i].State = Ready
		}
		if notes := e.getNotes(); notes != "" {
			docs[i].Notes = strings.Split(notes, "\n")
		}
	}
	return docs
}

// getNotes returns e's warnings, one per line.
func (e entry) getNotes() string {
	if e.reextractionFailure == "" {
		return e.notes
	}
	return strings.TrimSpace(e.notes + "\nThis text is from before an update, because reading the file again failed. " + e.reextractionFailure)
}

// Index is an immutable snapshot of a Source's documents, safe for concurrent use. It holds no text, so it does not retain
// deleted content: a document replaced or removed since the snapshot is omitted from results.
type Index struct {
	manager *IndexManager
	state   *indexState
	entries []entry // sorted by name
	mode    Mode

	revision string
}

// Revision returns the Source.Revision that was indexed, which may be that of a later concurrent caller.
func (ix *Index) Revision() string { return ix.revision }

// Documents lists the documents by name. None is Pending.
func (ix *Index) Documents() []Document { return toDocuments(ix.entries) }

// Read returns the pages from through to, 1-based and inclusive. to is clamped to the last page.
func (ix *Index) Read(ctx context.Context, name string, from, to int) ([]search.Passage, error) {
	e, segment, err := ix.openDocument(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case from < 1 || from > e.pages:
		return nil, apperr.Invalid.New("%s has no page %d: its pages run from 1 to %d.", name, from, e.pages)
	case to < from:
		return nil, apperr.Invalid.New("The last page to read, %d, is before the first, %d.", to, from)
	}
	var pages []search.Passage
	for n, id := from, e.computeID(); n <= min(to, segment.PageCount()); n++ {
		page := segment.GetPage(n)
		page.Filename, page.ChunkID, page.Notes = name, fmt.Sprintf("%s-p%d", id, n), e.getNotes()
		pages = append(pages, page)
	}
	return pages, nil
}

// computeID returns the hash of e's name and content key that prefixes its passage IDs.
func (e entry) computeID() string {
	sum := sha256.Sum256([]byte(e.name + "\x00" + e.key))
	return fmt.Sprintf("%x", sum[:6])
}
