package server

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
)

// memoryTrimmer returns free memory to the OS when the process is idle. The Go runtime alone takes minutes to do so.
type memoryTrimmer struct {
	allocatedBytes, allocatedAtLastTrim uint64 // cumulative heap allocations, in bytes
	idleSamples                         int    // consecutive samples with negligible allocation
}

func (m *memoryTrimmer) trimIfIdle(context.Context) error {
	const busyBytes, minTrimBytes, firstTrimSamples, repeatTrimSamples = 256 << 10, 4 << 20, 2, 30
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	total := sample[0].Value.Uint64()
	if m.idleSamples++; total-m.allocatedBytes > busyBytes {
		m.idleSamples = 0
	}
	m.allocatedBytes = total
	// The later trims release the memory that idle caches evict.
	if (m.idleSamples == firstTrimSamples && total-m.allocatedAtLastTrim > minTrimBytes) || m.idleSamples == repeatTrimSamples || m.idleSamples == 3*repeatTrimSamples {
		debug.FreeOSMemory()
		m.allocatedAtLastTrim = total
	}
	return nil
}
