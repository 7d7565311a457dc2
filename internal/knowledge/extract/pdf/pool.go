package pdf

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"roost/internal/knowledge/extract/ocr"
)

const (
	// timeSlice is how long a document uses a worker before it yields to waiting documents.
	timeSlice = 500 * time.Millisecond
	// idleTimeout is how long an unused worker runs. It uses tens of megabytes, and takes 100 ms to restart.
	idleTimeout = 3 * time.Second
	// maxInstances bounds the cost of reopening one document and its fonts in each instance.
	maxInstances = 8
)

var errClosed = errors.New("the PDF workers are shut down")

// Pool time-slices a bounded number of workers between documents. It is safe for concurrent use.
type Pool struct {
	cache           *cache
	cores           int
	size            int
	timeSlice       time.Duration
	idleTimeout     time.Duration
	slots           *semaphore.Weighted // one for each worker in use; FIFO
	renderSlots     *semaphore.Weighted // one for each active RenderPage call
	activeDocuments atomic.Int64        // documents that have a worker or wait for one

	lifetimeCtx context.Context // cancelled by Close, which kills every worker
	stop        context.CancelFunc
	running     sync.WaitGroup

	mu        sync.Mutex
	idle      []*worker
	busyCount int
}

// NewPool returns a pool that caches the compiled engine under cacheDir, or in the user's cache directory if that is "".
func NewPool(cacheDir string) *Pool {
	cores := runtime.GOMAXPROCS(0)
	size := max(2, cores) // one file that hangs must never hold the only worker
	lifetimeCtx, stop := context.WithCancel(context.Background())
	return &Pool{
		cache: newCache(cacheDir), cores: cores, size: size, timeSlice: timeSlice, idleTimeout: idleTimeout,
		slots: semaphore.NewWeighted(int64(size)), renderSlots: semaphore.NewWeighted(int64(size)), lifetimeCtx: lifetimeCtx, stop: stop,
	}
}

// Read returns every page of a PDF. An error caused by the document is a Rejection.
func (p *Pool) Read(ctx context.Context, data []byte, limits Limits) (*Content, error) {
	if len(data) == 0 {
		return nil, Corrupt
	}
	p.activeDocuments.Add(1)
	defer p.activeDocuments.Add(-1)
	job := &job{data: data, remaining: limits}
	for !job.isComplete {
		w, err := p.acquireWorker(ctx)
		if err != nil {
			return nil, err
		}
		err = p.runTimeSlices(ctx, w, job)
		if err != nil {
			w.kill() // isolate other files from the worker's state
		}
		p.releaseWorker(w)
		if err != nil {
			return nil, err
		}
	}
	return &job.Content, nil
}

// job is the progress of one document, which may pass through several workers.
type job struct {
	Content
	data       []byte
	remaining  Limits // Time and Text count down
	isComplete bool
}

// runTimeSlices reads pages until job is complete or another document is waiting for a worker.
func (p *Pool) runTimeSlices(ctx context.Context, w *worker, job *job) error {
	for data := job.data; ; data = nil {
		concurrency := min(max(1, p.cores/int(p.activeDocuments.Load())), maxInstances)
		started := time.Now()
		callCtx, cancel := context.WithTimeoutCause(ctx, job.remaining.Time, TooSlow)
		response, err := w.sendRequest(callCtx, request{
			First: len(job.Pages), Concurrency: concurrency, Styled: len(job.Bookmarks) == 0, TimeSlice: p.timeSlice, Limits: job.remaining,
		}, data)
		cancel()
		if err != nil {
			return err
		}
		job.remaining.Time -= time.Since(started)
		for _, page := range response.Pages {
			job.remaining.Text -= int64(len(page.Text) + len(strings.Join(page.Fields, "")))
		}
		if job.remaining.Text < 0 {
			return TooMuchText
		}
		job.Pages = append(job.Pages, response.Pages...)
		job.Bookmarks = append(job.Bookmarks, response.Bookmarks...)
		job.isComplete = len(job.Pages) >= response.Total
		if job.isComplete || int(p.activeDocuments.Load()) > p.size {
			return nil
		}
	}
}

