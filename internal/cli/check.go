package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"roost/internal/agent/definition"
	"roost/internal/cli/local"
	"roost/internal/server"
)

type checkCommand struct {
	Dir    string `arg:"" default:"." help:"The agent's folder."`
	Strict bool   `help:"Fail on warnings too."`
	JSON   bool   `help:"Print the problems as a JSON array."`
}

func (c *checkCommand) Run(ctx context.Context, con console) error {
	agent, err := openLocalAgent(ctx, con, local.Source{Dir: c.Dir}, func(s *server.Settings) { s.Documents.Embedder = "off" })
	if err != nil {
		return err
	}
	defer agent.Close()
	docs, err := indexDocuments(ctx, con, agent)
	if err != nil {
		return err
	}
	cases, diagnostics, err := agent.Check(ctx, docs)
	switch {
	case err != nil:
	case c.JSON:
		err = printSanitizedJSON(con.out, diagnostics)
	case len(diagnostics) == 0:
		fmt.Fprintf(con.out, "No problems, with %s and %s.\n", formatCount(len(docs), "document"), formatCount(len(cases), "eval"))
	default:
		printDiagnostics(con.out, c.Dir, diagnostics)
	}
	if err != nil {
		return err
	}
	return checkDiagnostics(diagnostics, c.Strict)
}

// printDiagnostics writes one compiler-style line per diagnostic, so that editors and CI can link to it.
func printDiagnostics(w io.Writer, dir string, diagnostics []definition.Problem) {
	for _, p := range diagnostics {
		level := "error"
		if p.Warning {
			level = "warning"
		}
		line := fmt.Sprintf("%s:%d: %s: %s", filepath.Join(dir, p.File), p.Line, level, p.Message)
		printSanitized(w, "%s\n", strings.ReplaceAll(line, "\n", " "))
	}
}

func checkDiagnostics(diagnostics []definition.Problem, strict bool) error {
	failureCount := 0
	for _, p := range diagnostics {
		if strict || !p.Warning {
			failureCount++
		}
	}
	if failureCount > 0 {
		return fmt.Errorf("The folder has %s.", formatCount(failureCount, "problem"))
	}
	return nil
}

func formatCount(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
