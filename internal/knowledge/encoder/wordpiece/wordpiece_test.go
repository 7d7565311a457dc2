package wordpiece

import (
	"slices"
	"strings"
	"testing"
)

var tokens = strings.Fields("[PAD] [UNK] [CLS] [SEP] [MASK] un ##aff ##able ##a a cafe , $ [ ] 中 sep")

func newTestVocabulary(t testing.TB) *Vocabulary {
	v, err := Parse(strings.Join(tokens, "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

var tokenizationCases = map[string]string{
	"UnAffable, a$":          "un ##aff ##able , a $",
	"a\u2e42a\u2e43 a\u166d": "a [UNK] [UNK] a [UNK]",
	"unaffx a":               "[UNK] a",
	"CAFÉ\u00a0cafe\u0301":   "cafe cafe",
	"ca\u00adf\x00\xffe":     "cafe",
	"a中文a":                   "a 中 [UNK] a",
	"a[SEP]a [sep]":          "a [SEP] a [ sep ]",
	strings.Repeat("a", 100): "a" + strings.Repeat(" ##a", 99),
	strings.Repeat("a", 101): "[UNK]",
}

func TestTokenization(t *testing.T) {
	for text, expected := range tokenizationCases {
		var actual []string
		for _, id := range newTestVocabulary(t).Append(nil, text) {
			actual = append(actual, tokens[id])
		}
		if strings.Join(actual, " ") != expected {
			t.Errorf("%q is %q, expected %q", text, actual, expected)
		}
	}
}

func FuzzAppend(f *testing.F) {
	for text := range tokenizationCases {
		f.Add(text)
	}
	v := newTestVocabulary(f)
	f.Fuzz(func(t *testing.T, text string) {
		ids := v.Append(nil, text)
		if twice := v.Append(nil, text+" "+text); !slices.Equal(twice, slices.Repeat(ids, 2)) {
			t.Errorf("once is %v, but twice is %v", ids, twice)
		}
	})
}
