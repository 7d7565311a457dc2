package search

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"sync"
)

// VectorsVersion changes whenever the stored form of Vectors or the result of Segment.GetEmbeddingText does.
const VectorsVersion = 1

// GetEmbeddingText returns the text to embed for chunk. It includes the heading, since a chunk from the middle of a section
// often does not name its subject.
func (s *Segment) GetEmbeddingText(chunk int) string {
	p := s.GetChunk(chunk)
	if len(p.Locator) > maxHeadingBytes || strings.Contains(p.Text, p.Locator) {
		return p.Text
	}
	return p.Locator + "\n" + p.Text
}

// Vectors holds a unit vector for each chunk of a segment, as int8 with a scale. It is filled in any order, and may be
// searched meanwhile: it is safe for concurrent use.
type Vectors struct {
	mu           sync.RWMutex
	scales       []float32 // zero for a chunk that has no vector yet
	rows         []byte    // nil until the first vector sets the width
	missingCount int
}

// NewVectors returns an empty Vectors for chunkCount chunks.
func NewVectors(chunkCount int) *Vectors {
	return &Vectors{scales: make([]float32, chunkCount), missingCount: chunkCount}
}

// ReuseVectors returns the Vectors of segment, in which each chunk whose embedding text is also in previous has its vector
// from previousVectors.
func ReuseVectors(segment, previous *Segment, previousVectors *Vectors) *Vectors {
	v := NewVectors(segment.ChunkCount())
	previousVectors.mu.RLock()
	defer previousVectors.mu.RUnlock()
	if len(previousVectors.scales) != previous.ChunkCount() {
		return v
	}
	previousChunks := map[string]int{} // by embedding text
	for chunk, scale := range previousVectors.scales {
		if scale != 0 {
			previousChunks[previous.GetEmbeddingText(chunk)] = chunk
		}
	}
	for chunk := range v.scales {
		if source, found := previousChunks[segment.GetEmbeddingText(chunk)]; found {
			width := len(previousVectors.rows) / len(previousVectors.scales)
			if v.rows == nil {
				v.rows = make([]byte, len(v.scales)*width)
			}
			copy(v.rows[chunk*width:], previousVectors.rows[source*width:][:width])
			v.scales[chunk] = previousVectors.scales[source]
			v.missingCount--
		}
	}
	return v
}

// ChunkCount returns the number of chunks, with or without a vector.
func (v *Vectors) ChunkCount() int { return len(v.scales) }

// MissingCount returns the number of chunks that have no vector.
func (v *Vectors) MissingCount() int {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.missingCount
}

// Has reports whether a chunk has its vector.
func (v *Vectors) Has(chunk int) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.scales[chunk] != 0
}

// Size returns the bytes of memory held.
func (v *Vectors) Size() int {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return 4*len(v.scales) + len(v.rows)
}

// Set gives a chunk its vector, which must be as wide as the others. Only its direction is kept.
func (v *Vectors) Set(chunk int, vector []float32) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.rows) == 0 {
		v.rows = make([]byte, len(v.scales)*getRowWidth(vector))
	}
	if width := len(v.rows) / len(v.scales); getRowWidth(vector) != width || width == 0 {
		return fmt.Errorf("a vector has %d dimensions, and those before it had up to %d", len(vector), width)
	}
	if v.scales[chunk] == 0 {
		v.missingCount--
	}
	v.scales[chunk] = quantiseVector(v.rows[chunk*getRowWidth(vector):], vector)
	return nil
}

// getRowWidth returns len(vector) rounded up to a multiple of 64, as kernel.Dots requires.
func getRowWidth(vector []float32) int { return (len(vector) + 63) &^ 63 }

// quantiseVector writes vector to dst as integers from -127 to 127, and returns the scale that normalizes them.
func quantiseVector[T int8 | byte](dst []T, vector []float32) (scale float32) {
	largest := math.SmallestNonzeroFloat32
	for _, x := range vector {
		largest = max(largest, math.Abs(float64(x)))
	}
	var squares float64
	for i, x := range vector {
		n := int8(math.Round(127 * float64(x) / largest))
		dst[i] = T(n)
		squares += float64(n) * float64(n)
	}
	return float32(1 / math.Sqrt(max(squares, 1)))
}

// Bytes returns the stored form: a checksum of the rest, the number of chunks, their scales, and their rows.
func (v *Vectors) Bytes() []byte {
	v.mu.RLock()
	defer v.mu.RUnlock()
	data := appendUint32s(make([]byte, 0, 8+4*len(v.scales)+len(v.rows)), 0, uint32(len(v.scales)))
	for _, scale := range v.scales {
		data = appendUint32s(data, math.Float32bits(scale))
	}
	data = append(data, v.rows...)
	binary.LittleEndian.PutUint32(data, crc32.ChecksumIEEE(data[4:]))
	return data
}

// DecodeVectors validates data, and returns vectors that retain and modify it. Its error is ErrCorrupt.
func DecodeVectors(data []byte) (*Vectors, error) {
	r := reader{rest: data}
	intact := r.readUint32() == crc32.ChecksumIEEE(r.rest)
	scales := r.readBytes(4 * uint64(r.readUint32()))
	if !intact || r.failed || len(scales) == 0 || len(r.rest)%(len(scales)/4) != 0 {
		return nil, ErrCorrupt
	}
	v := &Vectors{scales: make([]float32, len(scales)/4), rows: slices.Clip(r.rest)}
	for i := range v.scales {
		if v.scales[i] = math.Float32frombits(getUint32(scales, i)); v.scales[i] == 0 {
			v.missingCount++
		}
	}
	return v, nil
}
