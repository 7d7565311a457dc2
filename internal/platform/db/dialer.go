package db

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

var errConnectionsAborted = errors.New("the database is not responding")

// AbortConnections fails the calls that are waiting on PostgreSQL, or for a connection to it. During a network partition
// they would otherwise block for many minutes. Dialing resumes after a second.
func (d *DB) AbortConnections() {
	if p, ok := d.engine.(*postgres); ok {
		p.dialer.abortAll()
	}
}

// abortableDialer opens the connections to PostgreSQL, and can close them all.
type abortableDialer struct {
	mu       sync.Mutex
	connCtx  context.Context // of the connections opened since the last abort
	cancel   context.CancelFunc
	resumeAt time.Time
}

// abortAll also rejects dials for a second. The pool dials for its waiters serially, so each would otherwise wait for the
// timeouts of all earlier ones.
func (l *abortableDialer) abortAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.connCtx != nil {
		l.cancel()
	}
	l.connCtx, l.resumeAt = nil, time.Now().Add(time.Second)
}

// getConnContext returns a context that the next abortAll cancels.
func (l *abortableDialer) getConnContext() (context.Context, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.resumeAt) {
		return nil, errConnectionsAborted
	} else if l.connCtx == nil {
		l.connCtx, l.cancel = context.WithCancel(context.Background())
	}
	return l.connCtx, nil
}

func (l *abortableDialer) wrapDialFunc(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		connCtx, err := l.getConnContext()
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(connCtx, cancel)()
		conn, err := dial(ctx, network, address)
		if err != nil && connCtx.Err() != nil {
			return nil, errConnectionsAborted
		} else if err != nil {
			return nil, err
		}
		return &abortableConn{conn, context.AfterFunc(connCtx, func() { conn.Close() })}, nil
	}
}

// abortableConn is a connection that abortAll closes.
type abortableConn struct {
	net.Conn
	detach func() bool
}

func (l *abortableConn) Close() error {
	if !l.detach() { // abortAll has already closed it
		return nil
	}
	return l.Conn.Close()
}
