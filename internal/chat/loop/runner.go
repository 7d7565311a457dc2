// Package loop implements the turn loop that all APIs share. It receives a prompt, a model and tools, and does not depend
// on their origin.
package loop

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"roost/internal/auth/account"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
	"roost/internal/session"
	"roost/internal/tool"
)

// Plan is the model, prompt and tools of one turn.
type Plan struct {
	Principal       account.Principal // the sender, who is the tool.Caller of each call
	Model           llm.Choice
	Options         map[string]any
	System          string
	History         []Exchange       // replayed to the model before the question
	Message         string           // the rendered question
	Images          []llm.Image      // attached to Message
	Sources         []search.Passage // retrieved for the question
	Tools           []tool.Tool
	Revision        string // of the agent directory
	Memory          string // the agent's memory mode, stored with the turn
	RequireTool     bool   // the model must call a tool before it answers
	IsClientHistory bool   // History came from the client, so its summary is not stored

	// Private and Untrusted are the tool.Exposure of System, History and Message, excluding Sources and attachments.
	Private, Untrusted bool
	ClientUserTexts    []string // the user's messages in a client's history

	Client         ClientOptions
	ResponseFormat *llm.ResponseFormat // if set, the turn's text is only the final step's JSON

	CanApproveTools bool // the sender may add MCP tools to the agent's approvedTools

	// FindTool, if set, resolves the tools that the model may call although they are not in Tools. It enables the dispatcher.
	FindTool func(name string) (tool.Tool, bool)
	// LoadImages, if set, returns the images among files, which are in the session's work directory.
	LoadImages         func(files []session.Attachment) []llm.Image
	UnavailableServers []session.UnavailableServer // reported in the terminal event

	ContextSize  int    // the size that the plan is built for, and that each request is fitted to; 0 if unknown
	ResultTokens int    // the size by which tools paginate their results
	ShortMessage string // Message without its passages and attachment text; the question by default

	// Rebuild, if set, returns the plan for a smaller contextSize, after the provider rejected a request as too long.
	Rebuild func(ctx context.Context, contextSize int) (Plan, error)

	// CheckAccess, if set, runs before each step's tool calls. If it fails they do not run, and the turn is interrupted.
	CheckAccess func(context.Context) error

	historyPlaceholder string // see InlineHistory
}

// Config holds the dependencies and limits of a Runner.
type Config struct {
	Sessions           *session.Store
	Log                *slog.Logger
	MaxSteps           int // model calls in one turn
	MaxToolResultBytes int
	HistoryTokens      int // the history is compacted when it exceeds this

	// OnTurn, if set, is called after each turn with the type of its terminal event.
	OnTurn func(outcome string, duration time.Duration)
}

// Runner runs turns. Each has its own goroutine, independent of any client connection.
type Runner struct {
	Config

	shutdownCtx  context.Context
	cancelTurns  context.CancelFunc
	historyCache historyCache
	summaryCache summaryCache

	mu            sync.Mutex
	active        map[session.Turn]*Turn
	pendingBegins map[chan struct{}]bool // a channel for each Begin in progress, which it closes
	closed        bool
	running       sync.WaitGroup
}

// NewRunner returns a runner, which must be closed.
func NewRunner(c Config) *Runner {
	r := &Runner{Config: c, active: map[session.Turn]*Turn{}, pendingBegins: map[chan struct{}]bool{}, historyCache: newHistoryCache()}
	r.summaryCache = newSummaryCache()
	r.shutdownCtx, r.cancelTurns = context.WithCancel(context.Background())
	return r
}

// Begin commits input, and opens its turn behind any that the session has open. The caller must call Execution.Finish. If
// input repeats an earlier one, the Execution is nil and the Turn is the earlier input's.
func (r *Runner) Begin(ctx context.Context, address session.Address, input session.Input) (*Turn, *Execution, error) {
	r.mu.Lock()
	if r.closed {
		r.mu.Unlock()
		return nil, nil, apperr.Unavailable.New("The server is shutting down.")
	}
	r.running.Add(1)
	beginDone := make(chan struct{})
	r.pendingBegins[beginDone] = true
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.pendingBegins, beginDone)
		close(beginDone)
	}()

	result, err := r.Sessions.Begin(context.WithoutCancel(ctx), address, input)
	id := result.Turn
	if err != nil {
		r.running.Done()
		return nil, nil, err
	} else if result.Repeat {
		r.running.Done()
		return newRepeatedTurn(r.Sessions, address, id), nil, nil
	}
	if !result.GreetingRecorded {
		input.Greeting = ""
	}
	turnCtx, cancel := context.WithCancel(audit.WithTurnOrigin(r.shutdownCtx, ctx))
	t := newTurn(id, address.Agent.Anchor.ID, cancel)
	r.mu.Lock()
	r.active[id] = t
	r.mu.Unlock()
	l := &loop{Runner: r, turn: t, recorder: &recorder{store: r.Sessions, turn: id}}
	return t, &Execution{loop: l, ctx: turnCtx, input: input, queued: result.Queued, startedAt: time.Now()}, nil
}

// waitForBegins returns once every turn whose row is already committed is in active, or has ended.
func (r *Runner) waitForBegins() {
	r.mu.Lock()
	pending := slices.Collect(maps.Keys(r.pendingBegins))
	r.mu.Unlock()
	for _, beginDone := range pending {
		<-beginDone
	}
}

// waitForEarlierTurns returns when no turn before t is open.
func (r *Runner) waitForEarlierTurns(ctx context.Context, t session.Turn) error {
	for {
		earlierTurn, found, err := r.Sessions.FindPreviousOpenTurn(ctx, t)
		if err != nil || !found {
			return err
		}
		r.mu.Lock()
		local := r.active[earlierTurn]
		r.mu.Unlock()
		switch {
		case local != nil && !local.isDone():
			_, err = local.Wait(ctx)
		case local != nil && db.IsDiskFull(local.outcome.Err):
			err = r.waitForDiskSpace(ctx, earlierTurn)
		default:
			err = r.Sessions.AwaitClosed(ctx, earlierTurn)
		}
		if err != nil {
			return err
		}
	}
}

// CountActiveTurns returns the number of turns that are running or queued on this server.
func (r *Runner) CountActiveTurns() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.active)
}

// waitForDiskSpace waits briefly for a turn whose terminal event failed on a full disk. It then returns db.ErrDiskFull, so that
// senders do not block while the disk stays full.
func (r *Runner) waitForDiskSpace(ctx context.Context, earlierTurn session.Turn) error {
	const timeout = 3 * time.Second
	timeoutCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := r.Sessions.AwaitClosed(timeoutCtx, earlierTurn)
	if err != nil && timeoutCtx.Err() != nil {
		return db.ErrDiskFull
	}
	return err
}

// getActiveTurns returns a copy of the turns that have a goroutine on this server.
func (r *Runner) getActiveTurns() map[session.Turn]*Turn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.active)
}

// Close rejects new turns, lets open ones run until ctx ends, and then interrupts them.
func (r *Runner) Close(ctx context.Context) {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	defer context.AfterFunc(ctx, r.cancelTurns)()
	r.running.Wait()
	r.cancelTurns()
}
