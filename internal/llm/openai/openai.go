// Package openai is the client for OpenAI's two APIs, Responses and Chat Completions, on any server.
package openai

import (
	"context"
	"encoding/base64"
	"net/http"

	sdk "github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"

	"roost/internal/llm"
	"roost/internal/llm/remote"
)

// OpenAI's default base URL and model.
const (
	BaseURL      = "https://api.openai.com/v1"
	DefaultModel = sdk.ChatModelGPT6_1Terra
)

// NewAPI returns Responses at e if prefersResponses is true or e is on Azure, and otherwise Chat Completions. It uses the
// other API for a model that rejects the preferred one.
func NewAPI(e remote.Endpoint, prefersResponses bool) remote.API {
	_, isAzure := resolveAzureURL(e.BaseURL)
	chatAPI, responsesAPI := NewChatAPI(e), NewResponsesAPI(e)
	return func(ctx context.Context, call *remote.Call) (remote.Result, error) {
		if (prefersResponses || isAzure || call.Quirks.NeedsResponses) && !call.Quirks.NoResponses {
			return responsesAPI(ctx, call)
		}
		return chatAPI(ctx, call)
	}
}

// buildRequestOptions returns the SDK's entire configuration. sdk.NewClient is avoided: it reads OPENAI_* variables.
func buildRequestOptions(e remote.Endpoint) []option.RequestOption {
	baseURL, _ := resolveAzureURL(e.BaseURL)
	return []option.RequestOption{option.WithBaseURL(baseURL), option.WithHTTPClient(bearerClient(e)), option.WithMaxRetries(0)}
}

// bearerClient sets the Authorization header. The SDK sends a key only over HTTPS, but a model server on the local network
// may have a key and no certificate.
type bearerClient remote.Endpoint

func (b bearerClient) Do(req *http.Request) (*http.Response, error) {
	if b.Key != "" {
		req.Header.Set("Authorization", "Bearer "+b.Key)
	}
	return b.Client.Do(req)
}

func encodeDataURL(image llm.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

// formatToolOutput prefixes a failed result with "Error: ", since neither API has an error field.
func formatToolOutput(result llm.ToolResult) string {
	if result.IsError {
		return "Error: " + result.Output
	}
	return result.Output
}

// defaultFormatName names a response schema that has no name, since both APIs require one.
const defaultFormatName = "response"

// formatToolChoice returns "" for the default.
func formatToolChoice(call *remote.Call) string {
	switch {
	case len(call.Tools) > 0 && call.ToolChoice == llm.ToolsRequired:
		return "required"
	case len(call.Tools) > 0 && call.ToolChoice == llm.ToolsForbidden:
		return "none"
	}
	return ""
}
