package marketplace

import (
	"cmp"
	"math"
	"slices"

	"roost/internal/knowledge/search"
)

func indexText(text string) *search.Segment { return search.Build([]search.Page{{Text: text}}) }

// scoreTexts scores each of n texts by its best passage for query. A text that does not match scores 0.
func scoreTexts(query string, n int, getSegment func(int) *search.Segment) []float64 {
	r, passageCount := search.NewRanking(query), 1
	for i := range n {
		segment := getSegment(i)
		r.Add(i, segment)
		passageCount += segment.ChunkCount()
	}
	scores := make([]float64, n)
	for _, hit := range r.GetTopHits(passageCount) {
		scores[hit.Segment] = math.Max(scores[hit.Segment], hit.Score)
	}
	return scores
}

// rankIndexes returns the indexes of the scores above 0, highest first. Ties keep their order.
func rankIndexes(scores []float64) (order []int) {
	for i, score := range scores {
		if score > 0 {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return order
}
