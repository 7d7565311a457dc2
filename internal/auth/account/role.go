package account

import (
	"slices"

	"roost/internal/platform/apperr"
)

// Role is what a member may do in a workspace.
type Role string

// The roles, in ascending order of permissions.
const (
	Viewer Role = "viewer"
	Editor Role = "editor"
	Owner  Role = "owner"
)

func (r Role) getRank() int { return slices.Index([]Role{Viewer, Editor, Owner}, r) }

// AtLeast reports whether r has all the permissions of minimum. It is false if either role is invalid.
func (r Role) AtLeast(minimum Role) bool {
	return minimum.getRank() >= 0 && r.getRank() >= minimum.getRank()
}

func (r Role) validateRole() error {
	if r.getRank() < 0 {
		return apperr.Invalid.New("Field 'role' must be viewer, editor or owner.")
	}
	return nil
}

// Scope is a part of a workspace that a key may access. It restricts the role of the key's creator, and never extends it.
type Scope string

// The scopes.
const (
	ScopeFilesRead    Scope = "files:read"
	ScopeFilesWrite   Scope = "files:write"
	ScopeMemory       Scope = "memory"
	ScopeSessions     Scope = "sessions"
	ScopeAgents       Scope = "agents"
	ScopeServices     Scope = "services"
	ScopeIntegrations Scope = "integrations"
	ScopeApps         Scope = "apps"
	ScopeShare        Scope = "share"
	ScopePublish      Scope = "publish"
	ScopeMembers      Scope = "members"
)

// ListScopes returns every scope.
func ListScopes() []Scope {
	return []Scope{
		ScopeFilesRead, ScopeFilesWrite, ScopeMemory, ScopeSessions, ScopeAgents, ScopeServices, ScopeIntegrations,
		ScopeApps, ScopeShare, ScopePublish, ScopeMembers,
	}
}
