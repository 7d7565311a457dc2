package encoder

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/cespare/xxhash/v2"

	"roost/internal/knowledge/encoder/kernel"
	"roost/internal/knowledge/encoder/wordpiece"
	"roost/internal/platform/apperr"
	"roost/internal/platform/jsonopt"
)

// The files of a sentence-transformers directory. The first three are required.
const (
	configFile     = "config.json"
	vocabularyFile = "vocab.txt"
	weightsFile    = "model.safetensors"
	tokenizerFile  = "tokenizer_config.json"
	windowFile     = "sentence_bert_config.json"
	poolingFile    = "1_Pooling/config.json"
)

// revision is part of every ID. Raise it when a change to this package moves vectors by more than rounding.
const revision = 2

var errOverflow = errors.New("corrupt weights: the output vector is not finite")

func newModelError(dir, file string, cause error) error {
	return apperr.Invalid.New("The embedding model in %s cannot be used because of %s: %w.", dir, file, cause)
}

// config holds the settings from a model directory's JSON files.
type config struct {
	Type         string  `json:"model_type"`
	Activation   string  `json:"hidden_act"`
	PositionType string  `json:"position_embedding_type"`
	Hidden       int     `json:"hidden_size"`
	Inner        int     `json:"intermediate_size"`
	Heads        int     `json:"num_attention_heads"`
	Layers       int     `json:"num_hidden_layers"`
	Words        int     `json:"vocab_size"`
	Positions    int     `json:"max_position_embeddings"`
	Segments     int     `json:"type_vocab_size"`
	Epsilon      float32 `json:"layer_norm_eps"`
	Window       int     `json:"-"`
}

func readConfig(dir string) (config, error) {
	c := config{PositionType: "absolute", Segments: 2, Epsilon: 1e-12}
	extra := struct {
		Window  int  `json:"max_seq_length"`
		Mean    bool `json:"pooling_mode_mean_tokens"`
		Lower   bool `json:"do_lower_case"`
		Strip   bool `json:"strip_accents"`
		Chinese bool `json:"tokenize_chinese_chars"`
	}{256, true, true, true, true}
	if err := readJSON(filepath.Join(dir, configFile), &c); err != nil {
		return c, newModelError(dir, configFile, err)
	}
	// The window's file has a do_lower_case of its own, and only the tokenizer's counts.
	for _, file := range []string{windowFile, poolingFile, tokenizerFile} {
		extra.Lower = true
		if err := readJSON(filepath.Join(dir, file), &extra); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return c, newModelError(dir, file, err)
		}
	}
	c.Window = min(extra.Window, c.Positions)
	switch err := c.validateConfig(); {
	case err != nil:
		return c, newModelError(dir, configFile, err)
	case c.Window < 3:
		return c, newModelError(dir, windowFile, errors.New("max_seq_length must be at least 3"))
	case !extra.Mean:
		return c, newModelError(dir, poolingFile, errors.New("only mean pooling is supported"))
	case !extra.Lower || !extra.Strip || !extra.Chinese:
		return c, newModelError(dir, tokenizerFile, errors.New("only BERT's uncased tokenizer is supported"))
	}
	return c, nil
}

func (c config) validateConfig() error {
	switch {
	case c.Type != "bert" || c.Activation != "gelu" || c.PositionType != "absolute":
		return fmt.Errorf("it describes a %q model with %q and %q positions, not bert with gelu and absolute positions",
			c.Type, c.Activation, c.PositionType)
	case min(c.Hidden, c.Inner, c.Heads, c.Layers, c.Words, c.Positions, c.Segments) < 1 || c.Epsilon <= 0:
		return errors.New("a size is missing or not positive")
	case c.Hidden%c.Heads != 0 || c.Hidden/c.Heads%kernel.Lanes != 0 || c.Inner%kernel.Lanes != 0:
		return fmt.Errorf("the size of a head and intermediate_size must be multiples of %d", kernel.Lanes)
	}
	return nil
}

func readJSON(path string, target any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, target, jsonopt.Lenient)
}

// ComputeID returns the ID of the model in dir with the default options, without loading it.
func ComputeID(dir string) (string, error) {
	c, err := readConfig(dir)
	if err != nil {
		return "", err
	}
	return computeID(dir, c, Options{})
}

// computeID hashes the content, so that a copy of dir has the same ID. The hash is not cryptographic.
func computeID(dir string, c config, options Options) (string, error) {
	hash := xxhash.New()
	fmt.Fprintln(hash, revision, c)
	for _, name := range []string{vocabularyFile, weightsFile} {
		file, err := os.Open(filepath.Join(dir, name))
		if err == nil {
			_, err = io.Copy(hash, file)
			file.Close()
		}
		if err != nil {
			return "", newModelError(dir, name, err)
		}
	}
	precision := "int8"
	if options.Float32 {
		precision = "fp32"
	}
	return fmt.Sprintf("bert-%016x-%s", hash.Sum64(), precision), nil
}

func readVocabulary(dir string, c config) (*wordpiece.Vocabulary, error) {
	text, err := os.ReadFile(filepath.Join(dir, vocabularyFile))
	if err != nil {
		return nil, err
	}
	vocabulary, err := wordpiece.Parse(string(text))
	if err == nil && vocabulary.Size > c.Words {
		return nil, fmt.Errorf("it has %d tokens, and the model only %d", vocabulary.Size, c.Words)
	}
	return vocabulary, err
}

// Load reads the model in dir. An invalid or corrupt file yields an apperr.Invalid that names it.
func Load(dir string, options Options) (*Model, error) {
	c, err := readConfig(dir)
	if err != nil {
		return nil, err
	}
	m := &Model{config: c, options: options, dir: dir, kernels: kernel.SelectFastest()}
	m.passes.New = func() any { return newPass(m) }
	// Hashing takes as long as the rest, so they run together.
	var hashing sync.WaitGroup
	var hashErr error
	hashing.Go(func() { m.id, hashErr = computeID(dir, m.config, options) })
	err = m.loadFiles()
	hashing.Wait()
	if err := cmp.Or(err, hashErr); err != nil {
		m.file.Close() // a nil file only reports an error
		return nil, err
	}
	return m, nil
}

func (m *Model) loadFiles() (err error) {
	if m.vocabulary, err = readVocabulary(m.dir, m.config); err != nil {
		return newModelError(m.dir, vocabularyFile, err)
	}
	if m.file, err = os.Open(filepath.Join(m.dir, weightsFile)); err == nil {
		m.weights, err = readWeights(m.file, m.config, m.options, m.kernels)
	}
	if err != nil {
		return newModelError(m.dir, weightsFile, err)
	}
	return nil
}
