// Package libreoffice converts documents to Office Open XML, with one sandboxed LibreOffice process per document.
package libreoffice

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"roost/internal/platform/apperr"
	"roost/internal/platform/sandbox"
)

// The errors of Converter.Convert that depend on the document.
var (
	ErrUnreadable  = errors.New("LibreOffice cannot load the document")
	ErrCrashed     = errors.New("LibreOffice crashed") // which it also does when an allocation fails
	ErrTimeout     = errors.New("the conversion exceeded its timeout")
	ErrMemoryLimit = errors.New("the conversion exceeded its memory limit")
	ErrOutputLimit = errors.New("the converted document exceeds its size limit")
)

// SandboxError means that the sandbox cannot start on this host.
type SandboxError struct{ error }

// Config applies to every conversion.
type Config struct {
	Sandbox        sandbox.Config
	Timeout        time.Duration // excluding queue time
	MaxOutputBytes int64
}

// Converter runs a bounded number of conversions at once. It is safe for concurrent use.
type Converter struct {
	cfg     Config
	slots   *semaphore.Weighted
	sandbox atomic.Pointer[sandbox.Sandbox] // nil until one has passed its check
}

// NewConverter returns a Converter. It performs no I/O.
func NewConverter(cfg Config) *Converter {
	const maxConcurrency = 4
	return &Converter{cfg: cfg, slots: semaphore.NewWeighted(int64(min(runtime.GOMAXPROCS(0), maxConcurrency)))}
}

// Filter selects how LibreOffice reads a document. Without one, it would read a damaged file as plain text.
type Filter struct {
	Component Component
	Name      string // as in LibreOffice's registry
}

var outputFilters = map[Component]string{
	Writer:  "docx:MS Word 2007 XML",
	Calc:    "xlsx:Calc MS Excel 2007 XML",
	Impress: "pptx:Impress MS PowerPoint 2007 XML",
}

// Convert returns data as DOCX, XLSX or PPTX, depending on filter.Component. No process outlives the call.
func (c *Converter) Convert(ctx context.Context, i Installation, filter Filter, data []byte) ([]byte, error) {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return nil, context.Cause(ctx)
	}
	defer c.slots.Release(1)
	box, err := c.openSandbox()
	if err != nil {
		return nil, err
	}
	var log limitedLog
	output, code, err := c.runCommand(ctx, box, sandbox.Command{
		Script: script, Mounts: i.listMounts(), Output: &log, Timeout: c.cfg.Timeout,
		Env: []string{
			"SOFFICE=" + i.executable, "VERSION_FILE=" + filepath.Join(filepath.Dir(i.executable), "versionrc"),
			"INPUT_FILTER=" + filter.Name, "OUTPUT_FILTER=" + outputFilters[filter.Component], "SETTINGS=" + settings,
			"SAL_USE_VCLPLUGIN=svp", "MAX_CONCURRENCY=1", "MALLOC_ARENA_MAX=1",
		},
	}, data)
	const signalExitCode = 128
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case int64(len(output)) > c.cfg.MaxOutputBytes:
		return nil, ErrOutputLimit
	case errors.Is(err, sandbox.ErrTimeout):
		return nil, ErrTimeout
	case apperr.KindOf(err) == apperr.TooLarge:
		return nil, ErrMemoryLimit
	case err != nil:
		return nil, fmt.Errorf("run LibreOffice: %w", err)
	case code == 0:
		return output, nil
	case strings.Contains(log.String(), "source file could not be loaded"), code == noOutputExitCode:
		return nil, ErrUnreadable
	case code > signalExitCode:
		return nil, ErrCrashed
	}
	return nil, fmt.Errorf("LibreOffice exited with code %d: %s", code, log.String())
}

// openSandbox repeats a failed check, so that installing bubblewrap takes effect without a restart.
func (c *Converter) openSandbox() (*sandbox.Sandbox, error) {
	if box := c.sandbox.Load(); box != nil {
		return box, nil
	}
	box := sandbox.New(c.cfg.Sandbox)
	if err := box.Check(); err != nil {
		return nil, SandboxError{err}
	}
	c.sandbox.Store(box)
	return box, nil
}

// listMounts returns the read-only directories that i needs in addition to the sandbox's /usr.
func (i Installation) listMounts() (mounts []sandbox.Mount) {
	for _, dir := range []string{i.root, "/etc/libreoffice"} {
		if !strings.HasPrefix(dir, "/usr/") && isPresent(dir) {
			mounts = append(mounts, sandbox.Mount{Dir: dir, Target: dir})
		}
	}
	return mounts
}

// runCommand pipes input to command, and returns its standard output, truncated to one byte over MaxOutputBytes.
func (c *Converter) runCommand(ctx context.Context, box *sandbox.Sandbox, command sandbox.Command, input []byte) (output []byte, code int, err error) {
	var writer sync.WaitGroup
	defer writer.Wait()
	stdin, inputWriter, err := os.Pipe()
	if err != nil {
		return nil, 0, err
	}
	defer inputWriter.Close()
	defer stdin.Close()
	outputReader, stdout, err := os.Pipe()
	if err != nil {
		return nil, 0, err
	}
	defer outputReader.Close()
	command.Stdin, command.Stdout = stdin, stdout
	process, err := box.Start(ctx, command)
	stdout.Close()
	if err != nil {
		return nil, 0, err
	}
	writer.Go(func() {
		_, _ = inputWriter.Write(input) // fails only if the command has ended, which Wait reports
		inputWriter.Close()
	})
	output, readErr := io.ReadAll(io.LimitReader(outputReader, c.cfg.MaxOutputBytes+1))
	outputReader.Close()
	code, err = process.Wait()
	return output, code, errors.Join(err, readErr)
}

// limitedLog retains the first kilobytes that are written to it.
type limitedLog struct{ strings.Builder }

func (l *limitedLog) Write(data []byte) (int, error) {
	const limit = 4 << 10
	l.Builder.Write(data[:min(len(data), limit-l.Len())])
	return len(data), nil
}
