package memory

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json/v2"
	"errors"
	"strings"

	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/jsonopt"
	"roost/internal/session"
)

// Apply inserts add for scope's owner, replacing the IDs in replace. It reads each one's Content, SessionID, Seqs and
// CreatedAt (now if zero). It replaces only unmerged observations of scope's owner and visibility, and ignores other IDs.
// With memory off it does nothing.
func (s *Store) Apply(ctx context.Context, tx *db.Tx, scope Scope, add []Observation, replace []string) (err error) {
	if scope.IsOff() {
		return nil
	}
	var successor string
	for _, o := range add {
		if successor, err = s.insertObservation(ctx, tx, scope, scope.getVisibility(), o); err != nil {
			return err
		}
	}
	return s.Replace(ctx, tx, scope, successor, replace...)
}

// Replace is Apply for a successor that is already stored.
func (s *Store) Replace(ctx context.Context, tx *db.Tx, scope Scope, successor string, ids ...string) error {
	for _, id := range ids {
		old, err := findObservation(ctx, tx, scope, id)
		if errors.Is(err, ErrNotFound) || err == nil && (old.Owner != scope.Owner || old.Visibility != scope.getVisibility()) {
			continue
		} else if err != nil {
			return err
		}
		if err := supersedeObservation(ctx, tx, scope, old, successor); err != nil {
			return err
		}
	}
	return nil
}

// supersedeObservation deletes old, unless a session's snapshot includes it; it then lasts only as long as successor. A
// merge holds other facts too, so it is deleted only with one of its parts, and the others are then recalled again.
func supersedeObservation(ctx context.Context, tx *db.Tx, scope Scope, old Observation, successor string) error {
	if parts, err := listParts(ctx, tx, old.ID); err != nil || len(parts) > 0 {
		return err
	}
	if err := deleteMerges(ctx, tx, scope, `id = $1`, old.ID); err != nil {
		return err
	}
	if successor != "" {
		_, err := tx.Exec(ctx, `UPDATE observations SET replaced_by = $2 WHERE (id = $1 OR replaced_by = $1)
			AND EXISTS (SELECT 1 FROM memory_briefs WHERE observation_id = observations.id)`, old.ID, successor)
		if err != nil {
			return err
		}
	}
	_, err := tx.Exec(ctx, `DELETE FROM observations WHERE id = $1 AND COALESCE(replaced_by, '-') <> $2`, old.ID, successor)
	if err != nil {
		return err
	}
	return invalidateBlock(ctx, tx, scope, old.serial)
}

// Remember stores content from scope's owner in sessionID, and returns its ID. It is linked to the message being answered,
// and replaces others as in Apply.
func (s *Store) Remember(ctx context.Context, scope Scope, sessionID, content string, replace ...string) (string, error) {
	seqs, err := db.Collect(ctx, s.DB, db.ScanValue[int64], `SELECT input_seq FROM turns WHERE session_id = $1 AND is_question
		AND input_seq <= (SELECT MIN(input_seq) FROM turns WHERE session_id = $1 AND state = 'open')
		ORDER BY input_seq DESC LIMIT 1`, sessionID)
	if err != nil {
		return "", err
	}
	return s.saveRequested(ctx, scope, scope.getVisibility(), Observation{Content: content, SessionID: sessionID, Seqs: seqs}, replace...)
}

// Publish stores content for the whole workspace, and returns its ID. The caller must check the owner's role.
func (s *Store) Publish(ctx context.Context, scope Scope, content string) (string, error) {
	return s.saveRequested(ctx, scope, Workspace, Observation{Content: content})
}

func (s *Store) saveRequested(ctx context.Context, scope Scope, visibility Visibility, o Observation, replace ...string) (id string, err error) {
	if scope.IsOff() {
		return "", apperr.Conflict.New(`This agent keeps no memory: "memory" is "off" in its agent.json.`)
	}
	o.Requested = true
	err = s.DB.Write(ctx, func(tx *db.Tx) error {
		if id, err = s.insertObservation(ctx, tx, scope, visibility, o); err != nil {
			return err
		}
		return s.Replace(ctx, tx, scope, id, replace...)
	})
	return id, err
}

func (s *Store) insertObservation(ctx context.Context, tx *db.Tx, scope Scope, visibility Visibility, o Observation) (string, error) {
	content, err := CleanContent(o.Content)
	if err != nil {
		return "", err
	}
	seqs, err := json.Marshal(o.Seqs, jsonopt.Stable)
	if err != nil {
		return "", err
	}
	id := "mem_" + strings.ToLower(rand.Text()[:16]) // short, since a model reads and repeats it
	err = tx.QueryRow(ctx, `INSERT INTO observations
		(id, anchor_id, serial, owner, audience, session_id, seqs, content, created_at, requested)
		VALUES ($1, $2, (SELECT COALESCE(MAX(serial), 0) + 1 FROM observations WHERE anchor_id = $2), $3, $4, $5, $6, $7, $8, $9)
		RETURNING serial`,
		id, scope.Anchor, scope.Owner, string(visibility), toNullString(o.SessionID), string(seqs), content,
		cmp.Or(o.CreatedAt, s.Now().UnixMilli()), o.Requested).Scan(&o.serial)
	if err != nil {
		return "", err
	}
	return id, invalidateBlock(ctx, tx, scope, o.serial)
}

