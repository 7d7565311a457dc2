package marketplace

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"strings"
	"uuid"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
	"roost/internal/workspace/replica"
)

// Listing is a published agent.
type Listing struct {
	ID, Title, Summary         string
	AgentName, AgentSlug, Icon string // AgentSlug is empty while its directory is not an agent
	Official                   bool
	Publisher                  account.Workspace // zero if it is official
	Removed, Quarantined       bool
	Suspended                  bool // its directory disappeared or was replaced on disk, and no editor has resumed it

	origin    replica.Origin
	revision  int64 // the newest revision number of its directory
	directory fs.FS
	config    definition.Config // empty until it is read, unless the listing is official
	isBroken  bool
}

// Tags returns the tags in the agent's agent.json.
func (l Listing) Tags() []string { return l.config.Tags }

// checkInstallable returns an error unless l accepts new installs.
func (l Listing) checkInstallable() error {
	switch {
	case l.Removed:
		return errRemoved
	case l.Quarantined:
		return errQuarantined
	case l.Suspended:
		return errSuspended
	case !l.isAgent():
		return errNoAgent
	}
	return nil
}

// isAgent reports whether the listing's directory is still registered. Otherwise it is not readable through the listing.
func (l Listing) isAgent() bool { return l.AgentSlug != "" }

const selectListings = `
	SELECT l.id, l.title, l.summary, l.origin, l.removed, l.suspended, q.origin IS NOT NULL, w.id, w.slug, w.name,
		COALESCE(a.path, ''), COALESCE(g.slug, ''), COALESCE(g.name, ''), COALESCE(g.icon, ''),
		COALESCE((SELECT MAX(number) FROM revisions WHERE anchor_id = l.origin), 0)
	FROM listings l JOIN workspaces w ON w.id = l.workspace_id LEFT JOIN quarantines q ON q.origin = l.origin
	LEFT JOIN anchors a ON a.id = l.origin LEFT JOIN agents g ON g.anchor_id = a.id`

func (s *Service) scanListing(row db.Row) (l Listing, err error) {
	var a agent.Agent
	err = row.Scan(&l.ID, &l.Title, &l.Summary, &l.origin, &l.Removed, &l.Suspended, &l.Quarantined,
		&a.Workspace.ID, &a.Workspace.Slug, &a.Workspace.Name, &a.Anchor.Path, &a.Slug, &a.Name, &a.Icon, &l.revision)
	if errors.Is(err, sql.ErrNoRows) {
		return l, errNoListing
	}
	l.Publisher, l.AgentName, l.isBroken = a.Workspace, l.Title, a.Slug == "" || l.Suspended
	l.AgentSlug = a.Slug
	if !l.isBroken {
		l.AgentName, l.Icon, l.directory = a.Label(), a.Icon, s.Loader.GetFS(a)
	}
	return l, err
}

