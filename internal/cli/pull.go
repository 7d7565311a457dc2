package cli

import "context"

type pullCommand struct {
	Sync syncFlags `embed:""`
}

func (p *pullCommand) Run(ctx context.Context, con console) error {
	apiClient, directory, err := p.Sync.resolveDirectory(ctx, "")
	if err != nil {
		return err
	}
	sync, err := directory.Pull(ctx, p.Sync.getPolicy())
	if err != nil {
		return err
	} else if err := p.Sync.applyPlan(ctx, con, sync, "here"); err != nil || p.Sync.DryRun {
		return err
	}
	printSanitized(con.out, "Pulled %s from %s/%s into %s\n", formatCount(len(sync.Changes), "change"), apiClient.Workspace, directory.Slug, p.Sync.Dir)
	return nil
}
