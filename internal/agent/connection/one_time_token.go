package connection

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"time"

	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/job"
)

const (
	maxTokensPerUser = 100 // the oldest are evicted
	tokenRetention   = 24 * time.Hour
)

// A tokenKind describes random tokens that reference a sealed value, for one user and a limited time.
type tokenKind struct {
	label string
	ttl   time.Duration
}

var (
	linkToken  = tokenKind{"link", tokenRetention}
	stateToken = tokenKind{"sign-in", 15 * time.Minute}
)

func hashToken(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

func (s *Service) issueToken(ctx context.Context, kind tokenKind, userID int64, anchor string, value any) (string, error) {
	token := rand.Text()
	return token, s.DB.Write(ctx, func(tx *db.Tx) error {
		_, err := tx.Exec(ctx, `DELETE FROM connection_tickets WHERE user_id = $1 AND token_hash NOT IN
			(SELECT token_hash FROM connection_tickets WHERE user_id = $1 ORDER BY created_at DESC LIMIT $2)`, userID, maxTokensPerUser-1)
		if err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `INSERT INTO connection_tickets (token_hash, user_id, anchor_id, sealed, created_at)
			VALUES ($1, $2, $3, $4, $5)`,
			hashToken(token), userID, anchor, s.Vault.SealJSON(value, kind.label, formatUserID(userID)), s.Now().UnixMilli())
		return err
	})
}

// readToken unseals token's value if userID owns it. For an expired token it sets value and returns an error.
func (s *Service) readToken(ctx context.Context, kind tokenKind, userID int64, token string, value any) error {
	var (
		ownerID, createdAt int64
		sealed             []byte
	)
	err := s.DB.QueryRow(ctx, `SELECT user_id, sealed, created_at FROM connection_tickets WHERE token_hash = $1`,
		hashToken(token)).Scan(&ownerID, &sealed, &createdAt)
	switch {
	case err != nil && !errors.Is(err, sql.ErrNoRows):
		return err
	case err == nil && ownerID != userID:
		return apperr.Forbidden.New("This %s belongs to someone else, so nothing was connected. Ask the agent for your own link.", kind.label)
	case err != nil || s.Vault.UnsealJSON(sealed, value, kind.label, formatUserID(userID)) != nil:
		return apperr.NotFound.New("This %s is unknown or has expired. Ask the agent for a new link.", kind.label)
	case s.Now().Sub(time.UnixMilli(createdAt)) >= kind.ttl:
		return apperr.Conflict.New("This %s has expired. Ask the agent for a new link.", kind.label)
	}
	return nil
}

// NewExpiryJob returns the job that deletes one-time tokens older than tokenRetention.
func (s *Service) NewExpiryJob() job.Kind {
	const expired = `FROM connection_tickets WHERE created_at < $1`
	getArgs := func() []any { return []any{s.Now().Add(-tokenRetention).UnixMilli()} }
	return job.NewSingleton("expire_connection_tokens", `SELECT 1 `+expired, getArgs, func(ctx context.Context) error {
		_, err := s.DB.Exec(ctx, `DELETE `+expired, getArgs()...)
		return err
	})
}
