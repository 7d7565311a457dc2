package main

import (
	"fmt"
	"math/bits"
	"strings"
)

func generateARM64() (assembly, stubs string) {
	m := &arm64{}
	m.text.WriteString("#include \"textflag.h\"\n")
	routines{m, traits{suffix: "NEON", bytes: 16, floatRows: 8, int8Vectors: 3}}.emitAll()
	m.emitDots()
	return m.text.String(), m.String()
}

// arm64 emits NEON with the dot product extension.
type arm64 struct {
	declarations
	text    strings.Builder
	offsets map[string]int // of the current routine's parameters
	labels  int
}

// The registers that are reserved as scratch space.
const (
	spareGPR gpr = 14
	spareVec vec = 31
)

// An encoding is an instruction that Go's assembler lacks, with its registers left zero.
type encoding struct {
	name string
	bits uint32
}

var neon = map[operation]encoding{
	add: {"fadd", 0x4e20d400}, sub: {"fsub", 0x4ea0d400}, mul: {"fmul", 0x6e20dc00}, div: {"fdiv", 0x6e20fc00},
	maximum: {"fmax", 0x4e20f400}, minimum: {"fmin", 0x4ea0f400}, addInt: {"add", 0x4ea08400},
	andBits: {"and", 0x4e201c00}, xorBits: {"eor", 0x6e201c00}, sqrt: {"fsqrt", 0x6ea1f800}, toFloat: {"scvtf", 0x4e21d800},
}

func (m *arm64) emitLine(format string, args ...any) { fmt.Fprintf(&m.text, "\t"+format+"\n", args...) }

func (m *arm64) emitWord(e encoding, dst vec, operands ...vec) {
	word, comment := e.bits|uint32(dst), fmt.Sprintf("%s v%d", e.name, dst)
	for i, v := range operands {
		word |= uint32(v) << []int{5, 16}[i]
		comment += fmt.Sprintf(", v%d", v)
	}
	m.emitLine("WORD $%#08x // %s", word, comment)
}

// beginFunction lays out parameters of 8 bytes, followed by any of type float32.
func (m *arm64) beginFunction(name, parameters string) {
	m.declareFunction(name, parameters)
	m.offsets = map[string]int{}
	var size int
	var group []string
	for parameter := range strings.SplitSeq(parameters, ", ") {
		name, kind, typed := strings.Cut(parameter, " ")
		if group = append(group, name); !typed {
			continue
		}
		for _, name := range group {
			m.offsets[name] = size
			if size += 4; kind != "float32" {
				size += 4
			}
		}
		group = nil
	}
	fmt.Fprintf(&m.text, "\nTEXT ·%s(SB), NOSPLIT, $0-%d\n", name, size)
}

func (m *arm64) endFunction() { m.emitLine("RET") }

func (m *arm64) loadParameter(dst gpr, name string) {
	m.emitLine("MOVD %s+%d(FP), R%d", name, m.offsets[name], dst)
}

func (m *arm64) broadcastParameter(dst vec, name string) {
	m.emitLine("MOVWU %s+%d(FP), R%d", name, m.offsets[name], spareGPR)
	m.emitLine("VDUP R%d, V%d.S4", spareGPR, dst)
}

func (m *arm64) loadConstant(dst vec, bits uint32) {
	m.emitLine("MOVD $%#x, R%d", bits, spareGPR)
	m.emitLine("VDUP R%d, V%d.S4", spareGPR, dst)
}

func (m *arm64) emitLoop(count gpr, step int, body func()) {
	m.labels++
	label := m.labels
	fmt.Fprintf(&m.text, "loop%d:\n", label)
	body()
	m.emitLine("SUBS $%d, R%d", step, count)
	m.emitLine("BGT loop%d", label)
}

func (m *arm64) emitScaledAdd(dst, base, index gpr, scale int) {
	m.emitLine("ADD R%d<<%d, R%d, R%d", index, bits.TrailingZeros(uint(scale)), base, dst)
}

func (m *arm64) broadcastValue(dst vec, from address) {
	switch {
	case from.scale > 0:
		m.emitScaledAdd(spareGPR, from.base, from.index, from.scale)
		from.base = spareGPR
	case from.offset > 0:
		m.emitLine("ADD $%d, R%d, R%d", from.offset, from.base, spareGPR)
		from.base = spareGPR
	}
	m.emitLine("VLD1R (R%d), [V%d.S4]", from.base, dst)
}

func (m *arm64) emitHornerStep(p, x, c vec) {
	m.copyVector(spareVec, c)
	m.addProduct(spareVec, p, x)
	m.copyVector(p, spareVec)
}

func (m *arm64) moveRegister(dst, src gpr)        { m.emitLine("MOVD R%d, R%d", src, dst) }
func (m *arm64) addScaled(dst, by gpr, times int) { m.emitScaledAdd(dst, dst, by, times) }
func (m *arm64) addOffset(dst gpr, bytes int)     { m.emitLine("ADD $%d, R%d", bytes, dst) }
func (m *arm64) emitPrefetch(a address)           { m.emitLine("PRFM %d(R%d), PLDL1KEEP", a.offset, a.base) }
func (m *arm64) loadVector(dst vec, a address) {
	m.emitLine("FMOVQ %d(R%d), F%d", a.offset, a.base, dst)
}
func (m *arm64) storeVector(a address, src vec) {
	m.emitLine("FMOVQ F%d, %d(R%d)", src, a.offset, a.base)
}
func (m *arm64) copyVector(dst, src vec)       { m.emitLine("VMOV V%d.B16, V%d.B16", src, dst) }
func (m *arm64) shiftLeft(dst, src vec, n int) { m.emitLine("VSHL $%d, V%d.S4, V%d.S4", n, src, dst) }
func (m *arm64) addProduct(sum, a, b vec)      { m.emitLine("VFMLA V%d.S4, V%d.S4, V%d.S4", a, b, sum) }

func (m *arm64) emitOperation(op operation, dst vec, operands ...vec) {
	m.emitWord(neon[op], dst, operands...)
}

func (m *arm64) beginDots() {}

func (m *arm64) addDotProduct(sum, input, weights vec) {
	m.emitWord(encoding{"sdot", 0x4e809400}, sum, input, weights)
}

func (m *arm64) emitDots() {
	const dst, rows, count, query, size gpr = 0, 1, 2, 3, 4
	m.beginFunction("dotsNEON", dotsParameters)
	m.loadParameter(dst, "dst")
	m.loadParameter(rows, "rows")
	m.loadParameter(count, "count")
	m.emitLoop(count, 1, func() {
		m.loadParameter(query, "query")
		m.loadParameter(size, "size")
		m.emitOperation(xorBits, 0, 0, 0)
		m.emitOperation(xorBits, 1, 1, 1)
		m.emitLoop(size, 64, func() {
			m.emitLine("VLD1.P 64(R%d), [V4.B16, V5.B16, V6.B16, V7.B16]", rows)
			m.emitLine("VLD1.P 64(R%d), [V8.B16, V9.B16, V10.B16, V11.B16]", query)
			for part := range vec(4) {
				m.addDotProduct(part%2, 4+part, 8+part)
			}
		})
		m.emitOperation(addInt, 0, 0, 1)
		m.emitLine("VADDV V0.S4, V0")
		m.emitLine("FMOVS.P F0, 4(R%d)", dst)
	})
	m.endFunction()
}
