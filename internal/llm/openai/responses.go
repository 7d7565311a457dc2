package openai

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"

	"github.com/openai/openai-go/v4/packages/param"
	"github.com/openai/openai-go/v4/packages/ssestream"
	"github.com/openai/openai-go/v4/responses"
	"github.com/openai/openai-go/v4/shared"

	"roost/internal/llm"
	"roost/internal/llm/remote"
	"roost/internal/platform/jsonopt"
)

// NewResponsesAPI returns the Responses API at e. OpenAI stores nothing: reasoning comes back encrypted, and is replayed.
func NewResponsesAPI(e remote.Endpoint) remote.API {
	return func(ctx context.Context, call *remote.Call) (remote.Result, error) {
		service := responses.ResponseService{Options: buildRequestOptions(e)}
		if call.Quirks.NoStreaming {
			response, err := service.New(ctx, buildResponseParams(call))
			if err != nil || response == nil {
				return remote.Result{}, err
			}
			emitOutput(response.Output, call)
			return convertResponse(response, response.Output)
		}
		stream := service.NewStreaming(ctx, buildResponseParams(call))
		defer stream.Close()
		var output []responses.ResponseOutputItemUnion
		hasDeltas := false
		for stream.Next() {
			switch event := stream.Current(); event.Type {
			case "response.output_text.delta", "response.refusal.delta":
				hasDeltas = true
				call.EmitContent(event.Delta)
			case "response.output_item.done": // the event whose encrypted reasoning is documented to be complete
				output = append(output, event.Item)
			case "response.completed", "response.incomplete", "response.failed":
				if len(output) == 0 { // a gateway may send only this event
					output = event.Response.Output
				}
				if !hasDeltas {
					emitOutput(output, call)
				}
				return convertResponse(&event.Response, output)
			case "error":
				return remote.Result{}, remote.ParseAPIError(0, []byte(event.RawJSON()))
			}
		}
		if streamErr, ok := errors.AsType[*ssestream.StreamError](stream.Err()); ok {
			return remote.Result{}, remote.ParseAPIError(0, streamErr.Event.Data)
		}
		return remote.Result{}, stream.Err()
	}
}

// emitOutput emits the text of output that was not streamed.
func emitOutput(output []responses.ResponseOutputItemUnion, call *remote.Call) {
	for i := range output {
		call.EmitContent(getText(&output[i]))
	}
}

// getText returns the text or refusal of a message item, and "" for any other item.
func getText(item *responses.ResponseOutputItemUnion) string {
	var text strings.Builder
	if item.Type == "message" {
		for _, part := range item.AsMessage().Content {
			text.WriteString(part.Text + part.Refusal)
		}
	}
	return text.String()
}

func convertResponse(r *responses.Response, output []responses.ResponseOutputItemUnion) (result remote.Result, err error) {
	result.Usage = llm.Usage{
		Prompt: r.Usage.InputTokens, Cached: r.Usage.InputTokensDetails.CachedTokens, Completion: r.Usage.OutputTokens,
	}
	switch {
	case r.Status == responses.ResponseStatusFailed:
		return result, &remote.APIError{Code: string(r.Error.Code), Message: r.Error.Message}
	case r.IncompleteDetails.Reason == "content_filter":
		result.Finish = llm.FinishFiltered
	case r.Status == responses.ResponseStatusIncomplete:
		result.Finish = llm.FinishLength
	default:
		result.Finish = llm.FinishStop
	}
	var items []jsontext.Value
	isReplayable := true
	for i := range output {
		item := &output[i]
		items = append(items, jsontext.Value(item.RawJSON()))
		switch item.Type {
		case "reasoning":
			// Without its encrypted content, the item refers to a response that was not stored.
			result.HasReasoning, isReplayable = true, isReplayable && item.AsReasoning().EncryptedContent != ""
		case "message": // reasoning in <think> tags is not replayed
			isReplayable = isReplayable && !strings.Contains(getText(item), "</think>")
		case "function_call":
			f := item.AsFunctionCall()
			result.Calls = append(result.Calls, llm.ToolCall{ID: f.CallID, Name: f.Name, Arguments: f.Arguments})
		}
	}
	if len(items) > 0 && isReplayable { // even without reasoning, because a message's phase must be replayed too
		result.Native, err = json.Marshal(items, jsonopt.Stable)
	}
	return result, err
}

