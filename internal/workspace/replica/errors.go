package replica

import (
	"context"
	"errors"

	"roost/internal/agent"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// Code says why an install was rejected, or why a replica is not up to date.
type Code string

// The codes of an Error, and of Replica.LastError.
const (
	InvalidPath   Code = "invalid_path" // outside the drive, through a link or a file, or in another replica
	PathExists    Code = "path_exists"
	AgentLimit    Code = "agent_limit_exceeded"
	OriginBroken  Code = "origin_broken"  // its directory is missing, too large or malformed, or a listing's is not an agent
	OriginDeleted Code = "origin_deleted" // permanent
	PullFailed    Code = "pull_failed"    // its content could not be read
	InstallFailed Code = "install_failed" // the directory or its rows could not be written
	IsReplica     Code = "is_replica"     // a replica cannot be an origin

	// Only in Replica.LastError.
	CopyFailed      Code = "copy_failed" // turns read the update, but the copy in the drive is stale
	Quarantined     Code = "quarantined"
	Revoked         Code = "revoked"
	OriginSuspended Code = "origin_suspended" // its share or listing is suspended
)

// Error is a rejection or a failure with a Code. It wraps an apperr, so a handler may return it unchanged.
type Error struct {
	Code  Code
	Path  string // for PathExists
	cause error
}

func (e *Error) Error() string { return e.cause.Error() }
func (e *Error) Unwrap() error { return e.cause }

// GetErrorCode returns the code of the first Error in err's chain, or "" if there is none.
func GetErrorCode(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

func newPathExistsError(name string) error {
	return &Error{PathExists, name, apperr.Conflict.New("There is already a file, folder or agent at %q. Choose another path.", name)}
}

func newOriginBrokenError(cause error) error {
	return &Error{Code: OriginBroken, cause: apperr.Conflict.New("The origin cannot be used as it is. %w", cause)}
}

var errOriginDeleted = &Error{Code: OriginDeleted, cause: apperr.NotFound.New("The origin has been deleted.")}

// classifyError assigns code to err if it has none. The cause of an internal failure is only logged.
func (s *Service) classifyError(ctx context.Context, code Code, err error) error {
	if _, isFull := errors.AsType[agent.LimitError](err); isFull {
		return &Error{Code: AgentLimit, cause: err}
	} else if err == nil || GetErrorCode(err) != "" || ctx.Err() != nil {
		return err
	} else if apperr.KindOf(err) != "" {
		return &Error{Code: code, cause: err}
	}
	s.Log.ErrorContext(ctx, "could not create or update a replica", "code", code, "error", err)
	if db.IsDiskFull(err) {
		return &Error{Code: code, cause: db.ErrDiskFull}
	} else if code == PullFailed {
		return &Error{Code: code, cause: apperr.Upstream.New("The origin's content could not be read. The server's log has the cause.")}
	}
	return &Error{Code: code, cause: apperr.Unavailable.New("The folder could not be written. The server's log has the cause.")}
}
