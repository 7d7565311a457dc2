package turn

import (
	"context"
	"errors"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/chat/onboarding"
	"roost/internal/llm"
	"roost/internal/llm/usage"
	"roost/internal/platform/apperr"
	"roost/internal/session"
	"roost/internal/workspace/loader"
)

// Authorizer decides whether a Request may run. It is the only place that does.
type Authorizer struct {
	Accounts   *account.Service
	Loader     *loader.Loader
	Onboarding *onboarding.Service
	Sessions   *session.Store
	Models     *llm.Providers
	Meter      *usage.Meter
	Rate       *usage.RateLimiter
}

// Grant is the result of authorization: the sender's role, and the agent definition that was checked.
type Grant struct {
	Role     account.Role
	Snapshot loader.Snapshot

	accessVersion int64 // from before Role was read
}

// Authorize checks, in this order: the credential's scope, app confinement, whether the agent is disabled, the sender's
// membership and role, the agent's definition, onboarding, the rate limit and the budget.
func (z *Authorizer) Authorize(ctx context.Context, request Request) (Grant, error) {
	grant, err := z.checkAccess(ctx, request)
	if err != nil {
		return grant, err
	}
	err = z.checkUsageLimits(ctx, request.Principal, grant.Snapshot)
	if err != nil && isRepeat(ctx, z.Sessions, request.Session, request.Input.RequestID) { // a repeat calls no model
		return grant, nil
	}
	return grant, err
}

// checkAccess is Authorize without the usage limits, for a turn that has already been counted against the rate limit.
// usage.Meter checks the budget again before each model call.
func (z *Authorizer) checkAccess(ctx context.Context, request Request) (grant Grant, err error) {
	principal, a := request.Principal, request.Session.Agent
	if !principal.HasScope(account.ScopeSessions) {
		return grant, apperr.Forbidden.New("This key lacks the scope '%s'.", account.ScopeSessions)
	}
	if err = CheckAvailable(principal, a); errors.Is(err, agent.ErrDisabled) {
		err = z.checkContinuesSession(ctx, request)
	}
	if err != nil {
		return grant, err
	}
	grant.accessVersion = z.Accounts.GetAccessVersion()
	if grant.Role, err = z.checkRole(ctx, request, account.Viewer); err != nil {
		return grant, err
	}
	if request.isOnboarding() {
		grant.Snapshot, err = z.authorizeInterview(ctx, request, grant.Role)
	} else {
		grant.Snapshot, err = z.LoadOnboarded(ctx, a)
	}
	return grant, err
}

// isStale reports whether any user's access may have been revoked since grant was issued. It does no I/O.
func (z *Authorizer) isStale(grant Grant) bool {
	return grant.accessVersion != z.Accounts.GetAccessVersion()
}

// CheckAvailable returns account.ErrConfined or agent.ErrDisabled if principal cannot start a session with a for that
// reason. It does no I/O, so lists of agents filter with it.
func CheckAvailable(principal account.Principal, a agent.Agent) error {
	if app := principal.App; app != nil && app.Confined && app.AnchorID != a.Anchor.ID {
		return account.ErrConfined
	} else if a.DisabledAt != 0 {
		return agent.ErrDisabled
	}
	return nil
}

// checkContinuesSession returns agent.ErrDisabled unless request is one that a disabled agent accepts: it names a session
// by id, or the agent's existing onboarding session.
func (z *Authorizer) checkContinuesSession(ctx context.Context, request Request) error {
	if request.Session.Kind == session.ByID {
		return nil
	}
	if request.isOnboarding() {
		if _, err := z.Sessions.Find(ctx, request.Session); !errors.Is(err, session.ErrNotFound) {
			return err
		}
	}
	return agent.ErrDisabled
}

