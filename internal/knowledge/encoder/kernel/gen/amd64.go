package main

import (
	"fmt"
	"log"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

func generateAMD64() (assembly, stubs string) {
	m := &amd64{avo: build.NewContext(), width: reg.S512}
	routines{m, traits{suffix: "AVX512", bytes: 64, floatRows: 8, int8Vectors: 3, unsignedInput: true}}.emitAll()
	m.width = reg.S256
	routines{m, traits{suffix: "AVX2", bytes: 32, floatRows: 4, int8Vectors: 1, unsignedInput: true}}.emitAll()
	m.emitDots()
	file := must(m.avo.Result())
	if err := pass.Compile.Execute(file); err != nil {
		log.Fatal(err)
	}
	_, assembly, _ = strings.Cut(string(must(printer.NewGoAsm(printer.Config{}).Print(file))), "\n\n") // avo's banner
	return assembly, m.String()
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// amd64 emits AVX-512 with VNNI, or AVX2 with FMA, according to its width.
type amd64 struct {
	declarations
	avo    *build.Context
	width  reg.Spec
	labels int
}

func (m *amd64) r(g gpr) reg.Register {
	return []reg.Register{
		reg.RAX, reg.RBX, reg.RCX, reg.RDX, reg.RSI, reg.RDI, reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13, reg.R14,
	}[g]
}

func (m *amd64) v(v vec) reg.Register { return reg.Vector.Lookup(reg.Index(v), m.width) }

func (m *amd64) getMemoryOperand(a address) operand.Mem {
	mem := operand.Mem{Base: m.r(a.base), Disp: a.offset}
	if a.scale > 0 {
		return mem.Idx(m.r(a.index), uint8(a.scale))
	}
	return mem
}

func (m *amd64) beginFunction(name, parameters string) {
	m.declareFunction(name, parameters)
	m.avo.Function(name)
	m.avo.Attributes(attr.NOSPLIT)
	m.avo.SignatureExpr("func(" + parameters + ")")
}

func (m *amd64) endFunction() {
	m.avo.VZEROUPPER()
	m.avo.RET()
}

func (m *amd64) loadParameter(dst gpr, name string) { m.avo.Load(m.avo.Param(name), m.r(dst)) }

func (m *amd64) broadcastParameter(dst vec, name string) {
	m.avo.VBROADCASTSS(must(m.avo.Param(name).Resolve()).Addr, m.v(dst))
}

func (m *amd64) emitLoop(count gpr, step int, body func()) {
	m.labels++
	label := fmt.Sprint("loop", m.labels)
	m.avo.Label(label)
	body()
	m.avo.SUBQ(operand.U8(step), m.r(count))
	m.avo.JG(operand.LabelRef(label))
}

func (m *amd64) addScaled(dst, by gpr, times int) {
	m.avo.LEAQ(m.getMemoryOperand(address{dst, by, times, 0}), m.r(dst))
}

func (m *amd64) moveRegister(dst, src gpr)        { m.avo.MOVQ(m.r(src), m.r(dst)) }
func (m *amd64) addOffset(dst gpr, bytes int)     { m.avo.ADDQ(operand.U32(bytes), m.r(dst)) }
func (m *amd64) emitPrefetch(a address)           { m.avo.PREFETCHT0(m.getMemoryOperand(a)) }
func (m *amd64) loadVector(dst vec, from address) { m.avo.VMOVUPS(m.getMemoryOperand(from), m.v(dst)) }
func (m *amd64) storeVector(to address, src vec)  { m.avo.VMOVUPS(m.v(src), m.getMemoryOperand(to)) }
func (m *amd64) broadcastValue(dst vec, from address) {
	m.avo.VBROADCASTSS(m.getMemoryOperand(from), m.v(dst))
}
func (m *amd64) copyVector(dst, src vec)    { m.avo.VMOVAPS(m.v(src), m.v(dst)) }
func (m *amd64) addProduct(sum, a, b vec)   { m.avo.VFMADD231PS(m.v(a), m.v(b), m.v(sum)) }
func (m *amd64) emitHornerStep(p, x, c vec) { m.avo.VFMADD213PS(m.v(c), m.v(x), m.v(p)) }

func (m *amd64) shiftLeft(dst, src vec, bits int) { m.avo.VPSLLD(operand.U8(bits), m.v(src), m.v(dst)) }

func (m *amd64) loadConstant(dst vec, bits uint32) {
	if bits == 0 {
		m.emitOperation(xorBits, dst, dst, dst)
		return
	}
	low := reg.Vector.Lookup(reg.Index(dst), reg.S128)
	m.avo.MOVL(operand.U32(bits), reg.R15L)
	m.avo.VMOVD(reg.R15L, low)
	m.avo.VPBROADCASTD(low, m.v(dst))
}

func (m *amd64) emitOperation(op operation, dst vec, operands ...vec) {
	var reversed []operand.Op
	for i := range operands {
		reversed = append(reversed, m.v(operands[len(operands)-1-i]))
	}
	a := m.avo
	map[operation]func(...operand.Op){
		add: a.VADDPS, sub: a.VSUBPS, mul: a.VMULPS, div: a.VDIVPS, maximum: a.VMAXPS, minimum: a.VMINPS,
		addInt: a.VPADDD, andBits: a.VANDPS, xorBits: a.VXORPS, sqrt: a.VSQRTPS, toFloat: a.VCVTDQ2PS,
	}[op](append(reversed, m.v(dst))...)
}

// AVX2 adds each pair of products in 16 bits, and widens those sums by multiplying them with ones.
const ones vec = 15

func (m *amd64) beginDots() {
	if m.width == reg.S256 {
		m.loadConstant(ones, 0x00010001)
	}
}

func (m *amd64) addDotProduct(sum, input, weights vec) {
	w := m.v(weights)
	if m.width == reg.S512 {
		m.avo.VPDPBUSD(w, m.v(input), m.v(sum))
		return
	}
	m.avo.VPMADDUBSW(w, m.v(input), w)
	m.avo.VPMADDWD(m.v(ones), w, w)
	m.emitOperation(addInt, sum, sum, weights)
}

// emitDots is memory-bound, so AVX-512 uses it too.
func (m *amd64) emitDots() {
	const dst, rows, count, query, size gpr = 0, 1, 2, 3, 4
	m.beginFunction("dotsAVX2", dotsParameters)
	m.loadParameter(dst, "dst")
	m.loadParameter(rows, "rows")
	m.loadParameter(count, "count")
	m.emitLoop(count, 1, func() {
		m.loadParameter(query, "query")
		m.loadParameter(size, "size")
		m.loadConstant(0, 0)
		m.emitLoop(size, 64, func() {
			m.emitPrefetch(newAddress(rows, 4096))
			for part := range vec(4) {
				m.avo.VPMOVSXBW(m.getMemoryOperand(newAddress(rows, 16*int(part))), m.v(1+part))
				m.avo.VPMOVSXBW(m.getMemoryOperand(newAddress(query, 16*int(part))), m.v(5))
				m.avo.VPMADDWD(m.v(5), m.v(1+part), m.v(1+part))
			}
			for _, pair := range [][2]vec{{1, 2}, {3, 4}, {1, 3}, {0, 1}} {
				m.emitOperation(addInt, pair[0], pair[0], pair[1])
			}
			m.addOffset(rows, 64)
			m.addOffset(query, 64)
		})
		m.avo.VEXTRACTI128(operand.U8(1), reg.Y0, reg.X1)
		m.avo.VPADDD(reg.X1, reg.X0, reg.X0)
		m.avo.VPHADDD(reg.X0, reg.X0, reg.X0)
		m.avo.VPHADDD(reg.X0, reg.X0, reg.X0)
		m.avo.VMOVD(reg.X0, m.getMemoryOperand(newAddress(dst, 0)))
		m.addOffset(dst, 4)
	})
	m.endFunction()
}
