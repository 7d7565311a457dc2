package draft

import (
	"context"
	"errors"
	"sync"

	"roost/internal/agent"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// Parts is a bit set of the components that warm up independently.
type Parts int64

// The parts. Their values are stored.
const (
	Tools     Parts = 1 // and the model
	MCP       Parts = 2
	Documents Parts = 4
)

type warmUp struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// startWarmUp warms up the pending parts of d, and replaces any warm-up of it that this server is running.
func (s *Service) startWarmUp(d Draft) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lifetimeCtx.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(s.lifetimeCtx)
	previous, w := s.warmUps[d.ID], &warmUp{cancel, make(chan struct{})}
	s.warmUps[d.ID] = w
	s.warmUpGroup.Go(func() {
		previous.cancelAndWait()
		var parts sync.WaitGroup
		for part, run := range map[Parts]func(context.Context, agent.Agent) error{
			Tools: s.Validator.WarmTools, MCP: s.Integrations.WarmMCP, Documents: s.Loader.WarmDocuments,
		} {
			if d.Pending&part != 0 {
				parts.Go(func() { s.recordWarmUpResult(ctx, d, part, run(ctx, d.Agent)) })
			}
		}
		parts.Wait()

		cancel()
		s.mu.Lock()
		if s.warmUps[d.ID] == w {
			delete(s.warmUps, d.ID)
		}
		s.mu.Unlock()
		close(w.done)
	})
}

func (w *warmUp) cancelAndWait() {
	if w != nil {
		w.cancel()
		<-w.done
	}
}

func (s *Service) getWarmUp(id string) *warmUp {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.warmUps[id]
}

// recordWarmUpResult stores the result of part. The first failure fails the draft, and the last success makes it ready.
func (s *Service) recordWarmUpResult(ctx context.Context, d Draft, part Parts, warmUpErr error) {
	const whereCurrent = ` WHERE id = $1 AND generation = $2 AND phase IN ('creating', 'warming', 'error')`
	if ctx.Err() != nil || errors.Is(warmUpErr, db.ErrUnavailable) || db.IsDiskFull(warmUpErr) { // ResumeWarmUps retries it
		return
	}
	var err error
	if warmUpErr == nil {
		_, err = s.DB.Exec(ctx, `
			UPDATE drafts SET pending = pending & $3,
			       phase = CASE WHEN phase = 'error' THEN phase WHEN pending & $3 = 0 THEN 'ready' ELSE 'warming' END`+whereCurrent,
			d.ID, d.generation, int64(^part))
	} else {
		message := warmUpErr.Error()
		if apperr.KindOf(warmUpErr) == "" {
			s.logFailure("warm a draft", warmUpErr)
			message = "The server could not set this agent up. Its log has the cause."
		}
		_, err = s.DB.Exec(ctx, `UPDATE drafts SET phase = 'error', error = TRIM(error || ' ' || $3)`+whereCurrent,
			d.ID, d.generation, db.SanitizeText(message))
	}
	if ctx.Err() == nil {
		s.logFailure("record a warm-up", err) // ResumeWarmUps retries a draft that is left warming
	}
}
