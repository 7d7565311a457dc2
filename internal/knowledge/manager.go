// Package knowledge owns the documents in agents' knowledge directories: it detects changes, extracts, indexes and embeds
// each file once, stores the result by content hash, and deletes unreferenced data.
package knowledge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"roost/internal/knowledge/embedder"
	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/search"
	"roost/internal/platform/apperr"
	"roost/internal/platform/blob"
	"roost/internal/platform/cache"
	"roost/internal/platform/db"
	"roost/internal/platform/keylock"
)

const (
	// maxScanAge is how long Open reuses the last scan of a directory.
	maxScanAge = 3 * time.Second
	// maxRescanDocuments is the document count up to which every Open rescans if Config.Shared is set.
	maxRescanDocuments = 200
	// idleTimeout is how long an unused indexState or segment stays in memory.
	idleTimeout = time.Minute
)

// Extractor converts a file to text. An apperr error gives the cause without the file name; apperr.Invalid means that the
// same bytes would fail again.
type Extractor interface {
	Extract(ctx context.Context, name string, data []byte) (*extract.Document, error)
	// GetVersion returns the version of the code, and then a space-separated "name" or "name=settings" per installed program.
	GetVersion() string
}

// Config configures an IndexManager.
type Config struct {
	DB           *db.DB
	Blobs        *blob.Store
	Extractor    Extractor
	Embedder     embedder.Embedder // nil for search by keyword alone
	MaxFileBytes int64             // MAX_UPLOAD_BYTES; 50 MiB if zero
	MemoryBudget int64             // bytes of segments and vectors kept in memory; 256 MiB if zero
	Shared       bool              // other servers also write to the directories
	ShortLived   bool              // the process may end before a background job does, so a pass re-extracts outdated documents itself
	Log          *slog.Logger      // optional
	Now          func() time.Time  // optional
}

// Source is an agent directory, whose documents are the regular files under knowledge/ and .agents/local/knowledge/.
type Source struct {
	Anchor, Workspace string
	FS                fs.FS
	Mode              Mode

	// If the directory is a revision from another workspace: that workspace and the revision. A new Revision forces a
	// rescan.
	OriginWorkspace, Revision string
}

// IndexManager maintains the indexes of all sources. It is safe for concurrent use.
type IndexManager struct {
	cfg      Config
	started  time.Time
	cache    *cache.Cache[string, sizer] // of *search.Segment and complete *search.Vectors, by blob key
	keyLocks keylock.Map                 // held while loading, storing or deleting a blob
	closing  chan struct{}
	workers  sync.WaitGroup

	smallFileSlots, largeFileSlots *slotPool // bound the files that passes hold in memory

	scheduledVersion atomic.Value // the pipeline version that ScheduleReextraction last completed

	traits            embedder.Traits
	embedderTag       string // identifies the embedder in blob keys and rows
	queue             *queue
	embedders         sync.WaitGroup
	queryBackoffUntil atomic.Int64 // no query is embedded before this time, in Unix nanoseconds

	mu     sync.Mutex
	states map[string]*indexState // by anchor; nil once closed
}

// An indexState is the in-memory state of one Source. IndexManager.mu guards the fields after stop.
type indexState struct {
	ctx     context.Context
	catalog atomic.Pointer[cachedCatalog]
	stop    context.CancelFunc

	source        Source // from the latest call, since saving a draft moves the directory
	usedAt        time.Time
	index         *Index
	scannedAt     time.Time // when the pass that built index started
	changedAt     time.Time // when a change was last reported
	running, next *indexPass
}

// An indexPass is one scan and update of a Source, shared by all waiters. Its result is valid once done is closed.
type indexPass struct {
	startedAt time.Time
	done      chan struct{}
	index     *Index
	err       error
}

type sizer interface{ Size() int }

func getEntrySize(_ string, value sizer) int { return value.Size() }

// getCached returns the cached value of key, or nil.
func getCached[T sizer](l *IndexManager, key string) T {
	value, _ := l.cache.GetIfPresent(key)
	typed, _ := value.(T)
	return typed
}

