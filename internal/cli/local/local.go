// Package local runs an agent from the command line, in any directory and without a server or account. Turns use the same
// services as a server's, with a database that is only a cache.
package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/chat/onboarding"
	"roost/internal/chat/turn"
	"roost/internal/knowledge"
	"roost/internal/knowledge/embedder"
	"roost/internal/platform/apperr"
	"roost/internal/server"
	"roost/internal/session"
)

const pollInterval = 200 * time.Millisecond

// Agent is a local agent and its single user.
type Agent struct {
	services  *server.Local
	log       *slog.Logger
	cache     *CacheEntry
	principal account.Principal
	agent     agent.Agent
}

// Open opens the agent of source for one command, which must close it.
func Open(ctx context.Context, settings server.Settings, source Source, credentials turn.Local, log *slog.Logger) (_ *Agent, err error) {
	cacheDir := settings.Storage.Cache
	if cacheDir == "" {
		if cacheDir, err = os.UserCacheDir(); err != nil {
			return nil, fmt.Errorf("name a cache directory with ROOST_CACHE: %w", err)
		}
		cacheDir = filepath.Join(cacheDir, "roost")
	}
	a := &Agent{log: log}
	if a.cache, err = AcquireCacheEntry(cacheDir, source); err != nil {
		return nil, err
	}
	a.services, err = server.OpenLocal(ctx, settings, server.LocalOptions{
		DataDir: a.cache.DataDir, DriveDir: filepath.Dir(a.cache.AgentDir), Credentials: credentials, Log: log,
	})
	if err != nil {
		return nil, errors.Join(err, a.cache.Release())
	}
	if err := a.registerAgent(ctx, settings.Limits.MaxUploadBytes); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// Close stores finished embeddings, and releases the cache directory.
func (a *Agent) Close() {
	a.services.Close()
	if err := a.cache.Release(); err != nil {
		a.log.Error("could not release the cache", "error", err)
	}
}

func (a *Agent) registerAgent(ctx context.Context, maxFileBytes int64) (err error) {
	if a.principal, err = getOrCreateUser(ctx, a.services.Accounts); err != nil {
		return err
	}
	name := filepath.Base(a.cache.AgentDir)
	if err := a.cache.copyDocs(a.services.Volume.Drive(a.principal.Home.Slug).Sub(name), maxFileBytes); err != nil {
		return err
	}
	a.agent, _, err = a.services.Agents.Register(ctx, a.principal.Home, agent.Registration{Path: name, Slug: account.GenerateSlug(name, "agent", 1)})
	if err != nil {
		return err
	}
	if err := a.deleteOrphanedSessions(ctx); err != nil {
		return err
	}
	return a.SetOnboarded(ctx, a.cache.isOnboarded())
}

func getOrCreateUser(ctx context.Context, accounts *account.Service) (account.Principal, error) {
	users, err := accounts.ListUsers(ctx, 0, 1)
	if err != nil {
		return account.Principal{}, err
	} else if len(users) == 0 { // there is no listener, so nobody can sign in
		return accounts.CreateUser(ctx, account.NewUser{Email: "you@roost.invalid", Name: "the user", Password: rand.Text()})
	}
	memberships, err := accounts.ListMemberships(ctx, users[0].ID)
	if err != nil {
		return account.Principal{}, err
	}
	return account.Principal{Kind: account.UserPrincipal, User: users[0], Home: memberships[0].Workspace}, nil
}

// deleteOrphanedSessions deletes the sessions of a command that was killed.
func (a *Agent) deleteOrphanedSessions(ctx context.Context) error {
	store := a.services.Sessions
	sessions, err := store.ListSessions(ctx, a.getSessionOwner(), session.Filter{}, 100)
	if err != nil {
		return err
	}
	if id, err := store.Find(ctx, onboarding.GetSessionAddress(a.agent)); err == nil {
		sessions = append(sessions, session.Session{ID: id, AnchorID: a.agent.Anchor.ID})
	}
	for _, s := range sessions {
		if err := a.services.Cleaner.DeleteSession(ctx, a.getSessionOwner(), s); err != nil {
			return err
		}
	}
	return nil
}

func (a *Agent) getSessionOwner() session.Owner {
	return session.Owner{WorkspaceID: a.principal.Home.ID, Principal: a.principal.ID(), Editor: true}
}

// Name returns the agent's display name.
func (a *Agent) Name() string { return a.agent.Label() }

// Files returns the agent directory.
func (a *Agent) Files() fs.FS { return a.services.Loader.GetFS(a.agent) }

// LoadDefinition reads the agent's current definition.
func (a *Agent) LoadDefinition() (definition.Definition, error) {
	return a.services.Loader.LoadDefinition(a.agent)
}

// HasModel is false if answers can only quote the documents.
func (a *Agent) HasModel() bool { return len(a.services.Models.ListConfigured()) > 0 }

// SetOnboarded overrides the onboarding state, for this command only.
func (a *Agent) SetOnboarded(ctx context.Context, onboarded bool) (err error) {
	a.agent, err = a.services.Onboarding.SetOnboarded(ctx, a.principal, a.agent, definition.Config{}, onboarded)
	return err
}

// GetPendingOnboarding returns the kind of onboarding that the agent still requires, or "".
func (a *Agent) GetPendingOnboarding(ctx context.Context) (kind string, err error) {
	def, err := a.LoadDefinition()
	if err != nil {
		return "", err
	}
	if err = a.services.Onboarding.CheckOnboarded(ctx, a.agent, def.Config); apperr.KindOf(err) == apperr.OnboardingRequired {
		return def.Config.Onboarding.Kind, nil
	}
	return "", err
}

// SyncIndex indexes new and changed documents, and deletes the text of removed ones. It calls onProgress every
// pollInterval.
func (a *Agent) SyncIndex(ctx context.Context, onProgress func(completed, total int)) ([]knowledge.Document, error) {
	var index *knowledge.Index
	syncErr := make(chan error, 1)
	go func() {
		var err error
		index, err = a.services.Loader.SyncDocuments(ctx, a.agent)
		syncErr <- err
	}()
	for ticks := time.Tick(pollInterval); ; {
		select {
		case err := <-syncErr:
			if err != nil {
				return nil, err
			}
			return index.Documents(), a.services.Knowledge.DeleteUnreferenced(ctx)
		case <-ticks:
			docs, _ := a.services.Knowledge.ListDocuments(ctx, a.newIndexSpec()) // the sync reports errors
			completed := 0
			for _, doc := range docs {
				if doc.State != knowledge.Pending {
					completed++
				}
			}
			onProgress(completed, len(docs))
		}
	}
}

func (a *Agent) newIndexSpec() knowledge.Source {
	def, _ := a.LoadDefinition() // a malformed agent.json stops chats, but not indexing
	return a.services.Loader.NewIndexSpec(a.agent, def.Config)
}

// WaitForVectors waits until embedding is complete, so that search ranking is stable. If embedding stalls, it returns the
// reason.
func (a *Agent) WaitForVectors(ctx context.Context, onPoll func()) (stallReason string, err error) {
	for ticks := time.Tick(pollInterval); ; {
		switch state, note, err := a.services.Knowledge.GetVectorState(ctx, a.newIndexSpec()); {
		case err != nil || state != knowledge.Building:
			return "", err
		case note != "" && !strings.HasSuffix(note, embedder.Downloading):
			return note, nil
		}
		select {
		case <-ticks:
			onPoll()
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

// ParseMCPKeys reads ROOST_MCP_KEYS, in which each server's URL is followed by its key.
func ParseMCPKeys(setting string) (map[string]string, error) {
	keys := map[string]string{}
	for fields := strings.Fields(setting); len(fields) > 0; fields = fields[2:] {
		isURL := func(field string) bool {
			return definition.MCPServer{URL: field}.Origin() != "" && strings.Contains(field, "://")
		}
		if len(fields) == 1 || !isURL(fields[0]) || isURL(fields[1]) {
			return nil, errors.New(`ROOST_MCP_KEYS must be pairs of a URL and a key, such as "https://crm.example.com/mcp KEY"`)
		}
		keys[fields[0]] = fields[1]
	}
	return keys, nil
}

// ParseSecrets reads ROOST_AGENT_SECRETS, in which each line is a secret's name, its destination and its value.
func ParseSecrets(setting string) (agent.Secrets, error) {
	secrets := agent.Secrets{}
	for i, line := range strings.Split(setting, "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		name, rest, _ := strings.Cut(line, " ")
		destination, value, _ := strings.Cut(strings.TrimSpace(rest), " ")
		if !strings.HasPrefix(destination, "command:") {
			destination = definition.MCPServer{URL: destination}.Origin()
		}
		if value = strings.TrimSpace(value); value == "" || destination == "" {
			return nil, fmt.Errorf(`line %d of ROOST_AGENT_SECRETS must be a name, a destination and a value, such as "CRM_KEY https://crm.example.com VALUE"`, i+1)
		}
		secrets.Add(name, destination, value)
	}
	return secrets, nil
}
