package llmtest

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"

	"roost/internal/llm"
	"roost/internal/platform/jsonopt"
)

// openAI is what Chat Completions and Responses share.
type openAI struct{}

func (openAI) buildErrorBody(_ int, message string) object {
	return object{"error": object{"message": message, "type": "invalid_request_error", "param": nil, "code": nil}}
}

type function struct {
	Name, Description string
	Parameters        jsontext.Value
}

func (openAI) addTool(req *Request, f function) error {
	tool := llm.Tool{Name: f.Name, Description: f.Description, Schema: f.Parameters}
	req.Tools = append(req.Tools, tool)
	return checkSchema(tool)
}

// checkJSONMode applies the rule that a request for any JSON object mentions JSON in its messages.
func (openAI) checkJSONMode(formatType string, messages []byte) error {
	if formatType == "json_object" && !bytes.Contains(bytes.ToLower(messages), []byte("json")) {
		return errors.New("'messages' must contain the word 'json' in some form, to use 'response_format' of type 'json_object'")
	}
	return nil
}

func (openAI) addMessage(req *Request, role string, c content) error {
	if role == "system" || role == "developer" {
		req.System += c.joinText()
		return nil
	}
	images, err := c.decodeImages()
	req.Messages = append(req.Messages, llm.Message{Role: llm.Role(role), Text: c.joinText(), Images: images})
	return err
}

type chat struct{ openAI }

func (chat) formatOverflow(promptTokens, contextSize int) string {
	return fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens. "+
		"Please reduce the length of the messages.", contextSize, promptTokens)
}

