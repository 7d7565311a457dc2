// Package sandbox runs untrusted commands. Under bubblewrap, a command sees only the system's programs and its mounts, and
// reaches the network only through the server.
package sandbox

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"roost/internal/platform/apperr"
)

// Config applies to every command. A zero limit uses its default.
type Config struct {
	Unconfined bool // run commands as the server's user, with no isolation and only the timeout
	// Dial opens the proxy's connections. It must reject the addresses that users may not reach.
	Dial     func(ctx context.Context, network, address string) (net.Conn, error)
	Programs []string // directories mounted in addition to the system's, each with its bin on PATH
	Private  []string // directories that are masked even if they are under a program directory

	MaxMemory    int64 // bytes, of all of a command's processes
	MaxProcesses int   // threads count too
	MaxFileBytes int64 // of one file
	MaxTempBytes int64 // of /tmp, and of /dev/shm
}

// Command is a script and the resources that it may use.
type Command struct {
	Script string // for sh -c
	Mounts []Mount
	Dir    string   // the working directory, at or under a mount's Target
	Env    []string // NAME=value; nothing is inherited from the server
	// Hosts is the proxy's allowlist: "example.com", "*.example.com", either with a port, or "*" for all that Config.Dial
	// allows. If it and StartupHosts are empty, there is no proxy.
	Hosts []string
	// StartupHosts extends Hosts until Process.EndStartup.
	StartupHosts []string
	// OnDialError, if set, is called concurrently for each connection that the proxy rejects or cannot open. Few programs
	// print the proxy's response.
	OnDialError func(address string, err error)
	// Stdin and Stdout, if set, are the command's ends of pipes, which the caller closes after Start. Output then gets only stderr.
	Stdin, Stdout *os.File
	API           http.Handler  // if set, it is served to the command
	APIVar        string        // the variable that gets its URL
	Port          int           // where the command will listen, given to it as PORT; unconfined, PORT is a free one instead
	Output        io.Writer     // gets both output streams, from one goroutine, until Wait returns
	Timeout       time.Duration // zero disables it
	// MaxFileBytes lowers Config.MaxFileBytes for this command, unless it is zero.
	MaxFileBytes int64
}

// Mount binds a host directory into the sandbox.
type Mount struct {
	Dir      string // on the host; no part of this path may be one that a command or a user could replace with a link
	Target   string // absolute
	Writable bool
	Hide     []string // paths inside Dir: a directory appears empty, and a file cannot be opened
}

// Sandbox starts commands. It is safe for concurrent use.
type Sandbox struct {
	cfg       Config
	probeOnce func() error
}

// New applies the default limits to cfg. It performs no I/O.
func New(cfg Config) *Sandbox {
	cfg.MaxMemory, cfg.MaxProcesses = cmp.Or(cfg.MaxMemory, 2<<30), cmp.Or(cfg.MaxProcesses, 512)
	cfg.MaxFileBytes, cfg.MaxTempBytes = cmp.Or(cfg.MaxFileBytes, 1<<30), cmp.Or(cfg.MaxTempBytes, 512<<20)
	s := &Sandbox{cfg: cfg}
	s.probeOnce = sync.OnceValue(s.probeBubblewrap)
	return s
}

// Check returns nil if commands can run, and otherwise an apperr.Unavailable that names the fix. The result is cached.
func (s *Sandbox) Check() error { return s.probeOnce() }

// IsUnconfined reports whether commands run without isolation.
func (s *Sandbox) IsUnconfined() bool { return s.cfg.Unconfined }

// GetMountPath returns the path of m as a command sees it: m.Target, or m.Dir if unconfined.
func (s *Sandbox) GetMountPath(m Mount) string {
	if s.cfg.Unconfined {
		return m.Dir
	}
	return m.Target
}

// Start runs c until it exits, ctx ends, it exceeds a limit, it is stopped or the server exits. Its children are killed
// with it.
func (s *Sandbox) Start(ctx context.Context, c Command) (*Process, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	if len(c.Script) > maxScriptBytes {
		return nil, apperr.TooLarge.New("A command may be at most %d bytes long.", maxScriptBytes)
	}
	if strings.Contains(c.Script+c.Dir+strings.Join(c.Env, ""), "\x00") {
		return nil, apperr.Invalid.New("A command and its variables cannot contain a NUL character.")
	}
	for _, variable := range c.Env {
		if strings.Index(variable, "=") < 1 {
			return nil, apperr.Invalid.New("A command's variables must each have a name.")
		}
	}
	if c.Port < 0 || c.Port > 65535 {
		return nil, apperr.Invalid.New("%d is not a port.", c.Port)
	}
	return s.startProcess(ctx, c)
}

func (s *Sandbox) probeBubblewrap() error {
	if s.cfg.Unconfined {
		return nil
	}
	if _, err := findBubblewrap(); err != nil {
		return err
	}
	var output strings.Builder
	p, err := s.startProcess(context.Background(), Command{Script: "true", Output: &output, Timeout: time.Minute})
	if err == nil {
		var code int
		if code, err = p.Wait(); err == nil && code == 0 {
			return nil
		}
	}
	if err != nil {
		output.WriteString(err.Error())
	}
	appArmorRestriction, _ := os.ReadFile(appArmorRestrictionPath) // absent on most kernels
	return newUnavailableError(describeProbeFailure(output.String(), string(appArmorRestriction)))
}

func newUnavailableError(cause string) error {
	return apperr.Unavailable.New("Commands are refused: %s. For a single trusted user, ROOST_UNCONFINED=true runs them "+
		"without a sandbox.", cause)
}

// maxScriptBytes is below the 128 KiB that Linux allows one argument.
const maxScriptBytes = 120_000
