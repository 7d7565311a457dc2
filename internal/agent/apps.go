package agent

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
	"uuid"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

const (
	maxApps          = 100 // of one agent
	maxAppNameLength = 64
	maxCommandBytes  = 8 << 10
)

// ErrNoApp is also returned for an app in another workspace.
var ErrNoApp = apperr.NotFound.New("App not found.")

// AppSpec declares a web server in an agent's directory.
type AppSpec struct {
	Path           string          `json:"path"` // relative to the agent's directory, so it survives a move
	Slug           string          `json:"slug"`
	Name           string          `json:"name,omitempty"`
	Icon           string          `json:"icon,omitempty"`
	Command        string          `json:"command"`
	InstallCommand string          `json:"installCommand,omitempty"`
	Port           int             `json:"port,omitzero"`
	Scopes         []account.Scope `json:"apiScopes"`
}

// App is a registered app.
type App struct {
	ID, AnchorID string
	AppSpec
	RegisteredBy int64 // the user whose role bounds its credential
	Confined     bool  // it came with a replica, so it can access only its own agent, regardless of scopes
	Restarts     int64 // number of restarts requested
}

// Label returns the display name: Name, or else Slug.
func (a App) Label() string { return cmp.Or(a.Name, a.Slug) }

// AppOutcome is the effect of applying a declaration.
type AppOutcome string

// The outcomes of a declaration.
const (
	AppCreated   AppOutcome = "created"
	AppUpdated   AppOutcome = "updated"
	AppUnchanged AppOutcome = "unchanged"
)

// ReconciledApp is an app after its declaration was applied.
type ReconciledApp struct {
	App
	Outcome AppOutcome
}

const selectApps = `
	SELECT id, anchor_id, path, slug, name, icon, command, install_command, port, scopes, registered_by, confined, restarts
	FROM apps`

func scanApp(row db.Row) (a App, err error) {
	var scopes string
	err = row.Scan(&a.ID, &a.AnchorID, &a.Path, &a.Slug, &a.Name, &a.Icon, &a.Command, &a.InstallCommand, &a.Port, &scopes,
		&a.RegisteredBy, &a.Confined, &a.Restarts)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrNoApp
	}
	a.Scopes = []account.Scope{}
	for scope := range strings.FieldsSeq(scopes) {
		a.Scopes = append(a.Scopes, account.Scope(scope))
	}
	return a, err
}

// ListApps returns an agent's apps, by path.
func (s *Store) ListApps(ctx context.Context, q db.Querier, anchorID string) ([]App, error) {
	apps, err := db.Collect(ctx, q, scanApp, selectApps+` WHERE anchor_id = $1`, anchorID)
	slices.SortFunc(apps, func(a, b App) int { return strings.Compare(a.Path, b.Path) }) // the engines collate differently
	return apps, err
}

// ListWorkspaceApps returns up to limit of a workspace's apps whose slugs come after the given one.
func (s *Store) ListWorkspaceApps(ctx context.Context, ws account.Workspace, after string, limit int) ([]App, error) {
	return db.Collect(ctx, s.DB, scanApp, selectApps+` WHERE workspace_id = $1 AND slug > $2 ORDER BY slug LIMIT $3`,
		ws.ID, after, limit)
}

// GetAppBySlug returns one of a workspace's apps.
func (s *Store) GetAppBySlug(ctx context.Context, ws account.Workspace, slug string) (App, error) {
	return scanApp(s.DB.QueryRow(ctx, selectApps+` WHERE workspace_id = $1 AND slug = $2`, ws.ID, slug))
}

// GetAppByID returns one of a workspace's apps.
func (s *Store) GetAppByID(ctx context.Context, ws account.Workspace, id string) (App, error) {
	return scanApp(s.DB.QueryRow(ctx, selectApps+` WHERE id = $2 AND workspace_id = $1`, ws.ID, id))
}

// ReconcileApps applies specs to the registered agent a, and returns the apps in the same order. An app is identified by
// its path: an existing one keeps its slug and updates its other fields, and a new one whose slug is taken gets a suffix.
// Undeclared apps remain. After an error the caller must not commit.
func (s *Store) ReconcileApps(ctx context.Context, tx *db.Tx, a Agent, specs []AppSpec, registeredBy int64, confined bool,
) ([]ReconciledApp, error) {
	return s.reconcileApps(ctx, tx, a, specs, registeredBy, &confined)
}

