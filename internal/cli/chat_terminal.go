package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/term"

	"roost/internal/chat/turn"
	"roost/internal/cli/local"
	"roost/internal/knowledge/search"
	"roost/internal/session"
)

// runInteractive runs the chat on a terminal. Ctrl-C interrupts the current answer instead of ending the command.
func (c *chatCommand) runInteractive(ctx context.Context, con console, agent *local.Agent, needsOnboarding bool) error {
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	printer, reader := &transcript{console: con}, newLineReader(con, "> ")
	printSanitized(con.err, "Chatting with %s. Ctrl-C stops an answer, and Ctrl-D leaves.\n\n", agent.Name())
	if needsOnboarding {
		fmt.Fprint(con.err, "It needs onboarding first.\n\n")
		conversation := agent.NewInterview()
		isOnboardingPending := func() bool {
			kind, err := agent.GetPendingOnboarding(ctx)
			return kind != "" || err != nil
		}
		if err := c.runConversation(ctx, conversation, conversation.Begin, printer, reader, isOnboardingPending); err != nil {
			return err
		} else if isOnboardingPending() {
			return withExitCode(exitActionRequired, errors.New("Onboarding is not complete, and will start again next time."))
		}
		fmt.Fprint(con.err, "Onboarding is complete.\n\n")
	}
	if def, _ := agent.LoadDefinition(); def.Config.SuggestedFirstMessage != "" { // the first turn reports an invalid definition
		printSanitized(con.out, "%s\n\n", def.Config.SuggestedFirstMessage)
	}
	return c.runConversation(ctx, agent.NewConversation(), nil, printer, reader, func() bool { return true })
}

// inputFunc sends one input to a conversation.
type inputFunc func(context.Context) (local.Reply, error)

// runConversation sends next, if not nil, and then the user's messages, until shouldContinue is false or input ends.
func (c *chatCommand) runConversation(ctx context.Context, conversation *local.Conversation, next inputFunc, printer *transcript, reader *lineReader, shouldContinue func() bool) (err error) {
	conversation.OnEvent, conversation.Approve = printer.printEvent, c.newApprover(printer)
	defer func() {
		filesDir, saveErr := conversation.SaveFiles()
		printer.printFilesLocation(filesDir)
		err = errors.Join(err, saveErr, conversation.Close())
	}()
	for ; shouldContinue() && ctx.Err() == nil; next = nil {
		if next == nil {
			text, err := reader.readInput(ctx)
			switch {
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return err
			case text == "":
				continue
			}
			next = func(ctx context.Context) (local.Reply, error) { return conversation.Send(ctx, text) }
		}
		turnCtx, stop := signal.NotifyContext(ctx, os.Interrupt)
		reply, err := next(turnCtx)
		stop()
		if printer.printFooter(reply); errors.Is(err, errInterrupted) { // at an approval prompt, whose read is still pending
			return err
		} else if err == nil {
			err = getReplyError(reply)
		}
		if err != nil {
			printSanitized(printer.err, "%v\n", err)
		}
		fmt.Fprintln(printer.err)
	}
	return nil
}

// newApprover returns a function that prompts the user. Any answer other than yes declines.
func (c *chatCommand) newApprover(printer *transcript) func(context.Context, []session.Approval) (bool, error) {
	return func(ctx context.Context, approvals []session.Approval) (bool, error) {
		if printer.endLine(); c.Yes {
			return ctx.Err() == nil, ctx.Err()
		}
		printSanitized(printer.err, "\n%s\n\n", formatQuestions(approvals))
		answer, err := newLineReader(printer.console, "Allow? [y/N] ").readInput(ctx)
		if errors.Is(err, io.EOF) {
			return false, nil
		}
		return slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)), err
	}
}

// lineReader reads lines from the terminal, with editing and history.
type lineReader struct {
	editor *term.Terminal
	output io.Writer
}

func newLineReader(con console, text string) *lineReader {
	return &lineReader{output: con.err, editor: term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, con.err}, text)}
}

// readInput returns a line, including any pasted lines before it. Ctrl-D and Ctrl-C return io.EOF.
func (p *lineReader) readInput(ctx context.Context) (_ string, err error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	fd := int(os.Stdin.Fd())
	state, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() {
		p.editor.SetBracketedPasteMode(false)
		if restoreErr := term.Restore(fd, state); err == nil {
			err = restoreErr
		} else {
			fmt.Fprintln(p.output)
		}
	}()
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = p.editor.SetSize(width, height) // it only redraws
	}
	p.editor.SetBracketedPasteMode(true)
	for lines := []string{}; ; {
		line, err := readWithContext(ctx, p.editor.ReadLine)
		if lines = append(lines, line); !errors.Is(err, term.ErrPasteIndicator) {
			return strings.TrimSpace(strings.Join(lines, "\n")), err
		}
	}
}

// transcript prints answers to standard output, and tool calls and sources to standard error.
type transcript struct {
	console
	midLine, hasPrinted bool
}

func (t *transcript) printEvent(e session.Event) {
	t.hasPrinted = true
	if e.Type == session.Delta {
		printSanitized(t.out, "%s", e.Text)
		t.midLine = !strings.HasSuffix(e.Text, "\n")
	}
	if !isTerminal(t.err) {
		return
	}
	for _, call := range e.Calls {
		t.endLine()
		printSanitized(t.err, "· %s %s\n", call.Name, truncateLine(call.Arguments))
	}
	if e.Tool != nil && e.Tool.IsError {
		t.endLine()
		printSanitized(t.err, "· %s: %s\n", e.Tool.Name, truncateLine(e.Tool.Output))
	}
}

// truncateLine collapses text to one line and truncates it.
func truncateLine(text string) string {
	const maxRunes = 160
	if text = strings.Join(strings.Fields(text), " "); len([]rune(text)) > maxRunes {
		return fmt.Sprintf("%.*s…", maxRunes, text)
	}
	return text
}

func (t *transcript) endLine() {
	if t.midLine {
		fmt.Fprintln(t.out)
	}
	t.midLine = false
}

// printFooter prints the MCP servers that r lacked, and the sources of r.
func (t *transcript) printFooter(r local.Reply) {
	t.endLine()
	for _, server := range r.UnavailableServers {
		printSanitized(t.err, "Warning: the MCP server %q is unavailable, so its tools were not offered. %s\n", server.Name, server.Error)
	}
	if t.hasPrinted && r.Status == session.Complete && len(r.Sources) > 0 && r.Provider != turn.Extractive { // the extractive answer already cites its sources
		printSanitized(t.err, "\nSources: %s\n", formatCitations(r.Sources))
	}
}

func (t *transcript) printFilesLocation(filesDir string) {
	if filesDir != "" {
		printSanitized(t.err, "The files that the agent made are in %s\n", filesDir)
	}
}

// formatCitations lists documents in the order of their first passages, each with its pages.
func formatCitations(sources []search.Passage) string {
	var names []string
	pages := map[string][]int{}
	for _, p := range sources {
		if pages[p.Filename] == nil {
			names = append(names, p.Filename)
		}
		pages[p.Filename] = append(pages[p.Filename], p.Page)
	}
	for i, name := range names {
		var numbers []string
		for _, page := range slices.Compact(slices.Sorted(slices.Values(pages[name]))) {
			numbers = append(numbers, strconv.Itoa(page))
		}
		names[i] = name + " p. " + strings.Join(numbers, ", ")
	}
	return strings.Join(names, "; ")
}
