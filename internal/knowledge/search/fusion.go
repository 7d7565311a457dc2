package search

import (
	"cmp"
	"math"
	"slices"
)

// MinCandidates is the minimum number of top chunks from each method that Fuse considers.
const MinCandidates = 100

// A candidate's Score is its keyword score until it is fused.
type candidate struct {
	Hit
	cosine    float64
	hasVector bool // whether it has a cosine
}

// Fuse ranks keywordHits, which are r's top hits, together with as many of l's top hits by cosine similarity.
//
// A chunk's score is the mean of its two scores, each scaled to [0, 1]: BM25 from 0 to the maximum, and the cosine from the
// candidates' minimum to their maximum. A chunk with no vector retains its keyword rank. One with no keyword match and a
// cosine within the noise threshold is omitted.
func Fuse(r *Ranking, keywordHits []Hit, l *Similarity, limit int) []Hit {
	// The candidates are keywordHits in order, then the rest of the n nearest chunks.
	n := max(limit, MinCandidates)
	pool, seen := make([]candidate, 0, len(keywordHits)+n), make(map[[2]int]bool, len(keywordHits))
	for _, hit := range keywordHits {
		cosine, dense := l.getCosine(hit.Segment, hit.Chunk)
		pool, seen[[2]int{hit.Segment, hit.Chunk}] = append(pool, candidate{hit, cosine, dense}), true
	}
	weights := r.computeWeights()
	for _, neighbor := range l.GetTopHits(n) {
		if !seen[[2]int{neighbor.Segment, neighbor.Chunk}] {
			hit := Hit{neighbor.Segment, neighbor.Chunk, r.scoreChunk(weights, neighbor.Segment, neighbor.Chunk)}
			pool = append(pool, candidate{hit, neighbor.Score, true})
		}
	}
	bestKeyword, lowest, highest := math.SmallestNonzeroFloat64, math.Inf(1), math.Inf(-1)
	for _, c := range pool {
		if bestKeyword = max(bestKeyword, c.Score); c.hasVector {
			lowest, highest = min(lowest, c.cosine), max(highest, c.cosine)
		}
	}
	var fused []Hit
	for _, c := range pool {
		if c.hasVector && (c.Score > 0 || c.cosine > l.getNoiseThreshold()) {
			similarity := 1.0
			if highest > lowest {
				similarity = (c.cosine - lowest) / (highest - lowest)
			}
			fused = append(fused, Hit{c.Segment, c.Chunk, (c.Score/bestKeyword + similarity) / 2})
		}
	}
	slices.SortStableFunc(fused, func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) })
	for rank, c := range pool[:len(keywordHits)] {
		if !c.hasVector {
			fused = insertAtRank(fused, rank, Hit{c.Segment, c.Chunk, c.Score / bestKeyword})
		}
	}
	return fused[:min(max(limit, 0), len(fused))]
}

// insertAtRank inserts hit and clamps its score between its neighbours', so that scores stay in descending order.
func insertAtRank(hits []Hit, rank int, hit Hit) []Hit {
	if rank > 0 {
		hit.Score = min(hit.Score, hits[rank-1].Score)
	}
	if rank < len(hits) {
		hit.Score = max(hit.Score, hits[rank].Score)
	}
	return slices.Insert(hits, rank, hit)
}
