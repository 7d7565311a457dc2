package knowledge

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"roost/internal/knowledge/search"
	"roost/internal/platform/backoff"
)

const (
	// resumeDelay is how long embedding pauses after a turn uses the index, since its next step is likely to follow.
	resumeDelay = 30 * time.Millisecond
	// maxYieldDuration prevents starvation on a busy server: one batch runs after this time.
	maxYieldDuration = 250 * time.Millisecond
	// The backoff after a workspace's failed batch doubles from minRetryDelay to maxRetryDelay.
	minRetryDelay, maxRetryDelay = time.Second, 5 * time.Minute
)

// A job embeds one text for all the sources that contain it.
type job struct {
	entry     entry
	workspace string
	state     *indexState // used to rebuild a lost text; nil for a job resumed after a restart
	ctx       context.Context
	stop      context.CancelFunc

	vectors atomic.Pointer[search.Vectors] // nil until the job is opened
	cursor  atomic.Int64                   // index of the next chunk to dispatch
	saveAt  atomic.Int64                   // when progress is next to be stored, in Unix nanoseconds

	anchors map[string]bool // guarded by queue.mu, as is failure
	failure error
}

// A workspaceQueue holds one workspace's jobs that have undispatched chunks, smallest first.
type workspaceQueue struct {
	jobs         []*job
	lastDispatch int64 // queue.dispatchCount when it was last served
	retryCount   int
	retryAt      time.Time
}

// A priorityBatch is a batch that a search waits for. Once started it completes, even if the search has returned.
type priorityBatch struct {
	chunks []chunkRef
	done   chan<- struct{} // buffered, so the send never blocks
}

type chunkRef struct {
	job   *job
	chunk int
}

// queue schedules embedding: priority batches first, then one batch per workspace, round-robin.
type queue struct {
	mu              sync.Mutex
	changed         sync.Cond
	jobs            map[string]*job            // by text key; nil once closed
	workspaces      map[string]*workspaceQueue // by workspace
	priorityBatches []priorityBatch
	dispatchCount   int64

	pauseCount             int // extractions and searches in progress
	resumeAt, dispatchedAt time.Time
}

func newQueue() *queue {
	q := &queue{jobs: map[string]*job{}, workspaces: map[string]*workspaceQueue{}}
	q.changed.L = &q.mu
	return q
}

// addJob ensures that e's text has a job. It does nothing if the queue is closed or s was evicted.
func (q *queue) addJob(f Source, s *indexState, e entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.jobs == nil || s != nil && s.ctx.Err() != nil {
		return
	}
	j := q.jobs[e.key]
	if j == nil {
		j = &job{entry: e, workspace: f.Workspace, state: s, anchors: map[string]bool{}}
		j.ctx, j.stop = context.WithCancel(context.Background())
		q.jobs[e.key] = j
		if len(q.workspaces) == 0 {
			q.dispatchedAt = time.Now()
		}
		q.enqueueJob(j).retryAt = time.Time{} // another document's failure must not delay this one
	}
	j.anchors[f.Anchor] = true
}

// enqueueJob inserts j into its workspaceQueue. Failed jobs go last, in order of failure.
func (q *queue) enqueueJob(j *job) *workspaceQueue {
	wq := cmp.Or(q.workspaces[j.workspace], &workspaceQueue{})
	index := len(wq.jobs)
	if j.failure == nil {
		index, _ = slices.BinarySearchFunc(wq.jobs, j, func(other, j *job) int {
			if other.failure != nil || other.entry.size > j.entry.size {
				return 1
			}
			return -1
		})
	}
	wq.jobs, q.workspaces[j.workspace] = slices.Insert(wq.jobs, index, j), wq
	q.changed.Broadcast()
	return wq
}

func (q *queue) dequeueJob(j *job) {
	if wq := q.workspaces[j.workspace]; wq != nil {
		if wq.jobs = slices.DeleteFunc(wq.jobs, func(other *job) bool { return other == j }); len(wq.jobs) == 0 {
			delete(q.workspaces, j.workspace)
		}
	}
}

// findJob returns the job for the text key, if any, and the error of its last batch.
func (q *queue) findJob(key string) (*job, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if j := q.jobs[key]; j != nil {
		return j, j.failure
	}
	return nil, nil
}