// checkRole returns the sender's current role, with one indexed read, or an apperr.Forbidden if it is below minRole.
func (z *Authorizer) checkRole(ctx context.Context, request Request, minRole account.Role) (account.Role, error) {
	membership, err := z.Accounts.GetMembership(ctx, request.Principal, request.Session.Agent.Workspace.Slug)
	if account.IsAccessDenied(err) || (err == nil && !membership.Role.AtLeast(minRole)) {
		return "", apperr.Forbidden.New("The sender's credential, membership or role was revoked after this message was sent.")
	}
	return membership.Role, err
}

// watchAccess calls interrupt if the sender's role falls below minRole before ctx ends. It returns the check that it uses.
func (z *Authorizer) watchAccess(ctx context.Context, request Request, minRole account.Role, interrupt func()) func(context.Context) error {
	check := func(ctx context.Context) error {
		_, err := z.checkRole(ctx, request, minRole)
		return err
	}
	context.AfterFunc(ctx, z.Accounts.WatchAccess(request.Principal, func() error { return check(ctx) }, func(error) { interrupt() }))
	return check
}

// LoadOnboarded loads a, and fails while it requires onboarding. Every ordinary turn and every search loads it this way.
func (z *Authorizer) LoadOnboarded(ctx context.Context, a agent.Agent) (loader.Snapshot, error) {
	snapshot, err := z.Loader.LoadSnapshot(ctx, a)
	if err != nil {
		return snapshot, err
	}
	return snapshot, z.Onboarding.CheckOnboarded(ctx, snapshot.Agent, snapshot.Config)
}

// openIndex sets snapshot.Index. If a replica has been updated since, it replaces snapshot and checks onboarding again.
func (z *Authorizer) openIndex(ctx context.Context, snapshot *loader.Snapshot) (err error) {
	for {
		if err = z.Loader.OpenIndex(ctx, snapshot); !errors.Is(err, loader.ErrStaleSnapshot) {
			return err
		}
		if *snapshot, err = z.LoadOnboarded(ctx, snapshot.Agent); err != nil {
			return err
		}
	}
}

// authorizeInterview loads the agent of request, if the sender may write to its onboarding session.
func (z *Authorizer) authorizeInterview(ctx context.Context, request Request, role account.Role) (snapshot loader.Snapshot, err error) {
	if err := onboarding.AuthorizeParticipant(request.Principal, role); err != nil {
		return snapshot, err
	}
	if snapshot, err = z.Loader.LoadSnapshot(ctx, request.Session.Agent); err != nil {
		return snapshot, err
	}
	for _, diagnostic := range snapshot.Diagnostics {
		if diagnostic.File == definition.InterviewFile {
			return snapshot, loader.NewMalformedError(&diagnostic)
		}
	}
	if err = onboarding.CheckChatOnboarding(snapshot.Agent, snapshot.Config); err == nil && request.Session.Kind == session.ByID {
		err = z.Onboarding.CheckCurrentSession(ctx, snapshot.Agent, request.Session.Name)
	}
	return snapshot, err
}

// checkUsageLimits counts a turn against the rate limit of principal, and checks the budget for its first model call, so
// that the API can still reply with a status code.
func (z *Authorizer) checkUsageLimits(ctx context.Context, principal account.Principal, snapshot loader.Snapshot) error {
	err := z.Rate.Take(principal.ID())
	if usageScope := NewUsageScope(principal.User.ID, snapshot.Agent, usage.Chat); err == nil && z.Meter.HasBudgetLimit(usageScope) {
		if choice, resolveErr := z.Models.Resolve(ctx, snapshot.Config.Model); resolveErr == nil { // else planning reports it
			err = z.Meter.Check(ctx, usageScope, choice)
		}
	}
	return err
}

// isRepeat reports whether the session at address already has an input with requestID.
func isRepeat(ctx context.Context, sessions *session.Store, address session.Address, requestID string) bool {
	if requestID == "" {
		return false
	}
	sessionID, err := sessions.Find(ctx, address)
	if err != nil {
		return false
	}
	seq, err := sessions.FindInputSeq(ctx, sessionID, requestID)
	return err == nil && seq > 0
}
