package embedder

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"roost/internal/knowledge/encoder"
	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/platform/backoff"
)

const (
	// idleTimeout is how long an unused model stays in memory.
	idleTimeout = 20 * time.Second
	// A failed download is retried with exponential backoff between these delays.
	minRetryDelay, maxRetryDelay = time.Second, 15 * time.Minute
)

// Downloading is the only wait reason that is not a failure.
const Downloading = "The embedding model is being downloaded."

// ErrNotDownloaded is Embed's error while the model is still to be downloaded.
var ErrNotDownloaded = errors.New("the embedding model has not been downloaded yet")

// builtIn runs the encoder in this process. Its model is downloaded when first needed, and in memory only while in use.
type builtIn struct {
	cfg    Config
	traits Traits

	ctx        context.Context
	stop       context.CancelFunc
	downloader sync.WaitGroup

	mu           sync.Mutex
	downloadDone chan struct{} // closed when the download under way ends; nil if there is none
	waitReason   string
	model        *encoder.Model // nil while it is not in memory
	refCount     int
	idle         *time.Timer
}

func newBuiltIn(c Config) (Embedder, error) {
	id := "all-MiniLM-L6-v2" // its files are pinned
	var err error
	if c.Dir != "" {
		if id, err = encoder.ComputeID(c.Dir); err != nil {
			return nil, apperr.Invalid.New("ROOST_EMBEDDER_DIR cannot be used. %w", err)
		}
	}
	b := &builtIn{cfg: c, traits: Traits{
		ID: fmt.Sprintf("%s float32=%t", id, c.Float32), EnglishOnly: true, Local: true,
		BatchSize: 1, Concurrency: runtime.GOMAXPROCS(0), // a larger batch is no faster, and delays preemption
	}}
	b.ctx, b.stop = context.WithCancel(context.Background())
	b.idle = time.AfterFunc(idleTimeout, b.unloadModel)
	return b, nil
}

func (b *builtIn) Traits() Traits { return b.traits }

func (b *builtIn) GetWaitReason() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.waitReason
}

func (b *builtIn) WaitUntilReady(ctx context.Context) error {
	b.mu.Lock()
	_, downloadDone := b.ensureModel()
	b.mu.Unlock()
	if downloadDone == nil {
		return nil
	}
	select {
	case <-downloadDone:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ensureModel returns the model's directory. If the model is neither cached nor loaded, it starts the download, and returns
// a channel that is closed when that ends. The caller holds mu.
func (b *builtIn) ensureModel() (dir string, downloadDone <-chan struct{}) {
	if b.cfg.Dir != "" || b.model != nil || b.downloadDone != nil {
		return b.cfg.Dir, b.downloadDone
	}
	dir, cached := encoder.FindCached(b.cfg.CacheDir)
	if !cached {
		b.downloadDone, b.waitReason = make(chan struct{}), Downloading
		b.downloader.Go(b.downloadModel)
	}
	return dir, b.downloadDone
}

func (b *builtIn) downloadModel() {
	for retryCount := 0; b.ctx.Err() == nil; retryCount++ {
		_, err := encoder.Fetch(b.ctx, encoder.Source{CacheDir: b.cfg.CacheDir, Endpoint: b.cfg.Endpoint})
		if err == nil || b.ctx.Err() != nil {
			break
		}
		delay := backoff.GetDelay(minRetryDelay, maxRetryDelay, retryCount)
		b.cfg.Log.Warn("downloading the embedding model", "error", err, "retry_in", delay)
		b.mu.Lock()
		b.waitReason = err.Error() + " It will be tried again; ROOST_EMBEDDER_DIR can name a folder that has the model."
		b.mu.Unlock()
		backoff.Sleep(b.ctx, delay)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	close(b.downloadDone)
	b.downloadDone, b.waitReason = nil, ""
}

func (b *builtIn) Embed(ctx context.Context, texts []string, _ llm.Purpose) ([][]float32, error) {
	model, err := b.acquireModel()
	if err != nil {
		return nil, err
	}
	defer b.releaseModel()
	vectors, _, err := model.Embed(ctx, texts)
	return vectors, err
}

func (b *builtIn) acquireModel() (*encoder.Model, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	dir, downloadDone := b.ensureModel()
	if downloadDone != nil {
		return nil, ErrNotDownloaded
	}
	if b.model == nil {
		var err error
		if b.model, err = encoder.Load(dir, encoder.Options{Float32: b.cfg.Float32}); err != nil {
			return nil, err
		}
	}
	b.refCount++
	return b.model, nil
}

func (b *builtIn) releaseModel() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refCount--
	b.idle.Reset(idleTimeout)
}

func (b *builtIn) unloadModel() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.model != nil && b.refCount == 0 {
		_ = b.model.Close() // its file was only read
		b.model = nil
	}
}

func (b *builtIn) Close() {
	b.stop()
	b.downloader.Wait()
	b.idle.Stop()
	b.unloadModel()
}
