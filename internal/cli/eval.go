package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"roost/internal/cli/local"
	"roost/internal/lifecycle/eval"
)

type evalCommand struct {
	Dir            string `arg:"" default:"." help:"The agent's folder."`
	Only           string `placeholder:"TEXT" help:"Run only the evals with this text in their question or file name."`
	JSON           bool   `help:"Print a line of JSON for each eval."`
	SkipOnboarding bool   `help:"Run them without the agent's onboarding."`
}

type evalResult struct {
	File     string      `json:"file"`
	Line     int         `json:"line"`
	Ask      string      `json:"ask"`
	Passed   bool        `json:"passed"`
	Failures []string    `json:"misses"`
	Reply    local.Reply `json:"reply"`
}

func (e *evalCommand) Run(ctx context.Context, con console) error {
	agent, err := openLocalAgent(ctx, con, local.Source{Dir: e.Dir}, nil)
	if err != nil {
		return err
	}
	defer agent.Close()
	cases, err := e.loadCases(ctx, con, agent)
	if err != nil {
		return err
	} else if err := e.prepareAgent(ctx, con, agent); err != nil {
		return err
	}
	failedCount, bar := 0, con.newProgressBar("Asking", len(cases))
	defer bar.clearLine()
	for _, c := range cases {
		reply, failures, err := agent.Evaluate(ctx, c)
		if ctx.Err() != nil {
			return errInterrupted
		} else if err != nil {
			return err
		}
		if bar.clearLine(); len(failures) > 0 {
			failedCount++
		}
		if err := e.printResult(con, evalResult{c.File, c.Line, c.Ask, len(failures) == 0, failures, reply}); err != nil {
			return err
		}
		bar.addStep()
	}
	if bar.clearLine(); failedCount > 0 {
		return fmt.Errorf("%d of %s failed.", failedCount, formatCount(len(cases), "eval"))
	} else if !e.JSON {
		fmt.Fprintf(con.out, "%s passed.\n", formatCount(len(cases), "eval"))
	}
	return nil
}

// loadCases returns the evals to run, if the directory passes its check. It fails if there are none, so that a CI gate
// cannot pass vacuously.
func (e *evalCommand) loadCases(ctx context.Context, con console, agent *local.Agent) ([]eval.Case, error) {
	docs, err := indexDocuments(ctx, con, agent)
	if err != nil {
		return nil, err
	}
	cases, diagnostics, err := agent.Check(ctx, docs)
	if err != nil {
		return nil, err
	}
	printDiagnostics(con.err, e.Dir, diagnostics)
	if err := checkDiagnostics(diagnostics, false); err != nil {
		return nil, err
	} else if len(cases) == 0 {
		return nil, fmt.Errorf("There are no evals in %s.", filepath.Join(e.Dir, eval.Dir))
	}
	cases = slices.DeleteFunc(cases, func(c eval.Case) bool {
		return !strings.Contains(strings.ToLower(strings.TrimPrefix(c.File, eval.Dir)+"\n"+c.Ask), strings.ToLower(e.Only))
	})
	if len(cases) == 0 {
		return nil, fmt.Errorf("No eval matches --only %q.", e.Only)
	}
	return cases, nil
}

// prepareAgent checks onboarding and waits for the vectors, so that results do not depend on embedding progress.
func (e *evalCommand) prepareAgent(ctx context.Context, con console, agent *local.Agent) error {
	if e.SkipOnboarding {
		if err := agent.SetOnboarded(ctx, true); err != nil {
			return err
		}
	}
	if pendingOnboarding, err := agent.GetPendingOnboarding(ctx); err != nil {
		return err
	} else if pendingOnboarding != "" {
		return newOnboardingError(agent, pendingOnboarding)
	}
	if !agent.HasModel() {
		fmt.Fprintln(con.err, "warning: No model is configured, so the answers only quote the documents.")
	}
	bar := con.newProgressBar("Embedding documents", 1)
	stallReason, err := agent.WaitForVectors(ctx, func() { bar.setProgress(0, 1) })
	if bar.clearLine(); stallReason != "" {
		printSanitized(con.err, "warning: %s\n", stallReason)
	}
	return err
}

func (e *evalCommand) printResult(con console, result evalResult) error {
	if e.JSON {
		return printSanitizedJSON(con.out, result)
	}
	location := fmt.Sprintf("%s:%d: %s", filepath.Join(e.Dir, result.File), result.Line, truncateLine(result.Ask))
	if result.Passed {
		printSanitized(con.out, "ok    %s\n", location)
		return nil
	}
	printSanitized(con.out, "FAIL  %s\n", location)
	for _, failure := range result.Failures {
		printSanitized(con.out, "      %s\n", failure)
	}
	if result.Reply.Answer != "" {
		printSanitized(con.out, "      answer: %.600q\n", result.Reply.Answer)
	}
	if len(result.Reply.Sources) > 0 {
		printSanitized(con.out, "      sources: %s\n", formatCitations(result.Reply.Sources))
	}
	for _, call := range result.Reply.Calls {
		printSanitized(con.out, "      call: %s %s\n", call.Name, truncateLine(call.Arguments))
	}
	return nil
}
