package turn

import (
	"context"
	"encoding/json/jsontext"
	"path"
	"slices"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/drive"
	"roost/internal/tool"
	"roost/internal/tool/shell"
	"roost/internal/workspace/loader"
)

func hasShell(c definition.Config) bool { return slices.Contains(c.Tools, shell.Name) }

// addShellTool adds the shell tool if the agent lists it. A key without files:read sees none of the agent directory, as in
// the files API. If the agent disables the file tools, only its skills are visible.
func (b *ToolBuilder) addShellTool(toolSet *turnTools, principal account.Principal, snapshot loader.Snapshot, workDir drive.Dir) {
	if !hasShell(snapshot.Config) {
		return
	}
	scope := shell.Scope{
		Sandbox: b.Sandbox, Timeout: b.ShellTimeout, Hosts: snapshot.Config.Shell.Hosts, Work: workDir,
		Quota: b.Quota, Workspace: snapshot.Agent.Workspace,
		AgentDir: b.Agents.GetDirectory(snapshot.Agent), Skills: snapshot.Skills,
		Nested: func(ctx context.Context) (agent.Nested, error) { return b.Agents.GetNested(ctx, snapshot.Agent) },
	}
	switch {
	case !principal.HasScope(account.ScopeFilesRead):
	case snapshot.Config.HasFileTools() && !drive.IsPrivate(snapshot.Agent.Anchor.Path):
		scope.VisiblePath = "."
	case len(snapshot.Skills) > 0:
		scope.VisiblePath = path.Dir(snapshot.Skills[0].Dir)
	}
	shellTool := shell.NewTool(scope)
	if snapshot.Agent.IsReplica() && scope.VisiblePath != "" {
		shellTool = b.pinRevision(snapshot.Agent, shellTool)
	}
	toolSet.tools, toolSet.systemPrompt = append(toolSet.tools, shellTool), joinParagraphs(toolSet.systemPrompt, shell.BuildPrompt(scope))
}

// pinRevision wraps t, which reads a replica's files in the drive, so that it sees only the turn's revision.
func (b *ToolBuilder) pinRevision(a agent.Agent, t tool.Tool) tool.Tool {
	run := t.Run
	t.Run = func(ctx context.Context, args jsontext.Value) (result tool.Result, err error) {
		if pinErr := b.Replicas.WithStableCopy(ctx, a, func() { result, err = run(ctx, args) }); pinErr != nil {
			return tool.Result{}, pinErr
		}
		return result, err
	}
	return t
}
