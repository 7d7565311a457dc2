package turn

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/auth/account/accounttest"
	"roost/internal/chat/loop"
	"roost/internal/chat/onboarding"
	"roost/internal/knowledge"
	"roost/internal/llm"
	"roost/internal/llm/usage"
	"roost/internal/memory"
	"roost/internal/platform/blob"
	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/db/lease"
	"roost/internal/platform/drive"
	"roost/internal/session"
	"roost/internal/tool/catalog"
	"roost/internal/tool/tables"
	"roost/internal/workspace/loader"
	"roost/internal/workspace/revision"
)

// fixture has a shared workspace, and the services of a turn on real storage.
type fixture struct {
	*Service
	accounts                *account.Service
	agents                  *agent.Store
	workspace               account.Workspace
	owner, viewer, outsider account.Principal
	model                   *fakeModel
}

// fakeModel answers "ok". For the message "block", it first sends twice on gate.
type fakeModel struct{ gate chan struct{} }

func (m *fakeModel) Generate(ctx context.Context, request llm.Request, _ func(llm.Delta)) (llm.Reply, error) {
	for i := 0; i < 2 && request.Messages[len(request.Messages)-1].Text == "block"; i++ {
		select {
		case m.gate <- struct{}{}:
		case <-ctx.Done():
			return llm.Reply{}, ctx.Err()
		}
	}
	return llm.Reply{Message: llm.Message{Text: "ok"}, Usage: llm.Usage{Prompt: 10}}, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	ctx, database, log := t.Context(), dbtest.Open(t), slog.New(slog.DiscardHandler)
	volume, blobs := must(drive.OpenVolume(t.TempDir())), must(blob.Open(ctx, t.TempDir(), ""))
	leaseOwner := must(lease.Acquire(ctx, database)).ID
	f := &fixture{
		accounts: accounttest.NewService(database), model: &fakeModel{make(chan struct{})},
		agents: &agent.Store{DB: database, Volume: volume, Now: time.Now, MaxAgents: 100},
		owner:  accounttest.CreateUser(t, database, "owner@example.com"), viewer: accounttest.CreateUser(t, database, "viewer@example.com"),
		outsider: accounttest.CreateUser(t, database, "outsider@example.com"),
	}
	f.workspace = must(f.accounts.CreateWorkspace(ctx, f.owner.User, "acme", "")).Workspace
	must(f.accounts.AddMember(ctx, f.workspace, f.viewer.User.Email, account.Viewer))

	models := must(llm.NewProviders("", llm.Provider{Name: "fake", DefaultModel: "m", Model: func(string) llm.Model { return f.model }}))
	meter := must(usage.Open(ctx, usage.Config{DB: database, Now: time.Now}))
	indexManager := knowledge.New(knowledge.Config{DB: database, Blobs: blobs})
	agentLoader := &loader.Loader{Agents: f.agents, Knowledge: indexManager}
	sessions := &session.Store{DB: database, LeaseOwner: leaseOwner, Now: time.Now}
	memoryStore := &memory.Store{DB: database, Log: log, Now: time.Now}
	onboardingService := &onboarding.Service{DB: database, Agents: f.agents, Loader: agentLoader}
	f.Service = &Service{
		Onboarding: onboardingService,
		Runner:     loop.NewRunner(loop.Config{Sessions: sessions, Log: log, MaxSteps: 1, HistoryTokens: 1000}),
		Authorizer: &Authorizer{
			Accounts: f.accounts, Loader: agentLoader, Onboarding: onboardingService, Sessions: sessions, Models: models, Meter: meter,
			Rate: &usage.RateLimiter{PerMinute: 1000, Now: time.Now},
		},
		Planner: &Planner{
			Models: models, Meter: meter, Memory: memoryStore, Volume: volume, Now: time.Now,
			History: revision.New(revision.Config{
				DB: database, Blobs: blobs, Agents: f.agents, Volume: volume, Log: log, Now: time.Now, LeaseOwner: leaseOwner, MaxFiles: 100, MaxBytes: 1 << 20,
			}),
			Tools: &ToolBuilder{
				Agents: f.agents, Loader: agentLoader, Onboarding: onboardingService, Memory: memoryStore, Volume: volume,
				Catalog: catalog.New(catalog.Config{}, nil, nil), Integrations: &Integrations{Agents: f.agents},
				AttachedTables: tables.NewAttachments(nil, 0, time.Now),
			},
		},
	}
	t.Cleanup(func() {
		f.Runner.Close(ctx)
		indexManager.Close()
	})
	return f
}

// createAgent registers an agent whose agent.json is config.
func (f *fixture) createAgent(t *testing.T, config string) agent.Agent {
	t.Helper()
	slug := "a" + strings.ToLower(rand.Text())
	a, _, err := f.agents.Register(t.Context(), f.workspace, agent.Registration{Path: slug, Slug: slug})
	for name, text := range map[string]string{
		definition.ConfigFile: cmp.Or(config, "{}"), definition.PromptFile: "Chat prompt.", definition.InterviewFile: "Interview prompt.",
	} {
		err = errors.Join(err, f.agents.GetDirectory(a).WriteFile(name, strings.NewReader(text)))
	}
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func (f *fixture) createKey(t *testing.T, scopes ...account.Scope) account.Principal {
	t.Helper()
	_, secret, err := f.accounts.CreateKey(t.Context(), f.owner.User, f.workspace, account.NewKey{Name: "key", Scopes: scopes})
	if err != nil {
		t.Fatal(err)
	}
	return must(f.accounts.Authenticate(t.Context(), secret))
}

// newRequest returns a request for the default session of principal with a.
func newRequest(principal account.Principal, a agent.Agent, text string) Request {
	return Request{Principal: principal, Session: session.Address{Agent: a}, Input: session.Input{Type: session.User, Text: text}}
}
