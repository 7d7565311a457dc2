package db

import (
	"errors"
	"syscall"

	sqlite3 "modernc.org/sqlite/lib"

	"roost/internal/platform/apperr"
)

// ErrDiskFull is the user-facing error for any error that satisfies IsDiskFull.
var ErrDiskFull = apperr.DiskFull.New("The server's disk is full. Try again once an administrator has made room.")

// SQLSTATE codes.
const (
	postgresUnique     = "23505"
	postgresForeignKey = "23503"
	postgresDiskFull   = "53100"
)

// IsDiskFull reports whether a database or file write failed for lack of free space.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, ErrDiskFull) ||
		isSQLiteError(err, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE) || isPostgresError(err, postgresDiskFull)
}

// IsUniqueViolation reports whether err is the violation of a primary key or a unique index.
func IsUniqueViolation(err error) bool {
	return isSQLiteError(err, sqlite3.SQLITE_CONSTRAINT_UNIQUE, sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY) || isPostgresError(err, postgresUnique)
}

// IsForeignKeyViolation reports whether err is the violation of a foreign key.
func IsForeignKeyViolation(err error) bool {
	return isSQLiteError(err, sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY) || isPostgresError(err, postgresForeignKey)
}