func buildResponseParams(call *remote.Call) responses.ResponseNewParams {
	o := call.Options
	p := responses.ResponseNewParams{
		Model:           call.Model,
		Store:           param.NewOpt(false),
		Temperature:     toOptional(o.Temperature),
		TopP:            toOptional(o.TopP),
		MaxOutputTokens: toOptional(o.MaxTokens),
		Reasoning:       shared.ReasoningParam{Effort: shared.ReasoningEffort(o.ReasoningEffort)},
	}
	if call.System != "" {
		p.Instructions = param.NewOpt(call.System)
	}
	if call.CacheKey != "" {
		// Hashed to fit the limit of 64 characters.
		p.PromptCacheKey = param.NewOpt(fmt.Sprintf("%x", sha256.Sum256([]byte(call.CacheKey))))
	}
	if !call.Quirks.NoEncryptedReasoning {
		p.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
	}
	switch format := call.ResponseFormat; {
	case format == nil:
	case len(format.Schema) > 0:
		p.Text.Format.OfJSONSchema = &responses.ResponseFormatTextJSONSchemaConfigParam{
			Name: cmp.Or(format.Name, defaultFormatName), Schema: remote.DecodeSchema(format.Schema), Strict: param.NewOpt(format.Strict),
		}
	default:
		p.Text.Format.OfJSONObject = &shared.ResponseFormatJSONObjectParam{}
		// The word JSON must be in the input; the instructions do not count.
		p.Input.OfInputItemList = append(p.Input.OfInputItemList,
			responses.ResponseInputItemParamOfMessage(remote.JSONInstruction, responses.EasyInputMessageRoleDeveloper))
	}
	call.UseNativeToolImages()
	call.NormalizeCallIDs()
	for _, m := range call.Messages {
		p.Input.OfInputItemList = append(p.Input.OfInputItemList, buildInputItems(m)...)
	}
	for _, tool := range call.Tools {
		p.Tools = append(p.Tools, responses.ToolUnionParam{OfFunction: &responses.FunctionToolParam{
			Name:        tool.Name,
			Description: param.NewOpt(tool.Description),
			Parameters:  remote.NormalizeToolSchema(tool.Schema),
			Strict:      param.NewOpt(false), // strict mode rejects optional properties
		}})
	}
	if choice := formatToolChoice(call); choice != "" {
		p.ToolChoice.OfToolChoiceMode = param.NewOpt(responses.ToolChoiceOptions(choice))
	}
	return p
}

func buildInputItems(m llm.Message) (items []responses.ResponseInputItemUnionParam) {
	var native []jsontext.Value
	if remote.DecodeNative(m, &native) {
		for _, item := range native {
			items = append(items, param.Override[responses.ResponseInputItemUnionParam](item))
		}
		return items
	}
	role := responses.EasyInputMessageRole(m.Role)
	if len(m.Images) > 0 {
		var parts responses.ResponseInputMessageContentListParam
		for _, image := range m.Images {
			part := responses.ResponseInputContentParamOfInputImage(responses.ResponseInputImageDetailAuto)
			part.OfInputImage.ImageURL = param.NewOpt(encodeDataURL(image))
			parts = append(parts, part)
		}
		if m.Text != "" {
			parts = append(parts, responses.ResponseInputContentParamOfInputText(m.Text))
		}
		items = append(items, responses.ResponseInputItemParamOfMessage(parts, role))
	} else if m.Text != "" {
		items = append(items, responses.ResponseInputItemParamOfMessage(m.Text, role))
	}
	for _, call := range m.Calls {
		items = append(items, responses.ResponseInputItemParamOfFunctionCall(call.Arguments, call.ID, call.Name))
	}
	for _, result := range m.Results {
		item := responses.ResponseInputItemParamOfFunctionCallOutput(formatToolOutput(result))
		if len(result.Images) > 0 {
			parts := responses.ResponseFunctionCallOutputItemListParam{responses.ResponseFunctionCallOutputItemParamOfInputText(formatToolOutput(result))}
			for _, image := range result.Images {
				parts = append(parts, responses.ResponseFunctionCallOutputItemUnionParam{
					OfInputImage: &responses.ResponseInputImageContentParam{ImageURL: param.NewOpt(encodeDataURL(image))},
				})
			}
			item = responses.ResponseInputItemParamOfFunctionCallOutput(parts)
		}
		item.OfFunctionCallOutput.CallID = param.NewOpt(result.CallID)
		items = append(items, item)
	}
	return items
}

func toOptional[T comparable](v *T) (opt param.Opt[T]) {
	if v == nil {
		return opt
	}
	return param.NewOpt(*v)
}
