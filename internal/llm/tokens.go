package llm

import "unicode/utf8"

// Approximate token counts of the parts of a request that are not text.
const (
	ImageTokens   = 1000 // an image of a page
	framingTokens = 8    // a chat template's markup around one message, tool, call or result
)

// byteWeights holds each byte's share of a token, in hundredths. The weights are additive, so that the estimate of a
// concatenation never exceeds the sum of the estimates of its parts.
var byteWeights = func() (weights [256]uint8) {
	for b := range weights {
		switch {
		case b == ' ', 'a' <= b && b <= 'z':
			weights[b] = 27
		case '0' <= b && b <= '9': // many vocabularies have one token per digit
			weights[b] = 100
		case b < 0xC0: // other ASCII, and UTF-8 continuation bytes
			weights[b] = 60
		case b < 0xF0: // 0.7 per Cyrillic or Arabic letter, and 1.3 per CJK character
			weights[b] = 10
		default: // emoji
			weights[b] = 100
		}
	}
	return weights
}()

// EstimateTokens returns a token count for text that errs on the high side for prose, code and CJK. It needs no vocabulary.
func EstimateTokens(text string) int {
	weight := 0
	for i := range len(text) {
		weight += int(byteWeights[text[i]])
	}
	return (weight + 99) / 100
}

// TruncateToTokens returns the longest prefix of text that ends at a rune boundary and has at most maxTokens.
func TruncateToTokens(text string, maxTokens int) string {
	weight := 0
	for i := range len(text) {
		if weight += int(byteWeights[text[i]]); (weight+99)/100 > maxTokens {
			for i > 0 && !utf8.RuneStart(text[i]) {
				i--
			}
			return text[:i]
		}
	}
	return text
}

// EstimateTokens returns the estimated size of t's definition in a request.
func (t Tool) EstimateTokens() int {
	return framingTokens + EstimateTokens(t.Name) + EstimateTokens(t.Description) + EstimateTokens(string(t.Schema))
}

// EstimateTokens returns the estimated size of m in a request.
func (m Message) EstimateTokens() int {
	tokens := framingTokens + EstimateTokens(m.Text) + len(m.Images)*ImageTokens
	for _, call := range m.Calls {
		tokens += framingTokens + EstimateTokens(call.Name) + EstimateTokens(call.Arguments)
	}
	for _, result := range m.Results {
		tokens += framingTokens + EstimateTokens(result.Output) + len(result.Images)*ImageTokens
	}
	return tokens
}

// EstimateTokens returns the estimated size of r's prompt.
func (r Request) EstimateTokens() int {
	tokens := framingTokens + EstimateTokens(r.System)
	for _, t := range r.Tools {
		tokens += t.EstimateTokens()
	}
	for _, m := range r.Messages {
		tokens += m.EstimateTokens()
	}
	return tokens
}
