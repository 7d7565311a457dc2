package knowledge

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"roost/internal/knowledge/embedder"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/llm/usage"
	"roost/internal/platform/apperr"
)

const (
	// A search waits queryEmbeddingTimeout for its query vector. After a failure, searches skip it for embedderBackoff.
	queryEmbeddingTimeout, embedderBackoff = time.Second, 10 * time.Second
	// If vectors are pending, a search embeds its top maxPriorityChunks keyword hits for up to priorityTimeout.
	maxPriorityChunks, priorityTimeout = 32, 300 * time.Millisecond
	// maxQueryRunes equals the chunk length, which every embedding model accepts.
	maxQueryRunes = 1000
)

// Method is a way to rank chunks.
type Method string

// The methods.
const (
	Hybrid  Method = "hybrid"  // by both, or by keywords where there are no vectors
	Keyword Method = "keyword" // by BM25
	Dense   Method = "dense"   // by cosine, among the chunks that have vectors
)

// Search returns at most limit passages for a query, the best first, and never nil.
func (ix *Index) Search(ctx context.Context, query string, limit int) ([]search.Passage, error) {
	return ix.SearchBy(ctx, query, limit, Hybrid)
}

// SearchBy is Search with an explicit method. It never returns an embedder error.
func (ix *Index) SearchBy(ctx context.Context, query string, limit int, method Method) ([]search.Passage, error) {
	defer ix.manager.queue.pauseWorkers()(resumeDelay)
	hitLimit := limit
	if ix.mode == PageIndex {
		hitLimit *= hitsPerSection
	}
	var hits []search.Hit
	switch method {
	case Hybrid:
		similarityResult := make(chan *search.Similarity, 1)
		go func() { similarityResult <- ix.scoreSimilarity(ctx, query) }()
		ranking, err := ix.rankByKeyword(ctx, query)
		hits = ranking.GetTopHits(max(hitLimit, search.MinCandidates))
		if similarity := <-similarityResult; err != nil {
			return nil, err
		} else if similarity != nil {
			ix.embedHits(ctx, hits[:min(len(hits), maxPriorityChunks)], similarity)
			hits = search.Fuse(ranking, hits, similarity, hitLimit)
		}
	case Keyword:
		ranking, err := ix.rankByKeyword(ctx, query)
		if err != nil {
			return nil, err
		}
		hits = ranking.GetTopHits(hitLimit)
	case Dense:
		if similarity := ix.scoreSimilarity(ctx, query); similarity != nil {
			hits = similarity.GetTopHits(hitLimit)
		}
	default:
		return nil, apperr.Invalid.New("Unknown search method %q. The methods are: hybrid, keyword, dense.", method)
	}
	return ix.buildPassages(ctx, hits, limit)
}

func (ix *Index) rankByKeyword(ctx context.Context, query string) (*search.Ranking, error) {
	ranking, l := search.NewRanking(query), ix.manager
	return ranking, visitEntries(ctx, ix.entries, ranking.Add,
		func(e entry) (*search.Segment, bool) {
			segment := getCached[*search.Segment](l, e.key)
			return segment, segment == nil && e.key != ""
		},
		func(ctx context.Context, e entry) (*search.Segment, error) { return l.loadSegment(ctx, ix.state, e) })
}

// visitEntries calls add with each entry's value, serially. It visits all values that peek finds cached before loading
// those that peek reports as stored, since loading may evict them.
func visitEntries[T any](ctx context.Context, entries []entry, add func(int, *T),
	peek func(entry) (found *T, stored bool), load func(context.Context, entry) (*T, error),
) error {
	var uncached []int
	for i, e := range entries {
		if found, stored := peek(e); found != nil {
			add(i, found)
		} else if stored {
			uncached = append(uncached, i)
		}
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentBlobs)
	for _, i := range uncached {
		group.Go(func() error {
			loaded, err := load(ctx, entries[i])
			if errors.Is(err, errChanged) {
				return nil
			}
			if err == nil && loaded != nil {
				mu.Lock()
				defer mu.Unlock()
				add(i, loaded)
			}
			return err
		})
	}
	return group.Wait()
}

