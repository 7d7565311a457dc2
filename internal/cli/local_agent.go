package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/alecthomas/kong"

	"roost/internal/agent/definition"
	"roost/internal/chat/turn"
	"roost/internal/cli/local"
	"roost/internal/knowledge"
	"roost/internal/platform/apperr"
	"roost/internal/platform/logging"
	"roost/internal/server"
)

// openLocalAgent opens an agent with settings from the environment, which adjust may change. No setting is ever read from
// the agent directory.
func openLocalAgent(ctx context.Context, con console, source local.Source, adjust func(*server.Settings)) (*local.Agent, error) {
	var settings server.Settings
	if _, err := kong.Must(&settings).Parse(nil); err != nil {
		return nil, withExitCode(exitUsage, err)
	}
	if adjust != nil {
		adjust(&settings)
	}
	keys, err := local.ParseMCPKeys(os.Getenv("ROOST_MCP_KEYS"))
	if err != nil {
		return nil, withExitCode(exitUsage, err)
	}
	secrets, err := local.ParseSecrets(os.Getenv("ROOST_AGENT_SECRETS"))
	if err != nil {
		return nil, withExitCode(exitUsage, err)
	}
	log := logging.New(con.err, logging.Settings{Level: slog.LevelError})
	agent, err := local.Open(ctx, settings, source, turn.Local{MCPKeys: keys, Secrets: secrets}, log)
	if apperr.KindOf(err) == apperr.NotFound {
		err = withExitCode(exitUsage, err)
	}
	return agent, err
}

func indexDocuments(ctx context.Context, con console, agent *local.Agent) ([]knowledge.Document, error) {
	bar := con.newProgressBar("Reading documents", 0)
	defer bar.clearLine()
	return agent.SyncIndex(ctx, bar.setProgress)
}

// newOnboardingError returns the error for an agent whose required onboarding cannot run in this command.
func newOnboardingError(agent *local.Agent, kind string) error {
	hint := "Run `roost chat` on a terminal, with no question, to complete it"
	if kind == definition.OnboardingApp {
		hint = "Its onboarding app runs only on a server"
	} else if !agent.HasModel() {
		hint = "The interview needs a model, such as with OPENAI_API_KEY"
	}
	return withExitCode(exitActionRequired, fmt.Errorf("%s needs onboarding first. %s; --skip-onboarding skips it.", agent.Name(), hint))
}
