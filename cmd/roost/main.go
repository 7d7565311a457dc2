// Command roost gives a team its own AI agents.
package main

import (
	"os"

	"roost/internal/cli"
	"roost/internal/knowledge/extract"
)

func main() {
	extract.ServeIfChild()
	os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr))
}
