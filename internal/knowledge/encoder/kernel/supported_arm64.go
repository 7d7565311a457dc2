package kernel

import "golang.org/x/sys/cpu"

var neon = &simd{
	name: "NEON", lanes: 4,
	mulFloat: []floatProduct{mulFloatX1NEON, mulFloatX2NEON, mulFloatX3NEON},
	mulInt8:  []int8Product{mulInt8X1NEON, mulInt8X2NEON, mulInt8X3NEON},
	quantize: quantizeNEON, pack: packNEON,
	softmax: softmaxNEON, gelu: geluNEON, addNorm: addNormNEON, scan: dotsNEON,
}

// getSupportedSets lists the sets that can run here, fastest first.
func getSupportedSets() []Set {
	if cpu.ARM64.HasASIMDDP {
		return []Set{neon, portable{}}
	}
	return []Set{portable{}}
}
