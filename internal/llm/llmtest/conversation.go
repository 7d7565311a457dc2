package llmtest

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"regexp"

	"roost/internal/llm"
	"roost/internal/platform/jsonopt"
)

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// getOrAppendMessage returns the last message if it has this role, and otherwise starts one.
func (r *Request) getOrAppendMessage(role llm.Role) *llm.Message {
	if len(r.Messages) == 0 || r.LastMessage().Role != role {
		r.Messages = append(r.Messages, llm.Message{Role: role})
	}
	return &r.Messages[len(r.Messages)-1]
}

// addText stores each user text as its own message, undoing the merge for APIs that require alternating roles.
func (r *Request) addText(role llm.Role, text string) {
	if m := r.getOrAppendMessage(role); m.Text == "" || role == llm.RoleAssistant {
		m.Text += text
		return
	}
	r.Messages = append(r.Messages, llm.Message{Role: role, Text: text})
}

func (r *Request) addImage(image llm.Image) {
	m := r.getOrAppendMessage(llm.RoleUser)
	m.Images = append(m.Images, image)
}

func (r *Request) addCall(call llm.ToolCall) {
	m := r.getOrAppendMessage(llm.RoleAssistant)
	m.Calls = append(m.Calls, call)
}

func (r *Request) addResult(result llm.ToolResult) {
	m := r.getOrAppendMessage(llm.RoleTool)
	m.Results = append(m.Results, result)
}

func (r *Request) addSignature(signature string) {
	if signature != "" {
		r.Signatures = append(r.Signatures, signature)
	}
}

// setToolChoice sets r.ToolChoice from choice, given the API's values for required and forbidden.
func (r *Request) setToolChoice(choice, required, forbidden string) error {
	switch choice {
	case required:
		r.ToolChoice = llm.ToolsRequired
	case forbidden:
		r.ToolChoice = llm.ToolsForbidden
	}
	if choice != "" && len(r.Tools) == 0 {
		return errors.New("a tool choice is only allowed when tools are specified")
	}
	return nil
}

// validateConversation applies the rules common to all APIs, and copies each call's name to its result.
func (r *Request) validateConversation() error {
	if r.Model == "" || len(r.Messages) == 0 {
		return errors.New("a model and at least one message are required")
	}
	seen := map[string]bool{}
	for _, tool := range r.Tools {
		if !toolName.MatchString(tool.Name) || seen[tool.Name] {
			return fmt.Errorf("tool name %q must be unique and match %s", tool.Name, toolName)
		}
		seen[tool.Name] = true
	}
	var pending []llm.ToolCall
	for i, m := range r.Messages {
		if len(m.Results) != len(pending) {
			return fmt.Errorf("message %d has %d tool results for %d calls", i, len(m.Results), len(pending))
		}
		for j, call := range pending {
			if m.Results[j].CallID != call.ID {
				return fmt.Errorf("tool call %q is not answered by message %d", call.ID, i)
			}
			m.Results[j].Name = call.Name
		}
		pending = m.Calls
	}
	if len(pending) > 0 {
		return fmt.Errorf("tool call %q has no result", pending[0].ID)
	}
	return nil
}

// checkSchema applies the rules that OpenAI and Anthropic have for the top of a tool's schema.
func checkSchema(tool llm.Tool) error {
	var root object
	if err := json.Unmarshal(tool.Schema, &root, jsonopt.Lenient); err != nil || root["type"] != "object" || root["properties"] == nil {
		return fmt.Errorf("invalid schema for %q: it must have type object and properties", tool.Name)
	}
	for _, keyword := range []string{"oneOf", "anyOf", "allOf"} {
		if root[keyword] != nil {
			return fmt.Errorf("invalid schema for %q: %s is not supported at the top level", tool.Name, keyword)
		}
	}
	return nil
}

// content is a list of parts. A JSON string decodes as one text part.
type content []struct {
	Type, Text string
	ImageURL   jsontext.Value `json:"image_url"`
	Source     imageSource
}

// imageSource is an image in Anthropic's format.
type imageSource struct {
	MediaType string `json:"media_type"`
	Data      []byte
}

var dataURL = regexp.MustCompile(`"data:([^;]+);base64,([^"]*)"`)

func (c content) decodeImages() (images []llm.Image, err error) {
	for _, part := range c {
		if part.Type == "image" {
			images = append(images, llm.Image(part.Source))
		} else if match := dataURL.FindSubmatch(part.ImageURL); match != nil {
			data, err := base64.StdEncoding.DecodeString(string(match[2]))
			if err != nil {
				return nil, err
			}
			images = append(images, llm.Image{MediaType: string(match[1]), Data: data})
		}
	}
	return images, nil
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*c = make(content, 1)
		return json.Unmarshal(data, &(*c)[0].Text, jsonopt.Lenient)
	}
	type parts content
	return json.Unmarshal(data, (*parts)(c), jsonopt.Lenient)
}

func (c content) joinText() (text string) {
	for _, part := range c {
		text += part.Text
	}
	return text
}
