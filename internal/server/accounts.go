package server

import (
	"context"

	"roost/internal/agent"
	"roost/internal/api/v1/accounts"
	"roost/internal/auth/account"
	"roost/internal/auth/sso"
	"roost/internal/platform/db"
	"roost/internal/session"
	"roost/internal/workspace/replica"
)

// SignOn has the fields of sso.Settings.
type SignOn struct {
	Issuer       string `name:"oidc-issuer" env:"ROOST_OIDC_ISSUER" placeholder:"URL" help:"An OpenID Connect provider to sign in with."`
	ClientID     string `name:"oidc-client-id" env:"ROOST_OIDC_CLIENT_ID" help:"Roost's client id at the provider."`
	ClientSecret string `name:"oidc-client-secret" env:"ROOST_OIDC_CLIENT_SECRET" help:"The client secret. Omit it for a public client."`

	Label       string   `name:"oidc-label" env:"ROOST_OIDC_LABEL" help:"The provider's name on the sign-in screen."`
	Scopes      []string `name:"oidc-scopes" env:"ROOST_OIDC_SCOPES" help:"Scopes beyond openid, email and profile."`
	Domains     []string `name:"oidc-domains" env:"ROOST_OIDC_DOMAINS" help:"The only email domains that may sign in."`
	SignUp      string   `name:"oidc-sign-up" env:"ROOST_OIDC_SIGN_UP" default:"invited" help:"Sign-up policy: invited, groups or domains."`
	Groups      []string `name:"oidc-groups" env:"ROOST_OIDC_GROUPS" placeholder:"GROUP=WORKSPACE:ROLE" help:"Mappings from groups to workspace roles."`
	GroupsClaim string   `name:"oidc-groups-claim" env:"ROOST_OIDC_GROUPS_CLAIM" default:"groups" help:"The claim that lists a user's groups."`
	TrustEmail  bool     `name:"oidc-trust-email" env:"ROOST_OIDC_TRUST_EMAIL" help:"Accept the provider's email addresses without email_verified."`
	NoPasswords bool     `env:"ROOST_NO_PASSWORDS" help:"Disable password sign-in."`
}

func (s *Server) registerAccountRoutes(ctx context.Context) (err error) {
	c := accounts.Config{
		InterruptTurns: s.runner.InterruptSender,
		TransferSteps:  []account.TransferStep{agent.TransferApps, replica.TransferAcknowledgements, s.drafts.ExpireOnTransfer, keepOnboardingPrivate},
	}
	if signOn := sso.Settings(s.settings.SignOn); signOn.Issuer != "" {
		c.SSO, err = sso.New(sso.Config{Settings: signOn, Accounts: s.accounts, Vault: s.vault, Log: s.Log, Now: s.Now})
		if err != nil {
			return err
		}
	}
	accounts.Register(s.API, s.accounts, c)
	if s.settings.Recover != "" {
		s.RecoveryToken, err = s.accounts.IssueRecoveryToken(ctx, s.settings.Recover)
	}
	return err
}

// keepOnboardingPrivate hides the previous owner's onboarding sessions in a personal workspace from the new owner.
func keepOnboardingPrivate(ctx context.Context, tx *db.Tx, transfer account.OwnershipTransfer) error {
	if !transfer.Workspace.Personal {
		return nil
	}
	return session.TransferOnboardingSessions(ctx, tx, session.Owner{WorkspaceID: transfer.Workspace.ID, Principal: account.Principal{Kind: account.UserPrincipal, User: transfer.From}.ID()})
}
