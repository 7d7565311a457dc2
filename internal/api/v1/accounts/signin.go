package accounts

import (
	"context"
	"net/http"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
)

type credentials struct {
	Username string `json:"username" doc:"The user's email."`
	Password string `json:"password"`
}

type signedIn struct {
	UserID int64  `json:"user_id"`
	Token  string `json:"token" doc:"A Bearer credential for both APIs."`
}

type cookieReply[T any] struct {
	Cookie http.Cookie `header:"Set-Cookie"`
	Body   T
}

func (h handler) handleLogin(ctx context.Context, in *struct{ Body credentials }) (*cookieReply[signedIn], error) {
	return h.signIn(ctx, in.Body.Username, in.Body.Password)
}

func (h handler) signIn(ctx context.Context, email, password string) (*cookieReply[signedIn], error) {
	return h.newSignInReply(h.accounts.SignIn(ctx, email, password, httpx.ClientAddress(ctx)))
}

func (h handler) newSignInReply(signIn account.SignIn, err error) (*cookieReply[signedIn], error) {
	return &cookieReply[signedIn]{h.api.NewCookie(signIn), signedIn{UserID: signIn.UserID, Token: signIn.Token}}, err
}

func (h handler) handleLogout(ctx context.Context, _ *struct{}) (*cookieReply[done], error) {
	err := h.accounts.SignOut(ctx, httpx.Token(ctx))
	return &cookieReply[done]{h.api.NewCookie(account.SignIn{}), done{OK: true}}, err
}

type passwordChange struct {
	Current string `json:"currentPassword"`
	New     string `json:"newPassword" doc:"8 to 256 characters."`
}

func (h handler) changePassword(ctx context.Context, in *struct{ Body passwordChange }) (*httpx.Reply[done], error) {
	err := h.accounts.ChangePassword(ctx, httpx.Principal(ctx).User, account.PasswordChange{
		Current: in.Body.Current, New: in.Body.New, CurrentToken: httpx.Token(ctx), Client: httpx.ClientAddress(ctx),
	})
	return newOKReply(err)
}
