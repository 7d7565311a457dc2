// Package filetools lets a model read and modify the files in its agent directory and its session's work directory.
package filetools

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"syscall"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/knowledge/extract"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/platform/jsonopt"
	"roost/internal/tool"
	"roost/internal/workspace/files"
	"roost/internal/workspace/quota"
)

// WorkPath is the model's path for the session's work directory. Agent directory paths are relative, so none collides.
const WorkPath = "/work"

// maxOutputBytes bounds one result, well below the size at which the turn loop truncates.
const maxOutputBytes = 60_000

// Scope is what one turn may access.
type Scope struct {
	Files           *files.Service
	Agents          *agent.Store
	Volume          drive.Volume
	Quota           *quota.Tracker
	Agent           agent.Agent
	FS              fs.FS // what a replica reads instead of the drive's copy
	CanReadAgentDir bool
	Work            drive.Dir                // the session's private work directory, which may not exist yet
	IsEditor        bool                     // the user may modify the agent directory
	App             *account.App             // set if the session is an app's
	DescribeViewers func(name string) string // returns who else can see a file of the agent directory, or ""
	Extractor       *extract.Extractor

	// IsVersioned reports whether a revision has the file name, of the agent's directory, with the SHA-256 hash.
	IsVersioned func(name, hash string) bool
	// IsAttachment reports whether the user attached the file name, of Work, to a message of the session.
	IsAttachment func(name string) bool
}

// toolset implements the file tools for one turn.
type toolset struct {
	Scope
	writeMu sync.Mutex // the calls of one step are concurrent, and two edits of one file must both apply

	// disposableHashes maps a model-facing path to the hash of unversioned content that may be overwritten. Guarded by
	// writeMu.
	disposableHashes map[string]string

	// getNested returns the nested agents, which are inaccessible. It is cached, so a call's approval and execution agree.
	getNested func() (agent.Nested, error)
}

// NewTools returns the file tools without doing any I/O.
func NewTools(s Scope) []tool.Tool {
	k := &toolset{Scope: s, disposableHashes: map[string]string{}, getNested: sync.OnceValues(func() (agent.Nested, error) {
		return s.Agents.GetNested(context.Background(), s.Agent) // an approval has no context
	})}
	write := k.attachOutputFile(bindTool(writeSpec, k.writeFile))
	write.Approval = writeSpec.BindApproval(k.buildWritePrompt)
	write.ClassifyOutput = func(raw jsontext.Value) tool.OutputClass {
		if args, _ := writeSpec.Decode(raw); args.isEdit() { // its result reveals whether the file contains old_text
			return tool.PrivateOutput
		}
		return tool.StatusOutput
	}
	return []tool.Tool{bindTool(readSpec, k.readPath), write}
}

// BuildPrompt returns the system prompt section for the file tools. It is stable across turns, for prompt caching.
func BuildPrompt(s Scope) string {
	const workPrompt = WorkPath + "/ is this conversation's private directory. It holds the user's attachments, and you may " +
		"write there freely: put drafts and results there, under new names."
	const agentDirPrompt = "Relative paths in the file tools are in your own folder, which outlasts this conversation. "
	switch {
	case !s.CanReadAgentDir:
		return "The file tools reach only paths that start with " + WorkPath + "/. " + workPrompt
	case s.checkAgentDirWritable() != nil:
		return agentDirPrompt + "You can read it but not change it. " + workPrompt
	case s.Agent.IsReplica():
		return agentDirPrompt + "You can read it, and change only what is in " + definition.LocalDir + "/, when asked to. " + workPrompt
	}
	return agentDirPrompt + "Change it only when asked to; the user may be asked to approve. " + workPrompt
}

func (s Scope) checkAgentDirWritable() error {
	if !s.IsEditor {
		return apperr.Forbidden.New("Only an editor may change the agent's folder. Write under %s/ instead.", WorkPath)
	} else if s.Agent.Anchor.Path == "" {
		return apperr.Forbidden.New("A trial agent's folder cannot be changed until it is saved. Write under %s/ instead.", WorkPath)
	}
	return nil
}

func bindTool[Args any](spec tool.Spec[Args], run func(context.Context, Args) (string, error)) tool.Tool {
	return spec.Bind(func(ctx context.Context, args Args) (tool.Result, error) {
		output, err := run(ctx, args)
		// An error must not reveal the server's paths.
		switch errno, isErrno := errors.AsType[syscall.Errno](err); {
		case err == nil:
			return tool.Result{Output: output}, nil
		case apperr.KindOf(err) != "":
		case errors.Is(err, fs.ErrNotExist):
			err = apperr.NotFound.New("The file or its folder was moved or deleted just now.")
		case isErrno:
			err = fmt.Errorf("file system error: %w", errno)
		}
		return tool.Result{}, err
	})
}

// attachOutputFile wraps t so that a file that it writes to the work directory is listed in Result.Files.
func (k *toolset) attachOutputFile(t tool.Tool) tool.Tool {
	run := t.Run
	t.Run = func(ctx context.Context, raw jsontext.Value) (tool.Result, error) {
		result, err := run(ctx, raw)
		var args struct{ Path string }
		if err == nil && json.Unmarshal(raw, &args, jsonopt.Lenient) == nil {
			if file, err := k.resolveTarget(args.Path); err == nil && file.isWorkDir && file.Info != nil {
				result.Files = []tool.File{{Name: file.Path, Size: file.Info.Size()}}
			}
		}
		return result, err
	}
	return t
}