// New returns an IndexManager, which the caller must close.
func New(cfg Config) *IndexManager {
	cfg.MaxFileBytes = cmp.Or(cfg.MaxFileBytes, 50<<20)
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	l := &IndexManager{
		cfg:     cfg,
		started: cfg.Now(),
		cache:   cache.NewExpiring(cmp.Or(cfg.MemoryBudget, 256<<20), getEntrySize, idleTimeout, cfg.Now),
		queue:   newQueue(),
		closing: make(chan struct{}),
		states:  map[string]*indexState{},

		smallFileSlots: newSlotPool(2 * getFileConcurrency()),
		largeFileSlots: newSlotPool(2 * getFileConcurrency()),
	}
	cfg.DB.Subscribe(driveChangedTopic, l.markChanged)
	if cfg.Embedder != nil {
		l.traits = cfg.Embedder.Traits()
		sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", search.VectorsVersion, l.traits.ID))
		l.embedderTag = fmt.Sprintf("%x", sum[:8])
	}
	for i := range l.traits.Concurrency {
		yields := l.traits.Local && i >= l.traits.Concurrency/4 // a quarter of the workers never yield
		l.embedders.Go(func() { l.runEmbeddingWorker(yields) })
	}
	l.workers.Go(func() {
		for ticks := time.Tick(idleTimeout / 4); ; {
			select {
			case <-ticks:
				l.evictIdle()
			case <-l.closing:
				return
			}
		}
	})
	return l
}

// getFileConcurrency returns how many files one pass indexes at once: half of a slotPool, the per-workspace maximum.
func getFileConcurrency() int { return max(4, runtime.GOMAXPROCS(0)) }

// Close stops all work and waits for it to end.
func (l *IndexManager) Close() {
	l.mu.Lock()
	if l.states != nil {
		close(l.closing)
	}
	for _, s := range l.states {
		s.stop()
	}
	l.states = nil
	l.mu.Unlock()
	l.stopEmbedding()
	l.workers.Wait()
}

// Sync scans f, indexes the changes and waits for completion. An unreadable document is Failed in the index and is not an
// error. If ctx ends first, indexing continues in the background.
func (l *IndexManager) Sync(ctx context.Context, f Source) (*Index, error) {
	return l.refreshIndex(ctx, f, 0)
}

// Open is like Sync, but reuses a scan younger than maxScanAge.
func (l *IndexManager) Open(ctx context.Context, f Source) (*Index, error) {
	l.queue.pauseWorkers()(resumeDelay)
	ix, err := l.refreshIndex(ctx, f, maxScanAge)
	if apperr.KindOf(err) == apperr.NotFound {
		return l.Sync(ctx, f) // the shared pass may have started before the directory moved
	}
	return ix, err
}

