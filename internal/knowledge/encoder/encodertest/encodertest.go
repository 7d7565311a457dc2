// Package encodertest writes a tiny model with random weights, so that tests need no download.
package encodertest

import (
	"encoding/binary"
	"encoding/json/v2"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"roost/internal/platform/jsonopt"
)

// Dimensions is the length of the model's vectors.
const Dimensions = 64

const inner, layers, positions = 128, 2, 256

// WriteModel writes a deterministic model and returns its directory. Texts that share words get similar vectors, with no
// semantics. It covers only ASCII words, at up to three letters per token.
func WriteModel(t testing.TB) (dir string) { return WriteSeededModel(t, 1) }

// WriteSeededModel is like WriteModel, but each seed gives different weights, and so a different ID.
func WriteSeededModel(t testing.TB, seed uint64) (dir string) {
	t.Helper()
	tokens := buildVocabulary()
	config := fmt.Sprintf(`{"model_type": "bert", "hidden_act": "gelu", "hidden_size": %d, "intermediate_size": %d,
		"num_attention_heads": 2, "num_hidden_layers": %d, "max_position_embeddings": %d, "vocab_size": %d}`,
		Dimensions, inner, layers, positions, len(tokens))
	dir = t.TempDir()
	for name, content := range map[string][]byte{
		"config.json":       []byte(config),
		"vocab.txt":         []byte(strings.Join(tokens, "\n")),
		"model.safetensors": buildWeights(seed, len(tokens)),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func buildVocabulary() []string {
	tokens := []string{"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"}
	add := func(piece ...rune) { tokens = append(tokens, string(piece), "##"+string(piece)) }
	for r := '!'; r <= '~'; r++ {
		add(r)
	}
	for a := 'a'; a <= 'z'; a++ {
		for b := 'a'; b <= 'z'; b++ {
			add(a, b)
			for c := 'a'; c <= 'z'; c++ {
				add(a, b, c)
			}
		}
	}
	return tokens
}

// buildWeights makes the word embeddings large and the rest small, so that a vector is mostly a bag of pieces.
func buildWeights(seed uint64, words int) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	header, data := map[string]any{}, []byte(nil)
	addTensor := func(name string, mean, spread float32, shape ...int) {
		start, count := len(data), 1
		for _, n := range shape {
			count *= n
		}
		for range count {
			data = binary.LittleEndian.AppendUint32(data, math.Float32bits(mean+spread*(2*random.Float32()-1)))
		}
		header[name] = map[string]any{"dtype": "F32", "shape": shape, "data_offsets": []int{start, len(data)}}
	}
	addModule := func(name string, mean float32, shape ...int) {
		addTensor(name+".weight", mean, 0.05, shape...)
		addTensor(name+".bias", 0, 0.01, shape[0])
	}
	addTensor("embeddings.word_embeddings.weight", 0, 1, words, Dimensions)
	addTensor("embeddings.position_embeddings.weight", 0, 0.05, positions, Dimensions)
	addTensor("embeddings.token_type_embeddings.weight", 0, 0.01, 2, Dimensions)
	addModule("embeddings.LayerNorm", 1, Dimensions)
	for i := range layers {
		name := fmt.Sprintf("encoder.layer.%d.", i)
		for _, part := range []string{"self.query", "self.key", "self.value", "output.dense"} {
			addModule(name+"attention."+part, 0, Dimensions, Dimensions)
		}
		addModule(name+"attention.output.LayerNorm", 1, Dimensions)
		addModule(name+"intermediate.dense", 0, inner, Dimensions)
		addModule(name+"output.dense", 0, Dimensions, inner)
		addModule(name+"output.LayerNorm", 1, Dimensions)
	}
	index, _ := json.Marshal(header, jsonopt.Stable) // strings and numbers always encode
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(index))), index...), data...)
}
