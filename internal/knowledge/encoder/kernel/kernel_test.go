package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// An operandGenerator creates random operands, deterministically for a seed.
type operandGenerator struct {
	*rand.Rand
	generated [][]float32
}

func (t *operandGenerator) generateValues(n int, spread float64) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(t.NormFloat64() * spread)
	}
	t.generated = append(t.generated, values)
	return values
}

// generateMatrix returns a view inside a larger matrix, so that a stray write shows.
func (t *operandGenerator) generateMatrix(rows, cols int, spread float64) Matrix {
	return NewMatrix(t.generateValues((rows+2)*(cols+3), spread), rows+2, cols+3).Rows(1, rows).Cols(1, cols)
}

func (t *operandGenerator) generateMultiple(factor, maxMultiplier int) int {
	return factor * (1 + t.IntN(maxMultiplier))
}

func (t *operandGenerator) pickStdDev() float64 { return []float64{0, 0.01, 1, 4, 300}[t.IntN(5)] }

func packWeights(s Set, m Matrix, bias []float32) Weights {
	w := NewWeights(m.cols, m.rows)
	s.Pack(w, m, bias)
	return w
}

var kernels = []struct {
	name      string
	tolerance float64 // relative, or absolute for values under 1
	run       func(Set, *operandGenerator)
}{
	{"Mul", 2e-5, func(s Set, t *operandGenerator) {
		rows, cols, depth := t.generateMultiple(TileRows, 4), t.generateMultiple(Lanes, 5), t.generateMultiple(1, 70)
		a := t.generateMatrix(rows, depth, 1)
		if t.IntN(2) == 0 {
			a = t.generateMatrix(depth, rows, 1).T()
		}
		s.Mul(t.generateMatrix(rows, cols, 1), a, t.generateMatrix(depth, cols, 1), t.generateValues(rows, 1))
	}},
	{"MulInt8", 1e-6, func(s Set, t *operandGenerator) {
		rows, cols, depth := t.generateMultiple(Lanes, 3), t.generateMultiple(Lanes, 5), t.generateMultiple(4, 40)
		w, x := t.generateMatrix(depth, rows, t.pickStdDev()), t.generateMatrix(depth, cols, t.pickStdDev())
		if t.IntN(4) == 0 { // only the extremes, where narrow sums would overflow
			for _, values := range t.generated {
				for i, v := range values {
					values[i] = float32(math.Copysign(1, float64(v)))
				}
			}
		}
		s.MulInt8(t.generateMatrix(rows, cols, 1), packWeights(s, w, t.generateValues(rows, 1)), x, new(Scratch))
	}},
	{"Softmax", 1e-5, func(s Set, t *operandGenerator) {
		s.Softmax(t.generateMatrix(t.generateMultiple(1, 70), t.generateMultiple(Lanes, 4), t.pickStdDev()), 0.1+t.Float32())
	}},
	{"GELU", 2e-4, func(s Set, t *operandGenerator) {
		rows, cols := t.generateMultiple(1, 40), t.generateMultiple(Lanes, 4)
		s.GELU(t.generateMatrix(rows, cols, t.pickStdDev()))
		s.GELU(NewMatrix(t.generateValues(rows*cols+Lanes, t.pickStdDev()), rows, cols))
	}},
	{"AddNorm", 1e-5, func(s Set, t *operandGenerator) {
		rows, cols, spread := t.generateMultiple(TileRows, 9), t.generateMultiple(Lanes, 4), t.pickStdDev()
		norm := Norm{t.generateValues(rows, 1), t.generateValues(rows, 1), t.generateValues(rows, 1), 1e-5}
		s.AddNorm(t.generateMatrix(rows, cols, spread), t.generateMatrix(rows, cols, spread), norm)
	}},
}

func TestEverySetEqualsPortable(t *testing.T) {
	for _, set := range getSupportedSets() {
		for _, k := range kernels {
			t.Run(set.Name()+"/"+k.name, func(t *testing.T) {
				for seed := range uint64(60) {
					runKernel := func(s Set) []float32 {
						generator := &operandGenerator{Rand: rand.New(rand.NewPCG(seed, 0))}
						k.run(s, generator)
						return slices.Concat(generator.generated...)
					}
					actual := runKernel(set)
					for i, expected := range runKernel(portable{}) {
						if isWithinTolerance := math.Abs(float64(actual[i]-expected)) <= k.tolerance*max(1, math.Abs(float64(expected))); !isWithinTolerance {
							t.Fatalf("seed %d, cell %d: got %v, expected %v", seed, i, actual[i], expected)
						}
					}
				}
			})
		}
	}
}

func TestInt8StaysNearFloat(t *testing.T) {
	generator := &operandGenerator{Rand: rand.New(rand.NewPCG(1, 0))}
	w, x, bias := generator.generateMatrix(64, 16, 0.125), generator.generateMatrix(64, 32, 1), generator.generateValues(16, 1)
	actual, expected := generator.generateMatrix(16, 32, 0), generator.generateMatrix(16, 32, 0)
	SelectFastest().MulInt8(actual, packWeights(SelectFastest(), w, bias), x, new(Scratch))
	SelectFastest().Mul(expected, w.T(), x, bias)
	for i := range expected.data {
		if math.Abs(float64(actual.data[i]-expected.data[i])) > 0.05 {
			t.Fatalf("cell %d: got %v, expected %v", i, actual.data[i], expected.data[i])
		}
	}
}

func generateRows(seed byte, count, size int) (query []int8, rows []byte) {
	rows = make([]byte, (count+1)*size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(rows)
	for _, b := range rows[:size] {
		query = append(query, int8(b))
	}
	return query, rows[size:]
}

func TestDots(t *testing.T) {
	for seed, shape := range [][2]int{{1, 64}, {7, 128}, {3000, 384}, {5, 3072}} {
		query, rows := generateRows(byte(seed), shape[0], shape[1])
		query[0], query[1], rows[0], rows[1] = -128, -128, 0x80, 0x80
		expected := make([]int32, shape[0]+1)
		for i, b := range rows {
			expected[i/len(query)] += int32(int8(b)) * int32(query[i%len(query)])
		}
		for _, set := range getSupportedSets() {
			actual := make([]int32, len(expected))
			if set.computeDots(actual[:shape[0]], query, rows); !slices.Equal(actual, expected) {
				t.Errorf("%s is wrong for %v", set.Name(), shape)
			}
		}
	}
}

func TestDotsPanicsOnShortRows(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("Dots read past its rows")
		}
	}()
	Dots(make([]int32, 2), make([]int8, 64), make([]byte, 127))
}

func BenchmarkDots(b *testing.B) {
	dst := make([]int32, 100_000)
	query, rows := generateRows(1, len(dst), 384)
	b.SetBytes(int64(len(rows)))
	for b.Loop() {
		Dots(dst, query, rows)
	}
}
