package kernel

// A Matrix is a view of floats. Its methods keep every cell within its data, which the assembly relies on.
type Matrix struct {
	data             []float32
	rows, cols       int
	rowStep, colStep int
}

// NewMatrix returns the start of data as a matrix, row after row.
func NewMatrix(data []float32, rows, cols int) Matrix {
	assertShape(rows > 0 && cols > 0)
	return Matrix{data[:rows*cols], rows, cols, cols, 1}
}

// Size returns the numbers of rows and columns.
func (m Matrix) Size() (rows, cols int) { return m.rows, m.cols }

// Rows returns a view of n rows.
func (m Matrix) Rows(from, n int) Matrix {
	assertShape(from >= 0 && n > 0 && from+n <= m.rows)
	return Matrix{m.data[from*m.rowStep:], n, m.cols, m.rowStep, m.colStep}
}

// Cols returns a view of n columns.
func (m Matrix) Cols(from, n int) Matrix { return m.T().Rows(from, n).T() }

// T returns a transposed view.
func (m Matrix) T() Matrix { return Matrix{m.data, m.cols, m.rows, m.colStep, m.rowStep} }

// At returns the address of a cell.
func (m Matrix) At(row, col int) *float32 { return &m.data[row*m.rowStep+col*m.colStep] }

// Row returns the cells of one row of a matrix that is not transposed.
func (m Matrix) Row(i int) []float32 { return m.data[i*m.rowStep:][:m.cols] }

// Weights is a linear layer rounded to 8 bits, with a scale for each output. The magnitudes of each pair of weights add
// up to at most 128, so that AVX2 can sum their products with unsigned bytes in 16 bits.
//
// It is stored in the order in which a product reads it. Each tile of Lanes outputs is a run of groups, and a group
// has four bytes for each output: first the offset that undoes unsigned inputs, then the weights four at a time, then
// the scale, then the bias.
type Weights struct {
	tiles           []byte
	outputs, inputs int
}

const groupBytes = 4 * Lanes

// NewWeights returns weights of zero. The outputs are a multiple of Lanes, and the inputs a multiple of 4.
func NewWeights(outputs, inputs int) Weights {
	assertShape(outputs > 0 && outputs%Lanes == 0 && inputs > 0 && inputs%4 == 0)
	return Weights{make([]byte, outputs*(inputs+3*4)), outputs, inputs}
}

// SliceOutputs returns a view of whole tiles.
func (w Weights) SliceOutputs(from, n int) Weights {
	assertShape(from >= 0 && from%Lanes == 0 && n > 0 && n%Lanes == 0 && from+n <= w.outputs)
	return Weights{w.getOutputBytes(from), n, w.inputs}
}

// getOutputBytes returns the tiles from the offset of output i in its first group.
func (w Weights) getOutputBytes(i int) []byte {
	return w.tiles[i/Lanes*(w.inputs/4+3)*groupBytes+i%Lanes*4:]
}

// Scratch is MulInt8's working memory. The zero value is ready, and serves one goroutine.
type Scratch struct {
	values []int8
	scales []float32
}

func (s *Scratch) ensureCapacity(rows, cols int) {
	if len(s.values) < rows*cols {
		s.values = make([]int8, rows*cols)
	}
	if len(s.scales) < cols {
		s.scales = make([]float32, cols)
	}
}
