package encoder_test

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"roost/internal/knowledge/encoder"
	"roost/internal/knowledge/encoder/encodertest"
	"roost/internal/platform/apperr"
)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func loadModel(t testing.TB, dir string, options encoder.Options) *encoder.Model {
	t.Helper()
	model, err := encoder.Load(dir, options)
	requireNoError(t, err)
	t.Cleanup(func() { model.Close() })
	return model
}

func embedTexts(t testing.TB, model *encoder.Model, texts ...string) [][]float32 {
	t.Helper()
	vectors, _, err := model.Embed(t.Context(), texts)
	requireNoError(t, err)
	return vectors
}

func dotProduct(a, b []float32) (sum float64) {
	for i := range a {
		sum += float64(a[i]) * float64(b[i])
	}
	return sum
}

func TestSharedWordsGiveSimilarUnitVectors(t *testing.T) {
	dir := encodertest.WriteModel(t)
	texts := []string{"the harbour lighthouse keeper", "keeper of the lighthouse", "quarterly revenue figures", ""}
	vectors := embedTexts(t, loadModel(t, dir, encoder.Options{}), texts...)
	if near, far := dotProduct(vectors[0], vectors[1]), dotProduct(vectors[0], vectors[2]); near < far+0.2 {
		t.Errorf("similar texts score %v, and others %v", near, far)
	}
	for i, exact := range embedTexts(t, loadModel(t, dir, encoder.Options{Float32: true}), texts...) {
		if len(exact) != encodertest.Dimensions || math.Abs(dotProduct(exact, exact)-1) > 1e-5 || dotProduct(exact, vectors[i]) < 0.9999 {
			t.Errorf("%q: squared length %v, cosine to int8 %v", texts[i], dotProduct(exact, exact), dotProduct(exact, vectors[i]))
		}
	}
}

func TestLongTextIsNotTruncated(t *testing.T) {
	model := loadModel(t, encodertest.WriteModel(t), encoder.Options{})
	for words, expected := range map[int]int{0: 2, 254: 256, 255: 259, 1000: 1008} {
		if _, tokens, err := model.Embed(t.Context(), []string{strings.Repeat("cat ", words)}); err != nil || tokens != expected {
			t.Errorf("%d words: %d tokens, expected %d (%v)", words, tokens, expected, err)
		}
	}
	cats, dogs := strings.Repeat("cat ", 200), strings.Repeat("dog ", 200)
	v := embedTexts(t, model, cats+dogs, cats, dogs)
	if head, tail := dotProduct(v[0], v[1]), dotProduct(v[0], v[2]); tail < 0.5 || math.Abs(head-tail) > 0.02 {
		t.Errorf("the halves of a long text count for %v and %v", head, tail)
	}
}

func TestEmbeddingIsIndependentOfBatch(t *testing.T) {
	model := loadModel(t, encodertest.WriteModel(t), encoder.Options{})
	expected := embedTexts(t, model, "a short question")[0]
	var callers sync.WaitGroup
	for i := range 8 {
		callers.Go(func() {
			vectors, _, err := model.Embed(t.Context(), []string{strings.Repeat("other words ", 9*i), "a short question"})
			if err != nil || !slices.Equal(vectors[1], expected) {
				t.Errorf("caller %d got another vector (%v)", i, err)
			}
		})
	}
	callers.Wait()
}

func TestEmbedStopsWhenCancelledOrClosed(t *testing.T) {
	model := loadModel(t, encodertest.WriteModel(t), encoder.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := model.Embed(ctx, []string{"text"}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	requireNoError(t, model.Close())
	if _, _, err := model.Embed(t.Context(), []string{"unseen"}); !errors.Is(err, os.ErrClosed) {
		t.Errorf("closed: %v", err)
	}
}

func TestIDDependsOnContentAndPrecision(t *testing.T) {
	dir := encodertest.WriteModel(t)
	id := loadModel(t, dir, encoder.Options{}).ID()
	if copyID, err := encoder.ComputeID(encodertest.WriteModel(t)); err != nil || copyID != id {
		t.Errorf("a copy is %q, expected %q (%v)", copyID, id, err)
	}
	if loadModel(t, dir, encoder.Options{Float32: true}).ID() == id {
		t.Error("expected the ID to depend on the precision")
	}
	if loadModel(t, encodertest.WriteSeededModel(t, 2), encoder.Options{}).ID() == id {
		t.Error("expected the ID to depend on the weights")
	}
}

func TestLoadErrorsDescribeInvalidFile(t *testing.T) {
	replace := func(old, replacement string) func(string) string {
		return func(s string) string { return strings.Replace(s, old, replacement, 1) }
	}
	for _, c := range []struct {
		file, expected string
		edit           func(string) string
	}{
		{"config.json", `"mpnet" model`, replace("bert", "mpnet")},
		{"config.json", "config.json: jsontext: invalid character", replace("{", "<")},
		{"config.json", "not positive", replace(`heads": 2`, `heads": 0`)},
		{"config.json", "multiples of 16", replace(`heads": 2`, `heads": 16`)},
		{"config.json", "has shape [256 64]", replace("64", "6400000")},
		{"config.json", `no tensor "encoder.layer.2.`, replace(`layers": 2`, `layers": 2000000000`)},
		{"vocab.txt", "no [CLS]", replace("[CLS]", "cls")},
		{"vocab.txt", "and the model only", replace("\n", "\nextra\n")},
		{"tokenizer_config.json", "uncased", replace("", `{"do_lower_case": false}`)},
		{"1_Pooling/config.json", "mean pooling", replace("", `{"pooling_mode_mean_tokens": false}`)},
		{"model.safetensors", "cut short", func(s string) string { return s[:len(s)-1] }},
		{"model.safetensors", "holds NaN", func(s string) string { return s[:len(s)-4] + "\xff\xff\xff\xff" }},
		{"model.safetensors", "not in the safetensors format", replace("", "version https://git-lfs")},
		{"model.safetensors", "type I32", func(s string) string { return strings.ReplaceAll(s, `"F32"`, `"I32"`) }},
	} {
		dir := encodertest.WriteModel(t)
		path := filepath.Join(dir, c.file)
		content, _ := os.ReadFile(path) // the optional files start empty
		requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		requireNoError(t, os.WriteFile(path, []byte(c.edit(string(content))), 0o644))
		_, err := encoder.Load(dir, encoder.Options{})
		if apperr.KindOf(err) != apperr.Invalid || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("got %v, expected %q", err, c.expected)
		}
	}
	if _, err := encoder.Load(t.TempDir(), encoder.Options{}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("an empty directory: %v", err)
	}
}
