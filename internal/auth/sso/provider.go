package sso

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
)

// discoverProvider fetches the provider's metadata on first use. A failure is not cached.
func (s *Service) discoverProvider(ctx context.Context) (*oidc.Provider, error) {
	if p := s.provider.Load(); p != nil {
		return p, nil
	}
	_, err, _ := s.discovery.Do("", func() (any, error) {
		p, err := oidc.NewProvider(oidc.ClientContext(context.WithoutCancel(ctx), s.httpClient), s.cfg.Issuer)
		if err == nil {
			s.provider.Store(p)
		}
		return nil, err
	})
	if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		return nil, s.reportFailure(ctx, err, "The provider calls itself %.200q, and ROOST_OIDC_ISSUER must be exactly that.", mismatch.Discovered)
	} else if err != nil {
		return nil, s.reportFailure(ctx, err, "The sign-on provider cannot be reached. Try again shortly.")
	}
	return s.provider.Load(), nil
}

// reportFailure logs cause for the operator, and returns an error message for the user.
func (s *Service) reportFailure(ctx context.Context, cause error, format string, args ...any) error {
	s.cfg.Log.WarnContext(ctx, "single sign-on failed", "error", fmt.Sprintf("%.300v", cause))
	return apperr.Upstream.New(format, args...)
}

// newOAuthConfig sets AuthStyle explicitly, since the library's auto-detection would consume the single-use code.
func (s *Service) newOAuthConfig(p *oidc.Provider, callback string) *oauth2.Config {
	var metadata struct {
		Methods []string `json:"token_endpoint_auth_methods_supported"`
	}
	_ = p.Claims(&metadata) // without the list, the default is client_secret_basic
	endpoint := p.Endpoint()
	endpoint.AuthStyle = oauth2.AuthStyleInParams
	if s.cfg.ClientSecret != "" && (len(metadata.Methods) == 0 || slices.Contains(metadata.Methods, "client_secret_basic")) {
		endpoint.AuthStyle = oauth2.AuthStyleInHeader
	}
	return &oauth2.Config{
		ClientID: s.cfg.ClientID, ClientSecret: s.cfg.ClientSecret, Endpoint: endpoint, RedirectURL: callback,
		Scopes: append([]string{oidc.ScopeOpenID, "email", "profile"}, s.cfg.Scopes...),
	}
}

// providerUser holds the provider's claims about the authenticated user.
type providerUser struct {
	account.Identity
	verified     bool
	hostedDomain string
	groups       []string
}

// exchangeCode exchanges an authorization code for the user's verified claims.
func (s *Service) exchangeCode(ctx context.Context, f flow, code string) (providerUser, error) {
	p, err := s.discoverProvider(ctx)
	if err != nil {
		return providerUser{}, err
	}
	ctx = oidc.ClientContext(ctx, s.httpClient)
	tokens, err := s.newOAuthConfig(p, f.Callback).Exchange(ctx, code, oauth2.VerifierOption(f.Verifier))
	if retrieveErr, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // its description may quote the client's secret
		cause := fmt.Errorf("HTTP %d %.40s", retrieveErr.Response.StatusCode, retrieveErr.ErrorCode)
		return providerUser{}, s.reportFailure(ctx, cause, "The provider refused to finish the sign-in (%s). Try again; if it goes on, "+
			"an administrator should check ROOST_OIDC_CLIENT_ID and ROOST_OIDC_CLIENT_SECRET.", cause)
	} else if err != nil {
		return providerUser{}, s.reportFailure(ctx, err, "The sign-on provider stopped answering. Try again shortly.")
	}
	tokenClaims, err := s.verifyIDToken(ctx, p, tokens, f.Nonce)
	if err != nil {
		return providerUser{}, s.reportFailure(ctx, err, "The provider's answer could not be verified. The server's log says why.")
	}
	if distributedClaims, _ := tokenClaims["_claim_names"].(map[string]any); len(s.rules.grants) > 0 && distributedClaims[s.cfg.GroupsClaim] != nil {
		return providerUser{}, apperr.Forbidden.New("The provider left your groups out, as it does when there are too many. " +
			"An administrator must have it send only those that Roost uses.")
	}
	verified := s.cfg.TrustEmail || tokenClaims["email_verified"] == true || tokenClaims["email_verified"] == "true" // some providers send a string
	return providerUser{
		Issuer: s.cfg.Issuer, Subject: tokenClaims.getString("sub"), Email: tokenClaims.getString("email"), Name: tokenClaims.getString("name"),
		verified: verified, hostedDomain: tokenClaims.getString("hd"), groups: tokenClaims.getStrings(s.cfg.GroupsClaim),
	}, nil
}

// verifyIDToken verifies the ID token, and returns its claims. Missing claims are fetched from the UserInfo endpoint, where
// some providers return the email or the groups.
func (s *Service) verifyIDToken(ctx context.Context, p *oidc.Provider, tokens *oauth2.Token, nonce string) (tokenClaims claims, err error) {
	raw, _ := tokens.Extra("id_token").(string)
	token, err := p.Verifier(&oidc.Config{ClientID: s.cfg.ClientID, Now: s.cfg.Now}).Verify(ctx, raw)
	if err != nil {
		return nil, err
	}
	switch err := token.Claims(&tokenClaims); {
	case err != nil:
		return nil, err
	case token.Nonce != nonce:
		return nil, errors.New("the ID token has another sign-in's nonce")
	case token.Subject == "":
		return nil, errors.New("the ID token has no subject")
	case tokenClaims.getString("azp") != s.cfg.ClientID && (tokenClaims["azp"] != nil || len(token.Audience) > 1):
		return nil, errors.New("the ID token was issued to another client")
	}
	if tokenClaims["email_verified"] == nil { // Microsoft Entra ID says instead whether the owner of the email's domain is verified
		tokenClaims["email_verified"] = tokenClaims["xms_edov"]
	}
	hasEmail := tokenClaims["email"] != nil && (s.cfg.TrustEmail || tokenClaims["email_verified"] != nil)
	if hasEmail && (len(s.rules.grants) == 0 || tokenClaims[s.cfg.GroupsClaim] != nil) || p.UserInfoEndpoint() == "" {
		return tokenClaims, nil
	}
	info, err := p.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		return nil, errors.New("the UserInfo endpoint returned no claims") // the library's error quotes the reply, and so perhaps the token
	} else if info.Subject != token.Subject {
		return nil, errors.New("the UserInfo subject differs from the ID token's")
	}
	userInfoClaims := claims{}
	if err := info.Claims(&userInfoClaims); err != nil {
		return nil, err
	}
	// email and email_verified must come from the same source. tokenClaims always has the key email_verified.
	if !hasEmail && userInfoClaims["email"] != nil {
		delete(tokenClaims, "email")
		delete(tokenClaims, "email_verified")
	}
	maps.Copy(userInfoClaims, tokenClaims)
	return userInfoClaims, nil
}

type claims map[string]any

func (c claims) getString(name string) string {
	text, _ := c[name].(string)
	return text
}

// getStrings also accepts a single string, which some providers send for a one-element list.
func (c claims) getStrings(name string) (texts []string) {
	values, ok := c[name].([]any)
	if !ok {
		values = []any{c[name]}
	}
	for _, value := range values {
		if text, ok := value.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}
