// Package replica owns the directories that follow an origin: the mechanism under shares, subscriptions and clones.
//
// An Origin is a directory in a drive, or one embedded in the binary. Install puts its newest revision in a workspace, with
// the agents and apps that it declares. After that, an update is one conditional write of the replica's row. Turns read the
// revision that the row names from blobs, so updates are atomic for them, and the copy in the drive is then updated file by
// file. Watch and NewJobs do both in the background.
//
// The package modifies no share or listing. The caller authorizes each offer, install and detach.
package replica

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"path"
	"sync"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/cache"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
	"roost/internal/platform/hook"
	"roost/internal/platform/job"
	"roost/internal/workspace/files"
	"roost/internal/workspace/quota"
	"roost/internal/workspace/revision"
)

// Config holds the dependencies of a Service.
type Config struct {
	DB      *db.DB
	Agents  *agent.Store
	Volume  drive.Volume
	Quota   *quota.Tracker
	History *revision.History
	Files   *files.Service
	Log     *slog.Logger
	Now     func() time.Time

	// LookupBuiltin returns an embedded directory by name. It is called on first use of that directory, and may be nil.
	LookupBuiltin func(name string) (Builtin, bool)
	// IsReservedName, if set, reports the agent names that only built-in listings may use.
	IsReservedName func(name string) bool
	// BuildTime is the binary's build time, if known. Its embedded directories never replace those of a newer binary.
	BuildTime time.Time
}

// maxCachedBytes bounds each of the caches in a Service.
const maxCachedBytes = 16 << 20

// Service installs and updates replicas. It is safe for concurrent use, by several servers too.
type Service struct {
	Config

	// OnDocuments is published with each agent that has been installed, or whose documents an update has changed.
	OnDocuments hook.Hook[agent.Agent]

	changedOrigins   chan Origin
	copyTrigger      job.Signal
	importedBuiltins sync.Map // set of names
	versionCache     *cache.Cache[string, *version]
	contentCache     *cache.Cache[string, []byte]
}

// New returns a Service. Its replicas update automatically only after Watch is called.
func New(c Config) *Service {
	return &Service{
		Config: c, changedOrigins: make(chan Origin, maxPendingOrigins), copyTrigger: job.NewSignal(),
		versionCache: cache.New(maxCachedBytes, func(_ string, v *version) int { return bytesPerEntry * (1 + len(v.Files) + len(v.codeDigests)) }),
		contentCache: cache.New(maxCachedBytes, func(key string, data []byte) int { return len(key) + len(data) }),
	}
}

// State is the user-visible status of a replica.
type State string

// The states of a replica.
const (
	Installing State = "installing"
	Active     State = "active"
	Failed     State = "error"    // it keeps its last valid version; see LastError
	Detached   State = "detached" // an ordinary directory; also the initial state of a clone
)

// The values of replicas.phase.
const (
	phaseInstalling = "installing"
	phaseFollowing  = "following"
	phaseOrphaned   = "orphaned"
	phaseDetached   = "detached"
)

// Replica is an installed directory. One installed from a listing is a subscription, and its ID is the subscription's.
type Replica struct {
	ID                 string
	Workspace          account.Workspace
	Origin             Origin
	ShareID, ListingID string
	IsClone            bool

	Path, AnchorID string // of its root directory; AnchorID may be empty while installing or once detached
	AgentID        string // of the agent at its root, if there is one
	AgentSlug      string // that agent's
	AgentName      string // that agent's name, or else the directory's

	State     State
	LastError Code // empty unless State is Failed
	Orphaned  bool

	AppliedETag, AcknowledgedETag string
	AppliedAt, CreatedAt          int64 // epoch milliseconds

	phase                                  string
	acknowledgedBy                         int64
	applied, acknowledged, copied, copying string // version IDs
}

// ErrNotFound is also returned for a replica in another workspace.
var ErrNotFound = apperr.NotFound.New("No replica or subscription has this id.")

const selectReplicas = `
	SELECT r.id, w.id, w.slug, w.name, r.origin, r.share_id, r.listing_id, r.once,
		COALESCE(a.path, r.path), COALESCE(a.id, ''), COALESCE(g.id, ''), COALESCE(g.slug, ''), COALESCE(g.name, ''),
		r.phase, r.paused, ` + isSuspended + `,
		r.error_code, r.copy_failed, r.applied_etag, r.acknowledged_etag, r.applied_at, r.created_at,
		r.acknowledged_by, COALESCE(r.applied, ''), COALESCE(r.acknowledged, ''), COALESCE(r.copied, ''), COALESCE(r.copying, '')
	FROM replicas r JOIN workspaces w ON w.id = r.workspace_id
	LEFT JOIN anchors a ON a.id = r.anchor_id LEFT JOIN agents g ON g.anchor_id = a.id`

