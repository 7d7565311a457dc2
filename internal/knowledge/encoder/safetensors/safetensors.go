// Package safetensors reads float32 tensors from a safetensors file, a part at a time, holding only its index.
package safetensors

import (
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"slices"
	"unsafe"

	"golang.org/x/sys/cpu"

	"roost/internal/platform/jsonopt"
)

const maxHeaderBytes = 4 << 20

// A File is an index of tensors. It is safe for concurrent use.
type File struct {
	data    *io.SectionReader
	entries map[string]entry
}

type entry struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// Open reads the index of a file of the given size.
func Open(r io.ReaderAt, size int64) (*File, error) {
	var prefix [8]byte
	if _, err := r.ReadAt(prefix[:], 0); err != nil {
		return nil, fmt.Errorf("it has no header: %w", err)
	}
	length := binary.LittleEndian.Uint64(prefix[:])
	if length > maxHeaderBytes || int64(length) > size-8 {
		return nil, errors.New("it is not in the safetensors format")
	}
	start := 8 + int64(length)
	f := &File{data: io.NewSectionReader(r, start, size-start)}
	header := io.NewSectionReader(r, 8, int64(length))
	if err := json.UnmarshalRead(header, &f.entries, jsonopt.Lenient); err != nil {
		return nil, fmt.Errorf("its header is damaged: %w", err)
	}
	for name, e := range f.entries {
		if e.Offsets[0] < 0 || e.Offsets[0] > e.Offsets[1] || e.Offsets[1] > f.data.Size() {
			return nil, fmt.Errorf("it is cut short or damaged: tensor %q lies outside it", name)
		}
	}
	return f, nil
}

// A Tensor is float32 values that stay in the file until they are read.
type Tensor struct {
	name string
	data *io.SectionReader
}

// GetTensor finds a float32 tensor, which must have the given shape of positive sizes.
func (f *File) GetTensor(name string, shape ...int) (Tensor, error) {
	e, ok := f.entries[name]
	size, expectedSize := e.Offsets[1]-e.Offsets[0], 4.0 // a float's product cannot wrap around
	for _, n := range shape {
		expectedSize *= float64(n)
	}
	switch {
	case !ok:
		return Tensor{}, fmt.Errorf("it has no tensor %q", name)
	case e.Type != "F32":
		return Tensor{}, fmt.Errorf("tensor %q has type %s, not F32", name, e.Type)
	case !slices.Equal(e.Shape, shape):
		return Tensor{}, fmt.Errorf("tensor %q has shape %v, not %v", name, e.Shape, shape)
	case float64(size) != expectedSize:
		return Tensor{}, fmt.Errorf("tensor %q has %d bytes, which do not fit its shape", name, size)
	}
	return Tensor{name, io.NewSectionReader(f.data, e.Offsets[0], size)}, nil
}

// Len returns the number of values.
func (t Tensor) Len() int { return int(t.data.Size() / 4) }

// Read fills dst with the values from an index on. A value that is not finite is an error.
func (t Tensor) Read(dst []float32, from int) error {
	raw := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(dst))), 4*len(dst))
	if _, err := t.data.ReadAt(raw, 4*int64(from)); err != nil {
		return fmt.Errorf("tensor %q cannot be read: %w", t.name, err)
	}
	if cpu.IsBigEndian {
		for value := range slices.Chunk(raw, 4) {
			slices.Reverse(value)
		}
	}
	// Only an exponent of all ones carries into the sign. Two values are tested at once.
	const exponents, ones, signs = 0x7f800000_7f800000, 0x00800000_00800000, 0x80000000_80000000
	var carries uint64
	for ; len(raw) >= 8; raw = raw[8:] {
		carries |= binary.NativeEndian.Uint64(raw)&exponents + ones
	}
	if len(raw) > 0 {
		carries |= uint64(binary.NativeEndian.Uint32(raw))&exponents + ones
	}
	if carries&signs != 0 {
		return fmt.Errorf("tensor %q is damaged: it holds NaN or infinity", t.name)
	}
	return nil
}