func (l *IndexManager) refreshIndex(ctx context.Context, f Source, maxAge time.Duration) (*Index, error) {
	ix, p, err := l.getIndexOrPass(f, maxAge)
	if p != nil {
		select {
		case <-p.done:
			ix, err = p.index, p.err
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return nil, err
	}
	view := *ix
	view.mode, view.entries = f.Mode, f.Mode.applyToEntries(ix.entries)
	return &view, nil
}

// getIndexOrPass returns an index younger than maxAge, or else the pass that will build one.
func (l *IndexManager) getIndexOrPass(f Source, maxAge time.Duration) (*Index, *indexPass, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.states == nil {
		return nil, nil, apperr.Unavailable.New("The server is shutting down.")
	}
	s := l.states[f.Anchor]
	if s == nil {
		s = &indexState{}
		s.ctx, s.stop = context.WithCancel(context.Background())
		l.states[f.Anchor] = s
	}
	if s.usedAt = l.cfg.Now(); f.Revision != s.source.Revision {
		s.changedAt = s.usedAt
	}
	s.source = f
	maxAge = min(maxAge, s.usedAt.Sub(s.changedAt))
	if s.index != nil && len(s.index.entries) <= maxRescanDocuments && l.cfg.Shared {
		maxAge = 0 // the notification of another server's write may not have arrived yet
	}
	switch {
	case s.index != nil && s.usedAt.Sub(s.scannedAt) < maxAge:
		return s.index, nil, nil
	case s.running == nil:
		s.running = &indexPass{startedAt: s.usedAt, done: make(chan struct{})}
		first := s.running
		l.workers.Go(func() { l.runPasses(s, first) })
		return nil, first, nil
	case s.usedAt.Sub(s.running.startedAt) < maxAge:
		return nil, s.running, nil
	case s.next == nil:
		s.next = &indexPass{done: make(chan struct{})}
	}
	return nil, s.next, nil
}

// runPasses runs p and then the passes queued behind it, so that s has one running at a time.
func (l *IndexManager) runPasses(s *indexState, p *indexPass) {
	for p != nil {
		f := l.getSource(s)
		entries, err := l.updateIndex(s.ctx, f, s)
		switch {
		case s.ctx.Err() != nil:
			p.err = apperr.Unavailable.New("Indexing stopped, because the agent was removed or the server is shutting down.")
		case db.IsForeignKeyViolation(err):
			p.err = apperr.NotFound.New("The agent no longer exists.")
		case err != nil:
			p.err = err
		default:
			p.index = &Index{manager: l, state: s, entries: entries, revision: f.Revision}
		}
		l.mu.Lock()
		s.index, s.scannedAt, s.usedAt = p.index, p.startedAt, l.cfg.Now()
		close(p.done)
		if p = s.next; p != nil {
			p.startedAt = s.usedAt
		}
		s.running, s.next = p, nil
		l.mu.Unlock()
	}
}

func (l *IndexManager) getSource(s *indexState) Source {
	l.mu.Lock()
	defer l.mu.Unlock()
	return s.source
}

// ListDocuments lists f's documents by name. It starts any pending extraction but does not wait for it.
func (l *IndexManager) ListDocuments(ctx context.Context, f Source) ([]Document, error) {
	plan, err := l.planUpdate(ctx, f)
	if err != nil {
		return nil, err
	}
	if len(plan.changed)+len(plan.removed) > 0 {
		if _, _, err := l.getIndexOrPass(f, maxScanAge); err != nil {
			return nil, err
		}
	}
	return toDocuments(f.Mode.applyToEntries(plan.entries)), nil
}

// Evict stops the work on anchor's source and drops it from memory. To delete its stored text, call Evict, delete the
// anchor and call DeleteUnreferenced.
func (l *IndexManager) Evict(anchor string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.queue.removeAnchor(anchor) // last, when the stopped indexState can add no more jobs
	s := l.states[anchor]
	if s == nil {
		return
	}
	s.stop()
	delete(l.states, anchor)
	if s.index != nil {
		for _, e := range s.index.entries {
			l.cache.Invalidate(e.key)
			l.cache.Invalidate(getVectorsKey(e.key, l.embedderTag))
		}
	}
}

func (l *IndexManager) evictIdle() {
	cutoff := l.cfg.Now().Add(-idleTimeout)
	l.cache.CleanUp()
	l.mu.Lock()
	defer l.mu.Unlock()
	// The indexState is not stopped here: a long turn may still be using its index.
	maps.DeleteFunc(l.states, func(_ string, s *indexState) bool { return s.running == nil && s.usedAt.Before(cutoff) })
}

// NotifyChanged reports a write to workspace's drive, so that the next Open of any of its sources rescans.
func (l *IndexManager) NotifyChanged(workspace string) {
	l.markChanged(workspace)
	l.cfg.DB.Publish(driveChangedTopic, workspace)
}

const driveChangedTopic db.Topic = "drive-changed"

func (l *IndexManager) markChanged(workspace string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.cfg.Now()
	for _, s := range l.states {
		if s.source.Workspace == workspace {
			s.changedAt = now
		}
	}
}
