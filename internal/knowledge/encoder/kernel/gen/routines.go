package main

import (
	"fmt"
	"math"
)

// dotsParameters belong to the one routine that sums across lanes, which each architecture writes for itself.
const dotsParameters = "dst *int32, query *int8, rows *byte, count, size int"

// roundingBias is a float whose neighbours are one apart. Adding it rounds a small value, and leaves that in the low bits.
const roundingBias = 3 << 22

// routines writes the kernels for one machine. Steps are in bytes. All but the products take one vector of columns.
type routines struct {
	machine
	traits
}

func (r routines) emitAll() {
	for vectors := 1; vectors <= 3; vectors++ {
		r.emitMulFloat(vectors)
	}
	for vectors := 1; vectors <= r.int8Vectors; vectors++ {
		r.emitMulInt8(vectors)
	}
	r.emitQuantize()
	r.emitPack()
	r.emitSoftmax()
	r.emitGELU()
	r.emitAddNorm()
}

// beginRoutine opens a routine, and loads the named parameters into the first registers.
func (r routines) beginRoutine(name, parameters string, loaded ...string) {
	r.beginFunction(name+r.suffix, parameters)
	for i, name := range loaded {
		r.loadParameter(gpr(i), name)
	}
}

func (r routines) loadFloat(dst vec, value float32) { r.loadConstant(dst, math.Float32bits(value)) }

// A tile is the registers of a product: its sums, then a row of inputs, then two that weights pass through in turn.
type tile struct{ rows, vectors int }

func (t tile) sum(row, v int) vec { return vec(row*t.vectors + v) }
func (t tile) input(v int) vec    { return t.sum(t.rows, v) }
func (t tile) weight(n int) vec   { return t.input(t.vectors) + vec(n) }

// fillSums starts each row's sums from one of a run of values.
func (r routines) fillSums(t tile, values address) {
	for row := range t.rows {
		r.broadcastValue(t.sum(row, 0), newAddress(values.base, values.offset+4*row))
		for v := 1; v < t.vectors; v++ {
			r.copyVector(t.sum(row, v), t.sum(row, 0))
		}
	}
}

func (r routines) loadInputs(t tile, from gpr) {
	for v := range t.vectors {
		r.loadVector(t.input(v), newAddress(from, v*r.bytes))
	}
}

func (r routines) storeRow(t tile, row int, dst, step gpr) {
	for v := range t.vectors {
		r.storeVector(newAddress(dst, v*r.bytes), t.sum(row, v))
	}
	r.addScaled(dst, step, 1)
}

func (r routines) emitMulFloat(vectors int) {
	const dst, a, bias, dstStep, aRow, aCol, bStep, rows gpr = 0, 1, 2, 3, 4, 5, 6, 7
	const low, high, aRow3, b, depth gpr = 8, 9, 10, 11, 12
	r.beginRoutine(fmt.Sprint("mulFloatX", vectors), "dst, a, b, bias *float32, dstStep, aRow, aCol, bStep, rows, depth int",
		"dst", "a", "bias", "dstStep", "aRow", "aCol", "bStep", "rows")
	t := tile{r.floatRows, vectors}
	r.moveRegister(aRow3, aRow)
	r.addScaled(aRow3, aRow, 2)
	r.emitLoop(rows, t.rows, func() {
		r.fillSums(t, newAddress(bias, 0))
		r.moveRegister(low, a)
		r.moveRegister(high, a)
		r.addScaled(high, aRow, 4)
		r.loadParameter(b, "b")
		r.loadParameter(depth, "depth")
		r.emitLoop(depth, 1, func() {
			r.loadInputs(t, b)
			for row := range t.rows {
				cell := []address{{}, {index: aRow, scale: 1}, {index: aRow, scale: 2}, {index: aRow3, scale: 1}}[row%4]
				cell.base = low + gpr(row/4)
				weight := t.weight(row / 4) // AVX2 has a register for only one
				r.broadcastValue(weight, cell)
				for v := range vectors {
					r.addProduct(t.sum(row, v), t.input(v), weight)
				}
			}
			for half := range t.rows / 4 {
				r.addScaled(low+gpr(half), aCol, 1)
			}
			r.addScaled(b, bStep, 1)
		})
		for row := range t.rows {
			r.storeRow(t, row, dst, dstStep)
		}
		r.addScaled(a, aRow, t.rows)
		r.addOffset(bias, 4*t.rows)
	})
	r.endFunction()
}

// The registers of the routines that go down one vector of columns.
const cursor, step, remaining, other, gain, bias gpr = 0, 1, 2, 3, 4, 5

// forEachRow iterates over parameter x in steps of rows. The body advances the cursor.
func (r routines) forEachRow(rows int, body func()) {
	r.loadParameter(cursor, "x")
	r.loadParameter(step, "step")
	r.loadParameter(remaining, "rows")
	r.emitLoop(remaining, rows, body)
}

func (r routines) loadNextRow(dst vec) {
	r.loadVector(dst, newAddress(cursor, 0))
	r.addScaled(cursor, step, 1)
}

// transformRows replaces each row of x with what the body leaves in v.
func (r routines) transformRows(v vec, body func()) {
	r.forEachRow(1, func() {
		r.loadVector(v, newAddress(cursor, 0))
		body()
		r.storeVector(newAddress(cursor, 0), v)
		r.addScaled(cursor, step, 1)
	})
}

