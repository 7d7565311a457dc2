package marketplace

import (
	"context"
	"path"
	"slices"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/db"
	"roost/internal/workspace/replica"
)

// installDir is the default parent directory of an installed listing.
const installDir = "agents"

// InstallRequest holds the parameters of Install.
type InstallRequest struct {
	ListingID string
	Name      string  // overrides the agent's name; it must be a valid short name, or empty
	Path      *string // nil selects a directory in installDir that is named after the agent
	IsClone   bool
}

// Install atomically installs a listing in ws.
func (s *Service) Install(ctx context.Context, ws account.Workspace, userID int64, request InstallRequest) (replica.Replica, error) {
	l, err := s.getInstallable(ctx, s.DB, request.ListingID)
	if err != nil {
		return replica.Replica{}, err
	}
	if request.Path == nil {
		request.Path = new(path.Join(installDir, account.GenerateSlug(request.Name, account.GenerateSlug(l.AgentSlug, "agent", 1), 1)))
	}
	r, err := s.Replicas.Install(ctx, replica.InstallRequest{
		Origin: l.origin, ListingID: l.ID, Workspace: ws, Path: *request.Path, UserID: userID, IsClone: request.IsClone,
		BeforeCommit: func(tx *db.Tx, r replica.Replica) error {
			ctx := context.WithoutCancel(ctx)
			if _, err := s.getInstallable(ctx, tx, l.ID); err != nil || request.Name == "" {
				return err
			}
			return s.Agents.Touch(ctx, tx, agent.Agent{ID: r.AgentID, Workspace: ws}, &request.Name)
		},
	})
	if request.Name != "" {
		r.AgentName = request.Name
	}
	return r, err
}

// ListSubscriptions returns the subscriptions and clones of ws, oldest first.
func (s *Service) ListSubscriptions(ctx context.Context, ws account.Workspace) ([]replica.Replica, error) {
	replicas, err := s.Replicas.List(ctx, ws)
	return slices.DeleteFunc(replicas, func(r replica.Replica) bool { return r.ListingID == "" }), err
}

// requireSubscription returns replica.ErrNotFound if replica id was installed from a share.
func (s *Service) requireSubscription(ctx context.Context, ws account.Workspace, id string) error {
	r, err := s.Replicas.Get(ctx, ws, id)
	if err == nil && r.ListingID == "" {
		return replica.ErrNotFound
	}
	return err
}

// Acknowledge is replica.Service.Acknowledge for a subscription.
func (s *Service) Acknowledge(ctx context.Context, ws account.Workspace, id string, userID int64, ifMatch string) (replica.Replica, error) {
	if err := s.requireSubscription(ctx, ws, id); err != nil {
		return replica.Replica{}, err
	}
	return s.Replicas.Acknowledge(ctx, ws, id, userID, ifMatch)
}

// Detach converts a subscription to an ordinary directory. It is idempotent.
func (s *Service) Detach(ctx context.Context, ws account.Workspace, id string) error {
	if err := s.requireSubscription(ctx, ws, id); err != nil {
		return err
	}
	_, err := s.Replicas.Detach(ctx, ws, id, nil)
	return err
}
