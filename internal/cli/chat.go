package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"roost/internal/agent/definition"
	"roost/internal/cli/local"
	"roost/internal/knowledge"
	"roost/internal/session"
)

type chatCommand struct {
	Dir            string   `arg:"" optional:"" help:"The agent's folder (default: this one). Leave it out with --docs."`
	Question       []string `arg:"" optional:"" help:"Answer this and exit. A - stands for standard input."`
	Docs           []string `placeholder:"FILE" sep:"none" help:"Chat with a document instead of a folder. Repeat it for more."`
	JSON           bool     `help:"Print the answer, its sources and its tool calls as one JSON object."`
	Yes            bool     `help:"Approve every tool call without asking."`
	SkipOnboarding bool     `xor:"onboarding" help:"Use the agent this once without its onboarding."`
	RedoOnboarding bool     `xor:"onboarding" help:"Hold the onboarding interview again."`
}

func (c *chatCommand) Run(ctx context.Context, con console) error {
	source, words, err := c.parseArguments()
	if err != nil {
		return withExitCode(exitUsage, err)
	}
	var question string
	if len(words) > 0 || c.JSON || !isTerminal(os.Stdin) {
		if question, err = readQuestion(ctx, words); err != nil {
			return withExitCode(exitUsage, err)
		}
	}
	agent, err := openLocalAgent(ctx, con, source, nil)
	if err != nil {
		return err
	}
	defer agent.Close()
	if c.SkipOnboarding || c.RedoOnboarding {
		if err := agent.SetOnboarded(ctx, c.SkipOnboarding); err != nil {
			return err
		}
	}
	pendingOnboarding, err := agent.GetPendingOnboarding(ctx)
	if err != nil {
		return err
	} else if pendingOnboarding != "" && (question != "" || pendingOnboarding != definition.OnboardingChat || !agent.HasModel()) {
		return newOnboardingError(agent, pendingOnboarding)
	}
	docs, err := indexDocuments(ctx, con, agent)
	if err != nil {
		return err
	}
	for _, doc := range docs {
		if doc.Error != "" {
			printSanitized(con.err, "warning: %s\n", doc.Error)
		}
	}
	if len(c.Docs) > 0 && !slices.ContainsFunc(docs, func(d knowledge.Document) bool { return d.Error == "" }) {
		return errors.New("No document could be read.")
	}
	if question == "" {
		return c.runInteractive(ctx, con, agent, pendingOnboarding != "")
	}
	return c.askOnce(ctx, con, agent, question)
}

// parseArguments separates the directory from the question. A single multi-word argument that is not an existing path is a
// question.
func (c *chatCommand) parseArguments() (source local.Source, question []string, err error) {
	_, statErr := os.Stat(c.Dir)
	switch {
	case len(c.Docs) == 0 && statErr != nil && len(c.Question) == 0 && strings.Contains(c.Dir, " "):
		return local.Source{Dir: "."}, []string{c.Dir}, nil
	case len(c.Docs) == 0:
		return local.Source{Dir: cmp.Or(c.Dir, ".")}, c.Question, nil
	case c.Dir == "":
		return local.Source{Docs: c.Docs}, c.Question, nil
	case statErr == nil: // for example after --docs *.pdf
		return source, nil, fmt.Errorf("%q is a file or folder, not a question. Give --docs before each document, and no folder.", c.Dir)
	}
	return local.Source{Docs: c.Docs}, append([]string{c.Dir}, c.Question...), nil
}

// readQuestion reads standard input only if words is empty or contains "-", so that it does not consume a script's input.
func readQuestion(ctx context.Context, words []string) (string, error) {
	if len(words) == 0 {
		words = []string{"-"}
	}
	if i := slices.Index(words, "-"); i >= 0 {
		data, err := readWithContext(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, definition.MaxFileBytes+1)) })
		if err != nil {
			return "", err
		} else if len(data) > definition.MaxFileBytes {
			return "", fmt.Errorf("A question has at most %d bytes. Give a long text with --docs.", definition.MaxFileBytes)
		}
		words[i] = "\n\n" + strings.TrimPrefix(string(data), "\ufeff") + "\n\n"
	}
	switch question := strings.TrimSpace(strings.Join(words, " ")); {
	case question == "":
		return "", errors.New("There is no question. Give one as an argument or on standard input.")
	case !utf8.ValidString(question) || strings.ContainsRune(question, 0):
		return "", errors.New("The question is not UTF-8 text. Give a document with --docs.")
	default:
		return question, nil
	}
}

// readWithContext runs read, which cannot be canceled, until ctx ends. The read is then abandoned, so the command must
// exit.
func readWithContext[T any](ctx context.Context, read func() (T, error)) (zero T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, errInterrupted
	}
}

var errInterrupted = errors.New("Interrupted.")

func (c *chatCommand) askOnce(ctx context.Context, con console, agent *local.Agent, question string) (err error) {
	conversation, printer := agent.NewConversation(), &transcript{console: con}
	defer func() { err = errors.Join(err, conversation.Close()) }()
	if !c.JSON {
		conversation.OnEvent = printer.printEvent
	}
	if c.Yes || !c.JSON && isTerminal(os.Stdin) && isTerminal(con.err) {
		conversation.Approve = c.newApprover(printer)
	}
	reply, err := conversation.Send(ctx, question)
	printer.printFooter(reply)
	if err != nil {
		return err
	}
	files, err := conversation.SaveFiles()
	if err == nil && c.JSON {
		err = printSanitizedJSON(con.out, struct {
			local.Reply
			Files string `json:"files,omitempty"`
		}{reply, files})
	} else if err == nil {
		printer.printFilesLocation(files)
	}
	return errors.Join(err, getReplyError(reply))
}

// getReplyError returns the reason that r is incomplete, or nil.
func getReplyError(r local.Reply) error {
	switch r.Status {
	case session.Complete:
		return nil
	case session.Ask:
		return withExitCode(exitActionRequired, fmt.Errorf("The agent needs approval. Ask on a terminal, or pass --yes.\n\n%s", formatQuestions(r.Approvals)))
	case session.Interrupted:
		return errInterrupted
	}
	return errors.New(r.Error)
}

func formatQuestions(approvals []session.Approval) string {
	texts := make([]string, len(approvals))
	for i, a := range approvals {
		texts[i] = a.Question
	}
	return strings.Join(texts, "\n\n")
}
