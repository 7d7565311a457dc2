package memory

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"roost/internal/knowledge/search"
	"roost/internal/platform/db"
	"roost/internal/platform/jsonopt"
	"roost/internal/session"
)

const (
	// blockSize is how many observation serials, or event sequence numbers, are indexed together. It bounds the reindexing
	// that one change causes.
	blockSize   = 1024
	idleTimeout = 5 * time.Minute
)

// indexCache holds an index for each recently searched scope.
type indexCache struct {
	mu      sync.Mutex
	byScope map[indexKey]*index
}

type indexKey struct {
	anchor, owner string
	visibility    Visibility
}

type index struct {
	usedAt time.Time // guarded by indexCache.mu

	mu     sync.Mutex
	blocks map[blockKey]*block
}

// blockKey identifies a range of a session's messages or, with no session, of an anchor's observations.
type blockKey struct {
	session string
	number  int64
}

func (k blockKey) String() string { return fmt.Sprint(k.session, "/", k.number) }

// blockVersion identifies the current content of a block.
type blockVersion struct {
	blockKey
	version       int64
	excludedCount int64 // the session's turns that are excluded from recall, which any server can increase
}

// block indexes its items as the pages of one segment. Only its vectors change.
type block struct {
	blockVersion
	anchor, workspace string

	items       []item
	itemIndexes []int32 // by chunk
	segment     *search.Segment
	vectors     *search.Vectors // nil if it is searched by keywords alone
	vectorSum   vectorSum
}

// item is an observation, which has an id, or a message.
type item struct {
	id, speaker    string
	seq, createdAt int64
}

func (b *block) getItem(chunk int) item { return b.items[b.itemIndexes[chunk]] }

// formatDatePrefix returns the date that is indexed with an item, so that a query can match its month or year.
func (it item) formatDatePrefix() string {
	return time.UnixMilli(it.createdAt).UTC().Format("2 January 2006\n")
}

func (b *block) getText(chunk int) string {
	return strings.TrimPrefix(b.segment.GetChunk(chunk).Text, b.getItem(chunk).formatDatePrefix())
}

func (x *indexCache) getOrCreateIndex(scope Scope, now time.Time) *index {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.byScope == nil {
		x.byScope = map[indexKey]*index{}
	}
	key := indexKey{scope.Anchor, scope.Owner, scope.getVisibility()}
	if x.byScope[key] == nil {
		x.byScope[key] = &index{blocks: map[blockKey]*block{}}
	}
	x.byScope[key].usedAt = now
	return x.byScope[key]
}

// evictIndexes removes the indexes for which shouldEvict is true, and returns the others.
func (x *indexCache) evictIndexes(shouldEvict func(indexKey, *index) bool) []*index {
	x.mu.Lock()
	defer x.mu.Unlock()
	maps.DeleteFunc(x.byScope, shouldEvict)
	return slices.Collect(maps.Values(x.byScope))
}

// EvictTopic is published with the ID of an anchor some of whose text has been deleted.
const EvictTopic db.Topic = "memory-erased"

// Evict makes every server drop anchorID's indexes, so that none retains deleted text.
func (s *Store) Evict(anchorID string) {
	s.EvictLocal(anchorID)
	s.DB.Publish(EvictTopic, anchorID)
}

// EvictLocal is Evict for this server only.
func (s *Store) EvictLocal(anchorID string) {
	s.indexes.evictIndexes(func(key indexKey, _ *index) bool { return key.anchor == anchorID })
}

// MaintainIndexes evicts idle indexes, and embeds the others' missing vectors for up to maintenanceTimeout.
func (s *Store) MaintainIndexes(ctx context.Context) error {
	cutoff := s.Now().Add(-idleTimeout)
	var blocks []*block
	for _, ix := range s.indexes.evictIndexes(func(_ indexKey, ix *index) bool { return ix.usedAt.Before(cutoff) }) {
		ix.mu.Lock()
		blocks = slices.AppendSeq(blocks, maps.Values(ix.blocks))
		ix.mu.Unlock()
	}
	return s.embedMissing(ctx, blocks, maintenanceTimeout)
}

