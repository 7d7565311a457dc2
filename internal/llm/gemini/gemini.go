// Package gemini is the client for Google's Gemini API.
package gemini

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"google.golang.org/genai"
	"google.golang.org/genai/interactions/models/interactions"

	"roost/internal/llm"
	"roost/internal/llm/remote"
	"roost/internal/platform/apperr"
	"roost/internal/platform/jsonopt"
)

// Gemini's default base URL and model.
const (
	BaseURL      = "https://generativelanguage.googleapis.com"
	DefaultModel = string(interactions.ModelGeminiFlashLatest)
)

// modelName is checked because it becomes part of the URL.
var modelName = regexp.MustCompile(`^(models/|tunedModels/)?\w[\w.-]*$`)

// newServiceGetter returns a function that validates a model name and returns the SDK's service for e.
func newServiceGetter(e remote.Endpoint) func(model string) (*genai.Models, error) {
	newClient := sync.OnceValues(func() (*genai.Client, error) {
		// The SDK fills any of these that is empty from the environment.
		return genai.NewClient(context.Background(), &genai.ClientConfig{
			Backend:     genai.BackendGeminiAPI,
			APIKey:      cmp.Or(e.Key, "none"),
			HTTPClient:  e.Client,
			HTTPOptions: genai.HTTPOptions{BaseURL: e.BaseURL, APIVersion: "v1beta"},
		})
	})
	return func(model string) (*genai.Models, error) {
		if !modelName.MatchString(model) {
			return nil, apperr.Invalid.New("%q is not the name of a Gemini model.", model)
		}
		client, err := newClient()
		if err != nil {
			return nil, err
		}
		return client.Models, nil
	}
}

// NewGenerateAPI returns the streamGenerateContent API at e, which needs a key.
func NewGenerateAPI(e remote.Endpoint) remote.API {
	getService := newServiceGetter(e)
	return func(ctx context.Context, call *remote.Call) (remote.Result, error) {
		models, err := getService(call.Model)
		if err != nil {
			return remote.Result{}, err
		}
		var r replyAccumulator
		var contents []*genai.Content
		call.UseNativeToolImages()
		call.NormalizeCallIDs()
		for _, m := range call.Messages {
			content := &genai.Content{Role: genai.RoleUser}
			if m.Role == llm.RoleAssistant {
				content.Role = genai.RoleModel
			}
			if !remote.DecodeNative(m, &content.Parts) {
				content.Parts = buildParts(m)
			}
			contents = append(contents, content)
		}
		for chunk, err := range models.GenerateContentStream(ctx, call.Model, contents, buildConfig(call)) {
			if apiErr, ok := errors.AsType[genai.APIError](err); ok {
				err = &remote.APIError{Status: apiErr.Code, Code: apiErr.Status, Message: apiErr.Message}
			}
			if err == nil {
				err = r.addChunk(chunk, call)
			}
			if err != nil {
				return r.Result, err
			}
		}
		r.flushText()
		if slices.ContainsFunc(r.parts, func(p *genai.Part) bool { return p.ThoughtSignature != nil }) {
			r.Native, err = json.Marshal(r.parts, jsonopt.Stable)
		}
		return r.Result, err
	}
}

type replyAccumulator struct {
	remote.Result
	parts []*genai.Part
	text  []byte // unsigned text that is not yet in parts
}

func (r *replyAccumulator) addChunk(chunk *genai.GenerateContentResponse, call *remote.Call) error {
	if u := chunk.UsageMetadata; u != nil {
		r.HasReasoning = u.ThoughtsTokenCount > 0
		r.Usage = llm.Usage{
			Prompt:     int64(u.PromptTokenCount),
			Cached:     int64(u.CachedContentTokenCount),
			Completion: int64(u.CandidatesTokenCount) + int64(u.ThoughtsTokenCount),
		}
	}
	if chunk.PromptFeedback != nil && chunk.PromptFeedback.BlockReason != "" {
		r.Finish = llm.FinishFiltered
	}
	if len(chunk.Candidates) == 0 || chunk.Candidates[0] == nil {
		return nil
	}
	candidate := chunk.Candidates[0]
	if candidate.Content != nil {
		for _, part := range candidate.Content.Parts {
			r.addPart(part, call)
		}
	}
	switch reason := candidate.FinishReason; reason {
	case "", genai.FinishReasonUnspecified, genai.FinishReasonContinuation: // the SDK continues by itself
	case genai.FinishReasonStop:
		r.Finish = llm.FinishStop
	case genai.FinishReasonMaxTokens:
		r.Finish = llm.FinishLength
	case genai.FinishReasonSafety, genai.FinishReasonRecitation, genai.FinishReasonBlocklist, genai.FinishReasonSPII,
		genai.FinishReasonProhibitedContent, genai.FinishReasonImageSafety, genai.FinishReasonModelArmor:
		r.Finish = llm.FinishFiltered
	case genai.FinishReasonMalformedFunctionCall, genai.FinishReasonMalformedResponse:
		// Malformed model output, so a retry may succeed.
		return &remote.APIError{Code: "server_error", Message: "the model ended with " + string(reason)}
	default:
		return fmt.Errorf("the model ended with %s", reason)
	}
	return nil
}

// addPart concatenates plain text, and keeps other parts unchanged because a signature is bound to its part.
func (r *replyAccumulator) addPart(part *genai.Part, call *remote.Call) {
	if part == nil || part.Thought && part.ThoughtSignature == nil {
		return
	}
	if !part.Thought {
		call.Emit(part.Text)
	}
	if part.FunctionCall == nil && part.ThoughtSignature == nil {
		r.text = append(r.text, part.Text...)
		return
	}
	if f := part.FunctionCall; f != nil {
		f.ID = cmp.Or(f.ID, remote.NewCallID())
		var arguments []byte
		if f.Args != nil {
			arguments, _ = json.Marshal(f.Args, jsonopt.Stable) // they were decoded from JSON
		}
		r.Calls = append(r.Calls, llm.ToolCall{ID: f.ID, Name: f.Name, Arguments: string(arguments)})
	}
	r.flushText()
	r.parts = append(r.parts, part)
}

func (r *replyAccumulator) flushText() {
	if len(r.text) > 0 {
		r.parts, r.text = append(r.parts, genai.NewPartFromText(string(r.text))), nil
	}
}
