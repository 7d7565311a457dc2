package draft

import (
	"cmp"
	"context"
	"uuid"

	"golang.org/x/sync/errgroup"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// Create creates a draft and starts its warm-up. When it returns, the uploads are durable. e.Name must be set.
func (s *Service) Create(ctx context.Context, principal account.Principal, e Edit) (Draft, error) {
	if err := e.checkForDraft(); err != nil {
		return Draft{}, err
	}
	d, err := s.receiveDraft(ctx, principal, e, func(tx *db.Tx) error { return s.checkDraftLimit(ctx, tx, principal) })
	if err != nil {
		return Draft{}, err
	}
	if d, err = s.activateDraft(ctx, d, Creating); err == nil {
		s.startWarmUp(d)
	}
	return d, err
}

// activateDraft moves d, whose files are written, to phase and starts its TTL. On failure it deletes d.
func (s *Service) activateDraft(ctx context.Context, d Draft, phase Phase) (Draft, error) {
	d.Phase, d.Deadline = phase, s.getNowMillis()+s.TTL.Milliseconds()
	err := requireAffectedRow(s.DB.Exec(ctx, `UPDATE drafts SET phase = $3, deadline = $2 WHERE id = $1 AND phase = 'receiving'`,
		d.ID, d.Deadline, string(phase)))
	if err != nil {
		s.abortCreation(ctx, d)
		return Draft{}, err
	}
	return d, nil
}

// CreateSaved creates an agent directly in the drive of principal. Its documents are indexed first, and it fails if none of
// them can be read; its model and MCP servers are not checked until its first chat.
func (s *Service) CreateSaved(ctx context.Context, principal account.Principal, e Edit) (agent.Agent, error) {
	d, err := s.receiveDraft(ctx, principal, e, func(tx *db.Tx) error { return s.Agents.CheckAgentLimit(ctx, tx, principal.Home) })
	if err != nil {
		return agent.Agent{}, err
	}
	if e.isDisabling() {
		d.DisabledAt = s.getNowMillis()
	}
	var saved agent.Agent
	if err = s.Loader.WarmDocuments(ctx, d.Agent); err == nil {
		saved, err = s.saveDraft(ctx, d, phaseReceiving)
	}
	if err != nil {
		s.abortCreation(ctx, d)
	}
	return saved, err
}

func (s *Service) checkDraftLimit(ctx context.Context, q db.Querier, principal account.Principal) error {
	var draftCount int
	err := q.QueryRow(ctx, `SELECT COUNT(*) FROM drafts WHERE owner_id = $1 AND deadline > $2 AND phase <> 'erasing'`,
		principal.User.ID, s.getNowMillis()).Scan(&draftCount)
	if err == nil && draftCount >= s.MaxDrafts {
		return apperr.RateLimited.New("You have reached the limit of %d drafts (ROOST_MAX_DRAFTS). Save or discard one.", s.MaxDrafts)
	}
	return err
}

// receiveDraft inserts a draft and writes its files. It validates everything possible before reading the uploads.
func (s *Service) receiveDraft(ctx context.Context, principal account.Principal, e Edit, checkLimit func(*db.Tx) error) (Draft, error) {
	d := s.newDraft(principal, *e.Name)
	c, err := s.prepareEdit(ctx, d.Agent, definition.Config{}, e)
	if err != nil {
		return d, err
	}
	if len(c.config.MCPServers) == 0 {
		d.Pending &^= MCP
	}
	if err := s.createRows(ctx, principal, d, c, checkLimit); err != nil {
		return d, err
	}
	if err = s.writeFiles(d, c); err == nil {
		err = s.Quota.ReserveWritten(ctx, d.Workspace, s.Agents.GetDirectory(d.Agent))
	}
	if err != nil {
		s.abortCreation(ctx, d)
	}
	return d, err
}

func (s *Service) newDraft(principal account.Principal, name string) Draft {
	id, now := uuid.New().String(), s.getNowMillis()
	return Draft{
		ID: id, Workspace: principal.Home, Anchor: agent.Anchor{ID: id, Drafted: true}, Name: name, CreatedAt: now, UpdatedAt: now,
		Phase: phaseReceiving, Pending: Tools | MCP | Documents, Deadline: now + max(s.TTL, minUploadTimeout).Milliseconds(),
	}
}

func (s *Service) createRows(ctx context.Context, principal account.Principal, d Draft, c preparedEdit, checkLimit func(*db.Tx) error) error {
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		if err := checkLimit(tx); err != nil {
			return err
		}
		if err := s.Agents.CreateDraftAnchor(ctx, tx, principal.Home, d.ID); err != nil {
			return err
		}
		if err := s.insertDraft(ctx, tx, principal, d); err != nil {
			return err
		}
		return s.storeKeys(ctx, tx, d.Agent, c)
	})
}

func (s *Service) insertDraft(ctx context.Context, tx *db.Tx, principal account.Principal, d Draft) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO drafts (id, owner_id, name, phase, pending, generation, error, holder, deadline, created_at, updated_at)
		VALUES ($1, $2, $3, $4, $5, 0, '', $6, $7, $8, $8)`,
		d.Anchor.ID, principal.User.ID, d.Name, string(d.Phase), int64(d.Pending), s.LeaseOwner, d.Deadline, d.CreatedAt)
	return err
}

func (s *Service) writeFiles(d Draft, c preparedEdit) error {
	directory := s.Agents.GetDirectory(d.Agent)
	if err := directory.EnsureExists(); err != nil {
		return err
	}
	c.Prompt = cmp.Or(c.Prompt, new(""))
	var g errgroup.Group
	g.Go(func() error { return c.writeDefinition(directory, definition.PromptFile, definition.ConfigFile) })
	_, err := directory.Sub(definition.KnowledgeDir).SaveUploads(c.Uploads, s.MaxFileBytes)
	return cmp.Or(err, g.Wait())
}

// SaveHook takes part in every save, since a draft that was populated from another agent keeps that source's restrictions.
type SaveHook interface {
	// CheckSave may reject a save, in the transaction that starts it.
	CheckSave(ctx context.Context, tx *db.Tx, draftID string) error
	// Register inserts the saved agent, with the metadata of its source.
	Register(ctx context.Context, tx *db.Tx, a agent.Agent) error
}

// CreatePopulated creates a draft whose directory populate durably copies from an existing agent. It is ready immediately:
// its model and MCP servers are not checked until its first chat. After an error the draft is deleted.
func (s *Service) CreatePopulated(ctx context.Context, principal account.Principal, name string, populate func(agent.Agent) error) (Draft, error) {
	d := s.newDraft(principal, name)
	d.Pending = 0
	if err := s.createRows(ctx, principal, d, preparedEdit{}, func(tx *db.Tx) error { return s.checkDraftLimit(ctx, tx, principal) }); err != nil {
		return Draft{}, err
	}
	err := populate(d.Agent)
	if err == nil {
		err = s.Quota.ReserveWritten(ctx, d.Workspace, s.Agents.GetDirectory(d.Agent))
	}
	if err != nil {
		s.abortCreation(ctx, d)
		return Draft{}, err
	}
	if d, err = s.activateDraft(ctx, d, Ready); err == nil {
		_, _ = s.Loader.Inspect(ctx, d.Agent) // starts loading its index, which the first turn would wait for
	}
	return d, err
}
