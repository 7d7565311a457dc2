package loop

import (
	"crypto/rand"
	"strings"

	"roost/internal/llm"
)

// InlineHistory sends the plan's History to the model as text instead of messages. It returns the placeholder for that text
// in System and Message. The loop substitutes it for each request, and therefore after any compaction.
func (p *Plan) InlineHistory() (placeholder string) {
	if len(p.History) == 0 {
		return ""
	}
	textOnly := make([]Exchange, len(p.History))
	for i, x := range p.History {
		x.messages = []llm.Message{{Role: llm.RoleUser, Text: x.Question}, {Role: llm.RoleAssistant, Text: x.Answer}}
		x.Attachments = nil
		textOnly[i] = x
	}
	p.History, p.historyPlaceholder = textOnly, rand.Text() // random, so that user input cannot contain it
	return p.historyPlaceholder
}

// getStoredMessage returns Message without the inlined history, which every stored message would otherwise repeat.
func (p *Plan) getStoredMessage() string {
	if p.historyPlaceholder == "" {
		return p.Message
	}
	return strings.ReplaceAll(p.Message, p.historyPlaceholder, "")
}

func (p *Plan) buildMessages(current Exchange) (system string, messages []llm.Message) {
	if p.historyPlaceholder != "" {
		replacer := strings.NewReplacer(p.historyPlaceholder, strings.TrimSuffix(formatTranscript(p.History), "\n"))
		messages = append(messages, current.messages...)
		if strings.Contains(p.Message, p.historyPlaceholder) {
			message := p.Message
			if p.ShortMessage != "" && strings.HasPrefix(messages[0].Text, omittedQuoteNotice) { // see abridgeQuestion
				message = omittedQuoteNotice + paragraphBreak + p.ShortMessage
			}
			messages[0].Text = replacer.Replace(message)
		}
		return replacer.Replace(p.System), messages
	}
	messages = make([]llm.Message, 0, 2*len(p.History)+len(current.messages))
	for _, x := range p.History {
		messages = append(messages, x.messages...)
	}
	return p.System, append(messages, current.messages...)
}
