package agent

import (
	"context"
	"errors"
	"uuid"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

// Registration is a request to register a directory as an agent.
type Registration struct {
	Path, Slug string
	Display

	CreateOnly    bool               // fail with apperr.PreconditionFailed if Path is already an agent
	CanDeclareApp func(AppSpec) bool // see restoreRegistration
}

// RegistrationResult is the outcome of a registration.
type RegistrationResult struct {
	Agent   Agent
	Created bool
	Apps    []ReconciledApp
}

// Register registers r.Path as an agent, creating the directory if it is missing. An existing agent keeps its slug and
// updates its other fields; a former one regains its anchor and archived registration. An error changes nothing.
func (s *Store) Register(ctx context.Context, ws account.Workspace, r Registration) (a Agent, created bool, err error) {
	result, err := s.RegisterWithApps(ctx, ws, r, nil, 0)
	return result.Agent, result.Created, err
}

// RegisterWithApps runs Register and ReconcileApps atomically. A confined app stays confined.
func (s *Store) RegisterWithApps(ctx context.Context, ws account.Workspace, r Registration, apps []AppSpec, registeredBy int64,
) (result RegistrationResult, err error) {
	if r.Path, err = CleanPath(r.Path); err != nil {
		return result, err
	} else if r.Path == rootPath {
		return result, apperr.Invalid.New("The drive's root is the default agent already. Register a folder inside it.")
	} else if drive.IsPrivate(r.Path) {
		return result, apperr.Invalid.New("An agent cannot live in .git or a credential directory, which models never see.")
	}
	if err := checkSlug(r.Slug); err != nil {
		return result, err
	}
	driveRoot := s.Volume.Drive(ws.Slug)
	if err := checkDirectoryPath(driveRoot, r.Path); err != nil {
		return result, err
	}
	directory := driveRoot.Sub(r.Path)
	if r.Display, err = r.normalizeDisplay(directory); err != nil {
		return result, err
	}
	err = s.DB.Write(ctx, func(tx *db.Tx) error {
		a, created, err := s.upsertAgent(ctx, tx, ws, r)
		if err != nil {
			return err
		}
		if a.Anchor.Drafted && (created || !directory.Exists()) {
			// This may no longer be the directory that Roost created, so deleting the bot must not delete it.
			a.Anchor.Drafted = false
			if _, err := tx.Exec(ctx, `UPDATE anchors SET drafted = FALSE WHERE id = $1`, a.Anchor.ID); err != nil {
				return err
			}
		}
		result = RegistrationResult{Agent: a, Created: created}
		if result.Apps, err = s.reconcileApps(ctx, tx, a, apps, registeredBy, nil); err != nil {
			return err
		}
		return directory.EnsureExists()
	})
	if db.IsUniqueViolation(err) { // only the last step of a save takes a slug without the lock
		err = errSlugTaken(r.Slug)
	}
	return result, err
}

func (s *Store) upsertAgent(ctx context.Context, tx *db.Tx, ws account.Workspace, r Registration) (Agent, bool, error) {
	if err := lockPaths(ctx, tx, ws, r.Path); err != nil {
		return Agent{}, false, err
	}
	if mount, err := s.FindMount(ctx, tx, ws, r.Path); mount != "" {
		return Agent{}, false, errMirrored(r.Path)
	} else if err != nil {
		return Agent{}, false, err
	}
	a, err := scanAgent(ws)(tx.QueryRow(ctx, selectByAnchor+` AND a.path = $2`, ws.ID, r.Path))
	created := errors.Is(err, ErrNotFound)
	if err != nil && !created {
		return Agent{}, false, err
	}
	if r.CreateOnly && !created {
		return Agent{}, false, apperr.PreconditionFailed.New("%q is already registered as the agent %q.", r.Path, a.Label())
	}
	if taken, err := s.IsSlugTaken(ctx, tx, ws, r.Slug); err != nil {
		return Agent{}, false, err
	} else if taken && a.Slug != r.Slug {
		return Agent{}, false, errSlugTaken(r.Slug)
	}
	if created {
		if a, err = s.createAgent(ctx, tx, ws, r); err != nil {
			return Agent{}, false, err
		}
	}
	a, err = s.updateDisplay(ctx, tx, a, r.Display)
	return a, created, err
}

func errSlugTaken(slug string) error {
	return apperr.Conflict.New("The slug %q belongs to an agent at another path.", slug)
}

func (s *Store) createAgent(ctx context.Context, tx *db.Tx, ws account.Workspace, r Registration) (Agent, error) {
	if err := s.CheckAgentLimit(ctx, tx, ws); err != nil {
		return Agent{}, err
	}
	now := s.Now().UnixMilli()
	a := Agent{ID: uuid.New().String(), Workspace: ws, Slug: r.Slug, CreatedAt: now, UpdatedAt: now}
	if r.Name != nil {
		a.Name = *r.Name
	}
	if r.Icon != nil {
		a.Icon = *r.Icon
	}
	err := tx.QueryRow(ctx, `
		INSERT INTO anchors (id, workspace_id, path, created_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (workspace_id, path) DO UPDATE SET created_at = anchors.created_at RETURNING id, path, drafted`,
		uuid.New().String(), ws.ID, r.Path, now).Scan(&a.Anchor.ID, &a.Anchor.Path, &a.Anchor.Drafted)
	if err != nil {
		return Agent{}, err
	}
	if err := s.Insert(ctx, tx, a); err != nil {
		return Agent{}, err
	}
	return a, s.restoreRegistration(ctx, tx, a, r.CanDeclareApp)
}

// updateDisplay applies the validated d. If nothing changes, updated_at does not either.
func (s *Store) updateDisplay(ctx context.Context, tx *db.Tx, a Agent, d Display) (Agent, error) {
	_, err := tx.Exec(ctx, `
		UPDATE agents SET name = COALESCE($2, name), icon = COALESCE($3, icon), updated_at = $4
		WHERE id = $1 AND (name <> $2 OR icon <> $3)`, a.ID, d.Name, d.Icon, s.Now().UnixMilli())
	if err != nil {
		return Agent{}, err
	}
	return getByID(ctx, tx, a.Workspace, a.ID)
}

// Update changes a registered agent's name and icon.
func (s *Store) Update(ctx context.Context, ws account.Workspace, slug string, d Display) (Agent, error) {
	a, err := s.getNonRootAgent(ctx, ws, slug, "given an icon")
	if err != nil {
		return Agent{}, err
	}
	if d, err = d.normalizeDisplay(s.GetDirectory(a)); err != nil {
		return Agent{}, err
	}
	err = s.DB.Write(ctx, func(tx *db.Tx) error {
		a, err = s.updateDisplay(ctx, tx, a, d)
		return err
	})
	return a, err
}

// Disable sets whether a registered agent rejects new sessions. It is idempotent.
func (s *Store) Disable(ctx context.Context, ws account.Workspace, slug string, disabled bool) (Agent, error) {
	a, err := s.getNonRootAgent(ctx, ws, slug, "disabled")
	if err != nil {
		return Agent{}, err
	}
	err = s.DB.Write(ctx, func(tx *db.Tx) error {
		if err := s.SetDisabled(ctx, tx, a, disabled); err != nil {
			return err
		}
		a, err = getByID(ctx, tx, ws, a.ID)
		return err
	})
	return a, err
}

// Delete unregisters the agent with slug. It is idempotent: a missing agent is not an error.
func (s *Store) Delete(ctx context.Context, ws account.Workspace, slug string) error {
	a, err := s.getNonRootAgent(ctx, ws, slug, "deleted")
	if err == nil {
		err = s.DB.Write(ctx, func(tx *db.Tx) error { return s.Unregister(ctx, tx, a) })
	}
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// getNonRootAgent is GetBySlug for an action that the default agent does not support.
func (s *Store) getNonRootAgent(ctx context.Context, ws account.Workspace, slug, action string) (Agent, error) {
	if slug == account.RootSlug {
		return Agent{}, apperr.Invalid.New("The default agent cannot be %s.", action)
	}
	return s.GetBySlug(ctx, ws, slug)
}

// SetOnboarded sets or clears a registered agent's onboarded state. It is idempotent, timestamps included.
func (s *Store) SetOnboarded(ctx context.Context, tx *db.Tx, a Agent, onboarded bool) (Agent, error) {
	now, onboardedAt, action := s.Now().UnixMilli(), int64(0), audit.OnboardingCleared
	if onboarded {
		onboardedAt, action = now, audit.OnboardingCompleted
	}
	n, err := tx.Exec(ctx, `UPDATE agents SET onboarded_at = $2, updated_at = $3 WHERE id = $1 AND (onboarded_at = 0) = $4`,
		a.ID, onboardedAt, now, onboarded)
	change := audit.Change{Action: action, WorkspaceID: a.Workspace.ID, Target: audit.Target{ID: a.ID, Name: a.Slug}}
	if err := audit.RecordIf(ctx, tx, change, n, err); err != nil {
		return Agent{}, err
	}
	return getByID(ctx, tx, a.Workspace, a.ID)
}
