// Package shell lets a model run commands in the sandbox, with read access to the agent directory and write access to the
// session's work directory.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/platform/sandbox"
	"roost/internal/tool"
	"roost/internal/tool/filetools"
	"roost/internal/workspace/quota"
)

// The tool's entry in the catalog.
const (
	Name    = "shell"
	Summary = "Run commands and skills' scripts in a sandbox, and hand over the files that they make."
)

type runArgs struct {
	Command string `json:"command" jsonschema:"A script for sh."`
}

var spec = tool.Define[runArgs](Name, Summary+"\nEach call is a new shell with no input, and ends all that it started.")

// Scope is what one turn's commands may access.
type Scope struct {
	Sandbox *sandbox.Sandbox
	Timeout time.Duration
	Hosts   []string
	Work    drive.Dir // may not exist yet

	Quota     *quota.Tracker
	Workspace account.Workspace // is charged for Work

	AgentDir    drive.Dir
	VisiblePath string // the mounted subpath of AgentDir: "." for all, or "" for none
	Skills      []definition.Skill
	// Nested returns the other agents inside AgentDir, which are hidden.
	Nested func(context.Context) (agent.Nested, error)
}

// NewTool returns the shell tool without doing any I/O.
func NewTool(s Scope) tool.Tool {
	var runMu sync.Mutex // the calls of one step are concurrent, and each must report only its own files
	return spec.Bind(func(ctx context.Context, args runArgs) (tool.Result, error) {
		runMu.Lock()
		defer runMu.Unlock()
		if err := s.Sandbox.Check(); err != nil {
			return tool.Result{}, err
		} else if strings.TrimSpace(args.Command) == "" {
			return tool.Result{}, apperr.Invalid.New("The command is empty.")
		}
		var out headTailBuffer
		c := sandbox.Command{Script: args.Command, Hosts: s.Hosts, Timeout: s.Timeout, Output: &out}
		if err := s.configureMounts(ctx, &c); err != nil {
			return tool.Result{}, redactHostPaths(err)
		}
		before := scanDirectory(s.Work)
		freeBytes, err := s.Quota.GetFreeBytes(ctx, s.Workspace)
		if err != nil {
			return tool.Result{}, err
		}
		storage := storageSnapshot{quota.MeasurePath(ctx, s.Work, "."), freeBytes}
		c.MaxFileBytes = max(storage.freeBytes, 1) // a workspace with no free space can still read and delete
		p, err := s.Sandbox.Start(ctx, c)
		if err != nil {
			return tool.Result{}, redactHostPaths(err)
		}
		exitCode, err := s.waitWithinQuota(ctx, p, storage)
		changedFiles := scanDirectory(s.Work).listChangesSince(before)
		growth := s.measureGrowth(context.WithoutCancel(ctx), storage)
		if err := errors.Join(s.Quota.Charge(context.WithoutCancel(ctx), s.Workspace.ID, growth), ctx.Err()); err != nil {
			return tool.Result{}, err
		}
		if growth >= storage.freeBytes {
			fmt.Fprintf(&out, "\n[The workspace has used up its storage quota (ROOST_MAX_WORKSPACE_BYTES), so files may be incomplete. %s]", quota.Remedy)
		}
		listedFiles := changedFiles[:min(len(changedFiles), maxListedFiles)]
		return tool.Result{Output: out.formatOutput() + s.formatExitStatus(exitCode, err) + formatFileList(listedFiles, len(changedFiles)), Files: listedFiles}, nil
	})
}

// BuildPrompt returns the system prompt section for the shell. It is stable across turns, so that a provider can cache it.
func BuildPrompt(s Scope) string {
	text := fmt.Sprintf("The shell tool starts in $WORK, the directory that the file tools call %s/. The user can download the "+
		"files that you make there. A call may take %v. ", filetools.WorkPath, s.Timeout)
	if len(s.Hosts) == 0 {
		text += "It has no network."
	} else {
		text += "It reaches only these hosts, through $HTTPS_PROXY: " + strings.Join(s.Hosts, ", ") + "."
	}
	if s.VisiblePath == "." {
		text += " Your own folder is at $AGENT, read-only."
	}
	if s.VisiblePath != "" && len(s.Skills) > 0 {
		text += fmt.Sprintf(" Each skill has a folder in $AGENT/%s, and the paths in its instructions start there. Run a script "+
			"with its interpreter and its whole path, such as python3 \"$AGENT/%s/scripts/NAME.py\".", path.Dir(s.Skills[0].Dir), s.Skills[0].Dir)
	}
	return text
}

func (s Scope) formatExitStatus(exitCode int, err error) string {
	const exitCodeFileTooLarge = 128 + 25 // SIGXFSZ
	switch {
	case errors.Is(err, sandbox.ErrTimeout):
		return fmt.Sprintf("[Stopped after %v, the most that a call may take (ROOST_SHELL_TIMEOUT).]", s.Timeout)
	case err != nil:
		return fmt.Sprintf("[Stopped. %v]", err)
	case exitCode == exitCodeFileTooLarge:
		return fmt.Sprintf("[Exit code %d: a file grew past ROOST_SANDBOX_FILE_BYTES, or past the workspace's free space.]", exitCode)
	}
	return fmt.Sprintf("[Exit code %d]", exitCode)
}

// redactHostPaths removes the server's file system paths from err.
func redactHostPaths(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && apperr.KindOf(err) == "" {
		return fmt.Errorf("the command could not be started: %w", pathErr.Err)
	}
	return err
}