// invalidateBlock increments the version of the block that contains serial, so that it is reindexed.
func invalidateBlock(ctx context.Context, tx *db.Tx, scope Scope, serial int64) error {
	_, err := tx.Exec(ctx, `INSERT INTO memory_blocks (anchor_id, block, version) VALUES ($1, $2, 1)
		ON CONFLICT (anchor_id, block) DO UPDATE SET version = memory_blocks.version + 1`, scope.Anchor, serial/blockSize)
	return err
}

func findObservation(ctx context.Context, q db.Querier, scope Scope, id string) (Observation, error) {
	if _, err := CleanContent(id); err != nil {
		return Observation{}, ErrNotFound
	}
	o, err := scanObservation(q.QueryRow(ctx, selectObservations+`WHERE id = $3 AND `+scope.getVisibleCondition(),
		scope.Anchor, scope.Owner, id))
	if errors.Is(err, sql.ErrNoRows) {
		return o, ErrNotFound
	}
	return o, err
}

// GetObservation returns observation id, or ErrNotFound if it is not visible in scope.
func (s *Store) GetObservation(ctx context.Context, scope Scope, id string) (Observation, error) {
	return findObservation(ctx, s.DB, scope, id)
}

// Edit replaces the content of observation id, and deletes every copy of the old content.
func (s *Store) Edit(ctx context.Context, scope Scope, id, content string) (Observation, error) {
	content, err := CleanContent(content)
	if err != nil {
		return Observation{}, err
	}
	o, err := s.modifyObservation(ctx, scope, id, func(tx *db.Tx, o Observation) error {
		if o.Requested { // otherwise observing its message later would restore the old content
			if err := hideMessages(ctx, tx, o); err != nil {
				return err
			}
		}
		if err := clearParts(ctx, tx, id); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `DELETE FROM memory_vectors WHERE observation_id = $1`, id); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `UPDATE observations SET content = $2 WHERE id = $1`, id, content)
		return err
	})
	o.Content = content
	return o, err
}

// Delete deletes observation id and its parts.
func (s *Store) Delete(ctx context.Context, scope Scope, id string) error {
	_, err := s.modifyObservation(ctx, scope, id, func(tx *db.Tx, o Observation) error {
		parts, err := listParts(ctx, tx, id)
		if err != nil {
			return err
		}
		if err := hideMessages(ctx, tx, append(parts, o)...); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `DELETE FROM observations WHERE id = $1 OR merged_into = $1`, id)
		return err
	})
	return err
}

// hideMessages excludes the source messages of observations from search and from the observer.
func hideMessages(ctx context.Context, tx *db.Tx, observations ...Observation) error {
	for _, o := range observations {
		for _, seq := range o.Seqs {
			if err := session.ExcludeFromRecall(ctx, tx, session.Turn{SessionID: o.SessionID, InputSeq: seq}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) modifyObservation(ctx context.Context, scope Scope, id string, write func(*db.Tx, Observation) error) (Observation, error) {
	var o Observation
	err := s.DB.Write(ctx, func(tx *db.Tx) (err error) {
		if o, err = findObservation(ctx, tx, scope, id); err != nil {
			return err
		} else if !scope.CanModify(o) {
			return apperr.Forbidden.New("This memory serves the whole workspace, so only an editor can change it.")
		} else if err := deleteMerges(ctx, tx, scope, `id = $1`, id); err != nil { // a snapshot may still reference a part
			return err
		} else if err := write(tx, o); err != nil {
			return err
		}
		return invalidateBlock(ctx, tx, scope, o.serial)
	})
	if err != nil {
		return o, err
	}
	s.Evict(scope.Anchor)
	return o, s.DB.PurgeDeletedData(ctx)
}

// DeleteAuthored deletes every observation from the messages of scope's owner, in any mode.
func (s *Store) DeleteAuthored(ctx context.Context, scope Scope) error {
	err := s.DB.Write(ctx, func(tx *db.Tx) error {
		if _, err := tx.Exec(ctx, `DELETE FROM observations WHERE `+authoredCondition, scope.Anchor, scope.Owner); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `UPDATE memory_blocks SET version = version + 1 WHERE anchor_id = $1`, scope.Anchor)
		return err
	})
	if err != nil {
		return err
	}
	s.Evict(scope.Anchor)
	return s.DB.PurgeDeletedData(ctx)
}
