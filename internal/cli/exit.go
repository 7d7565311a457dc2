package cli

// The process's exit codes, which scripts rely on.
const (
	exitOK             = 0
	exitFailure        = 1 // also a check that did not pass
	exitUsage          = 2
	exitActionRequired = 3 // the user must approve something or resolve a conflict
)

type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// withExitCode makes err end the process with code. Any other error ends it with exitFailure.
func withExitCode(code int, err error) error { return exitError{err, code} }
