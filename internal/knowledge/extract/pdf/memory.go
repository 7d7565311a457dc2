package pdf

import (
	"sync/atomic"
	"syscall"

	"github.com/tetratelabs/wazero/experimental"
)

// budget allocates the memory of every instance, and counts it against one limit before each growth, which polling could
// not do. Returning nil instead would make PDFium skip content and report success.
type budget struct {
	remaining atomic.Int64
	exceeded  func() // does not return
}

// resetLimit starts a document with usedBytes already charged. No instance may be open.
func (b *budget) resetLimit(limit, usedBytes int64) {
	b.remaining.Store(limit)
	b.chargeBytes(usedBytes)
}

func (b *budget) chargeBytes(bytes int64) {
	if b.remaining.Add(-bytes) < 0 {
		b.exceeded()
	}
}

// Allocate implements experimental.MemoryAllocator.
func (b *budget) Allocate(_, limit uint64) experimental.LinearMemory {
	m := &linearMemory{budget: b}
	m.bytes, m.free = reserveMemory(min(limit, uint64(b.remaining.Load())))
	return m
}

type linearMemory struct {
	budget *budget
	bytes  []byte
	free   func()
}

func (m *linearMemory) Reallocate(size uint64) []byte {
	growth := int(size) - len(m.bytes)
	m.budget.chargeBytes(int64(growth))
	if int(size) <= cap(m.bytes) {
		m.bytes = m.bytes[:size]
	} else {
		m.bytes = append(m.bytes, make([]byte, growth)...)
	}
	return m.bytes
}

func (m *linearMemory) Free() { m.free() }

// reserveMemory returns an empty slice with capacity for size zeroed bytes, which are committed on first use. The slice
// grows without copying, and free unmaps it immediately. The capacity is zero if mmap fails.
func reserveMemory(size uint64) (buffer []byte, free func()) {
	buffer, err := syscall.Mmap(-1, 0, int(size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return nil, func() {}
	}
	return buffer[:0], func() { _ = syscall.Munmap(buffer) }
}
