package server

import (
	"context"
	"slices"
	"time"

	"roost/internal/knowledge"
	"roost/internal/llm/provider"
	"roost/internal/llm/usage"
	"roost/internal/platform/job"
	"roost/internal/session"
)

// startBackgroundWork starts the durable jobs, which any server may run, and the loops that maintain this process's state.
func (s *Server) startBackgroundWork(context.Context) error {
	observerJobs, err := s.newObserverJobs()
	if err != nil {
		return err
	}
	tasks := job.NewGroup(s.Log)
	s.closers = append(s.closers, tasks.Stop)

	tasks.StartQueue(job.Config{DB: s.db, LeaseID: s.lease.ID, Now: s.Now}, slices.Concat(observerJobs, s.replicas.NewJobs(), []job.Kind{
		s.training.NewJob(),
		s.runner.NewRecoveryJob(),
		s.drafts.NewReconcileJob(),
		s.drafts.NewEditRecoveryJob(),
		s.files.NewMoveRecoveryJob(),
		s.market.NewOnboardingRecoveryJob(),
		s.audit.NewExpiryJob(),
		s.connections.NewExpiryJob(),
		s.knowledge.NewCleanupJob(),
		s.knowledge.NewReextractionJob(s.findDocumentSource),
		s.history.NewCleanupJob(),
	})...)

	s.history.Watch(tasks)
	s.replicas.Watch(tasks)
	tasks.Repeat("store usage", time.Second, nil, s.meter.Flush)
	tasks.Repeat("stop idle apps", time.Second, nil, s.apps.Reconcile)
	tasks.Repeat("resume warm-ups", time.Second, nil, s.drafts.ResumeWarmUps)
	tasks.Repeat("delete orphaned uploads", time.Second, nil, s.drafts.DeleteOrphanedUploads)
	tasks.Repeat("maintain memory indexes", time.Second, nil, s.memory.MaintainIndexes)
	tasks.Repeat("evict idle histories", time.Minute, nil, s.runner.EvictIdleHistories)
	tasks.Repeat("evict idle tables", time.Minute, nil, s.tools.AttachedTables.EvictIdle)
	tasks.Repeat("release memory", time.Second, nil, new(memoryTrimmer).trimIfIdle)
	tasks.Repeat("schedule re-extraction", time.Second, nil, s.knowledge.ScheduleReextraction)
	tasks.Go("resume embedding", s.knowledge.Resume)
	tasks.Go("backfill the sizes of revision blobs", s.history.BackfillSizes)
	tasks.Go("prepare the PDF engine", s.extractor.Prepare)
	if s.db.IsShared() {
		s.subscribeToCluster()
		tasks.Repeat("refresh providers", time.Second, s.newTopicSignal(provider.ChangedTopic), s.providers.Refresh)
		tasks.Repeat("refresh prices and budget limits", time.Second, s.newTopicSignal(usage.ChangedTopic), s.meter.Refresh)
		tasks.Repeat("stop interrupted turns", time.Second, s.newTopicSignal(session.StopTopic), s.runner.Reconcile)
		// These two return only on shutdown or a panic.
		tasks.Repeat("renew the lease", time.Second, nil, func(ctx context.Context) error { s.lease.Run(ctx, s.runner.CancelAll); return nil })
		tasks.Repeat("relay notifications", time.Second, nil, func(ctx context.Context) error { s.db.RelayNotifications(ctx, s.Log); return nil })
	}
	return nil
}

// findDocumentSource returns the documents of the agent, replica or draft anchorID.
func (s *Server) findDocumentSource(ctx context.Context, workspaceID, anchorID string) (knowledge.Source, error) {
	workspace, err := s.accounts.GetWorkspaceByID(ctx, workspaceID)
	if err != nil {
		return knowledge.Source{}, err
	}
	a, err := s.agents.GetByAnchor(ctx, workspace, anchorID)
	if err != nil {
		return knowledge.Source{}, err
	}
	return s.loader.GetDocumentSource(a), nil
}
