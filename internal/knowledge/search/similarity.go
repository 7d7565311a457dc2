package search

import (
	"math"
	"slices"

	"roost/internal/knowledge/encoder/kernel"
)

// missingCosine is the cosine of a chunk that has no vector: lower than any real one.
const missingCosine = -2

// Similarity scores the chunks of any number of segments by the cosine between their vectors and a query's. Like Ranking,
// it copies what it needs, and is not safe for concurrent use.
type Similarity struct {
	query   []int8
	scale   float32
	cosines map[int][]float32 // by segment id and chunk
	dots    []int32           // reused
}

// NewSimilarity starts a nearest-neighbour search for query.
func NewSimilarity(query []float32) *Similarity {
	l := &Similarity{query: make([]int8, getRowWidth(query)), cosines: map[int][]float32{}}
	l.scale = quantiseVector(l.query, query)
	return l
}

// Add scores the current vectors in v, replacing any earlier scores for id. Vectors whose width differs from the query's
// are from another model, and are ignored.
func (l *Similarity) Add(id int, v *Vectors) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if len(v.rows) == 0 || len(v.rows) != len(v.scales)*len(l.query) {
		return
	}
	l.dots = slices.Grow(l.dots[:0], len(v.scales))[:len(v.scales)]
	kernel.Dots(l.dots, l.query, v.rows)
	cosines := make([]float32, len(v.scales))
	for chunk, scale := range v.scales {
		if cosines[chunk] = float32(l.dots[chunk]) * scale * l.scale; scale == 0 {
			cosines[chunk] = missingCosine
		}
	}
	l.cosines[id] = cosines
}

// GetTopHits returns at most limit hits, the nearest first. Ties are in the order of segment id and chunk.
func (l *Similarity) GetTopHits(limit int) []Hit {
	if limit <= 0 {
		return nil
	}
	best := topHits{limit: limit, minScore: missingCosine + 0.5}
	for id, cosines := range l.cosines {
		for chunk, cosine := range cosines {
			if float64(cosine) >= best.minScore {
				best.addHit(Hit{id, chunk, float64(cosine)})
			}
		}
	}
	best.sortAndTruncate()
	return best.hits
}

// getCosine reports false for a chunk that has no vector.
func (l *Similarity) getCosine(segment, chunk int) (float64, bool) {
	cosines := l.cosines[segment]
	if chunk >= len(cosines) || cosines[chunk] == missingCosine {
		return 0, false
	}
	return float64(cosines[chunk]), true
}

// getNoiseThreshold returns four standard deviations (1/√width) of the cosine of two random vectors, which one pair in
// 30,000 exceeds.
func (l *Similarity) getNoiseThreshold() float64 { return 4 / math.Sqrt(float64(len(l.query))) }
