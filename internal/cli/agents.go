package cli

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"text/tabwriter"
)

type agentsCommand struct {
	Target targetFlags `embed:""`
	JSON   bool        `help:"Print a JSON array."`
}

func (l *agentsCommand) Run(ctx context.Context, con console) error {
	apiClient, err := l.Target.newClient()
	if err != nil {
		return err
	}
	agents, err := apiClient.ListAgents(ctx)
	switch {
	case err != nil:
		return err
	case l.JSON:
		return printSanitizedJSON(con.out, agents)
	case len(agents) == 0:
		printSanitized(con.err, "The workspace %s has no agents. Add one with 'roost push DIR'.\n", apiClient.Workspace)
		return nil
	}
	table := tabwriter.NewWriter(con.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SLUG\tNAME\tSTATE\tPATH")
	for _, a := range agents {
		if a.DisabledAt != 0 {
			a.State = "disabled"
		}
		printSanitized(table, "%s\t%s\t%s\t%s\n", a.Slug, cmp.Or(a.Name, path.Base(a.Path)), a.State, a.Path)
	}
	return table.Flush()
}
