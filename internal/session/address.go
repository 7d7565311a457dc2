package session

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"uuid"

	"roost/internal/agent"
	"roost/internal/platform/db"
)

// Address identifies a session of one principal with one agent.
type Address struct {
	Owner string
	Agent agent.Agent
	Kind  AddressKind
	Name  string
	Cwd   string // for a new session; defaults to the agent's directory

	Thread Thread // of a Threaded address
}

// AddressKind determines the meaning of Address.Name.
type AddressKind int

// The kinds of address. With all but ByID, the first message creates the session if it does not exist.
const (
	Alias    AddressKind = iota // "" for the default session, a name that the client chose, or a session's id
	New                         // the ID of the request that creates it, or "" if that will not be retried
	ByID                        // a session's id
	Threaded                    // unused: Thread identifies the session
)

// Find returns the id of the session at an address.
func (s *Store) Find(ctx context.Context, address Address) (string, error) {
	return findSessionID(ctx, s.DB, address)
}

func findSessionID(ctx context.Context, q db.Querier, address Address) (id string, err error) {
	const byID = `SELECT id FROM sessions WHERE id = $3 AND anchor_id = $1 AND owner = $2`
	query, parentID := byID, address.Agent.Anchor.ID
	switch address.Kind {
	case Alias:
		query = `SELECT id FROM sessions WHERE anchor_id = $1 AND owner = $2 AND alias = $3 UNION ALL ` + byID + ` LIMIT 1`
	case New:
		query, parentID = `SELECT id FROM sessions WHERE workspace_id = $1 AND owner = $2 AND request_id = $3`, address.Agent.Workspace.ID
	case ByID, Threaded:
	}
	if err = q.QueryRow(ctx, query, parentID, address.Owner, address.Name).Scan(&id); errors.Is(err, sql.ErrNoRows) {
		err = ErrNotFound
	}
	return id, err
}

// Start resolves address to a ByID address, creating an empty session if necessary.
func (s *Store) Start(ctx context.Context, address *Address, firstMessage string) error {
	var id string
	err := s.DB.Write(ctx, func(tx *db.Tx) (err error) {
		id, err = s.findOrCreateSession(ctx, tx, address, firstMessage)
		return err
	})
	if err == nil {
		address.Kind, address.Name = ByID, id
	}
	return err
}

// findOrCreateSession relies on unique indexes: one of several concurrent first messages creates it and the rest find it.
func (s *Store) findOrCreateSession(ctx context.Context, tx *db.Tx, address *Address, firstMessage string) (id string, err error) {
	if address.Kind == Threaded {
		id, err = claimThreadSession(ctx, tx, address)
	} else {
		id, err = findSessionID(ctx, tx, *address)
	}
	if !errors.Is(err, ErrNotFound) || address.Kind == ByID {
		return id, err
	}
	a, sessionTitle := address.Agent, makeTitle(firstMessage)
	if address.Owner == Editors {
		sessionTitle = "Onboarding"
	}
	alias := sql.NullString{String: address.Name, Valid: address.Kind == Alias}
	requestID := sql.NullString{String: address.Name, Valid: address.Kind == New && address.Name != ""}
	id = uuid.NewV7().String() // ordered by time, so that new rows go to the end of each index
	n, err := tx.Exec(ctx, `
		INSERT INTO sessions (id, anchor_id, workspace_id, owner, alias, request_id, agent_id, agent_slug, agent_name, cwd,
		                      title, search, last_seq, created_at, updated_at, asked, end_user_digest)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, 0, $13, $13, $14, $15)
		ON CONFLICT DO NOTHING`,
		id, a.Anchor.ID, a.Workspace.ID, address.Owner, alias, requestID, a.ID, a.Slug, a.Label(), cmp.Or(address.Cwd, a.Anchor.Path),
		sessionTitle, normalizeSearchText(sessionTitle), s.Now().UnixMilli(), address.Thread.RequestDigest, address.Thread.EndUserDigest)
	switch {
	case db.IsForeignKeyViolation(err): // deleted since the caller looked it up
		return "", agent.ErrNotFound
	case err == nil && n == 0:
		return findSessionID(ctx, tx, *address)
	}
	return id, err
}
