//go:build services

package encoder_test

import (
	"strings"
	"testing"

	"roost/internal/knowledge/encoder"
)

func BenchmarkLoad(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		loadModel(b, getRealModelDir(b), encoder.Options{}).Close()
	}
}

func BenchmarkEmbed(b *testing.B) {
	model := loadModel(b, getRealModelDir(b), encoder.Options{})
	for name, text := range map[string]string{
		"Question": "How long is the notice period here?",
		"Passage":  strings.Repeat("The tenant gives notice in writing, two months ahead. ", 18),
	} {
		b.Run(name, func(b *testing.B) {
			total := 0
			for b.Loop() {
				_, tokens, err := model.Embed(b.Context(), []string{text})
				requireNoError(b, err)
				total += tokens
			}
			b.ReportMetric(float64(total)/b.Elapsed().Seconds(), "tokens/s")
		})
	}
}
