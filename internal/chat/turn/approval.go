package turn

import (
	"fmt"
	"strings"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/session"
)

// Pause describes pending approvals, and where to answer them, for a caller that cannot prompt the user.
type Pause struct {
	Questions []string `json:"questions"`
	URL       string   `json:"url,omitempty" doc:"The session in the web app. Left out if it is a key's own, which no person can open."`
	AnswerURL string   `json:"answer_url" doc:"Takes a POST of {approve} with the same credential, and answers only these questions."`
	InputSeq  int64    `json:"input_seq" doc:"Of the turn that asked. It is part of answer_url."`
}

// NewPause returns nil unless end is an Ask event. serverURL is the base of the links.
func NewPause(principal account.Principal, a agent.Agent, turn session.Turn, end session.Event, serverURL string) *Pause {
	if end.Type != session.Ask {
		return nil
	}
	p := &Pause{
		AnswerURL: fmt.Sprintf("%s/v1/ws/%s/agent/sessions/%s/turns/%d/answer", serverURL, a.Workspace.Slug, turn.SessionID, turn.InputSeq),
		InputSeq:  turn.InputSeq,
	}
	for _, approval := range end.Approvals {
		p.Questions = append(p.Questions, approval.Question)
	}
	if principal.IsUser() {
		p.URL = serverURL + getChatPagePath(a, turn.SessionID)
	}
	return p
}

// FormatNotice returns the approval notice to append to answer, or "" if p is nil.
func (p *Pause) FormatNotice(answer string) string {
	if p == nil {
		return ""
	}
	instructions := "Approve or decline it in Roost: " + p.URL
	if p.URL == "" {
		instructions = "This session belongs to an API key, so nobody can open it in the web app; with a personal key you could. " +
			"Whoever holds the key can POST `{\"approve\": true}` or `{\"approve\": false}` to " + p.AnswerURL
	}
	notice := joinParagraphs("This needs approval, which cannot be given here:", formatBlockQuote(strings.Join(p.Questions, "\n\n")), instructions)
	if answer != "" {
		return "\n\n" + notice
	}
	return notice
}
