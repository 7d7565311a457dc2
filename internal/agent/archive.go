package agent

import (
	"context"
	"database/sql"
	"encoding/json/v2"
	"errors"

	"roost/internal/platform/db"
	"roost/internal/platform/jsonopt"
)

// archiveRegistration copies the name, icon, onboarding state and apps of a to absent_agents, for restoreRegistration.
func (s *Store) archiveRegistration(ctx context.Context, tx *db.Tx, a Agent) error {
	apps, err := s.ListApps(ctx, tx, a.Anchor.ID)
	if err != nil {
		return err
	}
	encodedApps, err := json.Marshal(apps, jsonopt.Stable)
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `
		INSERT INTO absent_agents (anchor_id, name, icon, disabled_at, onboarded_at, apps)
		SELECT anchor_id, name, icon, 0, onboarded_at, $2 FROM agents WHERE id = $1
		ON CONFLICT (anchor_id) DO UPDATE SET name = excluded.name, icon = excluded.icon, disabled_at = 0,
			onboarded_at = excluded.onboarded_at, apps = excluded.apps`, a.ID, string(encodedApps))
	return err
}

// restoreRegistration moves the archived registration at the anchor of the newly inserted agent a, if there is one, onto a.
// It discards the archive if the directory is missing. An app that canDeclareApp rejects is restored unattended, so it
// does not run until an editor takes it over; a nil canDeclareApp accepts every app.
func (s *Store) restoreRegistration(ctx context.Context, tx *db.Tx, a Agent, canDeclareApp func(AppSpec) bool) error {
	var encodedApps string
	err := tx.QueryRow(ctx, `
		DELETE FROM absent_agents WHERE anchor_id = $1 RETURNING COALESCE(name, ''), COALESCE(icon, ''), onboarded_at, apps`,
		a.Anchor.ID).Scan(&a.Name, &a.Icon, &a.OnboardedAt, &encodedApps)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil || !s.GetDirectory(a).Exists() {
		return err
	}
	_, err = tx.Exec(ctx, `UPDATE agents SET name = $2, icon = $3, onboarded_at = $4 WHERE id = $1`, a.ID, a.Name, a.Icon, a.OnboardedAt)
	if err != nil {
		return err
	}
	var apps []App
	if err := json.Unmarshal([]byte(encodedApps), &apps); err != nil {
		return err
	}
	for _, app := range apps {
		if canDeclareApp != nil && !canDeclareApp(app.AppSpec) {
			app.RegisteredBy = 0
		}
		if app.Slug, err = findUnusedAppSlug(ctx, tx, a.Workspace, app.Slug); err != nil {
			return err
		}
		if err := putApp(ctx, tx, a.Workspace, app); err != nil {
			return err
		}
		// Unregistering deleted the app's credential, so a process that is still running must be replaced.
		if _, err := tx.Exec(ctx, `UPDATE apps SET restarts = $2 WHERE id = $1`, app.ID, app.Restarts+1); err != nil {
			return err
		}
	}
	return nil
}

// DeleteArchivedRegistration handles OnRetire. It keeps a new directory from inheriting the name, onboarding state and
// apps of a deleted one at the same path.
func DeleteArchivedRegistration(ctx context.Context, e AnchorEvent) error {
	_, err := e.Tx.Exec(ctx, `DELETE FROM absent_agents WHERE anchor_id = $1`, e.AnchorID)
	return err
}

// archiveMirroredAgent unregisters the agent, if any, at a replica's anchor that the origin no longer declares. It archives
// the settings that differ from previous, so that an origin cannot reset them by re-registering.
func archiveMirroredAgent(ctx context.Context, tx *db.Tx, anchorID string, previous Declaration) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO absent_agents (anchor_id, name, icon, disabled_at, onboarded_at)
		SELECT anchor_id, NULLIF(name, $2), NULLIF(icon, $3), disabled_at, onboarded_at FROM agents WHERE anchor_id = $1`,
		anchorID, previous.Name, previous.Icon)
	if err == nil {
		_, err = tx.Exec(ctx, `DELETE FROM agents WHERE anchor_id = $1`, anchorID)
	}
	return err
}
