package marketplace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/platform/sandbox"
	"roost/internal/tool/shell"
)

// listMissingRequirements returns why this server cannot run the agent of l, whose configuration must be loaded.
func (s *Service) listMissingRequirements(ctx context.Context, l Listing) (lacks []string, err error) {
	if l.Suspended {
		return []string{errSuspended.Error()}, nil
	} else if l.isBroken {
		return []string{"Its publisher's folder is missing, malformed or no longer an agent."}, nil
	}
	configErr := s.Validator.CheckConfig(l.config)
	if configErr == nil && l.config.Model != "" {
		if _, err := s.Models.Resolve(ctx, l.config.Model); !errors.Is(err, llm.ErrNoProvider) {
			configErr = err
		}
	}
	if apperr.KindOf(configErr) != "" {
		lacks = append(lacks, configErr.Error())
	} else if configErr != nil {
		return nil, configErr
	}
	apps, err := s.listApps(ctx, l)
	hasStdioServer := slices.ContainsFunc(slices.Collect(maps.Values(l.config.MCPServers)), definition.MCPServer.IsStdio)
	if err != nil || len(apps) == 0 && !hasStdioServer && !slices.Contains(l.config.Tools, shell.Name) {
		return lacks, err
	}
	if err := s.Sandbox.Check(); err != nil {
		return append(lacks, err.Error()), nil
	}
	for _, program := range listInterpreters(l, apps) {
		if !s.hasProgram(ctx, program) {
			lacks = append(lacks, "It needs "+program+", which commands cannot find. Install it, or see ROOST_SANDBOX_PROGRAMS.")
		}
	}
	return lacks, nil
}

func (s *Service) listApps(ctx context.Context, l Listing) (specs []agent.AppSpec, err error) {
	if o, found := findOfficialByID(l.ID); found {
		return o.apps, nil
	}
	apps, err := s.Agents.ListApps(ctx, s.DB, string(l.origin))
	for _, app := range apps {
		specs = append(specs, app.AppSpec)
	}
	return specs, err
}

// listInterpreters returns the interpreters that the commands of apps and stdio servers name, or that the skill scripts of l need.
func listInterpreters(l Listing, apps []agent.AppSpec) (required []string) {
	for _, interpreter := range []struct{ program, extension string }{{"python3", ".py"}, {"node", ".js"}} {
		hasScripts := slices.ContainsFunc(definition.SkillsDirs, func(skillsDir string) bool {
			scripts, _ := fs.Glob(l.directory, skillsDir+"/*/scripts/*"+interpreter.extension) // the pattern is valid
			return len(scripts) > 0
		})
		isInCommand := slices.ContainsFunc(apps, func(app agent.AppSpec) bool {
			return slices.Contains(strings.Fields(app.Command+" "+app.InstallCommand), interpreter.program)
		})
		if isInCommand || hasScripts && slices.Contains(l.config.Tools, shell.Name) {
			required = append(required, interpreter.program)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.config.MCPServers)) {
		server := l.config.MCPServers[name]
		// hasProgram puts the name in a script, so it is never one that the publisher chose freely.
		if slices.Contains([]string{"node", "npx", "python3", "uvx"}, server.Command) && !slices.Contains(required, server.Command) {
			required = append(required, server.Command)
		}
	}
	return required
}

// hasProgram checks in the sandbox, whose programs differ from the server's. It caches a conclusive result.
func (s *Service) hasProgram(ctx context.Context, name string) bool {
	if found, isCached := s.programCache.Load(name); isCached {
		return found.(bool)
	}
	p, err := s.Sandbox.Start(ctx, sandbox.Command{Script: "command -v " + name, Output: io.Discard, Timeout: time.Minute})
	if err != nil {
		return false
	}
	code, err := p.Wait()
	if err == nil {
		s.programCache.Store(name, code == 0)
	}
	return err == nil && code == 0
}
