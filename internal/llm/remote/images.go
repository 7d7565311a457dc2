package remote

import (
	"slices"
	"strings"

	"roost/internal/llm"
)

// UseNativeToolImages restores ToolResult.Images in c.Messages, unless the model rejects them. A client calls it first if
// its API has images in tool results.
func (c *Call) UseNativeToolImages() {
	if slices.ContainsFunc(c.history, hasToolImages) && !c.hasNoNativeToolImages && !c.needsReplyToTools {
		c.Messages = slices.Clone(c.history)
	}
}

// moveToolImages returns a copy of c.history in which the images of tool results are in the following user message.
func (c *Call) moveToolImages() []llm.Message {
	messages := make([]llm.Message, 0, len(c.history))
	for _, m := range c.history {
		if !hasToolImages(m) {
			messages = c.appendSeparatedMessage(messages, m)
			continue
		}
		imageMessage := llm.Message{Role: llm.RoleUser, Text: "(The images that the tools returned, not the user's.)"}
		for _, result := range m.Results {
			imageMessage.Images = append(imageMessage.Images, result.Images...)
		}
		m.Results = replaceImages(m.Results, "[The tool's images are in the next message.]")
		messages = c.appendSeparatedMessage(append(messages, m), imageMessage)
	}
	return messages
}

// appendSeparatedMessage is appendMessage, and separates a user message from a preceding tool message if the model requires it.
func (c *Call) appendSeparatedMessage(messages []llm.Message, m llm.Message) []llm.Message {
	if c.needsReplyToTools && m.Role == llm.RoleUser && len(messages) > 0 && messages[len(messages)-1].Role == llm.RoleTool {
		messages = append(messages, llm.Message{Role: llm.RoleAssistant, Text: "(I have the tools' output.)"})
	}
	return appendMessage(messages, m)
}

func hasToolImages(m llm.Message) bool { return slices.ContainsFunc(m.Results, hasImages) }

func hasImages(result llm.ToolResult) bool { return len(result.Images) > 0 }

// replaceImages returns a copy of results in which note replaces the images of each result.
func replaceImages(results []llm.ToolResult, note string) []llm.ToolResult {
	results = slices.Clone(results)
	for i, result := range results {
		if hasImages(result) {
			results[i].Output, results[i].Images = strings.TrimSpace(result.Output+"\n"+note), nil
		}
	}
	return results
}
