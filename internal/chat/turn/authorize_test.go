package turn

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/chat/onboarding"
	"roost/internal/llm/usage"
	"roost/internal/platform/apperr"
	"roost/internal/session"
)

const chatOnboardingConfig = `{"onboarding": {"kind": "chat"}}`

func TestAuthorize(t *testing.T) {
	f := newFixture(t)
	sessionKey, memoryKey := f.createKey(t, account.ScopeSessions), f.createKey(t, account.ScopeMemory)
	confinedApp := account.Principal{
		Kind: account.AppPrincipal, User: f.owner.User, Key: sessionKey.Key, App: &account.App{AnchorID: "other", Confined: true},
	}
	for name, test := range map[string]struct {
		principal            account.Principal
		config               string
		addressKind          session.AddressKind
		disabled, onboarding bool
		expectedError        string // a substring; "" for success
	}{
		"viewer":                        {principal: f.viewer},
		"non-member":                    {principal: f.outsider, expectedError: "membership"},
		"principal without a kind":      {principal: account.Principal{User: f.owner.User}, expectedError: "scope 'sessions'"},
		"key principal without a key":   {principal: account.Principal{Kind: account.KeyPrincipal, User: f.owner.User}, expectedError: "scope 'sessions'"},
		"key with the scope":            {principal: sessionKey},
		"key without the scope":         {principal: memoryKey, expectedError: "scope 'sessions'"},
		"confined app, other agent":     {principal: confinedApp, disabled: true, expectedError: "reaches only that agent"},
		"disabled, default session":     {principal: f.owner, disabled: true, expectedError: "disabled"},
		"disabled, new session":         {principal: f.owner, disabled: true, addressKind: session.New, expectedError: "disabled"},
		"disabled, relayed session":     {principal: f.owner, disabled: true, addressKind: session.Threaded, expectedError: "disabled"},
		"disabled, existing session":    {principal: f.owner, disabled: true, addressKind: session.ByID},
		"malformed agent.json":          {principal: f.owner, config: "{", expectedError: "has a problem"},
		"onboarding is required":        {principal: f.owner, config: chatOnboardingConfig, expectedError: "needs onboarding"},
		"interview, owner":              {principal: f.owner, config: chatOnboardingConfig, onboarding: true},
		"interview, viewer":             {principal: f.viewer, config: chatOnboardingConfig, onboarding: true, expectedError: "editors"},
		"interview, none is declared":   {principal: f.owner, onboarding: true, expectedError: "no onboarding conversation"},
		"interview, disabled agent":     {principal: f.owner, config: chatOnboardingConfig, onboarding: true, disabled: true, expectedError: "disabled"},
		"interview, superseded session": {principal: f.owner, config: chatOnboardingConfig, onboarding: true, addressKind: session.ByID, expectedError: "replaced"},
	} {
		t.Run(name, func(t *testing.T) {
			a := f.createAgent(t, test.config)
			if test.disabled {
				a = must(f.agents.Disable(t.Context(), f.workspace, a.Slug, true))
			}
			request := newRequest(test.principal, a, "hello")
			if test.onboarding {
				request.Session = onboarding.GetSessionAddress(a)
			}
			request.Session.Kind = test.addressKind
			_, err := f.Authorizer.Authorize(t.Context(), request)
			if (err == nil) != (test.expectedError == "") || !strings.Contains(fmt.Sprint(err), test.expectedError) {
				t.Errorf("got the error %v, expected %q", err, test.expectedError)
			}
		})
	}
}

func TestUsageLimitsRejectNewInputsButNotRepeats(t *testing.T) {
	for _, expected := range []apperr.Kind{apperr.RateLimited, apperr.OverBudget} {
		t.Run(string(expected), func(t *testing.T) {
			f, ctx := newFixture(t), t.Context()
			if expected == apperr.RateLimited {
				f.Authorizer.Rate = &usage.RateLimiter{PerMinute: 1, Now: func() time.Time { return time.Unix(1, 0) }}
			} else if err := f.Authorizer.Meter.SetBudgetLimit(ctx, usage.Cap{Kind: usage.User, Tokens: new(int64(5))}); err != nil {
				t.Fatal(err)
			}
			request := newRequest(f.viewer, f.createAgent(t, ""), "hello")
			request.Input.RequestID = "first"
			for range 2 {
				if outcome := must(must(f.Start(ctx, request, nil)).Wait(ctx)); outcome.End.Type != session.Complete {
					t.Fatalf("got %+v, expected a complete turn", outcome)
				}
			}
			request.Input.RequestID = "second"
			if _, err := f.Start(ctx, request, nil); apperr.KindOf(err) != expected {
				t.Errorf("got %v, expected %s", err, expected)
			}
		})
	}
}

func TestQueuedTurnIsAuthorizedAgain(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	a := f.createAgent(t, "")
	must(f.Start(ctx, newRequest(f.viewer, a, "block"), nil))
	<-f.model.gate
	queued := must(f.Start(ctx, newRequest(f.viewer, a, "hello"), nil))
	if err := f.agents.GetDirectory(a).WriteFile(definition.ConfigFile, strings.NewReader(chatOnboardingConfig)); err != nil {
		t.Fatal(err)
	}
	<-f.model.gate
	if outcome := must(queued.Wait(ctx)); apperr.KindOf(outcome.Err) != apperr.OnboardingRequired {
		t.Errorf("got %+v, expected %s", outcome, apperr.OnboardingRequired)
	}
}

func TestRevocationBeforeTheCommitFailsTheTurn(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.Authorizer.Rate.Now = func() time.Time { // Authorize calls this after it has read the role
		if err := f.accounts.RemoveMember(ctx, f.workspace, f.viewer.User.ID); err != nil {
			t.Error(err)
		}
		return time.Now()
	}
	turn := must(f.Start(ctx, newRequest(f.viewer, f.createAgent(t, ""), "hello"), nil))
	if outcome := must(turn.Wait(ctx)); apperr.KindOf(outcome.Err) != apperr.Forbidden {
		t.Errorf("got %+v, expected %s", outcome, apperr.Forbidden)
	}
}
