package server

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"roost/internal/api/httpx"
	"roost/internal/chat/turn"
	"roost/internal/memory"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/db/lease"
	"roost/internal/platform/job"
)

// readinessTimeout bounds the database query of /readyz.
const readinessTimeout = 3 * time.Second

func (s *Server) registerReadiness() {
	httpx.RegisterRaw(s.API, httpx.Route{Method: http.MethodGet, Path: "/readyz", Access: httpx.Public, Hidden: true}, nil,
		func(w http.ResponseWriter, r *http.Request) error {
			if err := s.checkReady(r.Context()); err != nil {
				return err
			}
			return httpx.WriteJSON(w, http.StatusOK, map[string]string{"status": "ok"})
		})
}

func (s *Server) checkReady(ctx context.Context) error {
	if s.isDraining.Load() {
		return apperr.Unavailable.New("The server is shutting down.")
	} else if s.lease.IsExpired() {
		return db.ErrUnavailable
	}
	ctx, cancel := context.WithTimeout(ctx, readinessTimeout)
	defer cancel()
	if alive, err := lease.IsAlive(ctx, s.db, s.lease.ID); err != nil {
		return fmt.Errorf("%w: %w", db.ErrUnavailable, err)
	} else if !alive {
		return db.ErrUnavailable
	}
	return nil
}

// beginDrain keeps serving for DrainNotice while /readyz fails, so that a load balancer stops routing here before requests
// are rejected. On SQLite there is no other server, so it does not wait.
func (s *Server) beginDrain() {
	s.isDraining.Store(true)
	if s.db.IsShared() {
		time.Sleep(s.settings.DrainNotice)
	}
}

// subscribeToCluster evicts cached state when another server deletes the underlying data.
func (s *Server) subscribeToCluster() {
	s.sessions.ListenForNotifications()
	s.db.Subscribe(turn.TopicAgentReleased, s.cleaner.EvictAgent)
	s.db.Subscribe(memory.EvictTopic, s.memory.EvictLocal)
	s.db.Subscribe(memory.EvictTopic, s.runner.EvictHistory)
}

// newTopicSignal returns a signal that is sent when another server publishes topic, or notifications may have been missed.
func (s *Server) newTopicSignal(topic db.Topic) job.Signal {
	signal := job.NewSignal()
	s.db.Subscribe(topic, func(string) { signal.Send() })
	s.db.Subscribe(db.ListeningTopic, func(string) { signal.Send() })
	return signal
}
