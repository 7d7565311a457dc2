package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"roost/internal/chat/loop"
	"roost/internal/chat/onboarding"
	"roost/internal/chat/turn"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/session"
)

// Conversation is one session, which lasts until it is closed.
type Conversation struct {
	OnEvent func(session.Event)                                     // receives each event of loop.Turn.Events; may be nil
	Approve func(context.Context, []session.Approval) (bool, error) // nil leaves the approvals pending

	agent   *Agent
	address session.Address
}

// Reply is the combined result of one message, across the turns that its approvals started.
type Reply struct {
	Status    session.Type       `json:"status"` // the type of its last event
	Answer    string             `json:"answer"`
	Sources   []search.Passage   `json:"sources"`
	Calls     []Call             `json:"calls"`
	Approvals []session.Approval `json:"approvals,omitempty"`
	Error     string             `json:"error,omitempty"`
	Provider  string             `json:"provider,omitempty"`
	Model     string             `json:"model,omitempty"`
	Usage     llm.Usage          `json:"usage"`

	UnavailableServers []session.UnavailableServer `json:"unavailableServers,omitempty"`
}

// Call is a tool call, with its result if it has one.
type Call struct {
	llm.ToolCall
	Output  string `json:"output,omitempty"`
	IsError bool   `json:"isError,omitempty"`
}

// NewConversation returns a conversation with no history.
func (a *Agent) NewConversation() *Conversation {
	return &Conversation{agent: a, address: session.Address{Agent: a.agent, Kind: session.New}}
}

// NewInterview returns the onboarding conversation. Begin makes the agent speak first.
func (a *Agent) NewInterview() *Conversation {
	return &Conversation{agent: a, address: onboarding.GetSessionAddress(a.agent)}
}

// Begin starts an interview.
func (c *Conversation) Begin(ctx context.Context) (Reply, error) {
	return c.runWithApprovals(ctx, onboarding.NewStartInput())
}

// Send sends a message, and returns once it is answered. If ctx ends first, the turn is interrupted.
func (c *Conversation) Send(ctx context.Context, text string) (Reply, error) {
	return c.runWithApprovals(ctx, session.Input{Type: session.User, Text: text})
}

func (c *Conversation) runWithApprovals(ctx context.Context, input session.Input) (r Reply, err error) {
	for {
		outcome, inputSeq, err := c.runTurn(ctx, input)
		if err != nil {
			return r, err
		}
		r.addOutcome(outcome)
		if r.Status != session.Ask || c.Approve == nil {
			return r, c.saveOnboardingState(context.WithoutCancel(ctx))
		}
		approved, err := c.Approve(ctx, r.Approvals)
		if err != nil {
			return r, err
		}
		input = session.Input{Type: session.Answer, Approve: &approved, AskInputSeq: inputSeq}
	}
}

func (c *Conversation) runTurn(ctx context.Context, input session.Input) (outcome loop.Outcome, inputSeq int64, err error) {
	detachedCtx := context.WithoutCancel(ctx)
	activeTurn, err := c.agent.services.Turns.Start(detachedCtx, turn.Request{Principal: c.agent.principal, Session: c.address, Input: input}, nil)
	if err != nil {
		return outcome, 0, err
	}
	c.address.Kind, c.address.Name = session.ByID, activeTurn.SessionID
	for event := range activeTurn.Events(ctx) {
		if c.OnEvent != nil {
			c.OnEvent(event)
		}
	}
	if ctx.Err() != nil {
		activeTurn.Stop()
	}
	outcome, err = activeTurn.Wait(detachedCtx)
	return outcome, activeTurn.InputSeq, err
}

// saveOnboardingState persists a just-completed onboarding for later commands.
func (c *Conversation) saveOnboardingState(ctx context.Context) error {
	if c.address.Owner != session.Editors {
		return nil
	}
	if pendingKind, err := c.agent.GetPendingOnboarding(ctx); err != nil || pendingKind != "" {
		return err
	}
	def, err := c.agent.LoadDefinition()
	if err != nil {
		return err
	}
	return c.agent.cache.markOnboarded(def.Answers)
}

func (r *Reply) addOutcome(o loop.Outcome) {
	if r.Answer != "" && o.End.Result != "" {
		r.Answer += "\n\n"
	}
	r.Answer += o.End.Result
	r.Status, r.Approvals, r.Error, r.Provider, r.Model = o.End.Type, o.End.Approvals, o.End.Error, o.End.Provider, o.End.Model
	r.UnavailableServers = o.End.UnavailableServers
	r.Usage.Add(o.End.Usage)
	for _, p := range o.Sources {
		if !slices.ContainsFunc(r.Sources, func(q search.Passage) bool { return p.ChunkID == q.ChunkID }) {
			r.Sources = append(r.Sources, p)
		}
	}
	for _, turnCall := range o.Calls {
		call := Call{ToolCall: turnCall.ToolCall}
		if turnCall.Result != nil {
			call.Output, call.IsError = turnCall.Result.Output, turnCall.Result.IsError
		}
		// A call that waited for approval is in two turns.
		if i := slices.Index(r.Calls, Call{ToolCall: turnCall.ToolCall}); i >= 0 {
			r.Calls[i] = call
		} else {
			r.Calls = append(r.Calls, call)
		}
	}
}

// SaveFiles moves the conversation's work directory to a persistent location and returns it, or "" if there are no files.
func (c *Conversation) SaveFiles() (string, error) {
	if c.address.Kind != session.ByID {
		return "", nil
	}
	workDir := turn.GetWorkDir(c.agent.services.Volume, c.address.Agent.Anchor.ID, c.address.Name)
	if entries, _ := fs.ReadDir(workDir, "."); len(entries) == 0 {
		return "", nil
	}
	root, err := workDir.OpenRoot()
	if err != nil {
		return "", err
	}
	destination := filepath.Join(c.agent.cache.sharedDir, "files-"+c.address.Name)
	return destination, errors.Join(os.Rename(root.Name(), destination), root.Close())
}

// Close deletes the conversation and its files.
func (c *Conversation) Close() error {
	if c.address.Kind != session.ByID {
		return nil
	}
	s := session.Session{ID: c.address.Name, AnchorID: c.address.Agent.Anchor.ID}
	return c.agent.services.Cleaner.DeleteSession(context.Background(), c.agent.getSessionOwner(), s)
}