// loadPolynomial loads coefficients, lowest first, into the registers from first on. Its result emits p = P(x).
func (r routines) loadPolynomial(first vec, coefficients ...float32) func(p, x vec) {
	for i, c := range coefficients {
		r.loadFloat(first+vec(i), c)
	}
	return func(p, x vec) {
		last := first + vec(len(coefficients)-1)
		r.copyVector(p, last)
		for c := last - 1; c >= first; c-- {
			r.emitHornerStep(p, x, c)
		}
	}
}

// emitSoftmax works in base 2, so its scale includes log₂e.
func (r routines) emitSoftmax() {
	const v, fraction, power, peak, sum, scale, floor, rounder, coefficients vec = 0, 1, 2, 3, 4, 5, 6, 7, 8
	r.beginRoutine("softmax", "x *float32, step, rows int, scale float32")
	r.broadcastParameter(scale, "scale")
	r.loadFloat(peak, -math.MaxFloat32)
	r.forEachRow(1, func() {
		r.loadNextRow(v)
		r.emitOperation(maximum, peak, peak, v)
	})
	r.loadFloat(floor, -60) // keeps later products clear of subnormal numbers, which are slow
	r.loadFloat(rounder, roundingBias)
	r.loadFloat(sum, 0)
	r.emitOperation(mul, peak, peak, scale)
	r.emitOperation(sub, peak, sum, peak)
	// A minimax fit of 2ˣ from -½ to ½, with a relative error under 3e-6.
	exp2 := r.loadPolynomial(coefficients, 0.999999261, 0.693121808, 0.240247449, 0.0559179166, 0.00957012064)
	r.transformRows(v, func() {
		r.emitHornerStep(v, scale, peak)
		r.emitOperation(maximum, v, v, floor)
		r.emitOperation(add, power, v, rounder)
		r.emitOperation(sub, fraction, power, rounder)
		r.emitOperation(sub, fraction, v, fraction)
		exp2(v, fraction)
		r.shiftLeft(power, power, 23)
		r.emitOperation(addInt, v, v, power)
		r.emitOperation(add, sum, sum, v)
	})
	r.loadFloat(scale, 1)
	r.emitOperation(div, scale, scale, sum)
	r.transformRows(v, func() { r.emitOperation(mul, v, v, scale) })
	r.endFunction()
}

func (r routines) emitGELU() {
	const v, clamped, square, p, low, high, half, coefficients vec = 0, 1, 2, 3, 4, 5, 6, 7
	r.beginRoutine("gelu", "x *float32, step, rows int")
	r.loadFloat(low, -4)
	r.loadFloat(high, 4)
	r.loadFloat(half, 0.5)
	// A minimax fit of (Φ(x) - ½)/x in x², held to Φ(4) = 1. It leaves GELU within 2e-4.
	odd := r.loadPolynomial(coefficients, 0.398276144, -0.0652101704, 0.00911958162, -0.000903358044,
		6.02183275e-05, -2.52193927e-06, 5.87680227e-08, -5.67581444e-10)
	r.transformRows(v, func() {
		r.emitOperation(maximum, v, v, low)
		r.emitOperation(minimum, clamped, v, high)
		r.emitOperation(mul, square, clamped, clamped)
		odd(p, square)
		r.emitHornerStep(p, clamped, half)
		r.emitOperation(mul, v, v, p)
	})
	r.endFunction()
}

// emitAddNorm takes share as 1/rows.
func (r routines) emitAddNorm() {
	const v, a, b, mean, squares, share, factor vec = 0, 1, 2, 3, 4, 5, 6
	r.beginRoutine("addNorm", "x, y, carry, gain, bias *float32, step, rows int, share, epsilon float32")
	r.broadcastParameter(share, "share")
	r.loadFloat(mean, 0)
	r.loadParameter(other, "y")
	r.loadParameter(gain, "carry")
	r.transformRows(v, func() {
		r.loadVector(a, newAddress(other, 0))
		r.addScaled(other, step, 1)
		r.broadcastValue(b, newAddress(gain, 0))
		r.addOffset(gain, 4)
		r.emitHornerStep(v, b, a)
		r.emitOperation(add, mean, mean, v)
	})
	r.emitOperation(mul, mean, mean, share)
	r.loadFloat(squares, 0)
	r.forEachRow(4, func() {
		r.loadFloat(a, 0)
		for range 4 {
			r.loadNextRow(v)
			r.emitOperation(sub, v, v, mean)
			r.addProduct(a, v, v)
		}
		r.emitOperation(add, squares, squares, a)
	})
	r.broadcastParameter(a, "epsilon")
	r.emitHornerStep(squares, share, a)
	r.emitOperation(sqrt, squares, squares)
	r.loadFloat(factor, 1)
	r.emitOperation(div, factor, factor, squares)
	r.loadParameter(gain, "gain")
	r.loadParameter(bias, "bias")
	r.transformRows(v, func() {
		r.broadcastValue(a, newAddress(gain, 0))
		r.broadcastValue(b, newAddress(bias, 0))
		r.addOffset(gain, 4)
		r.addOffset(bias, 4)
		r.emitOperation(sub, v, v, mean)
		r.emitOperation(mul, v, v, factor)
		r.emitHornerStep(v, a, b)
	})
	r.endFunction()
}
