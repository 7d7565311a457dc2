package turn

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/language/display"

	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/chat/loop"
	"roost/internal/chat/onboarding"
	"roost/internal/tool/documents"
	"roost/internal/tool/skills"
	"roost/internal/workspace/loader"
)

// promptInput holds the values from which a turn's system prompt and message are rendered.
type promptInput struct {
	loader.Snapshot
	user               account.User
	now                time.Time
	budget             Budget
	summarizer         *documents.Summarizer
	conversation       loop.Conversation
	attachments        attachmentContext
	retrieved          retrievedContext
	history            []loop.Exchange
	historyPlaceholder string // placeholder for the history, if a template includes it
	memorySnapshot     string // from memory; constant for the session
	toolSet            turnTools
}

// buildPlan keeps per-turn content out of the system prompt, unless the agent's template puts it there, so that consecutive
// requests share a prefix that the provider can cache.
func (p promptInput) buildPlan() loop.Plan {
	templates := p.Prompt + "\n" + p.Config.UserTemplate
	plan := loop.Plan{Sources: slices.Concat(p.attachments.sources, p.retrieved.Sources), History: p.history, Tools: p.toolSet.tools}
	p.inlineHistory(&plan, templates)

	var passages, unavailableNotice string
	if text := p.retrieved.renderText(); text != "" && !strings.Contains(templates, "{context}") {
		passages = "Passages from the documents that may bear on the message below:\n\n" + text
	}
	for _, err := range p.toolSet.unavailable {
		unavailableNotice += fmt.Sprintf("[Some tools are unavailable for now. %v]\n", err)
	}
	plan.Message = joinParagraphs(unavailableNotice, p.formatOpening(), passages, p.attachments.text, p.renderMessage())
	withoutPassages := p
	withoutPassages.retrieved = retrievedContext{}
	plan.ShortMessage = withoutPassages.renderMessage()
	documentList := documents.BuildPrompt(p.Index, p.budget.DocumentList)
	plan.System = joinParagraphs(p.renderTemplate(p.Prompt), onboarding.DescribeAnswers(p.Answers), skills.BuildPrompt(p.Definition, p.budget.getSkillLimits()),
		documentList, p.retrieved.outlines, p.toolSet.tableSchemas, p.toolSet.systemPrompt, formatLanguageRule(p.Config.Language), p.memorySnapshot)
	hasSharedMemory := p.memorySnapshot != "" && p.Config.Memory == definition.MemoryShared
	plan.Untrusted = len(p.Memories) > 0 || p.retrieved.outlines != "" || p.toolSet.tableSchemas != "" || hasSharedMemory
	plan.Private = plan.Untrusted || p.memorySnapshot != "" || len(p.Answers) > 0 || documentList != ""
	plan.Untrusted = plan.Untrusted || p.toolSet.isPromptUntrusted
	plan.FindTool, plan.UnavailableServers = p.toolSet.findTool, p.toolSet.unavailableServers
	return plan
}

func (p promptInput) renderMessage() string {
	message := p.renderTemplate(p.Config.UserTemplate)
	if strings.Contains(p.Config.UserTemplate, "{question}") {
		return message
	}
	return joinParagraphs(message, p.conversation.Question)
}

// inlineHistory renders the history as text instead of messages if templates contains {chat_history}.
func (p *promptInput) inlineHistory(plan *loop.Plan, templates string) {
	if strings.Contains(templates, "{chat_history}") {
		p.historyPlaceholder = plan.InlineHistory()
	}
}

// formatOpening quotes the agent's first message, because some providers reject a conversation that starts with the
// assistant.
func (p promptInput) formatOpening() string {
	if p.conversation.Opening == "" {
		return ""
	}
	return "You opened this conversation with the following, and the user is replying to it:\n\n" + formatBlockQuote(p.conversation.Opening)
}

func formatBlockQuote(text string) string {
	return "> " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n> ")
}

var placeholderPattern = regexp.MustCompile(`\{[a-z_]+\}`)

// renderTemplate replaces the known placeholders in one pass, so that a value is never parsed as a template.
func (p promptInput) renderTemplate(template string) string {
	return placeholderPattern.ReplaceAllStringFunc(template, func(name string) string {
		switch name {
		case "{name}":
			return p.Agent.Label()
		case "{description}":
			return p.Config.Description
		case "{language}":
			return cmp.Or(p.Config.Language, "en")
		case "{user_name}":
			return cmp.Or(p.user.Name, p.user.Email)
		case "{current_date}":
			return p.now.Format(time.DateOnly)
		case "{context}":
			return p.retrieved.renderText()
		case "{chat_history}":
			return p.historyPlaceholder
		case "{question}":
			return p.conversation.Question
		}
		return name
	})
}

// formatLanguageRule returns the instruction to answer in lang, a BCP 47 tag or a language name.
func formatLanguageRule(lang string) string {
	if lang == "" {
		return ""
	}
	if tag, err := language.Parse(lang); err == nil {
		if name := display.English.Tags().Name(tag); name != "" {
			lang = fmt.Sprintf("%s (%s)", name, lang)
		}
	}
	return "Answer in " + lang + ", unless the user asks for another language."
}

func joinParagraphs(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return strings.TrimSpace(s) == "" }), "\n\n")
}
