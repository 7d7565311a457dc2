package files

import (
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

// Visibility says which paths of a drive a caller may read. The zero value hides credential files.
type Visibility bool

// The visibilities.
const (
	HideCredentials Visibility = false
	ShowCredentials Visibility = true
)

// GetVisibility returns ShowCredentials for a user or key that may write to the drive with role. An app never gets it,
// because every member can use an app.
func GetVisibility(principal account.Principal, role account.Role) Visibility {
	return Visibility(role.AtLeast(account.Editor) && principal.HasScope(account.ScopeFilesWrite) && principal.App == nil)
}

// Hides reports whether the caller may not read the path name.
func (v Visibility) Hides(name string) bool { return v == HideCredentials && drive.IsPrivate(name) }

// Check returns an apperr.Forbidden if v hides name, whether or not it exists.
func (v Visibility) Check(name string) error {
	if v.Hides(name) {
		return apperr.Forbidden.New("%q is a credential file or directory. Reading it needs the role editor and the scope '%s', "+
			"and apps cannot read it.", name, account.ScopeFilesWrite)
	}
	return nil
}