// Size returns the maximum number of workers, and of concurrent RenderPage calls.
func (p *Pool) Size() int { return p.size }

// RenderPage renders page, numbered from 1, and passes the bitmap to process, which runs without holding a worker. It
// returns the elapsed time excluding queueing, and TooSlow if that exceeds limits.Time.
func (p *Pool) RenderPage(
	ctx context.Context, data []byte, page int, mode RenderMode, limits Limits, process func(context.Context, ocr.Bitmap) error,
) (time.Duration, error) {
	if err := p.renderSlots.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer p.renderSlots.Release(1)
	p.activeDocuments.Add(1)
	w, err := p.acquireWorker(ctx)
	if err != nil {
		p.activeDocuments.Add(-1)
		return 0, err
	}
	started := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, limits.Time, TooSlow)
	defer cancel()
	defer context.AfterFunc(p.lifetimeCtx, cancel)()
	response, err := w.sendRequest(ctx, request{First: page - 1, Render: mode, Limits: limits}, data)
	if err != nil {
		w.kill()
	}
	p.releaseWorker(w)
	p.activeDocuments.Add(-1)
	if err == nil {
		if err = process(ctx, response.Bitmap); err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
	}
	return time.Since(started), err
}

// Prepare fills the cache of compiled code if it is empty.
func (p *Pool) Prepare(ctx context.Context) error {
	if p.cache.isPopulated() {
		return nil
	}
	w, err := p.acquireWorker(ctx)
	if err != nil {
		return err
	}
	w.kill() // compiling leaves a large heap
	p.releaseWorker(w)
	return nil
}

// Prewarm starts a worker or extends an idle worker's timeout, unless all workers are busy.
func (p *Pool) Prewarm() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lifetimeCtx.Err() == nil && p.busyCount < p.size {
		p.pushIdleWorker(p.popOrStartWorker())
	}
}

// Close kills every worker and waits for them to exit.
func (p *Pool) Close() {
	p.mu.Lock()
	p.stop()
	for _, w := range p.idle {
		w.expiry.Stop()
	}
	p.mu.Unlock()
	p.running.Wait()
}

// acquireWorker returns a ready worker, which the caller must release.
func (p *Pool) acquireWorker(ctx context.Context) (*worker, error) {
	if err := p.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	p.mu.Lock()
	if p.lifetimeCtx.Err() != nil {
		p.mu.Unlock()
		p.slots.Release(1)
		return nil, errClosed
	}
	w := p.popOrStartWorker()
	p.busyCount++
	p.mu.Unlock()

	// A starting worker survives the cancellation of ctx, so that its compilation is not wasted.
	if err := w.awaitReady(ctx); err != nil {
		p.releaseWorker(w)
		return nil, err
	}
	return w, nil
}

func (p *Pool) releaseWorker(w *worker) {
	p.mu.Lock()
	p.busyCount--
	if w.isAlive() {
		p.pushIdleWorker(w)
	}
	p.mu.Unlock()
	p.slots.Release(1)
}

// popOrStartWorker returns the idle worker that was used last, or starts one. The caller holds mu.
func (p *Pool) popOrStartWorker() *worker {
	for len(p.idle) > 0 {
		w := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		w.expiry.Stop()
		if w.isAlive() {
			return w
		}
	}
	w := newWorker(p.lifetimeCtx)
	p.running.Go(func() { w.runProcess(p.cache) })
	return w
}

// pushIdleWorker adds w to the idle list and starts its timeout. The caller holds mu.
func (p *Pool) pushIdleWorker(w *worker) {
	p.idle = append(p.idle, w)
	w.expiry = time.AfterFunc(p.idleTimeout, func() { p.expireIdleWorker(w) })
}

func (p *Pool) expireIdleWorker(w *worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch i := slices.Index(p.idle, w); {
	case i < 0: // taken as the timer fired
	case w.isStarting():
		w.expiry.Reset(p.idleTimeout)
	default:
		p.idle = slices.Delete(p.idle, i, i+1)
		w.kill()
	}
}