// waitForWork blocks until a priority batch or a job is ready. It returns nil, nil once the queue is closed.
func (q *queue) waitForWork(yields bool) (*priorityBatch, *job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for {
		if len(q.priorityBatches) > 0 {
			e := q.priorityBatches[0]
			q.priorityBatches = slices.Delete(q.priorityBatches, 0, 1)
			return &e, nil
		}
		if q.jobs == nil {
			return nil, nil
		}
		wq, wait := q.selectWorkspace(time.Now(), yields)
		if wq != nil && wait <= 0 {
			q.dispatchCount++
			wq.lastDispatch, q.dispatchedAt = q.dispatchCount, time.Now()
			return nil, wq.jobs[0]
		}
		if wq == nil {
			q.changed.Wait()
			continue
		}
		timer := time.AfterFunc(wait, func() {
			q.mu.Lock()
			defer q.mu.Unlock()
			q.changed.Broadcast()
		})
		q.changed.Wait()
		timer.Stop()
	}
}

// selectWorkspace returns the workspaceQueue to serve next, if any, and how long it must wait.
func (q *queue) selectWorkspace(now time.Time, yields bool) (first *workspaceQueue, wait time.Duration) {
	for _, wq := range q.workspaces {
		remaining := max(wq.retryAt.Sub(now), 0)
		if first == nil || remaining < wait || remaining == wait && wq.lastDispatch < first.lastDispatch {
			first, wait = wq, remaining
		}
	}
	if !yields {
		return first, wait
	}
	yield := q.dispatchedAt.Add(maxYieldDuration).Sub(now)
	if q.pauseCount == 0 {
		yield = min(yield, q.resumeAt.Sub(now))
	}
	return first, max(wait, yield)
}

// pauseWorkers stops yielding workers from starting a batch until delay after release is called.
func (q *queue) pauseWorkers() (release func(delay time.Duration)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pauseCount++
	return func(delay time.Duration) {
		q.mu.Lock()
		defer q.mu.Unlock()
		if until := time.Now().Add(delay); until.After(q.resumeAt) {
			q.resumeAt = until
		}
		if q.pauseCount--; q.pauseCount == 0 && len(q.workspaces) > 0 {
			q.changed.Broadcast()
		}
	}
}

// embedWithPriority queues chunks ahead of all jobs, and returns when they are embedded or ctx ends.
func (q *queue) embedWithPriority(ctx context.Context, chunks []chunkRef, batchSize int) {
	remaining := (len(chunks) + batchSize - 1) / batchSize
	done := make(chan struct{}, remaining)
	q.mu.Lock()
	for part := range slices.Chunk(chunks, batchSize) {
		q.priorityBatches = append(q.priorityBatches, priorityBatch{part, done})
	}
	q.changed.Broadcast()
	q.mu.Unlock()
	for ; remaining > 0 && ctx.Err() == nil; remaining-- {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.priorityBatches = slices.DeleteFunc(q.priorityBatches, func(e priorityBatch) bool { return e.done == done })
}

// recordSuccess resets the backoff, and dequeues j if all its chunks have been dispatched.
func (q *queue) recordSuccess(j *job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	wq := q.workspaces[j.workspace]
	if wq == nil || wq.retryAt.After(time.Now()) {
		return // another batch has failed meanwhile
	}
	if wq.retryCount, j.failure = 0, nil; j.cursor.Load() >= int64(j.vectors.Load().ChunkCount()) {
		q.dequeueJob(j)
	}
}

// recordFailure requeues j's missing chunks after a backoff.
func (q *queue) recordFailure(j *job, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.jobs[j.entry.key] != j {
		return
	}
	previous := *cmp.Or(q.workspaces[j.workspace], &workspaceQueue{})
	q.dequeueJob(j)
	j.failure = err
	j.cursor.Store(0)
	wq := q.enqueueJob(j)
	if wq.retryCount, wq.retryAt = previous.retryCount, previous.retryAt; !wq.retryAt.After(time.Now()) { // batches fail together
		wq.retryAt = time.Now().Add(backoff.GetDelay(minRetryDelay, maxRetryDelay, wq.retryCount))
		wq.retryCount++
	}
}

// finishJob stops j and removes it from the queue.
func (q *queue) finishJob(j *job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.removeJob(j)
}

func (q *queue) removeJob(j *job) {
	if j.stop(); q.jobs[j.entry.key] == j {
		delete(q.jobs, j.entry.key)
		q.dequeueJob(j)
	}
}

// removeAnchor stops the jobs that only anchor references.
func (q *queue) removeAnchor(anchor string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, j := range q.jobs {
		if delete(j.anchors, anchor); len(j.anchors) == 0 {
			q.removeJob(j)
		}
	}
}

// close stops all jobs, and returns them.
func (q *queue) close() (unfinished []*job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, j := range q.jobs {
		j.stop()
		unfinished = append(unfinished, j)
	}
	q.jobs, q.workspaces, q.priorityBatches = nil, nil, nil
	q.changed.Broadcast()
	return unfinished
}
