package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"roost/internal/cli/client"
	"roost/internal/platform/apperr"
)

// syncFlags are the flags that push and pull share.
type syncFlags struct {
	Dir    string      `arg:"" optional:"" default:"." help:"The agent's folder."`
	Agent  string      `placeholder:"SLUG" help:"The agent (default: the one that the folder was last in step with, or of its name)."`
	DryRun bool        `short:"n" help:"List the changes, and make none."`
	Force  bool        `help:"Overwrite the other side's edits."`
	Delete bool        `help:"Also delete the files that only the other side has."`
	Target targetFlags `embed:""`
}

func (s syncFlags) getPolicy() client.Policy { return client.Policy{Force: s.Force, Delete: s.Delete} }

func (s syncFlags) resolveDirectory(ctx context.Context, drivePath string) (*client.Client, *client.Directory, error) {
	apiClient, err := s.Target.newClient()
	if err != nil {
		return nil, nil, err
	}
	home, err := getConfigDir()
	if err != nil {
		return nil, nil, err
	}
	directory, err := apiClient.ResolveDirectory(ctx, home, s.Dir, s.Agent, drivePath)
	return apiClient, directory, err
}

// applyPlan prints the plan, and applies it unless it has conflicts or this is a dry run. destination is a phrase such as
// "here".
func (s syncFlags) applyPlan(ctx context.Context, con console, sync *client.Sync, destination string) error {
	printPaths := func(verb, reason string, names ...string) {
		for _, name := range names {
			printSanitized(con.out, "%-8s  %s%s\n", verb, name, reason)
		}
	}
	printPaths("conflict", " (changed on both sides)", sync.Conflicts...)
	printPaths("blocked", " (conflicts with a link, file or directory "+destination+")", sync.Blocked...)
	printPaths("blocked", " (a link in the agent's definition, which cannot be sent)", sync.DefinitionLinks...)
	switch {
	case len(sync.DefinitionLinks) > 0:
		return withExitCode(exitActionRequired, fmt.Errorf("aborted: the agent would lack %q; replace each link with a copy of its target", sync.DefinitionLinks))
	case len(sync.Blocked) > 0:
		return withExitCode(exitActionRequired, errors.New("aborted: conflicting paths; move or delete the blocked entries"))
	case len(sync.Conflicts) > 0:
		return withExitCode(exitActionRequired, fmt.Errorf("nothing was changed; resolve the conflicts, or pass --force to overwrite the edits %s", destination))
	}
	printPaths("skip", " (not an ordinary file)", sync.Links...)
	for _, exclusion := range sync.Excluded {
		printPaths("skip", " ("+string(exclusion.Reason)+")", exclusion.Path)
	}
	printPaths("keep", " (changed only "+destination+")", sync.Preserved...)
	if s.DryRun {
		for _, c := range sync.Changes {
			printPaths(c.Verb(), "", c.Path)
		}
		fmt.Fprintf(con.out, "A dry run: %s would be made.\n", formatCount(len(sync.Changes), "change"))
		return nil
	}
	bar := con.newProgressBar("Copying", len(sync.Changes))
	var applied []client.Change
	err := sync.Apply(ctx, func(c client.Change) {
		applied = append(applied, c)
		bar.addStep()
	})
	bar.clearLine()
	slices.SortFunc(applied, func(a, b client.Change) int { return strings.Compare(a.Path, b.Path) })
	for _, c := range applied {
		printPaths(c.Verb(), "", c.Path)
	}
	if apperr.KindOf(err) == apperr.PreconditionFailed {
		return withExitCode(exitActionRequired, err)
	}
	return err
}

type pushCommand struct {
	Sync syncFlags `embed:""`
	Name string    `help:"The agent's display name."`
	Path string    `help:"Where in the drive a new agent goes (default: agents/SLUG)."`
}

func (p *pushCommand) Run(ctx context.Context, con console) error {
	apiClient, directory, err := p.Sync.resolveDirectory(ctx, p.Path)
	if err != nil {
		return err
	}
	sync, err := directory.Push(ctx, p.Sync.getPolicy())
	if err != nil {
		return err
	} else if err := p.Sync.applyPlan(ctx, con, sync, "on the server"); err != nil || p.Sync.DryRun {
		return err
	}
	if err := sync.Register(ctx, p.Name); err != nil { // last, so that a partially uploaded agent is never visible
		return fmt.Errorf("the files are on the server, but registering failed: %w", err)
	}
	printSanitized(con.out, "Pushed %s to %s/w/%s/a/%s\n", formatCount(len(sync.Changes), "change"), apiClient.URL, apiClient.Workspace, directory.Slug)
	return nil
}
