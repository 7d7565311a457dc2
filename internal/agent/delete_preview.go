package agent

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/db"
)

// DeletePreview lists what deleting a directory affects besides the files that revisions hold.
type DeletePreview struct {
	Agents           []AffectedAgent   `json:"agents" doc:"The agents at or under the directory."`
	LocalDirectories []string          `json:"localDirectories" doc:"Non-empty directories of onboarding answers and other files that no revision holds."`
	Shares           []AffectedShare   `json:"shares" doc:"The pending or followed shares that end."`
	Listings         []AffectedListing `json:"listings" doc:"The listings that are in the catalog or have subscribers."`
}

// AffectedAgent is an agent in a DeletePreview.
type AffectedAgent struct {
	Path       string `json:"path"`
	Label      string `json:"label"`
	Registered bool   `json:"registered" doc:"If false, the name, apps and onboarding state that it retains are deleted."`
}

// AffectedShare is a share in a DeletePreview.
type AffectedShare struct {
	Path    string `json:"path"`
	ToEmail string `json:"toEmail"`
}

// AffectedListing is a listing in a DeletePreview.
type AffectedListing struct {
	Path            string `json:"path"`
	SubscriberCount int    `json:"subscriberCount"`
}

// PreviewDelete returns what deleting directory, a clean path in the drive of ws, would affect.
func (s *Store) PreviewDelete(ctx context.Context, ws account.Workspace, directory string) (preview DeletePreview, err error) {
	preview.Agents, err = db.Collect(ctx, s.DB, func(row db.Row) (AffectedAgent, error) {
		var a Agent
		var registered bool
		err := row.Scan(&a.Anchor.Path, &a.Name, &registered)
		return AffectedAgent{Path: a.Anchor.Path, Label: a.Label(), Registered: registered}, err
	}, `SELECT a.path, COALESCE(g.name, x.name, ''), g.id IS NOT NULL
	    FROM anchors a LEFT JOIN agents g ON g.anchor_id = a.id LEFT JOIN absent_agents x ON x.anchor_id = a.id
	    WHERE`+s.getSubtreeCondition()+` AND (g.id IS NOT NULL OR x.anchor_id IS NOT NULL) ORDER BY a.path`, ws.ID, directory)
	if err != nil {
		return preview, err
	}
	preview.Shares, err = db.Collect(ctx, s.DB, func(row db.Row) (share AffectedShare, err error) {
		err = row.Scan(&share.Path, &share.ToEmail)
		return share, err
	}, `SELECT a.path, s.to_email FROM anchors a JOIN shares s ON s.anchor_id = a.id
	    WHERE`+s.getSubtreeCondition()+` AND (s.state = 'pending' OR s.state = 'accepted'
	        AND EXISTS (SELECT 1 FROM replicas r WHERE r.id = s.replica_id AND r.phase = 'following'))
	    ORDER BY a.path, s.to_email`, ws.ID, directory)
	if err != nil {
		return preview, err
	}
	preview.Listings, err = db.Collect(ctx, s.DB, func(row db.Row) (listing AffectedListing, err error) {
		err = row.Scan(&listing.Path, &listing.SubscriberCount)
		return listing, err
	}, `SELECT a.path, COUNT(r.id) FROM anchors a JOIN listings l ON l.origin = a.id
	    LEFT JOIN replicas r ON r.origin = a.id AND r.listing_id = l.id AND r.phase = 'following'
	    WHERE`+s.getSubtreeCondition()+` AND (NOT l.removed OR r.id IS NOT NULL) GROUP BY a.path ORDER BY a.path`, ws.ID, directory)
	if err != nil {
		return preview, err
	}
	preview.LocalDirectories, err = s.findLocalDirectories(ctx, ws, directory)
	return preview, err
}

// findLocalDirectories returns the non-empty directories at or under directory that are, or are inside, an .agents/local.
func (s *Store) findLocalDirectories(ctx context.Context, ws account.Workspace, directory string) ([]string, error) {
	candidates, err := db.Collect(ctx, s.DB, func(row db.Row) (anchorPath string, err error) {
		err = row.Scan(&anchorPath)
		return path.Join(anchorPath, definition.LocalDir), err
	}, `SELECT a.path FROM anchors a WHERE`+s.getSubtreeCondition()+` ORDER BY a.path`, ws.ID, directory)
	if strings.Contains("/"+directory+"/", "/"+definition.LocalDir+"/") {
		candidates = []string{directory}
	} else if path.Base(directory) == path.Dir(definition.LocalDir) {
		candidates = append(candidates, path.Join(path.Dir(directory), definition.LocalDir))
	}
	return slices.DeleteFunc(candidates, func(candidate string) bool {
		entries, _ := fs.ReadDir(s.Volume.Drive(ws.Slug), candidate) // most candidates do not exist
		return len(entries) == 0
	}), err
}
