package mcp

import (
	"cmp"
	"context"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/platform/apperr"
)

// Pool holds each owner's MCP sessions and tool lists. It is safe for concurrent use. Owners never share a session, and
// idle entries are evicted.
type Pool struct {
	http      *http.Client
	client    *sdk.Client
	processes ProcessConfig
	tasks     sync.WaitGroup // tracks acquired entries, handshakes, processes and closing sessions

	mu      sync.Mutex // guards these fields and every entry's state; never held across I/O
	entries map[endpointID]*poolEntry
	closed  bool
}

type entryKey struct {
	owner string
	endpoint
}

const (
	toolListTTL        = time.Minute      // a tool list older than this is fetched again
	refreshWaitTimeout = time.Second      // how long a turn waits for a refresh, or for a server whose last handshake failed
	firstWaitTimeout   = 10 * time.Second // how long a turn waits for the first handshake, by default
	idleTimeout        = 5 * time.Minute  // an unused session is closed
	failureTTL         = time.Hour        // an unused cached failure is evicted
	maxEntries         = 1000             // above this, the least recently used entry is evicted
)

// NewPool returns an empty pool that connects through client, which should be outbound's.
func NewPool(client *http.Client, processes ProcessConfig) *Pool {
	processes.MaxProcesses, processes.CheckInterval = cmp.Or(processes.MaxProcesses, 32), cmp.Or(processes.CheckInterval, 5*time.Second)
	p := &Pool{
		http: client, processes: processes,
		client: sdk.NewClient(&sdk.Implementation{Name: "roost", Version: "1"},
			&sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}}),
		entries: map[endpointID]*poolEntry{},
	}
	p.client.AddSendingMiddleware(redactResults)
	return p
}

// Handshake connects to s and caches its tool list for OpenCatalog. Its error is an apperr error without secrets, such as
// "MCP handshake failed for https://host/path: Connection refused", or one that wraps an UnconnectedError.
func (p *Pool) Handshake(ctx context.Context, owner string, s Server) error {
	entry, err := p.acquireEntry(owner, s)
	if err != nil {
		return err
	}
	defer p.releaseEntry(entry)
	_, err = entry.runHandshake(ctx, s.getHandshakeTimeout())
	return s.wrapUnconnected(err)
}

// CloseOwner cancels the calls of owner, closes its sessions and deletes its package caches. It does not wait for the servers.
func (p *Pool) CloseOwner(owner string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var processes []*stdioConn
	for id, entry := range p.entries {
		if id.owner == owner {
			p.removeEntry(entry)
			if entry.process != nil {
				processes = append(processes, entry.process)
			}
		}
	}
	if p.processes.CacheDir == "" || p.closed || !filepath.IsLocal(owner) {
		return
	}
	p.tasks.Go(func() {
		for _, process := range processes {
			<-process.exited
		}
		removeTree(filepath.Join(p.processes.CacheDir, owner))
	})
}

// Close cancels every call, and returns when every session is closed. Later use of the pool fails.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for _, entry := range p.entries {
		p.removeEntry(entry)
	}
	p.mu.Unlock()
	p.tasks.Wait()
}

// acquireEntry returns the entry for owner and s, which is not evicted until it is released.
func (p *Pool) acquireEntry(owner string, s Server) (*poolEntry, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, apperr.Unavailable.New("Roost is shutting down.")
	}
	key := entryKey{owner, newEndpoint(owner, s)}
	entry := p.entries[key.id]
	if entry == nil {
		p.evictOldestEntries()
		entry = &poolEntry{pool: p, key: key}
		entry.ctx, entry.cancel = context.WithCancel(context.Background())
		entry.idleTimer = time.AfterFunc(idleTimeout, func() { p.evictIfIdle(entry) })
		p.entries[key.id] = entry
	}
	entry.refCount++
	p.tasks.Add(1)
	return entry, nil
}

func (p *Pool) releaseEntry(entry *poolEntry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.tasks.Done()
	entry.refCount--
	entry.usedAt = time.Now()
	if entry.ctx.Err() == nil {
		entry.idleTimer.Reset(entry.getIdleTimeout())
	} else if entry.refCount == 0 {
		entry.setSession(nil)
	}
}

func (p *Pool) evictIfIdle(entry *poolEntry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if entry.refCount > 0 || entry.ctx.Err() != nil {
		return
	}
	if remaining := entry.getIdleTimeout() - time.Since(entry.usedAt); remaining > 0 {
		entry.idleTimer.Reset(remaining)
		return
	}
	p.removeEntry(entry)
}

// evictOldestEntries removes unused entries, oldest first, until there are fewer than maxEntries. The caller holds mu.
func (p *Pool) evictOldestEntries() {
	for len(p.entries) >= maxEntries {
		var oldest *poolEntry
		for _, entry := range p.entries {
			if entry.refCount == 0 && (oldest == nil || entry.usedAt.Before(oldest.usedAt)) {
				oldest = entry
			}
		}
		if oldest == nil {
			return
		}
		p.removeEntry(oldest)
	}
}

// removeEntry cancels entry. If it is in use, the last releaseEntry closes its session: the SDK would otherwise block a
// canceled call until the server responds to the close. The caller holds mu.
func (p *Pool) removeEntry(entry *poolEntry) {
	delete(p.entries, entry.key.id)
	entry.idleTimer.Stop()
	entry.cancel()
	entry.stopProcess()
	if entry.refCount == 0 {
		entry.setSession(nil)
	}
}
