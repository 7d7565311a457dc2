package llmtest

import (
	"bytes"
	"net/http"
	"slices"

	"roost/internal/llm"
)

// A request that names one of these models is also rejected as that model or server rejects it, in the same words. Any other
// name has only its API's restrictions.
const (
	ClaudeSonnet       = "claude-sonnet-5-5" // binds thinking to its prefix; takes neither a budget nor "disabled"
	ClaudeOpus         = "claude-opus-5-5"   // like ClaudeSonnet, and always thinks
	Gemini2            = "gemini-2.5-pro"
	GPT                = "gpt-5.6-luna"
	UnverifiedGPT      = "o3" // for an organization that may not stream it
	PlainVLLM          = "vllm-text-only-without-tool-parser"
	OllamaWithoutTools = "gemma3:4b"
	LlamaWithoutJinja  = "llama-server-without-jinja"
	OpenRouterTextOnly = "openrouter-text-only-without-tools"
	Mistral            = "mistral-medium"
	Groq               = "groq-gpt-oss"
)

// A restriction rejects the requests that match it.
type restriction struct {
	isMatch func(Request) bool
	status  int
	message string
}

const adaptiveHint = ` is not supported for this model. Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.`

var restrictions = map[string][]restriction{
	ClaudeSonnet: {
		{matchBody(`"type":"disabled"`), http.StatusBadRequest,
			`To turn thinking off on this model, send "thinking": {"type": "between_tools"} instead of {"type": "disabled"}.`},
		{matchBody(`"type":"enabled"`), http.StatusBadRequest, `"thinking.type.enabled"` + adaptiveHint},
	},
	ClaudeOpus: {
		{matchBody(`"type":"disabled"`), http.StatusBadRequest, `"thinking.type.disabled"` + adaptiveHint},
		{matchBody(`"type":"between_tools"`), http.StatusBadRequest, `"thinking.type.between_tools" is not supported for this model.`},
		{matchBody(`"type":"enabled"`), http.StatusBadRequest, `"thinking.type.enabled"` + adaptiveHint},
	},
	Gemini2: {
		{hasToolImages, http.StatusBadRequest, "Multimodal function responses are not supported for this model."},
		{matchBody(`"functionDeclarations"`, `"responseMimeType"`), http.StatusBadRequest,
			"Function calling with a response mime type: 'application/json' is unsupported"},
	},
	GPT: {
		{func(r Request) bool {
			return r.dialect == chat{} && hasTools(r) && !bytes.Contains(r.Raw, []byte(`"reasoning_effort":"none"`))
		}, http.StatusBadRequest, "Function tools with reasoning_effort are not supported for " + GPT +
			" in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'."},
		{matchBody(`"max_tokens"`), http.StatusBadRequest,
			"Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."},
		{matchBody(`"temperature"`), http.StatusBadRequest, "Unsupported parameter: 'temperature' is not supported with this model."},
	},
	UnverifiedGPT: {{matchBody(`"stream":true`), http.StatusBadRequest, "Your organization must be verified to stream this model."}},
	PlainVLLM: {
		{matchBody(`"tool_choice":"required"`), http.StatusBadRequest, `tool_choice="required" requires --tool-call-parser to be set`},
		{func(r Request) bool { return hasTools(r) && r.ToolChoice == llm.ToolsOptional }, http.StatusBadRequest,
			`"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set`},
		{matchBody(`"image_url"`), http.StatusBadRequest, PlainVLLM + " is not a multimodal model"},
	},
	OllamaWithoutTools: {{hasTools, http.StatusBadRequest, "registry.ollama.ai/library/" + OllamaWithoutTools + " does not support tools"}},
	LlamaWithoutJinja:  {{hasTools, http.StatusInternalServerError, "tools param requires --jinja flag"}},
	OpenRouterTextOnly: {
		{matchBody(`"image_url"`), http.StatusNotFound, "No endpoints found that support image input"},
		{hasTools, http.StatusNotFound, "No endpoints found that support tool use."},
	},
	Mistral: {{hasUserAfterTool, http.StatusBadRequest, "Unexpected role 'user' after role 'tool'"}},
	Groq: {{matchBody(`"reasoning_content"`), http.StatusBadRequest,
		"'messages.1' : for 'role:assistant' the following must be satisfied[('messages.1' : property 'reasoning_content' is unsupported)]"}},
}

// matchBody matches a request whose body contains all fragments.
func matchBody(fragments ...string) func(Request) bool {
	return func(r Request) bool {
		return !slices.ContainsFunc(fragments, func(fragment string) bool { return !bytes.Contains(r.Raw, []byte(fragment)) })
	}
}

func hasTools(r Request) bool { return len(r.Tools) > 0 }

func hasToolImages(r Request) bool {
	return slices.ContainsFunc(r.Messages, func(m llm.Message) bool {
		return slices.ContainsFunc(m.Results, func(result llm.ToolResult) bool { return len(result.Images) > 0 })
	})
}

func hasUserAfterTool(r Request) bool {
	for i, m := range r.Messages[1:] {
		if m.Role == llm.RoleUser && r.Messages[i].Role == llm.RoleTool {
			return true
		}
	}
	return false
}
