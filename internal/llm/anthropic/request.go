package anthropic

import (
	"encoding/base64"
	"slices"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"roost/internal/llm"
	"roost/internal/llm/remote"
)

const (
	defaultMaxTokens  = 32000 // the API has no default
	minThinkingBudget = 1024
)

func buildParams(call *remote.Call) sdk.MessageNewParams {
	// Two cache breakpoints: after the tools and system prompt, which sessions share, and after the last message.
	p := sdk.MessageNewParams{Model: call.Model, CacheControl: sdk.NewCacheControlEphemeralParam()}
	// The SDK's API version rejects temperature, top_p and top_k on every model.
	p.MaxTokens, p.StopSequences = defaultMaxTokens, call.Options.Stop
	if call.Options.MaxTokens != nil {
		p.MaxTokens = *call.Options.MaxTokens
	}
	if strings.TrimSpace(call.System) != "" {
		p.System = []sdk.TextBlockParam{{Text: call.System, CacheControl: sdk.NewCacheControlEphemeralParam()}}
	}
	call.UseNativeToolImages()
	call.NormalizeCallIDs()
	for _, m := range call.Messages {
		p.Messages = append(p.Messages, convertMessage(m))
	}
	for _, tool := range call.Tools {
		p.Tools = append(p.Tools, sdk.ToolUnionParam{OfTool: &sdk.ToolParam{
			Name:        tool.Name,
			Description: sdk.String(tool.Description),
			InputSchema: param.Override[sdk.ToolInputSchemaParam](remote.NormalizeToolSchema(tool.Schema)),
		}})
	}
	switch {
	case len(call.Tools) > 0 && call.ToolChoice == llm.ToolsRequired:
		p.ToolChoice.OfAny = &sdk.ToolChoiceAnyParam{}
	case len(call.Tools) > 0 && call.ToolChoice == llm.ToolsForbidden:
		p.ToolChoice.OfNone = new(sdk.NewToolChoiceNoneParam())
	}
	if format := call.ResponseFormat; format != nil && len(format.Schema) > 0 {
		// The SDK moves the keywords that the API rejects into descriptions.
		p.OutputConfig.Format.Schema, _ = sdk.BetaJSONSchemaOutputFormat(remote.DecodeSchema(format.Schema)).Schema.(map[string]any)
	}
	setThinking(&p, call)
	return p
}

func setThinking(p *sdk.MessageNewParams, call *remote.Call) {
	effort, budget := call.Options.ReasoningEffort, call.Options.ThinkingBudget
	switch {
	case call.Options.IsThinkingOff() && call.Quirks.NeedsBetweenTools:
		p.Thinking.OfBetweenTools = &sdk.ThinkingConfigBetweenToolsParam{}
		return
	case call.Options.IsThinkingOff():
		p.Thinking.OfDisabled = new(sdk.NewThinkingConfigDisabledParam())
		return
	case budget == nil || p.ToolChoice.OfAny != nil: // thinking can't be combined with a forced call
	case *budget < 0:
		p.Thinking.OfAdaptive = &sdk.ThinkingConfigAdaptiveParam{}
	case !beganWithoutThinking(call.Messages):
		tokens := max(*budget, minThinkingBudget)
		p.Thinking = sdk.ThinkingConfigParamOfEnabled(tokens)
		if p.MaxTokens <= tokens {
			p.MaxTokens += tokens // it includes the thinking
		}
	}
	p.OutputConfig.Effort = sdk.OutputConfigEffort(strings.Replace(effort, "minimal", "low", 1))
}

// beganWithoutThinking reports whether the current turn began with no thinking block. A budget can't start mid-turn.
func beganWithoutThinking(messages []llm.Message) (lacksThinking bool) {
	for _, m := range slices.Backward(messages) {
		if m.Role == llm.RoleUser {
			break
		}
		lacksThinking = m.Native == nil
	}
	return lacksThinking
}

func convertMessage(m llm.Message) sdk.MessageParam {
	if m.Role == llm.RoleAssistant {
		return sdk.NewAssistantMessage(buildAssistantContent(m)...)
	}
	var content []sdk.ContentBlockParamUnion
	for _, result := range m.Results {
		b := sdk.NewToolResultBlock(result.CallID, result.Output, result.IsError)
		if strings.TrimSpace(result.Output) == "" {
			b = sdk.NewToolResultBlock(result.CallID, "(no output)", result.IsError)
		}
		for _, image := range result.Images {
			b.OfToolResult.Content = append(b.OfToolResult.Content, sdk.ToolResultBlockParamContentUnion{OfImage: convertImage(image).OfImage})
		}
		content = append(content, b)
	}
	for _, image := range m.Images {
		content = append(content, convertImage(image))
	}
	if m.Text != "" {
		content = append(content, sdk.NewTextBlock(m.Text))
	}
	return sdk.NewUserMessage(content...)
}

func convertImage(image llm.Image) sdk.ContentBlockParamUnion {
	return sdk.NewImageBlockBase64(image.MediaType, base64.StdEncoding.EncodeToString(image.Data))
}

func buildAssistantContent(m llm.Message) (content []sdk.ContentBlockParamUnion) {
	var blocks []block
	if !remote.DecodeNative(m, &blocks) {
		blocks = []block{{Type: "text", Body: m.Text}}
		for _, call := range m.Calls {
			blocks = append(blocks, block{Type: "tool_use", ID: call.ID, Name: call.Name, Body: call.Arguments})
		}
	}
	for _, b := range blocks {
		switch {
		case b.Type == "thinking":
			content = append(content, sdk.NewThinkingBlock(b.Signature, b.Body))
		case b.Type == "redacted_thinking":
			content = append(content, sdk.NewRedactedThinkingBlock(b.Body))
		case b.Type == "tool_use":
			content = append(content, sdk.NewToolUseBlock(b.ID, remote.NormalizeArguments(llm.ToolCall{Arguments: b.Body}), b.Name))
		case strings.TrimSpace(b.Body) != "":
			content = append(content, sdk.NewTextBlock(b.Body))
		}
	}
	return content
}
