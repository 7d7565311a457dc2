package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// completionCommand prints a script generated from the command model. Other arguments complete as file names.
type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

const bashCompletion = `_roost() {
	local word=${COMP_WORDS[COMP_CWORD]} words=
	if ((COMP_CWORD == 1)); then
		words='%s --help --version'
	elif [[ $word == -* ]]; then
		case ${COMP_WORDS[1]} in
%s		esac
	fi
	COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _roost roost
`

func (c *completionCommand) Run(parsed *kong.Context, con console) error {
	commands := parsed.Model.Leaves(true)
	script := buildBashScript(commands)
	switch c.Shell {
	case "zsh":
		script = "autoload -U +X bashcompinit && bashcompinit\n" + script
	case "fish":
		script = buildFishScript(commands)
	}
	_, err := fmt.Fprint(con.out, script)
	return err
}

func listFlags(command *kong.Node) []*kong.Flag { return slices.Concat(command.AllFlags(true)...) }

func buildBashScript(commands []*kong.Node) string {
	var names []string
	var cases strings.Builder
	for _, command := range commands {
		var flags []string
		for _, flag := range listFlags(command) {
			flags = append(flags, "--"+flag.Name)
		}
		names = append(names, command.Name)
		fmt.Fprintf(&cases, "\t\t%s) words='%s' ;;\n", command.Name, strings.Join(flags, " "))
	}
	return fmt.Sprintf(bashCompletion, strings.Join(names, " "), &cases)
}

func buildFishScript(commands []*kong.Node) string {
	var script strings.Builder
	escape := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace
	for _, command := range commands {
		fmt.Fprintf(&script, "complete -c roost -n __fish_use_subcommand -f -a %s -d '%s'\n", command.Name, escape(command.Help))
		for _, flag := range listFlags(command) {
			fmt.Fprintf(&script, "complete -c roost -n '__fish_seen_subcommand_from %s' -l %s -d '%s'\n",
				command.Name, flag.Name, escape(flag.Help))
		}
	}
	return script.String()
}
