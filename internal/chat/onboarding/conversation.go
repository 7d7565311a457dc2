package onboarding

import (
	"context"
	"strconv"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/session"
)

var errSuperseded = apperr.Conflict.New("This onboarding conversation was replaced by a new one. Open the agent's onboarding again.")

// GetSessionAddress returns the address of the current onboarding session of a. It is named after the registration, which
// also stores the outcome, so a re-registered agent gets a new session.
func GetSessionAddress(a agent.Agent) session.Address {
	return session.Address{Owner: session.Editors, Agent: a, Kind: session.Alias, Name: a.ID}
}

// NewStartInput returns the input that makes the agent speak first. Its fixed request id makes it idempotent.
func NewStartInput() session.Input {
	const text = "[The user has opened onboarding, and has not said anything yet. Begin.]"
	return session.Input{Type: session.User, Text: text, IsServerPrompt: true, RequestID: "cue"}
}

// NextStartInput is NewStartInput for a session that may exist. If onboarding is pending and all its turns have failed, it
// returns a new request id, the same for all concurrent callers.
func (s *Service) NextStartInput(ctx context.Context, a agent.Agent) (session.Input, error) {
	input := NewStartInput()
	failureCount, err := session.CountFailedStarts(ctx, s.DB, GetSessionAddress(a))
	if failureCount > 0 && a.OnboardedAt == 0 {
		input.RequestID += strconv.Itoa(failureCount)
	}
	return input, err
}

// MayJoin reports whether principal may take part in onboarding sessions. Apps may not, because their messages would count
// as a user's reply.
func MayJoin(principal account.Principal, role account.Role) bool {
	return principal.App == nil && role.AtLeast(account.Editor)
}

// AuthorizeParticipant returns an apperr.Forbidden unless MayJoin.
func AuthorizeParticipant(principal account.Principal, role account.Role) error {
	if !MayJoin(principal, role) {
		return apperr.Forbidden.New("Only the workspace's editors take part in onboarding, and no app does.")
	}
	return nil
}

// NewSessionOwner returns the sessions that principal can access: its own, and onboarding sessions if MayJoin.
func NewSessionOwner(principal account.Principal, membership account.Membership) session.Owner {
	return session.Owner{WorkspaceID: membership.Workspace.ID, Principal: principal.ID(), Editor: MayJoin(principal, membership.Role)}
}

// CheckChatOnboarding returns an error unless a declares chat onboarding.
func CheckChatOnboarding(a agent.Agent, c definition.Config) error {
	if o := GetDeclared(a, c); o == nil || o.Kind != definition.OnboardingChat {
		return apperr.Conflict.New(`This agent has no onboarding conversation: it takes "onboarding": {"kind": "chat"} in a registered agent's agent.json.`)
	}
	return nil
}

// CheckCurrentSession returns an error unless sessionID is the current onboarding session of a.
func (s *Service) CheckCurrentSession(ctx context.Context, a agent.Agent, sessionID string) error {
	bound, err := session.IsAliasBound(ctx, s.DB, GetSessionAddress(a), sessionID)
	if err == nil && !bound {
		return errSuperseded
	}
	return err
}

// SetFromConversation is SetOnboarded from inside an onboarding session, by a route or by the model. Completion requires a
// user's reply to a finished turn, so a reply that is queued behind the first turn does not count yet.
func (s *Service) SetFromConversation(ctx context.Context, a agent.Agent, c definition.Config, sessionID string, onboarded bool) (agent.Agent, error) {
	if err := CheckChatOnboarding(a, c); err != nil {
		return a, err
	}
	err := s.DB.Write(ctx, func(tx *db.Tx) error {
		switch bound, err := session.LockIfAliasBound(ctx, tx, GetSessionAddress(a), sessionID); {
		case err != nil:
			return err
		case !bound && !onboarded && a.OnboardedAt == 0: // a repeat of the call that ended this conversation
			return nil
		case !bound:
			return errSuperseded
		}
		var err error
		if onboarded {
			err = checkUserReplied(ctx, tx, sessionID)
		} else {
			err = session.UnbindAlias(ctx, tx, GetSessionAddress(a))
		}
		if err == nil {
			a, err = s.Agents.SetOnboarded(ctx, tx, a, onboarded)
		}
		return err
	})
	return a, err
}

func checkUserReplied(ctx context.Context, tx *db.Tx, sessionID string) error {
	replied, err := session.HasUserReply(ctx, tx, sessionID)
	if err == nil && !replied {
		return apperr.Conflict.New("Onboarding cannot be completed on the agent's first turn, or before the user has replied.")
	}
	return err
}
