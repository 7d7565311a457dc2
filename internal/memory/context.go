package memory

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"roost/internal/knowledge/search"
)

const (
	// A reply seldom repeats the subject of its question, so it gains a fraction of the question's score. Any other
	// neighbour is weaker evidence.
	replyWeight, neighbourWeight = 0.5, 0.25
	// A conversation tends to keep its subject, so a message gains a fraction of the best score in its block.
	sessionWeight = 0.5
	// BM25 and cosine similarity both favour short texts, which in a chat are mostly "Thanks!". A message of this many
	// bytes keeps half of its own score, and a longer one more.
	halfScoreBytes = 50
)

// itemRef identifies an item in one of the searched blocks.
type itemRef struct {
	block int
	item  int32
}

// rankWithContext ranks items by their best chunk, and messages also by the surrounding messages.
func rankWithContext(blocks []*block, hits []search.Hit) []search.Hit {
	baseHits, best := map[itemRef]search.Hit{}, map[int]float64{}
	for _, hit := range slices.Backward(hits) {
		b := blocks[hit.Segment]
		if b.session != "" {
			size := float64(len(b.getText(hit.Chunk)))
			hit.Score *= size / (size + halfScoreBytes)
		}
		baseHits[itemRef{hit.Segment, b.itemIndexes[hit.Chunk]}], best[hit.Segment] = hit, max(best[hit.Segment], hit.Score)
	}
	ranked := slices.Collect(maps.Values(addNeighbourScores(blocks, baseHits)))
	for i, hit := range ranked {
		contextScore := hit.Score // an observation has no context, and must not rank below messages for that
		if blocks[hit.Segment].session != "" {
			contextScore = best[hit.Segment]
		}
		ranked[i].Score += sessionWeight * contextScore
	}
	slices.SortFunc(ranked, func(a, b search.Hit) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Segment, b.Segment), cmp.Compare(a.Chunk, b.Chunk))
	})
	return ranked
}

// addNeighbourScores adds to each message the larger weighted score of its two neighbours, even if it has no match itself.
func addNeighbourScores(blocks []*block, baseHits map[itemRef]search.Hit) map[itemRef]search.Hit {
	scored := maps.Clone(baseHits)
	for ref, hit := range baseHits {
		b := blocks[ref.block]
		for _, neighbour := range []itemRef{{ref.block, ref.item - 1}, {ref.block, ref.item + 1}} {
			first, exists := slices.BinarySearch(b.itemIndexes, neighbour.item)
			if b.session == "" || !exists {
				continue
			}
			boosted, matched := baseHits[neighbour]
			if !matched {
				boosted = search.Hit{Segment: ref.block, Chunk: first}
			}
			weight := neighbourWeight
			if neighbour.item > ref.item && strings.ContainsAny(b.getText(hit.Chunk), "?？؟") {
				weight = replyWeight
			}
			if boosted.Score += weight * hit.Score; boosted.Score > scored[neighbour].Score {
				scored[neighbour] = boosted
			}
		}
	}
	return scored
}
