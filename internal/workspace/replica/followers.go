package replica

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"roost/internal/auth/account"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
	"roost/internal/workspace/revision"
)

// Follower is a share or a listing through which others can read a directory. It is also an API response type.
type Follower struct {
	Directory string `json:"folder" doc:"The folder that is followed or offered."`
	ShareID   string `json:"shareId,omitempty"`
	Email     string `json:"person,omitempty" doc:"The e-mail address of who accepted the share, or is offered it."`
	ListingID string `json:"listingId,omitempty"`
	Count     int    `json:"count" doc:"How many replicas follow it this way."`
	Offered   bool   `json:"offered,omitempty" doc:"The share waits for an answer, or the listing is in the catalog."`
}

// Followers lists everyone who receives a change to a path.
type Followers []Follower

const (
	// isAncestorAnchor is the condition that anchor a is in workspace $1, at or above the path $2, which ends in a slash.
	isAncestorAnchor = ` a.workspace_id = $1 AND substr($2, 1, length(a.path) + 1) = a.path || '/'`

	selectFollowers = `
		SELECT folder, share_id, listing_id, MIN(person), SUM(replicas), MAX(offered) = 1 FROM (
			SELECT a.path AS folder, r.share_id, r.listing_id, COALESCE(u.email, '') AS person, 1 AS replicas, 0 AS offered
			FROM anchors a JOIN replicas r ON r.origin = a.id LEFT JOIN users u ON u.id = r.user_id AND r.share_id <> ''
			WHERE` + isAncestorAnchor + ` AND r.phase = 'following' AND NOT ` + isSuspended + `
		UNION ALL
			SELECT a.path, s.id, '', s.to_email, 0, 1 FROM anchors a JOIN shares s ON s.anchor_id = a.id
			WHERE` + isAncestorAnchor + ` AND s.state = 'pending' AND NOT s.suspended
		UNION ALL
			SELECT a.path, '', l.id, '', 0, 1 FROM anchors a JOIN agents g ON g.anchor_id = a.id JOIN listings l ON l.origin = a.id
			WHERE` + isAncestorAnchor + ` AND NOT l.removed AND NOT l.suspended
			AND NOT EXISTS (SELECT 1 FROM quarantines q WHERE q.origin = a.id)
		) AS ways GROUP BY folder, share_id, listing_id ORDER BY 1, 4, 2, 3`
)

// ListFollowers returns who would receive, or could fetch, a file at or under the clean drive path name.
func (s *Service) ListFollowers(ctx context.Context, ws account.Workspace, name string) (Followers, error) {
	followers, err := db.Collect(ctx, s.DB, func(row db.Row) (f Follower, err error) {
		err = row.Scan(&f.Directory, &f.ShareID, &f.ListingID, &f.Email, &f.Count, &f.Offered)
		return f, err
	}, selectFollowers, ws.ID, name+"/")
	if err != nil || len(followers) == 0 {
		return followers, err
	}
	mount, err := s.Agents.FindMount(ctx, s.DB, ws, name)
	return slices.DeleteFunc(followers, func(f Follower) bool {
		return mount != "" && drive.IsWithin(mount, f.Directory) || revision.IsExcluded(name)
	}), err
}

// String returns a phrase that can follow "seen by", or "" if there are no followers.
func (fs Followers) String() string {
	const maxListedEmails = 5
	var labels []string
	subscriberCount := 0
	for _, f := range fs {
		switch {
		case f.Offered && f.ListingID != "":
			return "everyone signed in to this server"
		case f.Email == "":
			subscriberCount += f.Count
		case !slices.Contains(labels, f.Email):
			labels = append(labels, f.Email)
		}
	}
	if omittedCount := len(labels) - maxListedEmails; omittedCount > 1 {
		labels = append(labels[:maxListedEmails], fmt.Sprintf("%d other people", omittedCount))
	}
	if subscriberCount == 1 {
		labels = append(labels, "1 subscriber")
	} else if subscriberCount > 1 {
		labels = append(labels, fmt.Sprintf("%d subscribers", subscriberCount))
	}
	if last := len(labels) - 1; last > 0 {
		return strings.Join(labels[:last], ", ") + " and " + labels[last]
	}
	return strings.Join(labels, "")
}
