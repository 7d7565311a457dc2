package server

import "context"

// IssueAppKey returns the credential that the process of app slug would receive, for a test double of that process.
func (s *Server) IssueAppKey(ctx context.Context, workspaceID, slug string) (string, error) {
	ws, err := s.accounts.GetWorkspaceByID(ctx, workspaceID)
	if err != nil {
		return "", err
	}
	app, err := s.agents.GetAppBySlug(ctx, ws, slug)
	if err != nil {
		return "", err
	}
	return s.accounts.IssueAppKey(ctx, app.ID, s.lease.ID, false)
}
