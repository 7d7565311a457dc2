package main

import (
	"fmt"
	"math"
)

// These repeat the layout of kernel.Weights. A product takes each of its tiles in two halves.
const tileOutputs, groupBytes = 16, 64

func (r routines) emitMulInt8(vectors int) {
	const dst, next, scales, dstStep, xStep, rows, x, depth, w gpr = 0, 1, 2, 3, 4, 5, 6, 7, 8
	r.beginRoutine(fmt.Sprint("mulInt8X", vectors),
		"dst *float32, w *byte, x *int8, scales *float32, dstStep, xStep, rows, depth int",
		"dst", "w", "scales", "dstStep", "xStep", "rows")
	t := tile{tileOutputs / 2, vectors}
	half := func(offset int) {
		r.moveRegister(w, next)
		r.startSums(t, newAddress(w, offset))
		r.addOffset(w, groupBytes)
		r.loadParameter(x, "x")
		r.loadParameter(depth, "depth")
		r.emitLoop(depth, 4, func() {
			r.emitPrefetch(newAddress(w, 8192+128*offset)) // the weights outgrow the core's own caches
			r.loadInputs(t, x)
			for row := range t.rows {
				r.broadcastValue(t.weight(row%2), newAddress(w, offset+4*row))
				for v := range vectors {
					r.addDotProduct(t.sum(row, v), t.input(v), t.weight(row%2))
				}
			}
			r.addOffset(w, groupBytes)
			r.addScaled(x, xStep, 1)
		})
		r.loadInputs(t, scales)
		for row := range t.rows {
			r.broadcastValue(t.weight(0), newAddress(w, offset+4*row))
			r.broadcastValue(t.weight(1), newAddress(w, offset+4*row+groupBytes))
			for v := range vectors {
				r.emitOperation(toFloat, t.sum(row, v), t.sum(row, v))
				r.emitOperation(mul, t.sum(row, v), t.sum(row, v), t.input(v))
				r.emitHornerStep(t.sum(row, v), t.weight(0), t.weight(1))
			}
			r.storeRow(t, row, dst, dstStep)
		}
	}
	r.beginDots()
	r.emitLoop(rows, tileOutputs, func() {
		half(0)
		half(groupBytes / 2)
		r.moveRegister(next, w)
		r.addOffset(next, 2*groupBytes)
	})
	r.endFunction()
}

func (r routines) startSums(t tile, offsets address) {
	if r.unsignedInput {
		r.fillSums(t, offsets)
		return
	}
	for sum := range t.input(0) {
		r.emitOperation(xorBits, sum, sum, sum)
	}
}

// The registers that roundColumns fills, and the first that it leaves alone.
const packed, scale, signs, unused vec = 0, 1, 2, 7

// roundColumns rounds the columns of x to bytes, with 128 added, and has the body use four rows at a time. The scale
// brings each pair of rows within 127, once their magnitudes are combined.
func (r routines) roundColumns(combine operation, body func()) {
	const peak, v, factor, rounder, mask vec = scale, 3, 4, 5, 6
	r.loadConstant(mask, math.MaxInt32)
	r.loadFloat(peak, 1e-20)
	r.forEachRow(4, func() {
		for range 2 {
			r.loadNextRow(packed)
			r.emitOperation(andBits, packed, packed, mask)
			r.loadNextRow(v)
			r.emitOperation(andBits, v, v, mask)
			r.emitOperation(combine, packed, packed, v)
			r.emitOperation(maximum, peak, peak, packed)
		}
	})
	r.loadFloat(v, 127)
	r.emitOperation(div, factor, v, peak)
	r.emitOperation(div, scale, peak, v)

	// Each rounded row is the bits of roundingBias plus a byte. Adding the shifted rows sums those bits too, which mask undoes.
	bits := math.Float32bits(roundingBias)
	r.loadFloat(rounder, roundingBias+128)
	r.loadConstant(mask, -(bits + bits<<8))
	r.loadConstant(signs, 0x80808080)
	r.forEachRow(4, func() {
		r.copyVector(packed, mask)
		for row := range 4 {
			r.loadNextRow(v)
			r.emitHornerStep(v, factor, rounder)
			if row > 0 {
				r.shiftLeft(v, v, 8*row)
			}
			r.emitOperation(addInt, packed, packed, v)
		}
		body()
	})
}

// emitQuantize rounds the input of mulInt8.
func (r routines) emitQuantize() {
	const dstStep = other + 1
	r.beginRoutine("quantize", "dst *int8, scales, x *float32, dstStep, step, rows int")
	r.loadParameter(other, "dst")
	r.loadParameter(dstStep, "dstStep")
	r.roundColumns(maximum, func() {
		if !r.unsignedInput {
			r.emitOperation(xorBits, packed, packed, signs)
		}
		r.storeVector(newAddress(other, 0), packed)
		r.addScaled(other, dstStep, 1)
	})
	r.loadParameter(other, "scales")
	r.storeVector(newAddress(other, 0), scale)
	r.endFunction()
}

// emitPack rounds the weights of mulInt8.
func (r routines) emitPack() {
	const offset, allBits = unused, unused + 1
	r.beginRoutine("pack", "dst *byte, x, bias *float32, step, rows int")
	r.loadParameter(other, "dst")
	r.loadConstant(offset, math.MaxUint32)
	r.copyVector(allBits, offset)
	r.beginDots()
	r.roundColumns(add, func() {
		r.emitOperation(xorBits, packed, packed, signs)
		r.addOffset(other, groupBytes)
		r.storeVector(newAddress(other, 0), packed)
		if r.unsignedInput {
			r.addDotProduct(offset, signs, packed)
		}
	})
	r.storeVector(newAddress(other, groupBytes), scale)
	r.loadParameter(bias, "bias")
	r.loadVector(packed, newAddress(bias, 0))
	r.storeVector(newAddress(other, 2*groupBytes), packed)
	r.emitOperation(xorBits, offset, offset, allBits) // the sum began at -1, so its complement is its negative
	r.loadParameter(other, "dst")
	r.storeVector(newAddress(other, 0), offset)
	r.endFunction()
}
