package memory

import (
	"math"
	"sync"
)

// vectorSum accumulates unit vectors. It is safe for concurrent use.
type vectorSum struct {
	mu    sync.Mutex
	sum   []float32
	count int
}

func (b *block) setVector(chunk int, vector []float32) error {
	c := &b.vectorSum
	c.mu.Lock()
	defer c.mu.Unlock()
	if b.vectors.Has(chunk) {
		return nil
	}
	if err := b.vectors.Set(chunk, vector); err != nil {
		return err
	}
	if c.sum == nil {
		c.sum = make([]float32, len(vector))
	}
	addScaled(c.sum, vector, 1/computeNorm(vector))
	c.count++
	return nil
}

// meanDampingCount is added to the vector count when computing the mean, so that the mean of few vectors is close to zero.
const meanDampingCount = 100

// centerQuery subtracts the mean of the vectors in blocks from query. What all of a user's memory has in common, such as
// their name and tone, does not discriminate. BM25 discounts it; cosine similarity does not, and would score small talk
// highly for every query.
func centerQuery(query []float32, blocks []*block) []float32 {
	sum, count := make([]float32, len(query)), meanDampingCount
	for _, b := range blocks {
		b.vectorSum.mu.Lock()
		addScaled(sum, b.vectorSum.sum, 1)
		count += b.vectorSum.count
		b.vectorSum.mu.Unlock()
	}
	centered := make([]float32, len(query))
	addScaled(centered, query, 1/computeNorm(query))
	addScaled(centered, sum, -1/float32(count))
	return centered
}

func addScaled(sum, vector []float32, scale float32) {
	for i := range min(len(sum), len(vector)) {
		sum[i] += scale * vector[i]
	}
}

// computeNorm returns the Euclidean norm of vector, and never zero.
func computeNorm(vector []float32) float32 {
	squares := 1e-20
	for _, x := range vector {
		squares += float64(x) * float64(x)
	}
	return float32(math.Sqrt(squares))
}
