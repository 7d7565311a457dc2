//go:build services

package encoder_test

import (
	"encoding/json/v2"
	"os"
	"slices"
	"testing"

	"roost/internal/knowledge/encoder"
	"roost/internal/platform/jsonopt"
)

func getRealModelDir(t testing.TB) string {
	dir := os.Getenv("ROOST_TEST_ENCODER_DIR")
	if dir == "" {
		t.Fatal("ROOST_TEST_ENCODER_DIR is not set: .ci/install-encoder prints it")
	}
	return dir
}

// testdata/reference.py writes the fixture.
func TestParityWithSentenceTransformers(t *testing.T) {
	var cases []struct {
		Text   string
		IDs    []int32
		Vector []float32
	}
	fixture, err := os.ReadFile("testdata/reference.json")
	requireNoError(t, err)
	requireNoError(t, json.Unmarshal(fixture, &cases, jsonopt.Lenient))
	for options, minCosine := range map[encoder.Options]float64{{Float32: true}: 0.9999, {}: 0.99} {
		model, lowest := loadModel(t, getRealModelDir(t), options), 2.0
		for _, c := range cases {
			if ids := model.Tokenize(c.Text); !slices.Equal(ids, c.IDs) {
				t.Errorf("%q has ids %v, expected %v", c.Text, ids, c.IDs)
			}
			cosine := dotProduct(embedTexts(t, model, c.Text)[0], c.Vector)
			if lowest = min(lowest, cosine); cosine < minCosine {
				t.Errorf("%+v: %q has cosine %v", options, c.Text, cosine)
			}
		}
		t.Logf("%+v: the lowest of %d cosines is %.5f", options, len(cases), lowest)
	}
}
