package accounts

import (
	"context"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
)

type setupState struct {
	Needed   bool      `json:"needed"`
	SSO      *signOn   `json:"sso,omitempty" doc:"Absent unless there is an identity provider."`
	SignedIn *identity `json:"signedIn,omitempty" doc:"What whoami would say. Absent unless the caller is signed in."`
}

func (h handler) getSetup(ctx context.Context, _ *struct{}) (*httpx.Reply[setupState], error) {
	currentUser, err := httpx.OptionalUser(ctx)
	if err != nil {
		return nil, err
	}
	if currentUser != nil {
		caller, err := h.loadIdentity(ctx, *currentUser)
		return &httpx.Reply[setupState]{Body: setupState{SSO: h.getSignOnSettings(), SignedIn: &caller}}, err
	}
	needed, err := h.accounts.NeedsSetup(ctx)
	return &httpx.Reply[setupState]{Body: setupState{Needed: needed, SSO: h.getSignOnSettings()}}, err
}

type firstAdmin struct {
	Token    string `json:"token" doc:"From the link that the server printed."`
	Email    string `json:"email"`
	Password string `json:"password,omitempty" doc:"8 to 256 characters. Optional with single sign-on."`
	Name     string `json:"name,omitempty" doc:"A display name."`
}

func (h handler) createFirstAdmin(ctx context.Context, in *struct{ Body firstAdmin }) (*cookieReply[signedIn], error) {
	admin := account.NewUser{Email: in.Body.Email, Password: in.Body.Password, Name: in.Body.Name}
	return h.newSignInReply(h.accounts.Setup(ctx, in.Body.Token, admin))
}

type recovery struct {
	Token    string `json:"token" doc:"From the link that the server printed."`
	Password string `json:"password,omitempty" doc:"The new one. Left out if passwords are turned off."`
}

func (h handler) recoverAdmin(ctx context.Context, in *struct{ Body recovery }) (*cookieReply[signedIn], error) {
	return h.newSignInReply(h.accounts.Recover(ctx, in.Body.Token, in.Body.Password))
}