func (d chat) decodeRequest(req *Request) error {
	var body struct {
		Model    string
		Messages []struct {
			Role      string
			Content   content
			Reasoning string `json:"reasoning_content"`
			CallID    string `json:"tool_call_id"`
			Calls     []struct {
				ID       string
				Function struct{ Name, Arguments string }
			} `json:"tool_calls"`
		}
		Stream     bool
		Format     struct{ Type string } `json:"response_format"`
		Tools      []struct{ Function function }
		ToolChoice string `json:"tool_choice"`
	}
	err := json.Unmarshal(req.Raw, &body, jsonopt.Lenient)
	req.Model, req.isUnstreamed = body.Model, !body.Stream
	if body.Format.Type != "" {
		err = errors.Join(err, d.checkJSONMode(body.Format.Type, mustMarshal(body.Messages)))
	}
	for _, m := range body.Messages {
		if m.Role == "tool" {
			if images, _ := m.Content.decodeImages(); len(images) > 0 {
				return errors.New("image URLs are only allowed for messages with role 'user'")
			}
			req.addResult(llm.ToolResult{CallID: m.CallID, Output: m.Content.joinText()})
			continue
		}
		err = errors.Join(err, d.addMessage(req, m.Role, m.Content))
		req.addSignature(m.Reasoning)
		for _, call := range m.Calls {
			req.addCall(llm.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
	}
	for _, tool := range body.Tools {
		err = errors.Join(err, d.addTool(req, tool.Function))
	}
	return errors.Join(err, req.setToolChoice(body.ToolChoice, "required", "none"))
}

func (chat) writeStream(s *stream) {
	finishReason := s.selectFinishReason("stop", "tool_calls", "length", "content_filter")
	usage := object{
		"prompt_tokens": s.Usage.Prompt, "completion_tokens": s.Usage.Completion,
		"total_tokens": s.Usage.Prompt + s.Usage.Completion, "prompt_tokens_details": object{"cached_tokens": s.Usage.Cached},
	}
	if s.isUnstreamed {
		var calls []object
		for _, call := range s.Calls {
			calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
		}
		message := object{"role": "assistant", "content": s.Text, "reasoning_content": s.Signature, "tool_calls": calls}
		writeJSON(s.w, http.StatusOK, object{
			"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": s.model, "usage": usage,
			"choices": []object{{"index": 0, "message": message, "finish_reason": finishReason}},
		})
		return
	}
	// Formatted rather than marshalled, because benchmarks share their CPU with this.
	head := fmt.Sprintf(`data: {"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,"model":%s`, mustMarshal(s.model))
	send := func(delta, finish []byte) {
		fmt.Fprintf(s.w, `%s,"choices":[{"index":0,"delta":%s,"finish_reason":%s}]}`+"\n\n", head, delta, finish)
	}
	null := []byte("null")
	send([]byte(`{"role":"assistant","content":""}`), null)
	if s.Signature != "" {
		send(mustMarshal(object{"reasoning_content": s.Signature}), null)
	}
	if !s.sendWords(func(word string) { send(fmt.Appendf(nil, `{"content":%s}`, mustMarshal(word)), null) }) {
		return
	}
	sendCall := func(call object) { send(mustMarshal(object{"tool_calls": []object{call}}), null) }
	for i, call := range s.Calls {
		sendCall(object{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}})
		for _, half := range splitInHalf(call.Arguments) {
			sendCall(object{"index": i, "function": object{"arguments": half}})
		}
	}
	send([]byte("{}"), mustMarshal(finishReason))
	fmt.Fprintf(s.w, `%s,"choices":[],"usage":%s}`+"\n\n", head, mustMarshal(usage))
	_, _ = io.WriteString(s.w, "data: [DONE]\n\n")
}

type responses struct{ openAI }

func (responses) formatOverflow(int, int) string {
	return "Your input exceeds the context window of this model. Please adjust your input and try again."
}

func (d responses) decodeRequest(req *Request) error {
	var body struct {
		Model, Instructions string
		Input               []struct {
			Type, ID, Role, Name, Arguments string
			Content, Output                 content
			CallID                          string `json:"call_id"`
			Encrypted                       string `json:"encrypted_content"`
		}
		Stream     bool
		Text       struct{ Format struct{ Type string } }
		Tools      []function
		ToolChoice string `json:"tool_choice"`
	}
	err := json.Unmarshal(req.Raw, &body, jsonopt.Lenient)
	req.Model, req.System, req.isUnstreamed = body.Model, body.Instructions, !body.Stream
	if body.Text.Format.Type != "" {
		err = errors.Join(err, d.checkJSONMode(body.Text.Format.Type, mustMarshal(body.Input)))
	}
	for _, item := range body.Input {
		if len(item.CallID) > 64 {
			return fmt.Errorf("call_id %q is longer than 64 characters", item.CallID)
		}
		switch item.Type {
		case "reasoning":
			if item.Encrypted == "" {
				return fmt.Errorf("item %q was not stored, and has no encrypted content", item.ID)
			}
			req.addSignature(item.Encrypted)
		case "function_call":
			req.addCall(llm.ToolCall{ID: item.CallID, Name: item.Name, Arguments: item.Arguments})
		case "function_call_output":
			images, imageErr := item.Output.decodeImages()
			err = errors.Join(err, imageErr)
			req.addResult(llm.ToolResult{CallID: item.CallID, Output: item.Output.joinText(), Images: images})
		default:
			err = errors.Join(err, d.addMessage(req, item.Role, item.Content))
		}
	}
	for _, tool := range body.Tools {
		err = errors.Join(err, d.addTool(req, tool))
	}
	return errors.Join(err, req.setToolChoice(body.ToolChoice, "required", "none"))
}

func (responses) writeStream(s *stream) {
	output := []object{}
	add := func(item object) {
		s.writeEvent("response.output_item.done", object{"output_index": len(output), "item": item})
		output = append(output, item)
	}
	s.writeEvent("response.created", object{"response": object{"id": "resp_1", "status": "in_progress", "output": output}})
	if s.Signature != "" {
		add(object{"type": "reasoning", "id": "rs_1", "summary": []object{}, "encrypted_content": s.Signature})
	}
	if !s.sendWords(func(word string) {
		s.writeEvent("response.output_text.delta", object{"item_id": "msg_1", "output_index": len(output), "delta": word})
	}) {
		return
	}
	if s.Text != "" {
		add(object{
			"type": "message", "id": "msg_1", "role": "assistant", "status": "completed",
			"content": []object{{"type": "output_text", "text": s.Text, "annotations": []object{}}},
		})
	}
	for _, call := range s.Calls {
		add(object{
			"type": "function_call", "id": "fc_" + call.ID, "status": "completed",
			"call_id": call.ID, "name": call.Name, "arguments": call.Arguments,
		})
	}
	status := s.selectFinishReason("completed", "completed", "incomplete", "incomplete")
	response := object{"id": "resp_1", "model": s.model, "status": status, "output": output, "usage": object{
		"input_tokens": s.Usage.Prompt, "output_tokens": s.Usage.Completion,
		"input_tokens_details": object{"cached_tokens": s.Usage.Cached},
	}}
	if reason := s.selectFinishReason("", "", "max_output_tokens", "content_filter"); reason != "" {
		response["incomplete_details"] = object{"reason": reason}
	}
	if s.isUnstreamed {
		writeJSON(s.w, http.StatusOK, response)
	}
	s.writeEvent("response."+status, object{"response": response})
}
