package kernel

import (
	"encoding/binary"
	"math"
)

// portable runs anywhere, and defines what the other sets must compute.
type portable struct{}

func (portable) Name() string { return "portable" }

func (portable) Mul(dst, a, b Matrix, bias []float32) {
	for i := range dst.rows {
		out := dst.Row(i)
		for j := range out {
			out[j] = bias[i]
		}
		for k := range b.rows {
			factor := *a.At(i, k)
			for j, v := range b.Row(k)[:len(out)] {
				out[j] += factor * v
			}
		}
	}
}

// roundColumn rounds a column to multiples of the scale that it returns. That brings each pair of rows within 127, once
// their magnitudes are combined.
func roundColumn(dst []int8, x Matrix, j int, combine func(a, b float32) float32) (scale float32) {
	peak := float32(1e-20) // keeps the scale of zeros finite
	for k := 0; k < x.rows; k += 2 {
		a, b := *x.At(k, j), *x.At(k+1, j)
		peak = max(peak, combine(max(a, -a), max(b, -b)))
	}
	for k := range x.rows {
		dst[k] = int8(math.RoundToEven(float64(*x.At(k, j)) * float64(127/peak)))
	}
	return peak / 127
}

// Pack leaves out the offsets, since only a set with unsigned inputs reads them.
func (portable) Pack(w Weights, m Matrix, bias []float32) {
	values := make([]int8, w.inputs)
	for i := range w.outputs {
		scale, groups := roundColumn(values, m, i, func(a, b float32) float32 { return a + b }), w.getOutputBytes(i)[groupBytes:]
		for k, v := range values {
			groups[k/4*groupBytes+k%4] = byte(v)
		}
		trailer := groups[w.inputs/4*groupBytes:]
		binary.LittleEndian.PutUint32(trailer, math.Float32bits(scale))
		binary.LittleEndian.PutUint32(trailer[groupBytes:], math.Float32bits(bias[i]))
	}
}

func (portable) MulInt8(dst Matrix, w Weights, x Matrix, scratch *Scratch) {
	scratch.ensureCapacity(x.rows, x.cols)
	for j := range x.cols {
		scratch.scales[j] = roundColumn(scratch.values[j*x.rows:], x, j, func(a, b float32) float32 { return max(a, b) })
	}
	for i := range dst.rows {
		for j := range dst.cols {
			groups, sum := w.getOutputBytes(i)[groupBytes:], int32(0)
			for v := scratch.values[j*x.rows:][:x.rows]; len(v) >= 4; v, groups = v[4:], groups[groupBytes:] {
				sum += int32(int8(groups[3]))*int32(v[3]) + int32(int8(groups[2]))*int32(v[2]) +
					int32(int8(groups[1]))*int32(v[1]) + int32(int8(groups[0]))*int32(v[0])
			}
			*dst.At(i, j) = float32(sum)*scratch.scales[j]*decodeFloat(groups) + decodeFloat(groups[groupBytes:])
		}
	}
}

func decodeFloat(b []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(b)) }

func (portable) Softmax(x Matrix, scale float32) {
	for j := range x.cols {
		peak, sum := *x.At(0, j), float32(0)
		for i := range x.rows {
			peak = max(peak, *x.At(i, j))
		}
		for i := range x.rows {
			v := x.At(i, j)
			*v = float32(math.Exp(float64((*v - peak) * scale)))
			sum += *v
		}
		for i := range x.rows {
			*x.At(i, j) /= sum
		}
	}
}

func (portable) GELU(x Matrix) {
	for i := range x.rows {
		row := x.Row(i)
		for j, v := range row {
			row[j] = v * float32(1+math.Erf(float64(v)/math.Sqrt2)) / 2
		}
	}
}

func (portable) AddNorm(x, y Matrix, norm Norm) {
	n := float32(x.rows)
	for j := range x.cols {
		var sum, squares float32
		for i := range x.rows {
			*x.At(i, j) = *x.At(i, j)*norm.Carry[i] + *y.At(i, j)
			sum += *x.At(i, j)
		}
		for i := range x.rows {
			v := x.At(i, j)
			*v -= sum / n
			squares += *v * *v
		}
		factor := float32(1 / math.Sqrt(float64(squares/n+norm.Epsilon)))
		for i := range x.rows {
			v := x.At(i, j)
			*v = *v*factor*norm.Gain[i] + norm.Bias[i]
		}
	}
}

func (portable) computeDots(dst []int32, query []int8, rows []byte) {
	for i := range dst {
		var sum int32
		for j, v := range rows[i*len(query):][:len(query)] {
			sum += int32(int8(v)) * int32(query[j])
		}
		dst[i] = sum
	}
}
