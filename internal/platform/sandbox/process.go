package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"roost/internal/platform/apperr"
	"roost/internal/platform/sandbox/bridge"
)

// The causes of termination, other than the context and the memory limit's apperr.TooLarge.
var (
	ErrTimeout = apperr.Unavailable.New("The command ran out of time.")
	ErrStopped = apperr.Unavailable.New("The command was stopped.")
)

// watchdogScript runs its arguments, and kills their process group at EOF on descriptor 3. Only the server holds the write
// end, so any server exit triggers it, on any Unix.
const watchdogScript = `(read _ <&3; kill -9 0) >/dev/null 2>&1 4>&- & exec "$@" 3<&-`

// Process is a command that was started. Its methods are safe for concurrent use.
type Process struct {
	dial       func(context.Context) (net.Conn, error)
	cancel     context.CancelCauseFunc
	endStartup context.CancelFunc
	done       chan struct{}
	code       int
	err        error
}

// Dial connects to the command's port. It fails while nothing listens there.
func (p *Process) Dial(ctx context.Context) (net.Conn, error) {
	if p.dial == nil {
		return nil, errors.New("the command has no port")
	}
	return p.dial(ctx)
}

// EndStartup makes Command.StartupHosts unreachable, and closes the connections to them.
func (p *Process) EndStartup() { p.endStartup() }

// Wait returns when the command and its children have exited. err is nil if the command exited by itself, with any code;
// for a signal, code is 128 plus its number.
func (p *Process) Wait() (code int, err error) {
	<-p.done
	return p.code, p.err
}

// Stop kills the command and its children, and waits for them.
func (p *Process) Stop() {
	p.cancel(ErrStopped)
	<-p.done
}

// execution is a command under construction, and the resources that it holds while it runs.
type execution struct {
	cmd        *exec.Cmd
	startupCtx context.Context // ends at Process.EndStartup, or with the command
	dial       func(context.Context) (net.Conn, error)
	closers    []func() error // called when the command has ended
	workers    sync.WaitGroup // each ends with the command's context or its closers
}

func (s *Sandbox) startProcess(ctx context.Context, c Command) (*Process, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	startupCtx, endStartup := context.WithCancel(ctx)
	l := &execution{startupCtx: startupCtx, cmd: exec.CommandContext(ctx, "/bin/sh", "-c", watchdogScript, "sh")}
	output, err := s.spawnProcess(ctx, l, c)
	if err != nil {
		endStartup()
		cancel(err)
		l.releaseResources()
		return nil, err
	}
	p := &Process{dial: l.dial, cancel: cancel, endStartup: endStartup, done: make(chan struct{})}
	if !s.cfg.Unconfined {
		l.workers.Go(func() { cancel(watchMemory(ctx, l.cmd.Process.Pid, s.cfg.MaxMemory)) })
	}
	go p.superviseCommand(ctx, l, c, output)
	return p, nil
}

// spawnProcess starts the process, and returns the read end of its output pipe.
func (s *Sandbox) spawnProcess(ctx context.Context, l *execution, c Command) (*os.File, error) {
	watchdogReader, watchdogWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	l.cmd.ExtraFiles, l.closers = []*os.File{watchdogReader}, []func() error{watchdogWriter.Close}
	defer func() {
		for _, f := range l.cmd.ExtraFiles {
			f.Close()
		}
	}()
	output, outputWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer outputWriter.Close()
	_ = outputWriter.Chmod(0o666) // lets a command that runs as another user open /dev/stdout
	l.closers = append(l.closers, output.Close)
	l.cmd.Stdout, l.cmd.Stderr, l.cmd.SysProcAttr = outputWriter, outputWriter, &syscall.SysProcAttr{Setsid: true}
	l.cmd.Cancel = l.killGroup
	if c.Stdin != nil && c.Stdout != nil {
		_, _ = c.Stdin.Chmod(0o666), c.Stdout.Chmod(0o666)
		l.cmd.Stdin, l.cmd.Stdout = c.Stdin, c.Stdout
	}

	prepare := s.prepareConfined
	if s.cfg.Unconfined {
		prepare = s.prepareUnconfined
	}
	if err := prepare(ctx, l, c); err != nil {
		return nil, err
	}
	return output, l.cmd.Start()
}

// killGroup kills the process group. It includes the sandbox's init, whose exit kills the rest of the PID namespace.
func (l *execution) killGroup() error { return syscall.Kill(-l.cmd.Process.Pid, syscall.SIGKILL) }

func (l *execution) releaseResources() {
	for _, closeResource := range l.closers {
		_ = closeResource()
	}
	l.workers.Wait()
}

func (p *Process) superviseCommand(ctx context.Context, l *execution, c Command, output *os.File) {
	defer close(p.done)
	if c.Timeout > 0 {
		defer time.AfterFunc(c.Timeout, func() { p.cancel(ErrTimeout) }).Stop()
	}
	var copier sync.WaitGroup
	copier.Go(func() {
		_, _ = io.Copy(cmp.Or(c.Output, io.Discard), output)
		_, _ = io.Copy(io.Discard, output) // a writer that fails must not block the command
	})
	_ = l.cmd.Wait() // ProcessState has the details
	p.code, p.err = bridge.GetExitCode(l.cmd.ProcessState), context.Cause(ctx)
	_ = l.killGroup() // background children
	// Unconfined, a child can leave the group and keep the pipe open.
	_ = output.SetReadDeadline(time.Now().Add(5 * time.Second))
	copier.Wait()
	p.cancel(nil)
	l.releaseResources()
}
