// Package tool defines the interface of the tools that a model can call. Its subpackages implement them.
package tool

import (
	"context"
	"encoding/json/jsontext"

	"roost/internal/agent/definition"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
)

// Tool is one callable tool. Its functions are safe for concurrent use.
type Tool struct {
	llm.Tool

	// Run receives a JSON object. The model and the user see its error, which must state the cause and contain no secret.
	Run func(ctx context.Context, args jsontext.Value) (Result, error)

	// Approval, if set, returns the prompt that the user must approve before this call runs, or "" if none is needed.
	Approval func(args jsontext.Value) string

	// IsClient marks a tool that the API client runs. It has no Run.
	IsClient bool

	// Output classifies the tool's results and errors for the session's Exposure.
	Output OutputClass

	// ClassifyOutput, if set, replaces Output for a tool whose class depends on its arguments.
	ClassifyOutput func(args jsontext.Value) OutputClass

	// MCP identifies the tool on its MCP server. It is zero for a built-in tool.
	MCP definition.MCPTool
}

// OutputClass says what a tool's output can contain. The zero value is the most restrictive.
type OutputClass int

// The output classes.
const (
	PrivateOutput OutputClass = iota // private data, and text that the user did not write
	PublicOutput                     // text that the user did not write, but no private data
	StatusOutput                     // only a status message
)

// Exposure describes what a session's model has been given so far.
type Exposure struct {
	Private   bool // it has been given private data
	Untrusted bool // it has been given text that neither the user nor the agent's prompt contains

	UserTexts   []string // the user's messages
	TrustedURLs []string // the Result.TrustedURLs of all calls
}

// Result is what a tool returns.
type Result struct {
	Output  string
	Sources []search.Passage // the passages that Output quotes, for citations
	Images  []llm.Image      // shown to the model with Output
	Files   []File           // files that the call created or modified, for the user to download

	// TrustedURLs may be fetched without approval for the rest of the session. None may derive from the call's arguments,
	// unless the user approved it.
	TrustedURLs []string
}

// File is a file in the session's work directory.
type File struct {
	Name string
	Size int64
}
