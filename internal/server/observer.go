package server

import (
	"context"
	"fmt"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/chat/turn"
	"roost/internal/llm"
	"roost/internal/llm/usage"
	"roost/internal/memory"
	"roost/internal/memory/observer"
	"roost/internal/platform/job"
)

// newObserverJobs returns no job if ROOST_MEMORY_MODEL is off.
func (s *Server) newObserverJobs() ([]job.Kind, error) {
	c := s.settings.Memory
	if c.MemoryModel == "off" {
		return nil, nil
	}
	if err := s.models.CheckReference(c.MemoryModel); err != nil {
		return nil, fmt.Errorf("ROOST_MEMORY_MODEL must be provider/model, or off. %w", err)
	}
	return []job.Kind{observer.NewJob(observer.Config{
		DB: s.db, Memory: s.memory, Models: s.models, ResolveModel: s.resolveMemoryModel, LoadAgentConfig: s.loadAgentConfig,
		Model: c.MemoryModel, IdleDelay: c.ObserveAfter, Now: s.Now,
	})}, nil
}

func (s *Server) getAgentByAnchor(ctx context.Context, workspaceID, anchorID string) (agent.Agent, error) {
	ws, err := s.accounts.GetWorkspaceByID(ctx, workspaceID)
	if err != nil {
		return agent.Agent{}, err
	}
	return s.agents.GetByAnchor(ctx, ws, anchorID)
}

func (s *Server) loadAgentConfig(ctx context.Context, workspaceID, anchorID string) (definition.Config, error) {
	a, err := s.getAgentByAnchor(ctx, workspaceID, anchorID)
	if err != nil {
		return definition.Config{}, err
	}
	loaded, err := s.loader.LoadDefinition(a)
	return loaded.Config, err
}

func (s *Server) resolveMemoryModel(ctx context.Context, userID int64, scope memory.Scope, ref string) (llm.Choice, error) {
	a, err := s.getAgentByAnchor(ctx, scope.Workspace, scope.Anchor)
	if err != nil {
		return llm.Choice{}, err
	}
	return s.meter.ResolveModel(ctx, s.models, turn.NewUsageScope(userID, a, usage.Memory), ref)
}
