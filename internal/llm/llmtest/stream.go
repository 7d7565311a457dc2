package llmtest

import (
	"encoding/json/v2"
	"fmt"
	"net/http"
	"strings"

	"roost/internal/llm"
	"roost/internal/platform/jsonopt"
)

// stream writes one reply as server-sent events.
type stream struct {
	Reply
	model        string
	isUnstreamed bool // only OpenAI's APIs implement it
	w            http.ResponseWriter
	disconnected <-chan struct{}
}

func newStream(w http.ResponseWriter, r *http.Request, req Request, reply Reply) *stream {
	if reply.Usage == (llm.Usage{}) {
		reply.Usage.Prompt = int64(req.CountTokens())
		reply.Usage.Completion = int64(len(strings.Fields(reply.Text)) + len(reply.Calls))
	}
	if reply.Signature != "" {
		reply.Signature += req.signatureSuffix
	}
	w.Header().Set("Content-Type", "text/event-stream")
	return &stream{Reply: reply, model: req.Model, isUnstreamed: req.isUnstreamed, w: w, disconnected: r.Context().Done()}
}

func (s *stream) writeData(v any) {
	fmt.Fprintf(s.w, "data: %s\n\n", mustMarshal(v))
}

// writeEvent sends an event that is named both in its frame and in its data.
func (s *stream) writeEvent(name string, v object) {
	if s.isUnstreamed {
		return
	}
	v["type"] = name
	fmt.Fprintf(s.w, "event: %s\n", name)
	s.writeData(v)
}

// sendWords sends s.Text word by word, and reports whether the stream should continue.
func (s *stream) sendWords(send func(word string)) bool {
	if s.isUnstreamed {
		return true
	}
	words := strings.SplitAfter(s.Text, " ")
	if s.Disconnect {
		words = words[:(len(words)+1)/2]
	}
	for i, word := range words {
		if word != "" {
			send(word)
		}
		if http.NewResponseController(s.w).Flush() != nil {
			return false
		}
		if i == 0 && s.Resume != nil {
			select {
			case <-s.Resume:
			case <-s.disconnected:
				return false
			}
		}
	}
	return !s.Disconnect
}

// selectFinishReason returns the API's value (stop, calls, length or filtered) that applies to the reply.
func (s *stream) selectFinishReason(stop, calls, length, filtered string) string {
	switch {
	case s.Filtered:
		return filtered
	case s.Truncated:
		return length
	case len(s.Calls) > 0:
		return calls
	}
	return stop
}

// splitInHalf splits a call's arguments between characters, as a model's tokens would.
func splitInHalf(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(mustMarshal(v))
}

func mustMarshal(v any) []byte {
	data, err := json.Marshal(v, jsonopt.Stable)
	if err != nil {
		panic(err) // only this package's own values are marshalled
	}
	return data
}