func scanReplica(row db.Row) (r Replica, err error) {
	var paused, suspended, copyFailed bool
	err = row.Scan(&r.ID, &r.Workspace.ID, &r.Workspace.Slug, &r.Workspace.Name, &r.Origin, &r.ShareID, &r.ListingID, &r.IsClone,
		&r.Path, &r.AnchorID, &r.AgentID, &r.AgentSlug, &r.AgentName,
		&r.phase, &paused, &suspended, &r.LastError, &copyFailed, &r.AppliedETag, &r.AcknowledgedETag, &r.AppliedAt, &r.CreatedAt,
		&r.acknowledgedBy, &r.applied, &r.acknowledged, &r.copied, &r.copying)
	if errors.Is(err, sql.ErrNoRows) {
		return r, ErrNotFound
	}
	r.AgentName, r.Orphaned = cmp.Or(r.AgentName, path.Base(r.Path)), r.phase == phaseOrphaned
	switch {
	case paused && r.phase == phaseFollowing:
		r.LastError = Quarantined
	case suspended && r.phase == phaseFollowing:
		r.LastError = OriginSuspended
	case copyFailed:
		r.LastError = cmp.Or(r.LastError, CopyFailed)
	}
	switch {
	case r.phase == phaseInstalling || r.phase == phaseDetached:
		r.State = State(r.phase)
	case r.LastError != "":
		r.State = Failed
	default:
		r.State = Active
	}
	return r, err
}

// Get returns one of a workspace's replicas.
func (s *Service) Get(ctx context.Context, ws account.Workspace, id string) (Replica, error) {
	return getReplica(ctx, s.DB, ws, id)
}

func getReplica(ctx context.Context, q db.Querier, ws account.Workspace, id string) (Replica, error) {
	return scanReplica(q.QueryRow(ctx, selectReplicas+` WHERE r.id = $2 AND r.workspace_id = $1`, ws.ID, id))
}

// lockReplica returns replica id, locked until tx ends. It locks the workspace first, which is the global lock order.
func lockReplica(ctx context.Context, tx *db.Tx, ws account.Workspace, id string) (Replica, error) {
	_, err := account.LockWorkspace(ctx, tx, ws.ID)
	if err == nil {
		_, err = tx.Exec(ctx, `UPDATE replicas SET number = number WHERE id = $2 AND workspace_id = $1`, ws.ID, id)
	}
	if err != nil {
		return Replica{}, err
	}
	return getReplica(ctx, tx, ws, id)
}

// List returns a workspace's replicas in every state, oldest first.
func (s *Service) List(ctx context.Context, ws account.Workspace) ([]Replica, error) {
	return db.Collect(ctx, s.DB, scanReplica, selectReplicas+` WHERE r.workspace_id = $1 ORDER BY r.created_at, r.id`, ws.ID)
}

// ListMounted returns up to limit following or orphaned replicas of ws with an ID above afterID, sorted by ID.
func (s *Service) ListMounted(ctx context.Context, ws account.Workspace, afterID string, limit int) ([]Replica, error) {
	return db.Collect(ctx, s.DB, scanReplica, selectReplicas+`
		WHERE r.workspace_id = $1 AND r.phase IN ('following', 'orphaned') AND r.id > $2 ORDER BY r.id LIMIT $3`, ws.ID, afterID, limit)
}

// CountInstalls returns, by listing ID, the number of workspaces that have a subscription to it or a clone of it.
func (s *Service) CountInstalls(ctx context.Context) (map[string]int, error) {
	counts := map[string]int{}
	_, err := db.Collect(ctx, s.DB, func(row db.Row) (listingID string, err error) {
		var workspaceCount int
		err = row.Scan(&listingID, &workspaceCount)
		counts[listingID] = workspaceCount
		return listingID, err
	}, `SELECT listing_id, COUNT(DISTINCT workspace_id) FROM replicas WHERE listing_id <> '' AND phase <> 'installing'
	    GROUP BY listing_id`)
	return counts, err
}

func (s *Service) getNowMillis() int64 { return s.Now().UnixMilli() }
