package db

import (
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"roost/internal/platform/backoff"
)

// Topic is a type of notification. It contains no spaces.
type Topic string

const (
	maxPendingNotifications = 10000 // more are dropped
	reconnectDelay          = time.Second
)

// notifier exchanges notifications between servers through LISTEN and NOTIFY. They are sent in batches, after their writes
// commit: a transaction that notifies holds a database-wide lock during its commit, so notifying in each write would
// serialize all commits.
type notifier struct {
	senderID string // distinguishes this server's notifications from the others'
	queued   chan struct{}

	mu       sync.Mutex
	outbox   map[string]bool
	handlers map[Topic][]func(subject string)
}

func newNotifier() *notifier {
	return &notifier{
		senderID: rand.Text(), queued: make(chan struct{}, 1), outbox: map[string]bool{}, handlers: map[Topic][]func(string){},
	}
}

// Publish notifies the other servers of a change to subject, such as an id. It never blocks, and is a no-op on SQLite. A
// notification may be lost or coalesced, so it may only speed up what polling or timers guarantee.
func (d *DB) Publish(topic Topic, subject string) {
	p, ok := d.engine.(*postgres)
	if !ok {
		return
	}
	h := p.notifier
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.outbox) < maxPendingNotifications {
		h.outbox[h.senderID+" "+string(topic)+" "+subject] = true
	}
	select {
	case h.queued <- struct{}{}:
	default:
	}
}

// Subscribe calls handle with the subject of each notification on topic from another server. handle must not block.
func (d *DB) Subscribe(topic Topic, handle func(subject string)) {
	if p, ok := d.engine.(*postgres); ok {
		p.notifier.mu.Lock()
		defer p.notifier.mu.Unlock()
		p.notifier.handlers[topic] = append(p.notifier.handlers[topic], handle)
	}
}

// ListeningTopic is delivered only to this server, each time that its listener connects, having possibly missed
// notifications.
const ListeningTopic Topic = "listening"

// RelayNotifications sends and receives notifications until ctx ends, and reconnects after an outage. On SQLite it returns
// immediately.
func (d *DB) RelayNotifications(ctx context.Context, log *slog.Logger) {
	p, ok := d.engine.(*postgres)
	for ok && ctx.Err() == nil {
		if err := p.runListener(ctx); ctx.Err() == nil && !isOutage(err) { // the lease reports an outage
			log.WarnContext(ctx, "cannot exchange notifications with other servers", "error", err)
		}
		backoff.Sleep(ctx, reconnectDelay)
	}
}

func (p *postgres) runListener(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, p.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// Channels belong to the database, and installations that share one have a schema each.
	var channel string
	if err := conn.QueryRow(ctx, `SELECT 'roost_' || oid FROM pg_namespace WHERE nspname = current_schema()`).Scan(&channel); err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, "LISTEN "+channel); err != nil {
		return err
	}
	p.notifier.callHandlers(ListeningTopic, "")

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.sendNotifications(ctx, channel) })
	group.Go(func() error { return p.notifier.receiveNotifications(ctx, conn) })
	return group.Wait()
}

func (p *postgres) sendNotifications(ctx context.Context, channel string) error {
	h := p.notifier
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-h.queued:
		}
		h.mu.Lock()
		batch := h.outbox
		h.outbox = map[string]bool{}
		h.mu.Unlock()
		_, err := p.pool.ExecContext(ctx, `SELECT pg_notify($1, unnest($2::text[]))`, channel, slices.Collect(maps.Keys(batch)))
		if err != nil {
			return err
		}
	}
}

func (h *notifier) receiveNotifications(ctx context.Context, conn *pgx.Conn) error {
	for {
		n, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		if parts := strings.SplitN(n.Payload, " ", 3); len(parts) == 3 && parts[0] != h.senderID {
			h.callHandlers(Topic(parts[1]), parts[2])
		}
	}
}

func (h *notifier) callHandlers(topic Topic, subject string) {
	h.mu.Lock()
	handlers := h.handlers[topic]
	h.mu.Unlock()
	for _, handle := range handlers {
		handle(subject)
	}
}
