package llmtest

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"roost/internal/llm"
	"roost/internal/platform/jsonopt"
)

type gemini struct{ model string }

func (gemini) formatOverflow(promptTokens, contextSize int) string {
	return fmt.Sprintf("The input token count (%d) exceeds the maximum number of tokens allowed (%d).", promptTokens, contextSize)
}

func (gemini) buildErrorBody(status int, message string) object {
	return object{"error": object{"code": status, "message": message}}
}

// defaultSignature signs calls when the script gives no signature, since Gemini always signs them.
const defaultSignature = "signed"

type part struct {
	Text             string
	ThoughtSignature []byte
	InlineData       *blob
	FunctionCall     *struct {
		ID, Name string
		Args     jsontext.Value
	}
	FunctionResponse *struct {
		ID       string
		Response struct{ Output, Error string }
		Parts    []struct{ InlineData blob }
	}
}

type blob struct {
	MediaType string `json:"mimeType"`
	Data      []byte
}

type turn struct {
	Role  string
	Parts []part
}

func (d gemini) decodeRequest(req *Request) error {
	var body struct {
		Contents          []turn
		SystemInstruction struct{ Parts content }
		Tools             []struct {
			FunctionDeclarations []struct {
				Name, Description                string
				Parameters, ParametersJSONSchema jsontext.Value
			}
		}
		ToolConfig struct{ FunctionCallingConfig struct{ Mode string } }
	}
	err := json.Unmarshal(req.Raw, &body, jsonopt.Lenient)
	req.Model, req.System = d.model, body.SystemInstruction.Parts.joinText()
	for _, tool := range body.Tools {
		for _, f := range tool.FunctionDeclarations {
			// Unlike parametersJsonSchema, parameters is a subset of OpenAPI.
			if p := string(f.Parameters); strings.Contains(p, `"$ref"`) || strings.Contains(p, `"oneOf"`) {
				return fmt.Errorf("invalid JSON payload: unknown name in the parameters of %q", f.Name)
			}
			req.Tools = append(req.Tools, llm.Tool{Name: f.Name, Description: f.Description, Schema: f.ParametersJSONSchema})
		}
	}
	for _, t := range body.Contents {
		err = errors.Join(err, d.addTurn(req, t))
	}
	return errors.Join(err, req.setToolChoice(body.ToolConfig.FunctionCallingConfig.Mode, "ANY", "NONE"))
}

func (d gemini) addTurn(req *Request, t turn) error {
	if len(t.Parts) == 0 {
		return errors.New("contents.parts must not be empty")
	}
	role := llm.RoleUser
	if t.Role == "model" {
		role = llm.RoleAssistant
	}
	if i := slices.IndexFunc(t.Parts, func(p part) bool { return p.FunctionCall != nil }); i >= 0 {
		if len(req.Messages) == 0 || req.LastMessage().Role == llm.RoleAssistant {
			return errors.New("a function call turn must come immediately after a user turn or a function response turn")
		}
		if t.Parts[i].ThoughtSignature == nil && !strings.HasPrefix(d.model, "gemini-2") {
			return errors.New("function call is missing a thought_signature")
		}
	}
	for _, p := range t.Parts {
		if signature := string(p.ThoughtSignature); signature != defaultSignature {
			req.addSignature(signature)
		}
		switch {
		case p.FunctionCall != nil:
			call := p.FunctionCall
			req.addCall(llm.ToolCall{ID: call.ID, Name: call.Name, Arguments: cmp.Or(string(call.Args), "{}")})
		case p.FunctionResponse != nil:
			r := p.FunctionResponse.Response
			result := llm.ToolResult{CallID: p.FunctionResponse.ID, Output: r.Output + r.Error, IsError: r.Error != ""}
			for _, part := range p.FunctionResponse.Parts {
				result.Images = append(result.Images, llm.Image(part.InlineData))
			}
			req.addResult(result)
		case p.InlineData != nil:
			req.addImage(llm.Image(*p.InlineData))
		case p.Text != "":
			req.addText(role, p.Text)
		case p.ThoughtSignature == nil:
			return errors.New("a part must have one initialized field of its data")
		}
	}
	return nil
}

func (gemini) writeStream(s *stream) {
	newCandidate := func(parts ...object) object { return object{"content": object{"role": "model", "parts": parts}} }
	if !s.sendWords(func(word string) { s.writeData(object{"candidates": []object{newCandidate(object{"text": word})}}) }) {
		return
	}
	// The signature is attached to the first call, or else to a final part with no text.
	var parts []object
	for _, call := range s.Calls {
		var args object
		_ = json.Unmarshal([]byte(call.Arguments), &args, jsonopt.Lenient) // this API can't carry malformed arguments
		parts = append(parts, object{"functionCall": object{"id": call.ID, "name": call.Name, "args": args}})
	}
	if parts == nil {
		parts = []object{{"text": ""}}
	}
	if s.Signature != "" || len(s.Calls) > 0 {
		parts[0]["thoughtSignature"] = []byte(cmp.Or(s.Signature, defaultSignature))
	}
	last := newCandidate(parts...)
	last["finishReason"] = s.selectFinishReason("STOP", "STOP", "MAX_TOKENS", "SAFETY")
	thoughtTokens := int64(min(len(s.Signature), 1))
	s.writeData(object{"candidates": []object{last}, "modelVersion": s.model, "usageMetadata": object{
		"promptTokenCount": s.Usage.Prompt, "cachedContentTokenCount": s.Usage.Cached,
		"thoughtsTokenCount": thoughtTokens, "candidatesTokenCount": s.Usage.Completion - thoughtTokens,
		"totalTokenCount": s.Usage.Prompt + s.Usage.Completion,
	}})
}
