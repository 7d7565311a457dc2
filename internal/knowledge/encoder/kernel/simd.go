//go:build amd64 || arm64

package kernel

import "math"

// simd is a set of assembly routines, whose source is in gen. Its methods check every shape, since the
// routines check none. Steps are in bytes.
type simd struct {
	name  string
	lanes int

	// The products at index i take i+1 vectors of columns. The other routines take one.
	mulFloat []floatProduct
	mulInt8  []int8Product
	quantize func(dst *int8, scales, x *float32, dstStep, step, rows int)
	pack     func(dst *byte, x, bias *float32, step, rows int)
	softmax  func(x *float32, step, rows int, scale float32)
	gelu     func(x *float32, step, rows int)
	addNorm  func(x, y, carry, gain, bias *float32, step, rows int, share, epsilon float32)
	scan     func(dst *int32, query *int8, rows *byte, count, size int)
}

type floatProduct func(dst, a, b, bias *float32, dstStep, aRow, aCol, bStep, rows, depth int)

type int8Product func(dst *float32, w *byte, x *int8, scales *float32, dstStep, xStep, rows, depth int)

func (m Matrix) isLaneAligned() bool { return m.colStep == 1 && m.cols > 0 && m.cols%Lanes == 0 }

func (s *simd) Name() string { return s.name }

func (s *simd) Mul(dst, a, b Matrix, bias []float32) {
	assertShape(dst.isLaneAligned() && b.isLaneAligned() && dst.rows%TileRows == 0 && len(bias) >= dst.rows)
	assertShape(dst.rows == a.rows && a.cols == b.rows && b.cols == dst.cols)
	for j := 0; j < dst.cols; j += len(s.mulFloat) * s.lanes {
		mul := s.mulFloat[min(len(s.mulFloat), (dst.cols-j)/s.lanes)-1]
		mul(&dst.data[j], &a.data[0], &b.data[j], &bias[0],
			4*dst.rowStep, 4*a.rowStep, 4*a.colStep, 4*b.rowStep, dst.rows, b.rows)
	}
}

func (s *simd) Pack(w Weights, m Matrix, bias []float32) {
	assertShape(m.isLaneAligned() && m.cols == w.outputs && m.rows == w.inputs && len(bias) >= w.outputs)
	for j := 0; j < m.cols; j += s.lanes {
		s.pack(&w.getOutputBytes(j)[0], &m.data[j], &bias[j], 4*m.rowStep, m.rows)
	}
}

func (s *simd) MulInt8(dst Matrix, w Weights, x Matrix, scratch *Scratch) {
	assertShape(dst.isLaneAligned() && x.isLaneAligned() && dst.rows == w.outputs && w.inputs == x.rows && x.cols == dst.cols)
	scratch.ensureCapacity(x.rows, x.cols)
	for from := 0; from < x.cols; from += len(s.mulInt8) * s.lanes {
		width := min(len(s.mulInt8)*s.lanes, x.cols-from)
		for j := 0; j < width; j += s.lanes {
			s.quantize(&scratch.values[4*j], &scratch.scales[j], &x.data[from+j], 4*width, 4*x.rowStep, x.rows)
		}
		s.mulInt8[width/s.lanes-1](&dst.data[from], &w.tiles[0], &scratch.values[0], &scratch.scales[0],
			4*dst.rowStep, 4*width, w.outputs, w.inputs)
	}
}

func (s *simd) Softmax(x Matrix, scale float32) {
	assertShape(x.isLaneAligned())
	for j := 0; j < x.cols; j += s.lanes {
		s.softmax(&x.data[j], 4*x.rowStep, x.rows, scale*math.Log2E)
	}
}

func (s *simd) GELU(x Matrix) {
	assertShape(x.isLaneAligned())
	if x.rowStep == x.cols { // contiguous, so one pass in memory order
		x = NewMatrix(x.data, x.rows*x.cols/s.lanes, s.lanes)
	}
	for j := 0; j < x.cols; j += s.lanes {
		s.gelu(&x.data[j], 4*x.rowStep, x.rows)
	}
}

func (s *simd) AddNorm(x, y Matrix, norm Norm) {
	assertShape(x.isLaneAligned() && y.isLaneAligned() && x.rows == y.rows && x.cols == y.cols && x.rowStep == y.rowStep)
	assertShape(x.rows%4 == 0 && len(norm.Carry) == x.rows && len(norm.Gain) == x.rows && len(norm.Bias) == x.rows)
	for j := 0; j < x.cols; j += s.lanes {
		s.addNorm(&x.data[j], &y.data[j], &norm.Carry[0], &norm.Gain[0], &norm.Bias[0],
			4*x.rowStep, x.rows, 1/float32(x.rows), norm.Epsilon)
	}
}

// computeDots returns to Go every megabyte or so, because the scheduler cannot interrupt assembly.
func (s *simd) computeDots(dst []int32, query []int8, rows []byte) {
	batch := 1 + (1<<20)/len(query)
	for i := 0; i < len(dst); i += batch {
		s.scan(&dst[i], &query[0], &rows[i*len(query)], min(batch, len(dst)-i), len(query))
	}
}