// getCurrentBlocks returns the blocks that scope searches, rebuilding those that changed.
func (s *Store) getCurrentBlocks(ctx context.Context, scope Scope, includeMessages bool) ([]*block, error) {
	ix := s.indexes.getOrCreateIndex(scope, s.Now())
	ix.mu.Lock()
	defer ix.mu.Unlock()
	versions, err := s.listBlockVersions(ctx, scope, includeMessages)
	if err != nil {
		return nil, err
	}
	blocks := make([]*block, len(versions))
	for i, expected := range versions {
		b := ix.blocks[expected.blockKey]
		if b == nil || b.blockVersion != expected {
			if b, err = s.buildBlock(ctx, scope, expected); err != nil {
				return nil, err
			}
		}
		blocks[i], ix.blocks[expected.blockKey] = b, b
	}
	if includeMessages { // blocks is complete, so any other cached block belongs to a deleted session
		clear(ix.blocks)
		for _, b := range blocks {
			ix.blocks[b.blockKey] = b
		}
	}
	return blocks, nil
}

// listBlockVersions excludes the messages of open turns, or a question would be its own best match.
func (s *Store) listBlockVersions(ctx context.Context, scope Scope, includeMessages bool) ([]blockVersion, error) {
	versions, err := db.Collect(ctx, s.DB, func(row db.Row) (version blockVersion, err error) {
		err = row.Scan(&version.number, &version.version)
		return version, err
	}, `SELECT block, version FROM memory_blocks WHERE anchor_id = $1 ORDER BY block DESC`, scope.Anchor)
	if err != nil || !includeMessages {
		return versions, err
	}
	sessions, err := db.Collect(ctx, s.DB, func(row db.Row) (version blockVersion, err error) {
		err = row.Scan(&version.session, &version.version, &version.excludedCount)
		return version, err
	}, `SELECT id, COALESCE((SELECT MIN(input_seq) - 1 FROM turns WHERE session_id = s.id AND state = 'open'), last_seq),
		       (SELECT COUNT(*) FROM turns WHERE session_id = s.id AND NOT recallable)
		FROM sessions s WHERE anchor_id = $1 AND owner = $2 ORDER BY created_at DESC, id`, scope.Anchor, scope.Owner)
	for _, sessionVersion := range sessions {
		for n := sessionVersion.version / blockSize; n >= 0; n-- {
			versions = append(versions, blockVersion{blockKey{sessionVersion.session, n}, min(sessionVersion.version, (n+1)*blockSize-1), sessionVersion.excludedCount})
		}
	}
	return versions, err
}

type itemText struct {
	item
	text string
}

func (s *Store) loadItems(ctx context.Context, scope Scope, version blockVersion) ([]itemText, error) {
	first := version.number * blockSize
	if version.session == "" {
		return db.Collect(ctx, s.DB, func(row db.Row) (src itemText, err error) {
			err = row.Scan(&src.id, &src.createdAt, &src.text)
			return src, err
		}, `SELECT id, created_at, content FROM observations WHERE `+scope.getVisibleCondition()+`
			AND serial >= $3 AND serial < $4 AND `+activeCondition+` ORDER BY serial DESC`,
			scope.Anchor, scope.Owner, first, first+blockSize)
	}
	return db.Collect(ctx, s.DB, func(row db.Row) (src itemText, err error) {
		var body []byte
		if err := row.Scan(&src.seq, &src.createdAt, &src.speaker, &body); err != nil {
			return src, err
		}
		var e session.Event
		err = json.Unmarshal(body, &e, jsonopt.Lenient)
		src.text = strings.TrimSpace(e.Text)
		return src, err
	}, `SELECT seq, created_at, type, body FROM events
		WHERE session_id = $1 AND seq >= $2 AND seq <= $3 AND type IN ('user', 'assistant')
		  AND NOT EXISTS (SELECT 1 FROM turns WHERE session_id = $1 AND input_seq = events.input_seq AND NOT recallable)
		ORDER BY seq`,
		version.session, first, version.version)
}

func (s *Store) buildBlock(ctx context.Context, scope Scope, version blockVersion) (*block, error) {
	sources, err := s.loadItems(ctx, scope, version)
	if err != nil {
		return nil, err
	}
	b := &block{blockVersion: version, anchor: scope.Anchor, workspace: scope.Workspace}
	var pages []search.Page
	for _, src := range sources {
		if src.text != "" {
			b.items, pages = append(b.items, src.item), append(pages, search.Page{Text: src.formatDatePrefix() + src.text})
		}
	}
	b.segment = search.Build(pages)
	for chunk := range b.segment.ChunkCount() {
		b.itemIndexes = append(b.itemIndexes, int32(b.segment.GetChunk(chunk).Page-1)) //nolint:gosec // at most blockSize
	}
	return b, s.loadVectors(ctx, b)
}
