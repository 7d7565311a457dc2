package encoder

import (
	"fmt"
	"math"
	"os"
	"slices"

	"roost/internal/knowledge/encoder/kernel"
	"roost/internal/knowledge/encoder/safetensors"
)

type weights struct {
	words     safetensors.Tensor
	positions kernel.Matrix // a row for each position, with the first segment's embedding added
	inputNorm kernel.Norm
	layers    []layer
}

type layer struct {
	queryKeyValue, attentionOutput, intermediate, output linear
	attentionNorm, outputNorm                            kernel.Norm
}

// A linear layer is packed, or under Options.Float32 exact with a bias.
type linear struct {
	packed kernel.Weights
	exact  kernel.Matrix
	bias   []float32
}

func readWeights(file *os.File, c config, options Options, kernels kernel.Set) (*weights, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	tensors, err := safetensors.Open(file, info.Size())
	if err != nil {
		return nil, err
	}
	r := &weightReader{config: c, Options: options, kernels: kernels, tensors: tensors}
	w := &weights{positions: r.readPositions(), inputNorm: r.readNorm("embeddings.LayerNorm")}
	for i := 0; i < c.Layers && r.err == nil; i++ {
		name := fmt.Sprintf("encoder.layer.%d.", i)
		self := name + "attention.self."
		w.layers = append(w.layers, layer{
			queryKeyValue:   r.readBalanced(c.Hidden, self+"query", self+"key", self+"value"),
			attentionOutput: r.buildLinear(r.readStacked(c.Hidden, c.Hidden, name+"attention.output.dense")),
			attentionNorm:   r.readNorm(name + "attention.output.LayerNorm"),
			intermediate:    r.readBalanced(c.Inner, name+"intermediate.dense"),
			output:          r.buildLinear(r.readStacked(c.Hidden, c.Inner, name+"output.dense")),
			outputNorm:      r.readNorm(name + "output.LayerNorm"),
		})
	}
	if r.err != nil {
		return nil, r.err
	}
	w.words, err = tensors.GetTensor("embeddings.word_embeddings.weight", c.Words, c.Hidden)
	return w, err
}

// A weightReader takes the parts in the order in which they run. It keeps its first error, and reads nothing after it.
type weightReader struct {
	config
	Options
	kernels kernel.Set
	tensors *safetensors.File
	buffer  []float32   // reused by the layers that are packed
	last    kernel.Norm // the latest norm, whose result is the state
	carry   []float32   // undoes the balancing of that state
	err     error
}

// readTensor appends a tensor's values. It allocates only once the file is known to hold them.
func (r *weightReader) readTensor(values []float32, name string, shape ...int) []float32 {
	if r.err != nil {
		return nil
	}
	tensor, err := r.tensors.GetTensor(name, shape...)
	if r.err = err; err != nil {
		return nil
	}
	start := len(values)
	values = slices.Grow(values, tensor.Len())[:start+tensor.Len()]
	r.err = tensor.Read(values[start:], 0)
	return values
}

func (r *weightReader) readPositions() kernel.Matrix {
	values := r.readTensor(nil, "embeddings.position_embeddings.weight", r.Positions, r.Hidden)
	segments := r.readTensor(nil, "embeddings.token_type_embeddings.weight", r.Segments, r.Hidden)
	if r.err != nil {
		return kernel.Matrix{}
	}
	for i := range values {
		values[i] += segments[i%r.Hidden]
	}
	return kernel.NewMatrix(values, r.Positions, r.Hidden)
}

func (r *weightReader) readNorm(name string) kernel.Norm {
	gain, bias := r.readTensor(nil, name+".weight", r.Hidden), r.readTensor(nil, name+".bias", r.Hidden)
	if r.carry == nil {
		r.carry = slices.Repeat([]float32{1}, len(gain))
	}
	r.last = kernel.Norm{Carry: r.carry, Gain: gain, Bias: bias, Epsilon: r.Epsilon}
	r.carry = nil
	return r.last
}

// readStacked joins layers that share their input: the weights of each output in turn, and the biases.
func (r *weightReader) readStacked(outputs, inputs int, names ...string) (values, bias []float32) {
	values = r.buffer[:0]
	for _, name := range names {
		values = r.readTensor(values, name+".weight", outputs, inputs)
		bias = r.readTensor(bias, name+".bias", outputs)
	}
	return values, bias
}

// readBalanced reads layers whose input is the state. Some of its features are huge but hardly weighted, and rounding the
// rest to their scale loses much. So each feature is rescaled until all weigh the same in the last named layer, since
// values suffer from rounding far more than queries and keys do. The norm before applies the scale, and the weights
// and the norm after undo it, so no exact result changes.
func (r *weightReader) readBalanced(outputs int, names ...string) linear {
	values, bias := r.readStacked(outputs, r.Hidden, names...)
	if r.err != nil {
		return linear{}
	}
	squares := make([]float32, r.Hidden)
	for row := range slices.Chunk(values[len(values)-outputs*r.Hidden:], r.Hidden) {
		for i, v := range row[:len(squares)] {
			squares[i] += v * v
		}
	}
	carry := make([]float32, r.Hidden)
	for i := range carry {
		carry[i] = float32(1 / math.Sqrt(float64(squares[i])+1e-3)) // an unused feature stays finite
		r.last.Gain[i] /= carry[i]
		r.last.Bias[i] /= carry[i]
	}
	for row := range slices.Chunk(values, r.Hidden) {
		for i, v := range row[:len(carry)] {
			row[i] = v * carry[i]
		}
	}
	r.carry = carry
	return r.buildLinear(values, bias)
}

func (r *weightReader) buildLinear(values, bias []float32) linear {
	if r.err != nil {
		return linear{}
	}
	inputs := len(values) / len(bias)
	exact := kernel.NewMatrix(values, len(bias), inputs)
	if r.Float32 {
		return linear{exact: exact, bias: bias}
	}
	r.buffer = values
	packed, tile := kernel.NewWeights(len(bias), inputs), make([]float32, inputs*kernel.Lanes)
	for from := 0; from < len(bias); from += kernel.Lanes {
		for lane := range kernel.Lanes {
			for i, v := range exact.Row(from + lane) {
				tile[i*kernel.Lanes+lane] = v
			}
		}
		r.kernels.Pack(packed.SliceOutputs(from, kernel.Lanes), kernel.NewMatrix(tile, inputs, kernel.Lanes), bias[from:])
	}
	return linear{packed: packed}
}
