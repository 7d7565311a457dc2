package openai

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
)

// chatDelta is the content of a chunk, or the message of an unstreamed reply.
type chatDelta struct {
	Content          deltaContent     `json:"content"`
	Refusal          string           `json:"refusal"`
	ReasoningContent string           `json:"reasoning_content"` // DeepSeek, llama.cpp, LiteLLM
	Reasoning        deltaContent     `json:"reasoning"`         // vLLM, Ollama, Groq, OpenRouter
	ReasoningDetails []map[string]any `json:"reasoning_details"` // OpenRouter
	ThinkingBlocks   []map[string]any `json:"thinking_blocks"`   // Claude through LiteLLM
	Calls            []callDelta      `json:"tool_calls"`
}

// deltaContent decodes a string, or a list of parts as Mistral sends it.
type deltaContent struct {
	text        string
	hasThinking bool
}

func (c *deltaContent) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	switch decoder.PeekKind() {
	case '"':
		return json.UnmarshalDecode(decoder, &c.text)
	case '[':
		var parts []struct {
			Type string       `json:"type"`
			Text deltaContent `json:"text"`
		}
		err := json.UnmarshalDecode(decoder, &parts)
		for _, part := range parts {
			switch part.Type {
			case "text", "output_text":
				c.text += part.Text.text
			case "thinking", "reasoning":
				c.hasThinking = true
			}
		}
		return err
	default:
		return decoder.SkipValue()
	}
}

type callDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string         `json:"name"`
		Arguments deltaArguments `json:"arguments"`
	} `json:"function"`
	ExtraContent map[string]any `json:"extra_content"` // has Gemini's thought signature
}

// deltaArguments decodes a fragment of JSON in a string, or the complete arguments as an object.
type deltaArguments string

func (a *deltaArguments) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if kind := decoder.PeekKind(); kind == '"' || kind == 'n' {
		return json.UnmarshalDecode(decoder, (*string)(a))
	}
	value, err := decoder.ReadValue()
	*a = deltaArguments(value)
	return err
}

// reasoningDetail is an element of reasoning_details or thinking_blocks. Its signature is valid only for its complete text.
type reasoningDetail struct {
	fields  map[string]any
	textKey string // the field that streams, or "" for an encrypted detail
	text    []byte
}

// appendReasoningDetail merges fragment into the last detail if it continues it, and otherwise appends it.
func appendReasoningDetail(details []*reasoningDetail, fragment map[string]any) []*reasoningDetail {
	kind, _ := fragment["type"].(string)
	textKey := map[string]string{"reasoning.text": "text", "reasoning.summary": "summary", "thinking": "thinking"}[kind]
	text, _ := fragment[textKey].(string)
	if len(details) == 0 || !details[len(details)-1].isContinuedBy(textKey, text, fragment["index"]) {
		details = append(details, &reasoningDetail{fields: map[string]any{}, textKey: textKey})
	}
	detail := details[len(details)-1]
	detail.text = append(detail.text, text...)
	for key, value := range fragment {
		if value != nil && value != "" {
			detail.fields[key] = value
		}
	}
	return details
}

// encodeReasoningDetails returns the fields of each detail, with its complete text.
func encodeReasoningDetails(details []*reasoningDetail) (encoded []map[string]any) {
	for _, detail := range details {
		if detail.textKey != "" {
			detail.fields[detail.textKey] = string(detail.text)
		}
		encoded = append(encoded, detail.fields)
	}
	return encoded
}

func (d *reasoningDetail) isContinuedBy(textKey, text string, index any) bool {
	lastIndex, _ := d.fields["index"].(float64)
	nextIndex, _ := index.(float64)
	return textKey != "" && textKey == d.textKey && lastIndex == nextIndex && (text == "" || d.fields["signature"] == nil)
}

// chatNative is the llm.Native data of Chat Completions. Reasoning is replayed in the field in which it arrived.
type chatNative struct {
	Reasoning    chatReasoning    `json:"reasoning"`
	ExtraContent []map[string]any `json:"extraContent,omitempty"` // by call index
}

type chatReasoning struct {
	ReasoningContent string           `json:"reasoning_content,omitempty"`
	Reasoning        string           `json:"reasoning,omitempty"`
	ReasoningDetails []map[string]any `json:"reasoning_details,omitempty"`
	ThinkingBlocks   []map[string]any `json:"thinking_blocks,omitempty"`
}
