package safetensors

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"
)

func encodeFile(offsets string, values ...float32) []byte {
	header := `{"__metadata__":{"format":"pt"},"w":{"dtype":"F32","shape":[1,3],"data_offsets":` + offsets + `}}`
	file := append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
	file, _ = binary.Append(file, binary.LittleEndian, values)
	return file
}

func readTensor(file []byte) ([]float32, error) {
	f, err := Open(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	tensor, err := f.GetTensor("w", 1, 3)
	if err != nil {
		return nil, err
	}
	values := make([]float32, tensor.Len())
	return values, tensor.Read(values, 0)
}

func TestRead(t *testing.T) {
	actual, err := readTensor(encodeFile("[4,16]", 9, 1, -2, math.MaxFloat32))
	if err != nil || !slices.Equal(actual, []float32{1, -2, math.MaxFloat32}) {
		t.Errorf("got %v (%v)", actual, err)
	}
	inf := float32(math.Inf(-1))
	for i, file := range [][]byte{
		nil, encodeFile("[0,12]", 1, 2), encodeFile("[-4,8]", 1, 2, 3), encodeFile("[12,0]", 1, 2, 3), encodeFile("[0,8]", 1, 2, 3),
		encodeFile("[0,12]", inf, 2, 3), encodeFile("[0,12]", 1, inf, 3), encodeFile("[0,12]", 1, 2, inf),
	} {
		if actual, err := readTensor(file); err == nil {
			t.Errorf("damaged file %d gave %v", i, actual)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(encodeFile("[0,12]", 1, 2, 3))
	f.Fuzz(func(t *testing.T, file []byte) {
		values, err := readTensor(file)
		notFinite := func(v float32) bool { return math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) }
		if err == nil && (len(values) != 3 || slices.ContainsFunc(values, notFinite)) {
			t.Errorf("accepted %v", values)
		}
	})
}
