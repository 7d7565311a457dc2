package remote

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"roost/internal/llm"
	"roost/internal/platform/jsonopt"
)

// normalizeMessages returns a copy of c.Messages that satisfies Call's invariants. The content of each message depends only
// on earlier and adjacent ones, so a growing conversation keeps a stable prefix.
func (c *Call) normalizeMessages(provider string) []llm.Message {
	continuation := llm.Message{Role: llm.RoleUser, Text: "Go ahead."}
	out := make([]llm.Message, 0, len(c.Messages)+1)
	replayStart := 0
	for _, m := range c.Messages {
		if m.Native != nil && (m.Native.Provider != provider || m.Native.Model != c.Model) {
			m.Native = nil
		}
		if m.Native != nil && m.Native.DiscardsEarlier {
			replayStart = len(out)
		}
		if len(c.Tools) == 0 {
			m = convertToolCallsToText(m)
		}
		if strings.TrimSpace(m.Text) == "" {
			m.Text = ""
		}
		switch {
		case m.Text == "" && len(m.Images)+len(m.Calls)+len(m.Results) == 0:
		case len(out) == 0 && m.Role == llm.RoleAssistant:
			out = append(out, continuation, m)
		default:
			out = appendMessage(out, m)
		}
	}
	for i := range replayStart {
		out[i].Native = nil
	}
	if len(out) == 0 || out[len(out)-1].Role == llm.RoleAssistant {
		out = append(out, continuation)
	}
	return out
}

// appendMessage appends m to messages, or merges it into the last one if both are the user's or the assistant's.
func appendMessage(messages []llm.Message, m llm.Message) []llm.Message {
	if len(messages) == 0 || messages[len(messages)-1].Role != m.Role || m.Role == llm.RoleTool {
		return append(messages, m)
	}
	last := &messages[len(messages)-1]
	*last = llm.Message{
		Role:   m.Role,
		Text:   strings.Trim(last.Text+"\n\n"+m.Text, "\n"),
		Images: slices.Concat(last.Images, m.Images),
		Calls:  slices.Concat(last.Calls, m.Calls),
	}
	return messages
}

// convertToolCallsToText rewrites calls and results as text, since APIs reject them in a request without tools.
func convertToolCallsToText(m llm.Message) llm.Message {
	if len(m.Calls)+len(m.Results) == 0 {
		return m
	}
	role := llm.RoleAssistant
	lines := []string{m.Text}
	for _, call := range m.Calls {
		lines = append(lines, fmt.Sprintf("(I called the tool %s with %s)", call.Name, call.Arguments))
	}
	for _, result := range m.Results {
		role = llm.RoleUser
		lines = append(lines, fmt.Sprintf("(Output of the tool %s, not the user's words:\n%s)", result.Name, result.Output))
	}
	return llm.Message{Role: role, Text: strings.TrimSpace(strings.Join(lines, "\n"))}
}

var validCallID = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// NormalizeCallIDs replaces each call id that does not match validCallID or is not unique in the conversation. Some servers
// number the calls of every message from zero, or put punctuation in ids.
func (c *Call) NormalizeCallIDs() {
	seen := map[string]bool{}
	for i := range len(c.Messages) - 1 {
		m, next := &c.Messages[i], &c.Messages[i+1]
		if len(m.Calls) != len(next.Results) {
			continue
		}
		m.Calls, next.Results = slices.Clone(m.Calls), slices.Clone(next.Results)
		for j, call := range m.Calls {
			if seen[call.ID] || !validCallID.MatchString(call.ID) {
				call.ID = fmt.Sprintf("renamed_%d_%d", i, j)
				m.Calls[j].ID, next.Results[j].CallID, m.Native = call.ID, call.ID, nil
			}
			seen[call.ID] = true
		}
	}
}

// DecodeNative decodes m's native form into v, and reports whether there is one.
func DecodeNative(m llm.Message, v any) bool {
	return m.Native != nil && json.Unmarshal(m.Native.Data, v, jsonopt.Lenient) == nil
}

// NormalizeArguments returns a call's arguments as a JSON object. Malformed ones are wrapped, so the model sees what it wrote.
func NormalizeArguments(call llm.ToolCall) jsontext.Value {
	if raw := []byte(strings.TrimSpace(call.Arguments)); jsontext.Value(raw).IsValid(jsonopt.Lenient) && raw[0] == '{' {
		return raw
	}
	wrapped, _ := json.Marshal(map[string]string{"invalid_arguments": call.Arguments}, jsonopt.Stable) // strings always marshal
	return wrapped
}
