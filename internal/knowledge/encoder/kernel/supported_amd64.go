package kernel

import "golang.org/x/sys/cpu"

var avx512 = &simd{
	name: "AVX-512 VNNI", lanes: 16,
	mulFloat: []floatProduct{mulFloatX1AVX512, mulFloatX2AVX512, mulFloatX3AVX512},
	mulInt8:  []int8Product{mulInt8X1AVX512, mulInt8X2AVX512, mulInt8X3AVX512},
	quantize: quantizeAVX512, pack: packAVX512,
	softmax: softmaxAVX512, gelu: geluAVX512, addNorm: addNormAVX512, scan: dotsAVX2,
}

var avx2 = &simd{
	name: "AVX2", lanes: 8,
	mulFloat: []floatProduct{mulFloatX1AVX2, mulFloatX2AVX2, mulFloatX3AVX2},
	mulInt8:  []int8Product{mulInt8X1AVX2},
	quantize: quantizeAVX2, pack: packAVX2,
	softmax: softmaxAVX2, gelu: geluAVX2, addNorm: addNormAVX2, scan: dotsAVX2,
}

// getSupportedSets lists the sets that can run here, fastest first.
func getSupportedSets() []Set {
	sets := []Set{avx512, avx2, portable{}}
	switch x := &cpu.X86; {
	case !x.HasAVX2 || !x.HasFMA:
		return sets[2:]
	case !x.HasAVX512F || !x.HasAVX512DQ || !x.HasAVX512VNNI:
		return sets[1:]
	}
	return sets
}
