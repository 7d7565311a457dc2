// Package wordpiece turns text into the token ids of an uncased BERT model, as Hugging Face's tokenizer does.
package wordpiece

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxWordLength is the length in characters past which a word is unknown.
const maxWordLength = 100

// A Vocabulary is a model's tokens. It is safe for concurrent use.
type Vocabulary struct {
	StartID, EndID int32 // the ids of [CLS] and [SEP], which enclose a model's input
	Size           int

	unknown                 int32
	prefixes, continuations map[string]int32 // the pieces that start a word, and those that continue one
	maxTokenLength          int              // in bytes
}

// Parse reads a vocab.txt: a token on each line, whose number is its id.
func Parse(text string) (*Vocabulary, error) {
	v := &Vocabulary{prefixes: make(map[string]int32, strings.Count(text, "\n")), continuations: map[string]int32{}}
	for line := range strings.Lines(text) {
		token := strings.TrimRight(line, "\r\n")
		if rest, ok := strings.CutPrefix(token, "##"); ok {
			v.continuations[rest] = int32(v.Size)
		} else {
			v.prefixes[token] = int32(v.Size)
		}
		v.maxTokenLength = max(v.maxTokenLength, len(token))
		v.Size++
	}
	for _, token := range specialTokens {
		if _, ok := v.prefixes[token]; !ok {
			return nil, fmt.Errorf("it has no %s token", token)
		}
	}
	v.StartID, v.EndID, v.unknown = v.prefixes["[CLS]"], v.prefixes["[SEP]"], v.prefixes["[UNK]"]
	return v, nil
}

// Append appends the token ids of text to ids, without StartID and EndID.
func (v *Vocabulary) Append(ids []int32, text string) []int32 {
	for word := range splitWords(text) {
		ids = v.appendWord(ids, word)
	}
	return ids
}

// appendWord tokenizes word by greedy longest match. If that fails, the whole word is unknown.
func (v *Vocabulary) appendWord(ids []int32, word []byte) []int32 {
	if len(word) > maxWordLength && utf8.RuneCount(word) > maxWordLength {
		return append(ids, v.unknown)
	}
	before := len(ids)
	for pieces := v.prefixes; len(word) > 0; pieces = v.continuations {
		end := min(len(word), v.maxTokenLength)
		for ; end > 0; end-- {
			if id, ok := pieces[string(word[:end])]; ok {
				ids = append(ids, id)
				break
			}
		}
		if end == 0 {
			return append(ids[:before], v.unknown)
		}
		word = word[end:]
	}
	return ids
}
