// Package encoder turns text into vectors in this process, with all-MiniLM-L6-v2 or another uncased BERT model with mean
// pooling. It implements the model's download, loading and forward pass.
package encoder

import (
	"context"
	"math"
	"os"
	"sync"

	"roost/internal/knowledge/encoder/kernel"
	"roost/internal/knowledge/encoder/wordpiece"
)

// Options say how a model computes.
type Options struct {
	// Float32 keeps the weights exact instead of rounding them to 8 bits. It is slower, and takes four times the memory.
	Float32 bool
}

// A Model is a loaded encoder. It is safe for concurrent use.
type Model struct {
	config
	*weights
	options    Options
	id         string
	dir        string
	file       *os.File // stays open, since the word embeddings are read as they are needed
	vocabulary *wordpiece.Vocabulary
	kernels    kernel.Set
	passes     sync.Pool
}

// ID names the model's files and precision. Vectors are comparable only if their models' IDs are equal.
func (m *Model) ID() string { return m.id }

// KernelName names the instruction set in use.
func (m *Model) KernelName() string { return m.kernels.Name() }

// Tokenize returns the token ids of all of a text, without the markers that enclose each window.
func (m *Model) Tokenize(text string) []int32 { return m.vocabulary.Append(nil, text) }

// Close releases the model's file. After that, Embed fails when it needs the file, even in a call under way.
func (m *Model) Close() error { return m.file.Close() }

// Embed returns a unit vector for each text, and the number of tokens that the model read, markers included. A text
// longer than the model's window is read in even windows, and every token counts equally. A vector does not depend on
// the other texts. The work runs on the calling goroutine, and stops within one layer of the context's end.
func (m *Model) Embed(ctx context.Context, texts []string) (vectors [][]float32, tokens int, err error) {
	p := m.passes.Get().(*pass)
	defer m.passes.Put(p)
	vectors = make([][]float32, len(texts))
	var ids, window []int32
	for i, text := range texts {
		ids = m.vocabulary.Append(ids[:0], text)
		vectors[i] = make([]float32, m.Hidden)
		for _, part := range splitEvenly(len(ids), m.Window-2) {
			window = append(window[:0], m.vocabulary.StartID)
			window = append(window, ids[part.from:][:part.size]...)
			window = append(window, m.vocabulary.EndID)
			if err := p.runForward(ctx, window, vectors[i]); err != nil {
				return nil, 0, err
			}
			tokens += len(window)
		}
		if !normalizeVector(vectors[i]) {
			return nil, 0, newModelError(m.dir, weightsFile, errOverflow)
		}
	}
	return vectors, tokens, nil
}

type span struct{ from, size int }

// splitEvenly divides n items into the fewest parts of at most limit items, and at least one part.
func splitEvenly(n, limit int) []span {
	parts := make([]span, max(1, (n+limit-1)/limit))
	from := 0
	for i := range parts {
		parts[i] = span{from, (n - from) / (len(parts) - i)}
		from += parts[i].size
	}
	return parts
}

// normalizeVector scales a vector to length 1, and reports whether it could.
func normalizeVector(vector []float32) bool {
	var squares float64
	for _, v := range vector {
		squares += float64(v) * float64(v)
	}
	length := math.Sqrt(squares)
	for i, v := range vector {
		vector[i] = float32(float64(v) / length)
	}
	return length > 0 && length <= math.MaxFloat64
}