// scoreSimilarity scores the chunks that have vectors against query. It returns nil if vector search is unavailable.
func (ix *Index) scoreSimilarity(ctx context.Context, query string) *search.Similarity {
	l := ix.manager
	if !slices.ContainsFunc(ix.entries, func(e entry) bool { return l.shouldEmbed(ix.mode, e) }) {
		return nil
	}
	vector := l.embedQuery(usage.ChargeEmbeddings(ctx, l.getSource(ix.state).Workspace), query)
	if vector == nil {
		return nil
	}
	similarity := search.NewSimilarity(vector)
	if err := visitEntries(ctx, ix.entries, similarity.Add, ix.peekVectors, ix.loadVectors); err != nil && ctx.Err() == nil {
		l.cfg.Log.WarnContext(ctx, "loading vectors; searching with partial vectors", "error", err)
	}
	return similarity
}

func (ix *Index) peekVectors(e entry) (found *search.Vectors, stored bool) {
	l := ix.manager
	if !l.shouldEmbed(ix.mode, e) {
		return nil, false
	}
	if vectors := getCached[*search.Vectors](l, getVectorsKey(e.key, l.embedderTag)); vectors != nil {
		return vectors, false
	}
	if j, _ := l.queue.findJob(e.key); j != nil {
		return j.vectors.Load(), false
	}
	return nil, true
}

// loadVectors loads e's vectors, and queues e if they are missing, corrupt or incomplete.
func (ix *Index) loadVectors(ctx context.Context, e entry) (*search.Vectors, error) {
	l := ix.manager
	vectors, err := l.loadVectors(ctx, e.key)
	if err == nil && (vectors == nil || vectors.MissingCount() > 0) {
		l.queue.addJob(l.getSource(ix.state), ix.state, e)
	}
	return vectors, err
}

// embedQuery returns nil if the embedder does not support query, is not ready, fails, times out or hits a usage limit.
func (l *IndexManager) embedQuery(ctx context.Context, query string) []float32 {
	if runes := []rune(query); len(runes) > maxQueryRunes { // the question is usually at the start or end of a long text
		query = string(slices.Delete(runes, maxQueryRunes/2, len(runes)-maxQueryRunes/2))
	}
	if !search.HasWords(query) || l.traits.EnglishOnly && !search.MayBeEnglish(query) ||
		l.cfg.Now().UnixNano() < l.queryBackoffUntil.Load() {
		return nil
	}
	timeoutCtx, cancel := context.WithTimeout(ctx, queryEmbeddingTimeout)
	defer cancel()
	vectors, err := l.cfg.Embedder.Embed(timeoutCtx, []string{query}, llm.ForQuery)
	if err == nil {
		return vectors[0]
	}
	if ctx.Err() == nil && embedder.IsFailure(err) {
		l.cfg.Log.WarnContext(ctx, "embedding a query; temporarily falling back to keyword search", "error", err)
		l.queryBackoffUntil.Store(l.cfg.Now().Add(embedderBackoff).UnixNano())
	}
	return nil
}

// embedHits embeds the hits that have no vector yet, within priorityTimeout, and adds them to similarity. Spare capacity
// goes to other chunks, since a query may share no word with a short, newly added document.
func (ix *Index) embedHits(ctx context.Context, hits []search.Hit, similarity *search.Similarity) {
	l := ix.manager
	ctx, cancel := context.WithTimeout(ctx, priorityTimeout)
	defer cancel()
	var missing []chunkRef
	partialVectors := map[int]*search.Vectors{}
	openEntryJob := func(id int) (*job, *search.Vectors) {
		if j, failure := l.queue.findJob(ix.entries[id].key); j != nil && failure == nil {
			if vectors, err := l.openJob(ctx, j); err == nil {
				partialVectors[id] = vectors
				return j, vectors
			}
		}
		return nil, nil
	}
	addMissing := func(j *job, vectors *search.Vectors, chunk int) {
		if ref := (chunkRef{j, chunk}); !vectors.Has(chunk) && !slices.Contains(missing, ref) {
			missing = append(missing, ref)
		}
	}
	for _, hit := range hits {
		if j, vectors := openEntryJob(hit.Segment); j != nil {
			addMissing(j, vectors, hit.Chunk)
		}
	}
	for id := 0; id < len(ix.entries) && max(len(hits), len(missing)) < maxPriorityChunks && ctx.Err() == nil; id++ {
		if j, vectors := openEntryJob(id); j != nil && vectors.ChunkCount() <= maxPriorityChunks {
			for chunk := range vectors.ChunkCount() {
				addMissing(j, vectors, chunk)
			}
		}
	}
	if len(missing) > 0 {
		l.queue.embedWithPriority(ctx, missing, l.traits.BatchSize)
	}
	for id, vectors := range partialVectors {
		similarity.Add(id, vectors)
	}
}
