package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"roost/internal/agent/definition"
	"roost/internal/lifecycle/eval"
)

type initCommand struct {
	Dir string `arg:"" default:"." help:"The folder, which is made if it is missing."`
}

// scaffold lists the files of a new agent. Its eval passes with or without a model.
var scaffold = []struct{ name, content string }{
	{definition.PromptFile, `You answer the team's questions from its documents.

- Name the document and page that each fact comes from.
- If the documents do not hold the answer, say so.
- Keep answers short.
`},
	{definition.ConfigFile, `{
  "description": "Answers questions from the team's documents.",
  "tools": ["calculator"]
}
`},
	{definition.KnowledgeDir + "/example.md", `# Office guide

This is an example. Replace it with your own documents.

## Opening hours

The office opens at 8:30 and closes at 18:00, from Monday to Friday.
`},
	{eval.Dir + "/example.yaml", `# "roost eval" asks each question, and checks the answer.
# An eval can have contains, excludes, matches, sources, calls and neverCalls.
- ask: When does the office open?
  contains: "8:30"
  sources: example.md
`},
	{".agents/.gitignore", "/local/\n"},
}

func (c *initCommand) Run(con console) error {
	var existing []string
	for _, file := range scaffold {
		if _, err := os.Lstat(filepath.Join(c.Dir, file.name)); err == nil {
			existing = append(existing, file.name)
		}
	}
	if len(existing) > 0 {
		return withExitCode(exitActionRequired, fmt.Errorf("%s already has %s, so nothing was written.", c.Dir, strings.Join(existing, ", ")))
	}
	if err := os.MkdirAll(c.Dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(c.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, file := range scaffold {
		if err := writeNewFile(root, file.name, file.content); err != nil {
			return err
		}
		fmt.Fprintln(con.out, "Created", filepath.Join(c.Dir, file.name))
	}
	fmt.Fprintf(con.out, "\nTry it:\n  roost chat %q\n  roost eval %[1]q\n", c.Dir)
	return nil
}

func writeNewFile(root *os.Root, name, content string) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}
