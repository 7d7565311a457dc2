package turn

import "roost/internal/agent"

const (
	localViewers       = "whoever uses this folder"
	noLocalModelNotice = "No model is configured, so Roost can only quote the documents. Set GEMINI_API_KEY, OPENAI_API_KEY or " +
		"ANTHROPIC_API_KEY, or OLLAMA_BASE_URL or OPENAI_BASE_URL for a local server."
)

// Local configures the services for one CLI command on a local directory. It stores no revisions and no memory, so every
// change to the directory needs approval. It has no redirect URL, so OAuth is unavailable.
type Local struct {
	MCPKeys map[string]string // keyed by exact server URL, which the user sets and the agent directory cannot change
	Secrets agent.Secrets     // the user gives their destinations too
}