// CreateApp declares spec as a new app of a, registered by the user userID. It fails with apperr.Conflict, and changes
// nothing, if a already has an app at spec.Path.
func (s *Store) CreateApp(ctx context.Context, a Agent, spec AppSpec, userID int64) (created ReconciledApp, err error) {
	if a.IsReplica() {
		return created, errMirrored(a.Anchor.Path)
	}
	err = s.DB.Write(ctx, func(tx *db.Tx) error {
		if err := lockWorkspace(ctx, tx, a.Workspace); err != nil {
			return err
		}
		if _, err := getByID(ctx, tx, a.Workspace, a.ID); err != nil { // a may have been unregistered since it was read
			return err
		}
		apps, err := s.reconcileApps(ctx, tx, a, []AppSpec{spec}, userID, nil)
		if err != nil {
			return err
		}
		if created = apps[0]; created.Outcome != AppCreated {
			return apperr.Conflict.New("The app %q already uses %q. Choose another path, or edit that app.",
				created.Slug, path.Join(a.Anchor.Path, created.Path))
		}
		return nil
	})
	return created, err
}

// reconcileApps preserves each app's Confined flag if confined is nil.
func (s *Store) reconcileApps(ctx context.Context, tx *db.Tx, a Agent, specs []AppSpec, registeredBy int64, confined *bool,
) ([]ReconciledApp, error) {
	if err := lockWorkspace(ctx, tx, a.Workspace); err != nil {
		return nil, err
	}
	stored, err := s.ListApps(ctx, tx, a.Anchor.ID)
	if err != nil {
		return nil, err
	}
	reconciled, count := make([]ReconciledApp, 0, len(specs)), len(stored)
	for _, spec := range specs {
		if spec, err = spec.normalizeSpec(); err != nil {
			return nil, err
		} else if slices.ContainsFunc(reconciled, func(d ReconciledApp) bool { return d.Path == spec.Path }) {
			return nil, apperr.Invalid.New("Two apps have the path %q.", path.Join(a.Anchor.Path, spec.Path))
		}
		next := ReconciledApp{App{ID: uuid.New().String(), AnchorID: a.Anchor.ID}, AppCreated}
		if i := slices.IndexFunc(stored, func(old App) bool { return old.Path == spec.Path }); i >= 0 {
			next, spec.Slug = ReconciledApp{stored[i], AppUpdated}, stored[i].Slug
			if reflect.DeepEqual(spec, next.AppSpec) {
				next.Outcome = AppUnchanged
			}
		} else if count++; count > maxApps {
			return nil, apperr.Invalid.New("An agent may have at most %d apps.", maxApps)
		} else if spec.Slug, err = findUnusedAppSlug(ctx, tx, a.Workspace, spec.Slug); err != nil {
			return nil, err
		}
		next.AppSpec, next.RegisteredBy, next.Confined = spec, registeredBy, *cmp.Or(confined, &next.Confined)
		if err := putApp(ctx, tx, a.Workspace, next.App); err != nil {
			return nil, err
		}
		reconciled = append(reconciled, next)
	}
	return reconciled, nil
}

func putApp(ctx context.Context, tx *db.Tx, ws account.Workspace, a App) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO apps (id, workspace_id, anchor_id, path, slug, name, icon, command, install_command, port, scopes,
			registered_by, confined)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
		ON CONFLICT (id) DO UPDATE SET name = $6, icon = $7, command = $8, install_command = $9, port = $10, scopes = $11,
			registered_by = $12, confined = $13`,
		a.ID, ws.ID, a.AnchorID, a.Path, a.Slug, a.Name, a.Icon, a.Command, a.InstallCommand, a.Port,
		strings.Trim(fmt.Sprint(a.Scopes), "[]"), a.RegisteredBy, a.Confined)
	return err
}

func findUnusedAppSlug(ctx context.Context, tx *db.Tx, ws account.Workspace, preferredSlug string) (string, error) {
	for attempt := 1; ; attempt++ {
		slug, taken := account.GenerateSlug(preferredSlug, "app", attempt), false
		err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM apps WHERE workspace_id = $1 AND slug = $2)`, ws.ID, slug).Scan(&taken)
		if err != nil || !taken {
			return slug, err
		}
	}
}

