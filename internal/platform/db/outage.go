package db

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// ErrUnavailable wraps a transient error: PostgreSQL is unreachable or rejects work, or this server has not yet reacquired
// its lease.
var ErrUnavailable = errors.New("database unavailable")

// wrapOutageError accepts only the driver's errors, since a network error does not identify its peer.
func wrapOutageError(err error) error {
	if err != nil && isOutage(err) && !errors.Is(err, ErrUnavailable) {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return err
}

func isOutage(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		const connectionClass, shutdownPrefix, readOnlyCode = "08", "57P", "25006"
		return strings.HasPrefix(e.Code, connectionClass) || strings.HasPrefix(e.Code, shutdownPrefix) || e.Code == readOnlyCode ||
			e.Code == postgresForeignKey && strings.HasSuffix(e.ConstraintName, "_holder_fkey")
	}
	_, isNetworkError := errors.AsType[*net.OpError](err)
	return isNetworkError || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, driver.ErrBadConn) ||
		errors.Is(err, sql.ErrConnDone) || errors.Is(err, pgconn.ErrConnClosed)
}
