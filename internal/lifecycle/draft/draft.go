// Package draft owns the lifecycle of an agent created from settings and uploads: an unregistered directory warms up, is
// tested and edited, and is then saved into its owner's drive, discarded or left to expire.
//
// A draft's row records each step before the step modifies the disk, so that a restarted server can finish it.
package draft

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"sync"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/chat/turn"
	"roost/internal/knowledge"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
	"roost/internal/platform/keylock"
	"roost/internal/workspace/loader"
	"roost/internal/workspace/quota"
	"roost/internal/workspace/revision"
)

// Phase is the lifecycle state of a draft.
type Phase string

// The phases that clients see.
const (
	Creating Phase = "creating"
	Warming  Phase = "warming"
	Ready    Phase = "ready"
	Failed   Phase = "error"
)

// The internal phases, which a restart must finish or revert.
const (
	phaseReceiving Phase = "receiving"
	phaseSaving    Phase = "saving"
	phaseDeleting  Phase = "erasing"
)

// Draft is an unsaved agent.
type Draft struct {
	agent.Agent
	Phase    Phase
	Pending  Parts
	Error    string // why the warm-up failed
	Deadline int64  // epoch milliseconds

	generation int64
}

// ErrNotFound is returned for a draft that has expired, was saved or discarded, or belongs to another user.
var ErrNotFound = apperr.NotFound.New("Ephemeral agent not found.")

// Config holds the dependencies and limits of a Service.
type Config struct {
	DB           *db.DB
	Accounts     *account.Service
	Agents       *agent.Store
	Volume       drive.Volume
	Quota        *quota.Tracker
	Loader       *loader.Loader
	Knowledge    *knowledge.IndexManager
	History      *revision.History
	Validator    *turn.Validator
	Integrations *turn.Integrations
	Cleaner      *turn.Cleaner
	Log          *slog.Logger
	Now          func() time.Time
	LeaseOwner   string // this server's lease ID
	SaveHook     SaveHook

	TTL          time.Duration
	MaxDrafts    int // active drafts per user
	MaxFileBytes int64
}

// Service manages drafts. It is safe for concurrent use.
type Service struct {
	Config
	locks keylock.Map

	lifetimeCtx context.Context
	cancelAll   context.CancelFunc
	mu          sync.Mutex
	warmUps     map[string]*warmUp // by draft ID
	warmUpGroup sync.WaitGroup
}

// New returns a service, which must be closed.
func New(c Config) *Service {
	s := &Service{Config: c, warmUps: map[string]*warmUp{}}
	s.lifetimeCtx, s.cancelAll = context.WithCancel(context.Background())
	c.DB.Subscribe(turn.TopicAgentReleased, func(id string) {
		if w := s.getWarmUp(id); w != nil {
			w.cancel()
		}
	})
	return s
}

// Close cancels the running warm-ups, which the next server restarts.
func (s *Service) Close() {
	s.mu.Lock()
	s.cancelAll()
	s.mu.Unlock()
	s.warmUpGroup.Wait()
}

const (
	selectDrafts = `
		SELECT d.id, d.name, d.phase, d.pending, d.generation, d.error, d.deadline, d.created_at, d.updated_at,
		       a.workspace_id, COALESCE(a.path, '')
		FROM drafts d JOIN anchors a ON a.id = d.id`

	// isActive is the condition on which a save, a discard, an edit and expiry race. $1 is the owner and $2 the time.
	isActive = ` owner_id = $1 AND deadline > $2 AND phase IN ('creating', 'warming', 'ready', 'error')`

	// isVisible also matches a draft that is being saved, so that its chats continue.
	isVisible = ` owner_id = $1 AND (phase = 'saving' OR` + isActive + `)`
)

func scanDraft(row db.Row) (d Draft, err error) {
	err = row.Scan(&d.ID, &d.Name, &d.Phase, &d.Pending, &d.generation, &d.Error, &d.Deadline, &d.CreatedAt, &d.UpdatedAt,
		&d.Workspace.ID, &d.Anchor.Path)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrNotFound
	}
	d.Anchor.ID, d.Anchor.Drafted = d.ID, true
	return d, err
}

func newOwnedScanner(principal account.Principal) func(db.Row) (Draft, error) {
	return func(row db.Row) (Draft, error) {
		d, err := scanDraft(row)
		d.Workspace = principal.Home
		if d.Phase == phaseSaving {
			d.Phase = Ready
		}
		return d, err
	}
}

// Get returns draft id of principal.
func (s *Service) Get(ctx context.Context, principal account.Principal, id string) (Draft, error) {
	return newOwnedScanner(principal)(s.DB.QueryRow(ctx, selectDrafts+` WHERE d.id = $3 AND`+isVisible, principal.User.ID, s.getNowMillis(), id))
}

// List returns the drafts of principal, oldest first.
func (s *Service) List(ctx context.Context, principal account.Principal) ([]Draft, error) {
	return db.Collect(ctx, s.DB, newOwnedScanner(principal), selectDrafts+` WHERE`+isVisible+` ORDER BY d.created_at, d.id`,
		principal.User.ID, s.getNowMillis())
}

// Find returns the draft or saved agent id of principal. A saved agent's phase is Ready.
func (s *Service) Find(ctx context.Context, principal account.Principal, id string) (agent.Agent, Phase, error) {
	// In this order, a concurrent save cannot make both lookups miss.
	d, err := s.Get(ctx, principal, id)
	if !errors.Is(err, ErrNotFound) {
		return d.Agent, d.Phase, err
	}
	a, err := s.Agents.GetByID(ctx, principal.Home, id)
	return a, Ready, err
}

// FindReady is Find for a chat, which requires the phase Ready.
func (s *Service) FindReady(ctx context.Context, principal account.Principal, id string) (agent.Agent, error) {
	a, phase, err := s.Find(ctx, principal, id)
	if err == nil && phase != Ready {
		err = apperr.Conflict.New("Agent is not ready for chat (phase='%s').", phase)
	}
	return a, err
}

func (s *Service) getNowMillis() int64 { return s.Now().UnixMilli() }

// requireAffectedRow returns ErrNotFound if a conditional write matched no row.
func requireAffectedRow(rowCount int64, err error) error {
	if err == nil && rowCount == 0 {
		return ErrNotFound
	}
	return err
}

// volumeLockCount is the number of lock files that all directories share, since a lock file can never be safely removed.
const volumeLockCount = 1024

// lockDirectory serializes the edits, saves and deletions of the directory of id, across servers.
func (s *Service) lockDirectory(ctx context.Context, id string) (unlock func(), err error) {
	lock, err := s.locks.Lock(ctx, id)
	if err != nil {
		return nil, err
	} else if !s.DB.IsShared() {
		return lock.Unlock, nil
	}
	unlockVolume, err := s.Volume.Lock(ctx, fmt.Sprint("draft.", crc32.ChecksumIEEE([]byte(id))%volumeLockCount))
	if err != nil {
		lock.Unlock()
		return nil, err
	}
	return func() {
		s.logFailure("unlock a draft", unlockVolume())
		lock.Unlock()
	}, nil
}
