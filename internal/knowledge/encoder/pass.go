package encoder

import (
	"context"
	"math"
	"slices"

	"roost/internal/knowledge/encoder/kernel"
)

// A pass is the working memory for running the model over one window at a time. Matrices have a column for each token.
type pass struct {
	*Model
	panels []panel

	states, projections            []float32        // for the whole window
	scores, context, inner, update []float32        // for one panel
	keys                           []kernel.Weights // for each head
	zeros                          []float32
	wordCache                      [wordCacheSize]cachedEmbedding
	scratch                        kernel.Scratch
}

// wordCacheSize is the number of embeddings that a pass caches, so that frequent tokens need no file read.
const wordCacheSize = 1024

type cachedEmbedding struct {
	id        int32
	embedding []float32
}

// A panel is a run of tokens narrow enough to stay in the processor's cache through a layer. The last one is padded
// with columns that are computed like the rest, but that no token attends to and that are not pooled.
type panel struct {
	from, width, tokens int
	state               kernel.Matrix
}

func newPass(m *Model) *pass {
	width := getRowStride(m.Window)
	keys := make([]kernel.Weights, m.Heads)
	for head := range keys {
		keys[head] = kernel.NewWeights(width, m.Hidden/m.Heads)
	}
	return &pass{
		Model:       m,
		states:      make([]float32, m.Hidden*width),
		projections: make([]float32, 3*m.Hidden*width),
		scores:      make([]float32, width*kernel.MaxCols),
		context:     make([]float32, m.Hidden*kernel.MaxCols),
		inner:       make([]float32, m.Inner*kernel.MaxCols),
		update:      make([]float32, m.Hidden*kernel.MaxCols),
		keys:        keys,
		zeros:       make([]float32, max(width, m.Hidden)),
	}
}

// getRowStride pads a row to an odd number of cache lines, so that a column's cells do not compete for the same few sets.
func getRowStride(tokens int) int { return (countVectors(tokens) | 1) * kernel.Lanes }

// countVectors returns how many vectors of columns hold the tokens.
func countVectors(tokens int) int { return (tokens + kernel.Lanes - 1) / kernel.Lanes }

// runForward adds the final state of each token to sum.
func (p *pass) runForward(ctx context.Context, ids []int32, sum []float32) error {
	if err := p.embedTokens(ids); err != nil {
		return newModelError(p.dir, weightsFile, err)
	}
	projections := kernel.NewMatrix(p.projections, 3*p.Hidden, getRowStride(len(ids)))
	for i := range p.layers {
		if err := ctx.Err(); err != nil {
			return err
		}
		l := &p.layers[i]
		for _, panel := range p.panels {
			p.applyLinear(projections.Cols(panel.from, panel.width), l.queryKeyValue, panel.state)
		}
		p.packKeys(projections, len(ids))
		for _, panel := range p.panels {
			attended := p.computeAttention(projections, panel, len(ids))
			update, inner := kernel.NewMatrix(p.update, p.Hidden, panel.width), kernel.NewMatrix(p.inner, p.Inner, panel.width)
			p.applyLinear(update, l.attentionOutput, attended)
			p.kernels.AddNorm(panel.state, update, l.attentionNorm)
			p.applyLinear(inner, l.intermediate, panel.state)
			p.kernels.GELU(inner)
			p.applyLinear(update, l.output, inner)
			p.kernels.AddNorm(panel.state, update, l.outputNorm)
		}
	}
	for _, panel := range p.panels {
		for i := range sum {
			var total float32
			for _, v := range panel.state.Row(i)[:panel.tokens] {
				total += v
			}
			sum[i] += total
		}
	}
	return nil
}

// embedTokens divides the tokens into panels, and gives each token its first state.
func (p *pass) embedTokens(ids []int32) error {
	p.panels = p.panels[:0]
	for _, part := range splitEvenly(countVectors(len(ids)), kernel.MaxCols/kernel.Lanes) {
		from, width := part.from*kernel.Lanes, part.size*kernel.Lanes
		tokens, state := min(width, len(ids)-from), p.states[from*p.Hidden:][:width*p.Hidden]
		clear(state)
		for j, id := range ids[from:][:tokens] {
			slot := &p.wordCache[id%wordCacheSize]
			if slot.embedding == nil || slot.id != id {
				embedding := slices.Grow(slot.embedding[:0], p.Hidden)[:p.Hidden]
				*slot = cachedEmbedding{}
				if err := p.words.Read(embedding, int(id)*p.Hidden); err != nil {
					return err
				}
				*slot = cachedEmbedding{id, embedding}
			}
			embedding := slot.embedding
			for i, position := range p.positions.Row(from + j) {
				state[i*width+j] = embedding[i] + position
			}
		}
		clear(p.update)
		next := panel{from, width, tokens, kernel.NewMatrix(state, p.Hidden, width)}
		p.kernels.AddNorm(next.state, kernel.NewMatrix(p.update, p.Hidden, width), p.inputNorm)
		p.panels = append(p.panels, next)
	}
	return nil
}

// getKeyLayer returns a head's keys as a layer that turns queries into scores. packKeys fills its packed form.
func (p *pass) getKeyLayer(head int, projections kernel.Matrix, tokens int) linear {
	size, padded := p.Hidden/p.Heads, countVectors(tokens)*kernel.Lanes
	exact := projections.Rows(p.Hidden+head*size, size).Cols(0, padded).T()
	return linear{packed: p.keys[head].SliceOutputs(0, padded), exact: exact, bias: p.zeros}
}

func (p *pass) packKeys(projections kernel.Matrix, tokens int) {
	if p.options.Float32 {
		return
	}
	for head := range p.Heads {
		keys := p.getKeyLayer(head, projections, tokens)
		p.kernels.Pack(keys.packed, keys.exact.T(), keys.bias)
	}
}

// computeAttention returns the attention output of panel's tokens over all tokens of the window.
func (p *pass) computeAttention(projections kernel.Matrix, panel panel, tokens int) kernel.Matrix {
	size, padded := p.Hidden/p.Heads, countVectors(tokens)*kernel.Lanes
	scale := float32(1 / math.Sqrt(float64(size)))
	attended := kernel.NewMatrix(p.context, p.Hidden, panel.width)
	scores := kernel.NewMatrix(p.scores, padded, panel.width)
	attention := scores.Rows(0, tokens)
	for head := range p.Heads {
		queries := projections.Rows(head*size, size).Cols(panel.from, panel.width)
		values := projections.Rows(2*p.Hidden+head*size, size).Cols(0, tokens)
		p.applyLinear(scores, p.getKeyLayer(head, projections, tokens), queries)
		p.kernels.Softmax(attention, scale)
		p.kernels.Mul(attended.Rows(head*size, size), values, attention, p.zeros)
	}
	return attended
}

func (p *pass) applyLinear(dst kernel.Matrix, l linear, x kernel.Matrix) {
	if !p.options.Float32 {
		p.kernels.MulInt8(dst, l.packed, x, &p.scratch)
	} else {
		p.kernels.Mul(dst, l.exact, x, l.bias)
	}
}
