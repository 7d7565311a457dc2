package knowledge

import (
	"context"
	"errors"
	"runtime"
	"time"

	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/llm/usage"
	"roost/internal/platform/apperr"
)

// saveInterval is the minimum time between saves of a job's vectors. A job that is slow to save is saved less often.
const saveInterval = 5 * time.Second

// shouldEmbed reports whether document e needs vectors in mode.
func (l *IndexManager) shouldEmbed(mode Mode, e entry) bool {
	return l.cfg.Embedder != nil && mode != Unsearched && e.key != "" && (e.english || !l.traits.EnglishOnly)
}

// scheduleEmbedding queues the entries of f that lack vectors.
func (l *IndexManager) scheduleEmbedding(f Source, s *indexState, entries ...entry) {
	if f.Mode == Unsearched {
		l.queue.removeAnchor(f.Anchor)
	}
	for _, e := range f.Mode.applyToEntries(entries) {
		if l.shouldEmbed(f.Mode, e) && !e.embedded {
			l.queue.addJob(f, s, e)
		}
	}
}

// runEmbeddingWorker processes the queue until the manager closes.
func (l *IndexManager) runEmbeddingWorker(yields bool) {
	for {
		switch batch, j := l.queue.waitForWork(yields); {
		case batch != nil:
			_ = l.embedChunks(batch.chunks[0].job.ctx, batch.chunks) // the jobs retry these chunks and report errors
			batch.done <- struct{}{}
		case j != nil:
			l.advanceJob(j)
		default:
			return
		}
		runtime.Gosched() // let goroutines that became runnable during the batch run first
	}
}

// advanceJob embeds a job's next batch, and records the outcome.
func (l *IndexManager) advanceJob(j *job) {
	err := l.embedBatch(j)
	switch {
	case j.ctx.Err() != nil:
	case errors.Is(err, errChanged):
		l.queue.finishJob(j)
	case err != nil:
		l.cfg.Log.Warn("embedding a document; will retry", "key", j.entry.key, "error", err)
		if apperr.KindOf(err) == "" {
			err = errors.New("The server failed while embedding, and its log has the cause.")
		}
		l.queue.recordFailure(j, err)
	default:
		l.queue.recordSuccess(j)
	}
}

func (l *IndexManager) embedBatch(j *job) error {
	vectors, err := l.openJob(j.ctx, j)
	if err != nil {
		return err
	}
	var batch []chunkRef
	for len(batch) < l.traits.BatchSize {
		chunk := int(j.cursor.Add(1) - 1)
		if chunk >= vectors.ChunkCount() {
			break
		}
		if !vectors.Has(chunk) {
			batch = append(batch, chunkRef{j, chunk})
		}
	}
	if len(batch) > 0 {
		if err := l.cfg.Embedder.WaitUntilReady(j.ctx); err != nil {
			return err
		}
		if err := l.embedChunks(j.ctx, batch); err != nil {
			return err
		}
	}
	saveAt, now := j.saveAt.Load(), time.Now()
	if vectors.MissingCount() > 0 && (now.UnixNano() < saveAt || !j.saveAt.CompareAndSwap(saveAt, now.Add(saveInterval).UnixNano())) {
		return nil
	}
	err = l.saveVectors(j.ctx, j)
	j.saveAt.Store(time.Now().Add(max(saveInterval, 20*time.Since(now))).UnixNano())
	return err
}

// embedChunks computes and sets the vectors of chunks, whose jobs must be open.
func (l *IndexManager) embedChunks(ctx context.Context, chunks []chunkRef) error {
	texts := make([]string, len(chunks))
	for i, c := range chunks {
		segment, err := l.loadSegment(ctx, c.job.state, c.job.entry)
		if err != nil {
			return err
		}
		texts[i] = segment.GetEmbeddingText(c.chunk)
	}
	ctx = usage.ChargeEmbeddings(ctx, chunks[0].job.workspace)
	vectors, err := l.cfg.Embedder.Embed(ctx, texts, llm.ForDocument)
	if err != nil {
		return err
	}
	for i, c := range chunks {
		if err := c.job.vectors.Load().Set(c.chunk, vectors[i]); err != nil {
			return apperr.Upstream.New("The embedding model has changed although its name has not: %w.", err)
		}
	}
	return nil
}

// openJob returns j's vectors, loading the stored ones on first use.
func (l *IndexManager) openJob(ctx context.Context, j *job) (*search.Vectors, error) {
	if vectors := j.vectors.Load(); vectors != nil {
		return vectors, nil
	}
	segment, err := l.loadSegment(ctx, j.state, j.entry)
	if err != nil {
		return nil, err
	}
	vectors, err := l.loadVectors(ctx, j.entry.key)
	if err != nil {
		return nil, err
	}
	if vectors == nil || vectors.ChunkCount() != segment.ChunkCount() {
		vectors = l.reuseVectors(ctx, j.entry, segment)
	}
	j.saveAt.CompareAndSwap(0, time.Now().Add(saveInterval).UnixNano())
	j.vectors.CompareAndSwap(nil, vectors)
	return j.vectors.Load(), nil
}

// reuseVectors returns new vectors for segment, with those of the chunks that are the same in e's standby text. If that
// cannot be loaded, every chunk is embedded.
func (l *IndexManager) reuseVectors(ctx context.Context, e entry, segment *search.Segment) *search.Vectors {
	if e.standbyKey != "" {
		previous, _ := l.loadSegment(ctx, nil, entry{name: e.name, key: e.standbyKey})
		if vectors, _ := l.loadVectors(ctx, e.standbyKey); previous != nil && vectors != nil {
			return search.ReuseVectors(segment, previous, vectors)
		}
	}
	return search.NewVectors(segment.ChunkCount())
}

// stopEmbedding stops the workers and saves the partial vectors of unfinished jobs.
func (l *IndexManager) stopEmbedding() {
	unfinished := l.queue.close()
	l.embedders.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	for _, j := range unfinished {
		if v := j.vectors.Load(); v != nil && v.MissingCount() < v.ChunkCount() {
			if err := l.saveVectors(ctx, j); err != nil && !errors.Is(err, errChanged) {
				l.cfg.Log.Warn("storing a document's vectors", "key", j.entry.key, "error", err)
			}
		}
	}
}
