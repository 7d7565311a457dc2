// Package turn takes a Request through its stages: Authorizer checks it, Service commits its input, Planner builds its
// model, prompt and tools, and package loop runs the plan.
package turn

import (
	"context"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/chat/loop"
	"roost/internal/chat/onboarding"
	"roost/internal/platform/drive"
	"roost/internal/session"
)

// Request describes one turn. It is plain data, and grants nothing until Authorizer accepts it.
type Request struct {
	Principal account.Principal
	Session   session.Address // includes the agent; Owner is session.Editors for onboarding, and is otherwise set by Service
	Input     session.Input
	Relayed   *Relayed // set if the client supplies the history; see StartRelayed
}

func (r Request) isOnboarding() bool { return r.Session.Owner == session.Editors }

// Service is the only way to start a turn. It is safe for concurrent use.
type Service struct {
	Authorizer  *Authorizer
	Attachments *AttachmentStore
	Planner     *Planner
	Runner      *loop.Runner
	Onboarding  *onboarding.Service
}

// Start authorizes request, commits its input with any uploads, and returns its turn, which runs in the background. A
// rejected request stores nothing.
func (s *Service) Start(ctx context.Context, request Request, uploads drive.Uploads) (*loop.Turn, error) {
	request.Input.SenderID = request.Principal.User.ID
	if !request.isOnboarding() {
		request.Session.Owner = request.Principal.ID()
	} else if request.Input.RequestID != "" && !request.Input.IsServerPrompt { // two editors may choose the same id
		request.Input.RequestID = request.Principal.ID() + "/" + request.Input.RequestID
	}
	grant, err := s.Authorizer.Authorize(ctx, request)
	if err != nil {
		return nil, err
	}
	if uploads != nil {
		if err := s.Attachments.storeUploads(ctx, &request.Session, &request.Input, uploads); err != nil {
			return nil, err
		}
	}
	turn, execution, err := s.Runner.Begin(ctx, request.Session, request.Input)
	if execution != nil {
		go func() {
			execution.Finish(loop.CatchPanic(func() error { return s.executeTurn(turn, execution, request, grant) }))
		}()
	}
	return turn, err
}

// executeTurn waits for the session's earlier turns, and then plans and runs request.
func (s *Service) executeTurn(turn *loop.Turn, execution *loop.Execution, request Request, grant Grant) error {
	ctx := execution.Context()
	conversation, err := execution.LoadConversation()
	if err != nil {
		return err
	}
	// A queue or an upload can take any amount of time.
	if conversation.Queued || len(request.Input.Attachments) > 0 || s.Authorizer.isStale(grant) {
		if grant, err = s.Authorizer.checkAccess(ctx, request); err != nil {
			return err
		}
	}
	// The tools are chosen for grant.Role, so a demotion interrupts the turn.
	checkAccess := s.Authorizer.watchAccess(ctx, request, grant.Role, turn.Stop)
	if !request.isOnboarding() {
		if err := s.Authorizer.openIndex(ctx, &grant.Snapshot); err != nil {
			return err
		}
	}
	plan, err := s.Planner.BuildPlan(ctx, request, grant, conversation)
	if err != nil {
		return err
	}
	plan.CheckAccess = checkAccess
	return execution.Run(plan)
}

// OpenOnboarding returns the id of the onboarding session of a. The call that creates the session starts its first turn,
// and a later call starts that turn again if it failed.
func (s *Service) OpenOnboarding(ctx context.Context, principal account.Principal, a agent.Agent) (sessionID string, err error) {
	startInput, err := s.Onboarding.NextStartInput(ctx, a)
	if err != nil {
		return "", err
	}
	turn, err := s.Start(ctx, Request{Principal: principal, Session: onboarding.GetSessionAddress(a), Input: startInput}, nil)
	if err != nil {
		return "", err
	}
	return turn.SessionID, nil
}
