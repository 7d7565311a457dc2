package pdf

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"time"

	"roost/internal/platform/selfexec"
)

// startTimeout far exceeds any compilation time. It only bounds the wait for a hung child.
const startTimeout = 10 * time.Minute

// worker is the parent's end of one child process. One goroutine at a time may call it.
type worker struct {
	lifetimeCtx context.Context // ends when the child is killed or exits
	kill        context.CancelFunc
	ready       chan struct{} // closed once the child takes requests
	exited      chan struct{} // closed once the child has exited and err is set
	err         error
	expiry      *time.Timer // guarded by the pool's mutex

	stdin    io.Writer
	requests *gob.Encoder
	replies  *gob.Decoder
}

func newWorker(ctx context.Context) *worker {
	lifetimeCtx, kill := context.WithCancel(ctx)
	return &worker{lifetimeCtx: lifetimeCtx, kill: kill, ready: make(chan struct{}), exited: make(chan struct{})}
}

// runProcess starts the child and returns when it exits.
func (w *worker) runProcess(c *cache) {
	// Linux signals the child when the thread that started it exits, so the thread stays locked until then.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	w.err = w.superviseProcess(c)
	w.kill()
	close(w.exited)
}

func (w *worker) superviseProcess(c *cache) error {
	if os.Getenv(childEnvVar) != "" {
		return errors.New("a PDF worker tried to start another: call extract.ServeIfChild first in main or TestMain")
	}
	dir, unlock, err := c.lockDir(w.lifetimeCtx)
	if err != nil {
		return err
	}
	defer unlock()

	cmd, err := selfexec.NewCommand(w.lifetimeCtx, "roost-pdf-worker")
	if err != nil {
		return fmt.Errorf("find this program: %w", err)
	}
	cmd.Env = []string{childEnvVar + "=" + dir, "GOMAXPROCS=" + strconv.Itoa(runtime.GOMAXPROCS(0))}
	var stderr headWriter
	cmd.Stderr = &stderr
	if w.stdin, err = cmd.StdinPipe(); err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start a PDF worker: %w", err)
	}
	w.requests, w.replies = gob.NewEncoder(w.stdin), gob.NewDecoder(stdout)

	watchdog := time.AfterFunc(startTimeout, w.kill)
	if w.replies.Decode(&reply{}) == nil {
		close(w.ready)
	} else {
		w.kill()
	}
	watchdog.Stop()
	unlock()

	_ = cmd.Wait() // ProcessState has the same information
	if cmd.ProcessState.ExitCode() == exitOutOfMemory {
		return TooMuchMemory
	}
	return fmt.Errorf("the PDF worker ended (%s): %s", cmd.ProcessState, stderr)
}

func (w *worker) isAlive() bool { return w.lifetimeCtx.Err() == nil }

func (w *worker) isStarting() bool {
	select {
	case <-w.ready:
		return false
	default:
		return w.isAlive()
	}
}

func (w *worker) awaitReady(ctx context.Context) error {
	select {
	case <-w.ready:
		return nil
	case <-w.exited:
		return w.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sendRequest runs req, on a new document if data is not empty. If ctx is done first, the child is killed.
func (w *worker) sendRequest(ctx context.Context, req request, data []byte) (reply, error) {
	cancelKill := context.AfterFunc(ctx, w.kill)
	response, err := w.roundTrip(req, data)
	if !cancelKill() {
		w.kill() // now, so that the pool never sees it alive
		return reply{}, context.Cause(ctx)
	}
	if err != nil {
		w.kill()
		<-w.exited
		return reply{}, w.err
	}
	if response.Rejection != "" {
		return reply{}, response.Rejection
	}
	return response, nil
}

func (w *worker) roundTrip(req request, data []byte) (response reply, err error) {
	req.Size = len(data)
	if err := w.requests.Encode(req); err != nil {
		return response, err
	}
	if len(data) > 0 {
		if _, err := w.stdin.Write(data); err != nil {
			return response, err
		}
	}
	err = w.replies.Decode(&response)
	return response, err
}

// headWriter keeps the start of what is written to it.
type headWriter []byte

func (h *headWriter) Write(p []byte) (int, error) {
	const limit = 1024
	*h = append(*h, p[:min(len(p), limit-len(*h))]...)
	return len(p), nil
}
