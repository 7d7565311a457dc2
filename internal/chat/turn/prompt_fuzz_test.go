package turn

import (
	"strings"
	"testing"

	"roost/internal/chat/loop"
)

// FuzzTemplate checks that {question} renders verbatim, regardless of its value and the surrounding template.
func FuzzTemplate(f *testing.F) {
	f.Add("{{name} {unknown} {", "{description} $1 {question}", "} {context}")
	f.Fuzz(func(t *testing.T, prefix, question, suffix string) {
		p := promptInput{conversation: loop.Conversation{Question: question}}
		if actual := p.renderTemplate(prefix + "{question}" + suffix); actual != p.renderTemplate(prefix)+question+p.renderTemplate(suffix) {
			t.Errorf("got %q", actual)
		}
		if actual := p.renderTemplate(prefix); !strings.Contains(prefix, "{") && actual != prefix {
			t.Errorf("%q became %q", prefix, actual)
		}
	})
}

func FuzzLanguage(f *testing.F) {
	for _, seed := range []string{"pt-BR", "zh-Hant-u-co-pinyin", "x-private", "Plain English"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, lang string) {
		if actual := formatLanguageRule(lang); !strings.Contains(actual, lang) {
			t.Errorf("%q is missing from %q", lang, actual)
		}
	})
}
