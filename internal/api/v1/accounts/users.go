package accounts

import (
	"context"
	"strconv"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
)

type user struct {
	ID    int64  `json:"id"`
	Email string `json:"email"`
	Name  string `json:"name" doc:"Empty if none was given."`
	Admin bool   `json:"admin"`
}

type profile struct {
	ID            int64  `json:"id"`
	Email         string `json:"email"`
	Name          string `json:"name" doc:"Empty if none was given."`
	Admin         bool   `json:"admin"`
	HasPassword   bool   `json:"hasPassword"`
	Linked        bool   `json:"linked" doc:"To an identity at the single sign-on provider."`
	DeactivatedAt int64  `json:"deactivatedAt,omitempty"`
}

func toProfile(p account.Profile) profile {
	return profile{p.ID, p.Email, p.Name, p.Admin, p.HasPassword, p.Linked, p.DeactivatedAt}
}

func (h handler) getProfile(ctx context.Context, _ *struct{}) (*httpx.Reply[profile], error) {
	p, err := h.accounts.GetProfile(ctx, httpx.Principal(ctx).User.ID)
	return &httpx.Reply[profile]{Body: toProfile(p)}, err
}

type identity struct {
	User       user         `json:"user"`
	Workspaces []membership `json:"workspaces"`
}

func (h handler) getIdentity(ctx context.Context, _ *struct{}) (*httpx.Reply[identity], error) {
	caller, err := h.loadIdentity(ctx, httpx.Principal(ctx).User)
	return &httpx.Reply[identity]{Body: caller}, err
}

func (h handler) loadIdentity(ctx context.Context, u account.User) (identity, error) {
	caller := identity{User: user(u)}
	memberships, err := h.accounts.ListMemberships(ctx, caller.User.ID)
	for _, m := range memberships {
		caller.Workspaces = append(caller.Workspaces, toMembership(m))
	}
	return caller, err
}

type newUser struct {
	Email    string `json:"email"`
	Password string `json:"password,omitempty" doc:"8 to 256 characters. Optional with single sign-on."`
	Name     string `json:"name,omitempty" doc:"A display name."`
	Admin    bool   `json:"admin,omitempty"`
}

type oneUser struct {
	User user `json:"user"`
}

func (h handler) createUser(ctx context.Context, in *struct{ Body newUser }) (*httpx.Reply[oneUser], error) {
	created, err := h.accounts.CreateUser(ctx, account.NewUser(in.Body))
	return &httpx.Reply[oneUser]{Body: oneUser{user(created.User)}}, err
}

func (h handler) setName(ctx context.Context, in *struct{ Body newName }) (*httpx.Reply[oneUser], error) {
	updated, err := h.accounts.SetName(ctx, httpx.Principal(ctx).User, in.Body.Name)
	return &httpx.Reply[oneUser]{Body: oneUser{user(updated)}}, err
}

func (h handler) listUsers(ctx context.Context, in *httpx.Paging) (*httpx.Reply[httpx.Page[profile]], error) {
	after, err := in.ParseIntCursor()
	if err != nil {
		return nil, err
	}
	users, err := h.accounts.ListProfiles(ctx, after, in.Limit+1)
	return httpx.NewPageReply(*in, users, toProfile, func(p account.Profile) string { return strconv.FormatInt(p.ID, 10) }), err
}

type passwordReset struct {
	UserID int64 `path:"id"`
	Body   struct {
		Password string `json:"password" doc:"8 to 256 characters."`
	}
}

func (h handler) resetPassword(ctx context.Context, in *passwordReset) (*httpx.Reply[done], error) {
	return newOKReply(h.accounts.ResetPassword(ctx, in.UserID, in.Body.Password))
}