// RemoveApp unregisters app id, which revokes its credentials and so stops its processes. It is idempotent.
func (s *Store) RemoveApp(ctx context.Context, tx *db.Tx, id string) error {
	_, err := tx.Exec(ctx, `DELETE FROM apps WHERE id = $1`, id)
	return err
}

// RestartApp increments the restart counter of app id, which every server that runs the app observes.
func (s *Store) RestartApp(ctx context.Context, id string) error {
	_, err := s.DB.Exec(ctx, `UPDATE apps SET restarts = restarts + 1 WHERE id = $1`, id)
	return err
}

// GetRelativeAppPath converts appPath, relative to the drive root, to a path relative to agentPath.
func GetRelativeAppPath(agentPath, appPath string) (string, error) {
	directory, err := CleanPath(agentPath)
	if err != nil {
		return "", err
	}
	name, err := CleanPath(appPath)
	if err != nil {
		return "", err
	} else if !drive.IsWithin(name, directory) {
		return "", apperr.Invalid.New("The app at %q is outside its agent's folder. Give a path from the drive's root, such as %q.",
			appPath, path.Join(directory, "app"))
	}
	return path.Join(".", strings.TrimPrefix(name, directory)), nil
}

// normalizeSpec validates a and returns its stored form.
func (a AppSpec) normalizeSpec() (_ AppSpec, err error) {
	if a.Path, err = CleanPath(a.Path); err != nil {
		return a, err
	} else if err := checkSlug(a.Slug); err != nil {
		return a, err
	}
	reject := func(format string, args ...any) (AppSpec, error) {
		return a, apperr.Invalid.New("The app %q %s.", a.Slug, fmt.Sprintf(format, args...))
	}
	known := account.ListScopes()
	unknown := slices.IndexFunc(a.Scopes, func(s account.Scope) bool { return !slices.Contains(known, s) })
	switch {
	case drive.IsPrivate(a.Path):
		return reject("cannot live in .git or a credential directory")
	case strings.TrimSpace(a.Command) == "":
		return reject("needs a 'command'")
	case max(len(a.Command), len(a.InstallCommand), len(a.Icon)) > maxCommandBytes:
		return reject("may have at most %d bytes in each of 'command', 'installCommand' and 'icon'", maxCommandBytes)
	case strings.ContainsRune(a.Command+a.InstallCommand+a.Icon, 0):
		return reject("must have no NUL in 'command', 'installCommand' or 'icon'")
	case utf8.RuneCountInString(a.Name) > maxAppNameLength || strings.ContainsFunc(a.Name, unicode.IsControl):
		return reject("may have a 'name' of at most %d characters, with no control character", maxAppNameLength)
	case a.Port < 0 || a.Port > 65535:
		return reject("must have a 'port' from 1 to 65535")
	case unknown >= 0:
		return reject("asks for the unknown scope %.40q. The scopes are %v", a.Scopes[unknown], known)
	}
	a.Scopes = slices.DeleteFunc(known, func(s account.Scope) bool { return !slices.Contains(a.Scopes, s) })
	return a, nil
}

// ListAppDirectories returns the directories, relative to the drive root, of all apps in ws except exceptID.
func (s *Store) ListAppDirectories(ctx context.Context, ws account.Workspace, exceptID string) ([]string, error) {
	return db.Collect(ctx, s.DB, func(row db.Row) (string, error) {
		var agentPath, appPath string
		err := row.Scan(&agentPath, &appPath)
		return path.Join(agentPath, appPath), err
	}, `SELECT n.path, p.path FROM apps p JOIN anchors n ON n.id = p.anchor_id WHERE n.workspace_id = $1 AND p.id <> $2`, ws.ID, exceptID)
}

// TransferApps sets the new owner of a workspace as the registrant of the previous owner's apps, so that they can run.
func TransferApps(ctx context.Context, tx *db.Tx, h account.OwnershipTransfer) error {
	_, err := tx.Exec(ctx, `UPDATE apps SET registered_by = $3 WHERE workspace_id = $1 AND registered_by = $2`,
		h.Workspace.ID, h.From.ID, h.To.ID)
	return err
}
