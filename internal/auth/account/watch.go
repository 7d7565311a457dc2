package account

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// accessChangedTopic is published with the ID of a user who may have lost a credential, a membership or a role.
const accessChangedTopic db.Topic = "access-changed"

// The polling intervals for changes that are not notified: an expiry, a change to an app, or a lost notification.
const (
	accessPollInterval    = 5 * time.Second
	appAccessPollInterval = time.Second
)

// accessWatches indexes this server's watches by user id.
type accessWatches struct {
	version atomic.Int64 // counts notifications

	mu       sync.Mutex
	byUserID map[int64]map[*accessWatch]bool
}

type accessWatch struct {
	recheckAccess func()

	mu      sync.Mutex // held while recheck runs
	stopped bool
	timer   *time.Timer
}

// WatchAccess calls check whenever p may have lost access, and calls onDenied once if check denies it. Other errors,
// such as a database outage, deny nothing. A change made on this server is checked before the call that made it returns.
// A watch reads nothing until then, or until its first poll. The caller must call stop; onDenied never runs after that.
func (s *Service) WatchAccess(p Principal, check func() error, onDenied func(error)) (stop func()) {
	interval := accessPollInterval
	if p.App != nil {
		interval = appAccessPollInterval
	}
	w := &accessWatch{}
	w.recheckAccess = func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.stopped {
			return
		}
		if err := check(); IsAccessDenied(err) {
			w.stopped = true
			onDenied(err)
			return
		}
		w.timer.Reset(interval)
	}
	w.mu.Lock()
	w.timer = time.AfterFunc(interval, w.recheckAccess)
	w.mu.Unlock()
	s.watches.addWatch(p.User.ID, w)
	return func() {
		s.watches.removeWatch(p.User.ID, w)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.stopped = true
		w.timer.Stop()
	}
}

// GetAccessVersion returns a number that increases whenever this server learns that any user may have lost access. If it
// is unchanged since before a check, a WatchAccess that starts now has missed no notification.
func (s *Service) GetAccessVersion() int64 { return s.watches.version.Load() }

// IsAccessDenied reports whether err, the result of an access check, denies access rather than failing to determine it.
func IsAccessDenied(err error) bool {
	kind := apperr.KindOf(err)
	return kind == apperr.Unauthorized || kind == apperr.Forbidden || kind == apperr.NotFound
}

// publishAccessChange has every server recheck the watches of userID once tx commits.
func (s *Service) publishAccessChange(tx *db.Tx, userID int64) {
	tx.AfterCommit(func() {
		s.db.Publish(accessChangedTopic, strconv.FormatInt(userID, 10))
		s.watches.recheckUser(userID)
	})
}

func (ws *accessWatches) addWatch(userID int64, w *accessWatch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.byUserID[userID] == nil {
		ws.byUserID[userID] = map[*accessWatch]bool{}
	}
	ws.byUserID[userID][w] = true
}

func (ws *accessWatches) removeWatch(userID int64, w *accessWatch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if delete(ws.byUserID[userID], w); len(ws.byUserID[userID]) == 0 {
		delete(ws.byUserID, userID)
	}
}

func (ws *accessWatches) recheckUser(userID int64) {
	ws.version.Add(1)
	ws.mu.Lock()
	watches := slices.Collect(maps.Keys(ws.byUserID[userID]))
	ws.mu.Unlock()
	for _, w := range watches {
		w.recheckAccess()
	}
}

// handleNotification receives another server's accessChangedTopic notification, and must not block.
func (ws *accessWatches) handleNotification(subject string) {
	if userID, err := strconv.ParseInt(subject, 10, 64); err == nil {
		go ws.recheckUser(userID)
	}
}
