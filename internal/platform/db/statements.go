package db

import (
	"context"
	"database/sql"
	"sync"
)

// maxStatements is well above the number of queries in the program. It only stops generated SQL from filling memory.
const maxStatements = 512

// statementCache is an executor that compiles each query once, since SQLite takes longer to compile most queries than to
// run them. pgx has its own cache.
type statementCache struct {
	conn interface {
		executor
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	}
	mu    sync.RWMutex
	cache map[string]*sql.Stmt
}

func (s *statementCache) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if stmt := s.getStatement(ctx, query); stmt != nil {
		return stmt.ExecContext(ctx, args...)
	}
	return s.conn.ExecContext(ctx, query, args...)
}

func (s *statementCache) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if stmt := s.getStatement(ctx, query); stmt != nil {
		return stmt.QueryContext(ctx, args...)
	}
	return s.conn.QueryContext(ctx, query, args...)
}

// getStatement returns nil if the cache is full, or if query does not compile; executing it then reports the error.
func (s *statementCache) getStatement(ctx context.Context, query string) *sql.Stmt {
	s.mu.RLock()
	stmt, isFull := s.cache[query], len(s.cache) >= maxStatements
	s.mu.RUnlock()
	if stmt != nil || isFull {
		return stmt
	}
	stmt, err := s.conn.PrepareContext(ctx, query) // unlocked, because it may wait for a connection
	if err != nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if cached := s.cache[query]; cached != nil {
		stmt.Close()
		return cached
	}
	s.cache[query] = stmt
	return stmt
}
