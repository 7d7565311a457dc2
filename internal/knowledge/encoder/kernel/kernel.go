// Package kernel implements the arithmetic of the encoder and of vector search, in portable Go, AVX-512, AVX2 and NEON.
//
// Activations hold one token in each column, so each SIMD lane processes one token: no kernel reduces across lanes, and
// attention needs no transposed copies. Mismatched shapes are a caller's bug, and panic.
package kernel

//go:generate go run -C gen . ..

// Kernels work on whole tiles.
const (
	TileRows = 8  // a float product has a multiple of this many rows
	Lanes    = 16 // activations have a multiple of this many columns
	MaxCols  = 48 // the width at which products are fastest
)

// A Set is the kernels of one instruction set. Sets agree to within rounding, and are safe for concurrent use.
type Set interface {
	Name() string
	// Mul sets dst to a·b, plus bias[i] in row i. Only a may be transposed.
	Mul(dst, a, b Matrix, bias []float32)
	// Pack rounds m into w. Column i of m holds the weights of output i.
	Pack(w Weights, m Matrix, bias []float32)
	// MulInt8 applies w to x, having rounded each column of x to 8 bits in scratch.
	MulInt8(dst Matrix, w Weights, x Matrix, scratch *Scratch)
	// Softmax replaces each column c of x by softmax(scale·c). The scale is positive.
	Softmax(x Matrix, scale float32)
	// GELU replaces each value v by v·Φ(v).
	GELU(x Matrix)
	// AddNorm replaces each column of x by the layer norm of its sum with that column of y, which has the same stride.
	// Row i of x is first multiplied by norm.Carry[i].
	AddNorm(x, y Matrix, norm Norm)

	computeDots(dst []int32, query []int8, rows []byte)
}

// Norm is the parameters of a layer norm.
type Norm struct {
	Carry, Gain, Bias []float32
	Epsilon           float32
}

// SelectFastest returns the fastest set that the processor supports and GODEBUG allows.
func SelectFastest() Set { return getSupportedSets()[0] }

// Dots sets dst[i] to the dot product of the query and row i. The rows are int8 values, one row after another, each
// as long as the query, whose length is a positive multiple of 64. Rows past len(dst) are ignored.
func Dots(dst []int32, query []int8, rows []byte) {
	assertShape(len(query) > 0 && len(query)%64 == 0 && len(rows) >= len(dst)*len(query))
	if len(dst) > 0 {
		SelectFastest().computeDots(dst, query, rows)
	}
}

func assertShape(isValid bool) {
	if !isValid {
		panic("kernel: the operands' shapes do not fit")
	}
}
