package openai

import (
	"regexp"
	"strings"

	"roost/internal/chat/turn"
	"roost/internal/llm"
)

// Open WebUI sends text of its own in user messages, and by default marks it with no header or field. These patterns match
// its default templates.
var (
	// Titles, tags, follow-ups, search queries, image prompts and autocompletion; compaction; emojis; merged responses.
	taskPromptPattern = regexp.MustCompile(`(?s)^(### Task:\n(.*\n### (Chat History|Context):\n<chat_history>|Summarize the conversation history)` +
		`|Your task is to reflect the speaker's likely facial expression|You have been provided with a set of responses from various models)`)
	// Tool selection in its legacy function-calling mode, and its review of its own memories.
	taskInstructionsPattern = regexp.MustCompile(`(?s)^(Available Tools: .*Your task is to choose and return the correct tool|You are Open WebUI's private memory reviewer)`)
	// The retrieved sources that precede the user's text.
	sourcesPattern = regexp.MustCompile(`(?s)^(### Task:\nRespond to the user query using the provided context.*</context>)\s*(\S.*)$`)
)

// toolImagesPrefix starts the user message that carries the images of the preceding tool results.
const toolImagesPrefix = "Here are the images from the tool results above."

// separateClientText distinguishes the text that Open WebUI generated from the user's, so that only the user's is used for
// retrieval and observed for memory.
func separateClientText(r *turn.Relayed) {
	question := &r.Messages[len(r.Messages)-1]
	if match := sourcesPattern.FindStringSubmatch(question.Text); match != nil {
		r.Context, question.Text = match[1], match[2]
	} else if len(r.Messages) == 1 && len(r.Tools)+len(r.Steps) == 0 {
		r.IsBackground = taskPromptPattern.MatchString(question.Text) || taskInstructionsPattern.MatchString(r.Instructions)
	}
}

// attachToolImages adds the images of m to the last tool result in messages if m only carries them, and reports whether it
// did.
func attachToolImages(messages []llm.Message, m llm.Message) bool {
	if len(messages) == 0 || m.Role != llm.RoleUser || !strings.HasPrefix(m.Text, toolImagesPrefix) {
		return false
	}
	results := messages[len(messages)-1].Results
	if len(results) > 0 {
		results[len(results)-1].Images = append(results[len(results)-1].Images, m.Images...)
	}
	return len(results) > 0
}
