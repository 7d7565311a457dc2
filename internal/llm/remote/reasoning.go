package remote

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/v2"
	"hash"

	"roost/internal/llm"
	"roost/internal/platform/jsonopt"
)

// prefixHasher hashes what Claude binds a thinking block to: the system prompt, the tools and the earlier messages.
type prefixHasher struct{ hash hash.Hash }

func (c *Call) newPrefixHasher() prefixHasher {
	h := prefixHasher{sha256.New()}
	_ = json.MarshalWrite(h.hash, c.System, jsonopt.Stable) // a hash accepts every write
	for _, tool := range c.Tools {
		_ = json.MarshalWrite(h.hash, []string{tool.Name, tool.Description, string(tool.Schema)}, jsonopt.Stable)
	}
	return h
}

func (h prefixHasher) addMessage(m llm.Message) {
	m.Native = nil
	_ = json.MarshalWrite(h.hash, m, jsonopt.Stable)
}

func (h prefixHasher) formatSum() string {
	return base64.RawURLEncoding.EncodeToString(h.hash.Sum(nil)[:12])
}

// hashPrefix returns the Native.PrefixHash of the reply to c.
func (c *Call) hashPrefix() string {
	h := c.newPrefixHasher()
	for _, m := range c.history {
		h.addMessage(m)
	}
	return h.formatSum()
}

// removeStaleReasoning removes the reasoning that was generated after a different prefix, and reports whether there was any.
func (c *Call) removeStaleReasoning() (hadStale bool) {
	h := c.newPrefixHasher()
	for i, m := range c.history {
		if m.Native != nil && m.Native.PrefixHash != h.formatSum() {
			c.history[i].Native, hadStale = nil, true
		}
		h.addMessage(m)
	}
	return hadStale
}

// removeReasoning removes all reasoning, and reports whether there was any.
func (c *Call) removeReasoning() (hadReasoning bool) {
	for i := range c.history {
		hadReasoning = clearValues(&c.history[i].Native) || hadReasoning
	}
	c.isReasoningRemoved = true
	return hadReasoning
}
