package llmtest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"roost/internal/llm"
	"roost/internal/platform/jsonopt"
)

type anthropic struct{}

func (anthropic) formatOverflow(promptTokens, contextSize int) string {
	return fmt.Sprintf("prompt is too long: %d tokens > %d maximum", promptTokens, contextSize)
}

func (anthropic) buildErrorBody(status int, message string) object {
	kind := "invalid_request_error"
	if status >= 500 {
		kind = "api_error"
	}
	return object{"type": "error", "error": object{"type": kind, "message": message}}
}

type block struct {
	Type, Text, ID, Name, Signature string
	Input                           jsontext.Value
	Content                         content
	ToolUseID                       string `json:"tool_use_id"`
	IsError                         bool   `json:"is_error"`
	Source                          imageSource
}

func (d anthropic) decodeRequest(req *Request) error {
	var body struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		System    content
		Messages  []struct {
			Role    llm.Role
			Content []block
		}
		Tools []struct {
			Name, Description string
			Schema            jsontext.Value `json:"input_schema"`
		}
		ToolChoice struct{ Type string } `json:"tool_choice"`
		Thinking   struct {
			Type   string
			Budget int `json:"budget_tokens"`
		}
		Temperature  any
		TopP         any                                      `json:"top_p"`
		TopK         any                                      `json:"top_k"`
		OutputConfig struct{ Format struct{ Schema object } } `json:"output_config"`
	}
	err := json.Unmarshal(req.Raw, &body, jsonopt.Lenient)
	for name, value := range (object{"temperature": body.Temperature, "top_p": body.TopP, "top_k": body.TopK}) {
		if value != nil && req.Header.Get("Anthropic-Version") >= versionWithoutSampling {
			return fmt.Errorf("%s: Extra inputs are not permitted", name)
		}
	}
	if schema := body.OutputConfig.Format.Schema; schema["type"] == "object" && schema["additionalProperties"] != false {
		return errors.New("output_config.format.schema: For 'object' type, 'additionalProperties' must be explicitly set to false")
	}
	if body.MaxTokens <= body.Thinking.Budget {
		return errors.New("max_tokens is required, and must be greater than thinking.budget_tokens")
	}
	if body.Thinking.Type == "enabled" && (body.ToolChoice.Type == "any" || body.Thinking.Budget < 1024) {
		return errors.New("thinking needs a budget of 1024 or more, and a tool_choice that does not force tool use")
	}
	req.Model, req.System = body.Model, body.System.joinText()
	for _, tool := range body.Tools {
		req.Tools = append(req.Tools, llm.Tool(tool))
		err = errors.Join(err, checkSchema(llm.Tool(tool)))
	}
	ids := map[string]bool{}
	for i, m := range body.Messages {
		if len(m.Content) == 0 {
			return fmt.Errorf("messages.%d: all messages must have non-empty content", i)
		}
		for j, b := range m.Content {
			if b.Type == "thinking" && !strings.HasSuffix(b.Signature, d.hashPrefix(req)) {
				return fmt.Errorf("messages.%d.content.%d: %s", i, j, prefixMismatchMessage)
			}
			err = errors.Join(err, d.addBlock(req, m.Role, b, ids))
		}
	}
	req.signatureSuffix = d.hashPrefix(req)
	return errors.Join(err, req.setToolChoice(body.ToolChoice.Type, "any", "none"))
}

const (
	versionWithoutSampling = "2026-10-21"
	prefixMismatchMessage  = "Invalid `signature` in `thinking` block. The block is bound to a different conversation. " +
		"Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\"."
)

// hashPrefix returns a hash of the part of req that is decoded so far, or "" if its model does not bind thinking to it.
func (anthropic) hashPrefix(req *Request) string {
	if req.Model != ClaudeSonnet && req.Model != ClaudeOpus {
		return ""
	}
	return fmt.Sprintf("#%x", sha256.Sum256(mustMarshal([]any{req.System, req.Tools, req.Messages})))
}

var toolUseID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

func (d anthropic) addBlock(req *Request, role llm.Role, b block, ids map[string]bool) error {
	switch b.Type {
	case "text":
		if strings.TrimSpace(b.Text) == "" {
			return errors.New("text content blocks must contain non-whitespace text")
		}
		req.addText(role, b.Text)
	case "image":
		req.addImage(llm.Image(b.Source))
	case "thinking":
		req.addSignature(strings.TrimSuffix(b.Signature, d.hashPrefix(req)))
	case "tool_use":
		if !toolUseID.MatchString(b.ID) || ids[b.ID] {
			return fmt.Errorf("tool_use id %q must be unique and match %s", b.ID, toolUseID)
		}
		if len(req.Tools) == 0 || !bytes.HasPrefix(b.Input, []byte("{")) {
			return errors.New("a tool_use block needs an object as its input, and a request that defines tools")
		}
		ids[b.ID] = true
		req.addCall(llm.ToolCall{ID: b.ID, Name: b.Name, Arguments: string(b.Input)})
	case "tool_result":
		if len(b.Content) > 0 && b.Content.joinText() == "" {
			return errors.New("text content blocks must be non-empty")
		}
		images, err := b.Content.decodeImages()
		req.addResult(llm.ToolResult{CallID: b.ToolUseID, Output: b.Content.joinText(), IsError: b.IsError, Images: images})
		return err
	}
	return nil
}

func (anthropic) writeStream(s *stream) {
	index := 0
	start := func(b object) { s.writeEvent("content_block_start", object{"index": index, "content_block": b}) }
	delta := func(d object) { s.writeEvent("content_block_delta", object{"index": index, "delta": d}) }
	stop := func() {
		s.writeEvent("content_block_stop", object{"index": index})
		index++
	}
	s.writeEvent("message_start", object{"message": object{
		"id": "msg_1", "type": "message", "role": "assistant", "model": s.model, "content": []object{},
		"usage": object{
			"input_tokens": s.Usage.Prompt - s.Usage.Cached, "cache_read_input_tokens": s.Usage.Cached, "output_tokens": 1,
		},
	}})
	s.writeEvent("ping", object{})
	if s.Signature != "" {
		start(object{"type": "thinking", "thinking": "", "signature": ""})
		delta(object{"type": "thinking_delta", "thinking": "Let me think."})
		delta(object{"type": "signature_delta", "signature": s.Signature})
		stop()
	}
	if s.Text != "" {
		start(object{"type": "text", "text": ""})
	}
	if !s.sendWords(func(word string) { delta(object{"type": "text_delta", "text": word}) }) {
		return
	}
	if s.Text != "" {
		stop()
	}
	for _, call := range s.Calls {
		start(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}})
		for _, fragment := range splitInHalf(call.Arguments) {
			delta(object{"type": "input_json_delta", "partial_json": fragment})
		}
		stop()
	}
	s.writeEvent("message_delta", object{
		"delta": object{"stop_reason": s.selectFinishReason("end_turn", "tool_use", "max_tokens", "refusal")},
		"usage": object{"output_tokens": s.Usage.Completion},
	})
	s.writeEvent("message_stop", object{})
}