// getListing returns listing id, in any state.
func (s *Service) getListing(ctx context.Context, q db.Querier, id string) (Listing, error) {
	o, found := findOfficialByID(id)
	if !found {
		return s.scanListing(q.QueryRow(ctx, selectListings+` WHERE l.id = $1`, id))
	}
	err := q.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM quarantines WHERE origin = $1)`, string(o.origin)).Scan(&o.Quarantined)
	return o.Listing, err
}

// getInstallable returns listing id if it accepts new installs.
func (s *Service) getInstallable(ctx context.Context, q db.Querier, id string) (Listing, error) {
	l, err := s.getListing(ctx, q, id)
	return l, cmp.Or(err, l.checkInstallable())
}

// Publish lists one of a workspace's agents. The title defaults to its name, and the summary to its description.
func (s *Service) Publish(ctx context.Context, ws account.Workspace, slug, title, summary string) (Entry, error) {
	if s.DisablePublishing {
		return Entry{}, errPublishingDisabled
	}
	a, err := s.Agents.GetBySlug(ctx, ws, slug)
	if err != nil {
		return Entry{}, err
	} else if a.IsRoot() {
		return Entry{}, apperr.Invalid.New("The default agent cannot be listed, since its folder is the whole drive.")
	}
	origin, err := s.Replicas.EnsureOrigin(ctx, ws, a.Anchor.Path)
	if err != nil {
		return Entry{}, err
	}
	title = cmp.Or(strings.TrimSpace(title), a.Label())
	if IsReservedName(title) {
		return Entry{}, errReservedTitle
	}
	preview, err := s.Replicas.GetPreview(ctx, origin)
	if err != nil {
		return Entry{}, err
	} else if s.Replicas.CheckNames(preview.Agents) != nil {
		return Entry{}, errReservedTitle
	}
	id, summary := uuid.New().String(), cmp.Or(strings.TrimSpace(summary), truncateText(preview.Configs[a.Anchor.ID].Description, maxSummaryLength))
	var l Listing
	err = s.DB.Write(ctx, func(tx *db.Tx) error {
		rowCount, err := tx.Exec(ctx, `
			INSERT INTO listings (id, workspace_id, origin, title, summary, created_at)
			SELECT $1, $2, $3, $4, $5, $6 WHERE NOT EXISTS (SELECT 1 FROM quarantines WHERE origin = $3) ON CONFLICT DO NOTHING`,
			id, ws.ID, string(origin), title, summary, s.Now().UnixMilli())
		if err != nil {
			return err
		} else if rowCount == 0 {
			return errAlreadyListed
		}
		if l, err = s.getListing(ctx, tx, id); err != nil {
			return err
		}
		return audit.Record(ctx, tx, l.newAuditChange(audit.ListingPublished))
	})
	if err != nil {
		return Entry{}, err
	}
	return s.buildEntry(ctx, l, 0)
}

const maxSummaryLength = 2000

// truncateText truncates text to at most limit characters.
func truncateText(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// Remove removes listing id of ws from the catalog, and is idempotent. Its subscribers keep pulling, except the personal
// workspaces of former members of ws.
func (s *Service) Remove(ctx context.Context, ws account.Workspace, id string) error {
	l, err := s.getOwnListing(ctx, ws, id)
	if err != nil {
		return err
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		// The workspace lock orders this transaction with a concurrent member removal.
		if _, err := account.LockWorkspace(ctx, tx, ws.ID); err != nil {
			return err
		}
		if err := l.markRemoved(ctx, tx); err != nil {
			return err
		}
		return s.revokeFormerMembers(ctx, tx, ws.ID)
	})
}

// getOwnListing returns listing id, in any state, if ws published it.
func (s *Service) getOwnListing(ctx context.Context, ws account.Workspace, id string) (Listing, error) {
	l, err := s.getListing(ctx, s.DB, id)
	if errors.Is(err, errNoListing) || err == nil && l.Publisher.ID != ws.ID {
		return Listing{}, errNotOwned
	}
	return l, err
}

func (l Listing) markRemoved(ctx context.Context, tx *db.Tx) error {
	rowCount, err := tx.Exec(ctx, `UPDATE listings SET removed = TRUE WHERE id = $1 AND NOT removed`, l.ID)
	return audit.RecordIf(ctx, tx, l.newAuditChange(audit.ListingRemoved), rowCount, err)
}

// Retire removes an anchor's listings. An administrator can still open a removed one, so they and their quarantine move to
// an origin that has no directory. It handles agent.Store.OnRetire.
func (s *Service) Retire(ctx context.Context, e agent.AnchorEvent) error {
	listings, err := db.Collect(ctx, e.Tx, s.scanListing, selectListings+` WHERE l.origin = $1`, e.AnchorID)
	if err != nil || len(listings) == 0 {
		return err
	}
	for _, l := range listings {
		if err := l.markRemoved(ctx, e.Tx); err != nil {
			return err
		}
	}
	tombstoneOrigin := uuid.New().String()
	if _, err := e.Tx.Exec(ctx, `UPDATE listings SET origin = $2 WHERE origin = $1`, e.AnchorID, tombstoneOrigin); err != nil {
		return err
	}
	_, err = e.Tx.Exec(ctx, `UPDATE quarantines SET origin = $2 WHERE origin = $1`, e.AnchorID, tombstoneOrigin)
	return err
}

func (l Listing) newAuditChange(action audit.Action) audit.Change {
	return audit.Change{
		Action: action, WorkspaceID: l.Publisher.ID, Target: audit.Target{ID: l.ID, Name: l.Title},
		Details: audit.Details{"agent": l.AgentSlug},
	}
}

// SetQuarantined stops or resumes the installs and updates of all listings of listing id's agent. It is idempotent.
func (s *Service) SetQuarantined(ctx context.Context, id string, quarantined bool) error {
	l, err := s.getListing(ctx, s.DB, id)
	if err != nil {
		return err
	}
	statement, action := `DELETE FROM quarantines WHERE origin = $1`, audit.ListingReleased
	if quarantined {
		statement, action = `INSERT INTO quarantines (origin) VALUES ($1) ON CONFLICT DO NOTHING`, audit.ListingQuarantined
	}
	apply := func(tx *db.Tx) error {
		rowCount, err := tx.Exec(ctx, statement, string(l.origin))
		if err := audit.RecordIf(ctx, tx, l.newAuditChange(action), rowCount, err); err != nil {
			return err
		}
		others, err := db.Collect(ctx, tx, s.scanListing, selectListings+` WHERE l.origin = $1 AND l.id <> $2`, string(l.origin), id)
		for _, listing := range append(others, l) {
			if err == nil {
				err = s.Replicas.SetPaused(ctx, tx, listing.ID, quarantined)
			}
		}
		return err
	}
	if err := s.DB.Write(ctx, apply); err != nil {
		return err
	}
	return s.DB.Write(ctx, apply) // repeated for an install that was concurrent with the first write
}
