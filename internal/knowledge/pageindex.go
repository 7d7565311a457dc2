package knowledge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"roost/internal/knowledge/search"
	"roost/internal/platform/apperr"
)

// Mode selects how a Source's documents are searched. The stored data is the same in every mode.
type Mode int

// The modes.
const (
	Passages   Mode = iota // a search ranks chunks
	PageIndex              // a search ranks sections, so each document needs an outline
	Unsearched             // documents are only read
)

// applyToEntries returns entries with the documents that m cannot use marked as failed.
func (m Mode) applyToEntries(entries []entry) []entry {
	if m != PageIndex {
		return entries
	}
	entries = slices.Clone(entries)
	for i, e := range entries {
		if e.key != "" && e.sections == 0 {
			entries[i].key = ""
			entries[i].failure = e.name + ` cannot be given a page index: it has no outline, contents page or headings. ` +
				`Use the mode "vector" instead.`
		}
	}
	return entries
}

// Mode returns the mode of the Source that the index was opened for.
func (ix *Index) Mode() Mode { return ix.mode }

// GetOutline returns a document's sections in reading order.
func (ix *Index) GetOutline(ctx context.Context, name string) ([]search.Section, error) {
	_, segment, err := ix.openDocument(ctx, name)
	if err != nil {
		return nil, err
	}
	sections := make([]search.Section, segment.SectionCount())
	for i := range sections {
		sections[i] = segment.GetSection(i)
	}
	return sections, nil
}

// openDocument returns the entry and segment of the readable document name.
func (ix *Index) openDocument(ctx context.Context, name string) (entry, *search.Segment, error) {
	i, found := slices.BinarySearchFunc(ix.entries, entry{name: name}, compareByName)
	if !found {
		return entry{}, nil, apperr.NotFound.New("There is no document named %q.", name)
	}
	e := ix.entries[i]
	if e.failure != "" {
		return e, nil, apperr.Invalid.New("%s", e.failure)
	}
	segment, err := ix.manager.loadSegment(ctx, ix.state, e)
	if errors.Is(err, errChanged) {
		err = apperr.Conflict.New("%s has just been changed or removed.", name)
	}
	return e, segment, err
}

// hitsPerSection is how many chunks are ranked per requested section, since one section may hold many top hits.
const hitsPerSection = 8

// buildPassages converts hits, sorted best first, into at most limit passages. In PageIndex mode each section is
// represented and ranked by its best chunk.
func (ix *Index) buildPassages(ctx context.Context, hits []search.Hit, limit int) ([]search.Passage, error) {
	passages, seen := []search.Passage{}, map[[2]int]bool{}
	for _, hit := range hits {
		if len(passages) == limit {
			break
		}
		e := ix.entries[hit.Segment]
		segment, err := ix.manager.loadSegment(ctx, ix.state, e)
		if errors.Is(err, errChanged) {
			continue
		} else if err != nil {
			return nil, err
		}
		passage := segment.GetChunk(hit.Chunk)
		passage.Filename, passage.ChunkID, passage.Score = e.name, fmt.Sprintf("%s-%d", e.computeID(), hit.Chunk), hit.Score
		passage.Notes = e.getNotes()
		if ix.mode == PageIndex {
			n := segment.FindSection(hit.Chunk)
			if seen[[2]int{hit.Segment, n}] {
				continue
			}
			if seen[[2]int{hit.Segment, n}] = true; n >= 0 {
				section := segment.GetSection(n)
				passage.Locator = fmt.Sprintf("%s (%s)", section.Title, section.FormatPageRange())
			}
		}
		passages = append(passages, passage)
	}
	return passages, nil
}
