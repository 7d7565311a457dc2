package server

import (
	"roost/internal/agent"
	"roost/internal/lifecycle/marketplace"
	"roost/internal/lifecycle/share"
)

// Marketplace configures publishing, sharing and the agents that onboarding installs.
type Marketplace struct {
	DisablePublishing bool     `env:"ROOST_DISABLE_PUBLISHING" help:"Reject new listings."`
	CampaignAgents    []string `env:"ROOST_CAMPAIGN_AGENTS" placeholder:"NAME" help:"Official agents or listing ids that every workspace's onboarding installs."`
	MaxPendingShares  int      `env:"ROOST_MAX_PENDING_SHARES" default:"50" help:"Pending shares from one user to one email address."`
}

// openSharing builds the marketplace and the shares, and subscribes them to the events that end an offer.
func (s *Server) openSharing() {
	c := s.settings.Market
	s.market = marketplace.New(marketplace.Config{
		DB: s.db, Agents: s.agents, Replicas: s.replicas, Loader: s.loader, Validator: s.validator, Models: s.models, Sandbox: s.sandbox,
		Embedder: s.embedder, LeaseOwner: s.lease.ID, Log: s.Log, Now: s.Now,
		DisablePublishing: c.DisablePublishing, CampaignAgents: c.CampaignAgents,
	})
	s.shares = &share.Service{DB: s.db, Accounts: s.accounts, Replicas: s.replicas, Now: s.Now, MaxPending: c.MaxPendingShares}
	// Replicas are retired after the offers, which covers a replica installed concurrently with the end of its offer.
	s.agents.OnRetire.Subscribe(s.market.Retire, share.Retire, s.replicas.Retire, agent.DeleteArchivedRegistration)
	s.agents.OnReplace.Subscribe(s.market.Suspend, share.Suspend)
	s.accounts.OnRemoveMember.Subscribe(s.shares.RevokeForMember, s.market.RevokeForMember)
}
