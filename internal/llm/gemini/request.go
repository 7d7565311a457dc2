package gemini

import (
	"encoding/base64"
	"encoding/json/v2"
	"maps"
	"strings"

	"google.golang.org/genai"

	"roost/internal/llm"
	"roost/internal/llm/remote"
	"roost/internal/platform/jsonopt"
)

// placeholderSignature is Google's documented signature for calls that Gemini did not generate, in base64.
const placeholderSignature = "skip_thought_signature_validator"

func buildParts(m llm.Message) (out []*genai.Part) {
	for _, image := range m.Images {
		out = append(out, genai.NewPartFromBytes(image.Data, image.MediaType))
	}
	if m.Text != "" {
		out = append(out, genai.NewPartFromText(m.Text))
	}
	for i, call := range m.Calls {
		part := &genai.Part{FunctionCall: &genai.FunctionCall{ID: call.ID, Name: call.Name}}
		_ = json.Unmarshal(remote.NormalizeArguments(call), &part.FunctionCall.Args, jsonopt.Lenient) // always an object
		if i == 0 {
			part.ThoughtSignature, _ = base64.URLEncoding.DecodeString(placeholderSignature)
		}
		out = append(out, part)
	}
	for _, result := range m.Results {
		key := "output"
		if result.IsError {
			key = "error"
		}
		response := &genai.FunctionResponse{ID: result.CallID, Name: result.Name, Response: map[string]any{key: result.Output}}
		for _, image := range result.Images {
			response.Parts = append(response.Parts, genai.NewFunctionResponsePartFromBytes(image.Data, image.MediaType))
		}
		out = append(out, &genai.Part{FunctionResponse: response})
	}
	return out
}

func buildConfig(call *remote.Call) *genai.GenerateContentConfig {
	o := call.Options
	c := &genai.GenerateContentConfig{
		Temperature:      narrowNumber[float32](o.Temperature),
		TopP:             narrowNumber[float32](o.TopP),
		TopK:             narrowNumber[float32](o.TopK),
		FrequencyPenalty: narrowNumber[float32](o.FrequencyPenalty),
		PresencePenalty:  narrowNumber[float32](o.PresencePenalty),
		Seed:             narrowNumber[int32](o.Seed),
		StopSequences:    o.Stop,
		ThinkingConfig:   buildThinkingConfig(call.Model, o),
	}
	if o.MaxTokens != nil {
		c.MaxOutputTokens = int32(*o.MaxTokens)
	}
	if format := call.ResponseFormat; format != nil {
		c.ResponseMIMEType = "application/json"
		if len(format.Schema) > 0 {
			c.ResponseJsonSchema = convertSchema(remote.DecodeSchema(format.Schema))
		}
	}
	if call.System != "" {
		c.SystemInstruction = genai.NewContentFromText(call.System, genai.RoleUser)
	}
	if len(call.Tools) == 0 {
		return c
	}
	var functions []*genai.FunctionDeclaration
	for _, tool := range call.Tools {
		functions = append(functions, &genai.FunctionDeclaration{
			Name: tool.Name, Description: tool.Description, ParametersJsonSchema: convertSchema(remote.NormalizeToolSchema(tool.Schema)),
		})
	}
	c.Tools = []*genai.Tool{{FunctionDeclarations: functions}}
	c.ToolConfig = &genai.ToolConfig{FunctionCallingConfig: &genai.FunctionCallingConfig{
		Mode: map[llm.ToolChoice]genai.FunctionCallingConfigMode{
			llm.ToolsOptional:  genai.FunctionCallingConfigModeAuto,
			llm.ToolsRequired:  genai.FunctionCallingConfigModeAny,
			llm.ToolsForbidden: genai.FunctionCallingConfigModeNone,
		}[call.ToolChoice],
	}}
	return c
}

// buildThinkingConfig sets a budget or a level, since the API rejects both together. Gemini 2 supports only budgets.
func buildThinkingConfig(model string, o llm.Options) *genai.ThinkingConfig {
	effort := strings.NewReplacer("xhigh", "high", "max", "high").Replace(o.ReasoningEffort)
	switch {
	case o.ThinkingBudget != nil:
		return &genai.ThinkingConfig{ThinkingBudget: narrowNumber[int32](o.ThinkingBudget)}
	case effort == "":
		return nil
	case effort == "none" || strings.Contains(model, "gemini-2"):
		budgets := map[string]int32{"none": 0, "minimal": 512, "low": 1024, "medium": 8192, "high": 24576}
		return &genai.ThinkingConfig{ThinkingBudget: new(budgets[effort])}
	}
	return &genai.ThinkingConfig{ThinkingLevel: genai.ThinkingLevel(strings.ToUpper(effort))}
}

// convertSchema converts root to Gemini's JSON Schema subset, which has $defs but not definitions, enum but not const, and
// allows only $ keywords beside a $ref.
func convertSchema(root remote.Schema) remote.Schema {
	if definitions, ok := root["definitions"].(remote.Schema); ok {
		defs, _ := root["$defs"].(remote.Schema)
		maps.Copy(definitions, defs)
		root["$defs"] = definitions
		delete(root, "definitions")
	}
	remote.WalkSchema(root, func(s remote.Schema) {
		if ref, ok := s["$ref"].(string); ok {
			maps.DeleteFunc(s, func(keyword string, _ any) bool { return !strings.HasPrefix(keyword, "$") })
			s["$ref"] = strings.Replace(ref, "#/definitions/", "#/$defs/", 1)
		}
		switch value := s["const"].(type) {
		case string, float64:
			s["enum"] = []any{value}
			delete(s, "const")
		}
	})
	return root
}

func narrowNumber[To float32 | int32, From float64 | int64](v *From) *To {
	if v == nil {
		return nil
	}
	return new(To(*v))
}
