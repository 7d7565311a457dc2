package onboarding

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/tool"
	"roost/internal/workspace/files"
)

// maxAnswersBytes limits the saved answers in a system prompt.
const maxAnswersBytes = 16 << 10

const instructionsTemplate = `# Onboarding

You are onboarding the agent %[1]q (slug %[2]s) for the workspace %[3]q, which cannot use it until you finish. Conduct the interview above, if there is one; otherwise ask briefly what the agent should know to serve this workspace. You speak first. Ask one or two questions at a time, and do not start on the agent's ordinary work.

- Later conversations do not see this one. Record what they need with save_answers, before you finish. It serves everyone in the workspace, so never save a password or a key.
- Once the interview is complete, call complete_onboarding, which marks %[1]q onboarded. Nothing else does. Then say that the agent is ready.
- Never call it on your first turn, and never before the user has replied at least once.`

// FormatInstructions returns the block that follows ONBOARDING.md in the onboarding system prompt.
func FormatInstructions(a agent.Agent) string {
	return fmt.Sprintf(instructionsTemplate, a.Label(), a.Slug, a.Workspace.Name)
}

// DescribeAnswers returns the system prompt block with the saved answers. It lists by name the files that do not fit.
func DescribeAnswers(answers []definition.Memory) string {
	const maxOmittedNames = 20
	if len(answers) == 0 {
		return ""
	}
	var block strings.Builder
	var omitted []string
	remainingBytes := maxAnswersBytes
	for _, file := range answers {
		if size := getAnswerSize(file); size <= remainingBytes {
			remainingBytes -= size
			fmt.Fprintf(&block, "\n<file path=%q>\n%s\n</file>", file.Name, file.Text)
		} else if len(omitted) < maxOmittedNames {
			omitted = append(omitted, file.Name)
		}
	}
	if len(omitted) > 0 {
		fmt.Fprintf(&block, "\nThere is no room here for these: %q", omitted)
	}
	return "This is what the workspace has told you about itself, in onboarding." + block.String()
}

func getAnswerSize(answer definition.Memory) int { return len(answer.Name) + len(answer.Text) }

// checkAnswerCapacity rejects content if it would push itself or another answer out of the prompt. Emptying a file is
// always allowed.
func (s *Service) checkAnswerCapacity(a agent.Agent, name, content string) error {
	def, err := definition.Load(s.Agents.GetDirectory(a))
	if _, malformed := errors.AsType[*definition.Problem](err); err != nil && !malformed {
		return err
	}
	remainingBytes := maxAnswersBytes - len(name)
	for _, other := range def.Answers {
		if other.Name != name && getAnswerSize(other) <= maxAnswersBytes { // a larger one is never included, and uses no capacity
			remainingBytes -= getAnswerSize(other)
		}
	}
	if remainingBytes = max(remainingBytes, 0); len(content) > remainingBytes {
		return apperr.TooLarge.New("All answers together have room for %d bytes, which leaves %d for this one. "+
			"Save a shorter text, or shorten another file first.", maxAnswersBytes, remainingBytes)
	}
	return nil
}

type saveArgs struct {
	Path    string `json:"path" jsonschema:"A file in .agents/local, such as profile.md."`
	Content string `json:"content" jsonschema:"The file's whole new text."`
}

var (
	errMissingScope = apperr.Forbidden.New("The key that sent this message lacks the scope '%s'.", account.ScopeAgents)

	saveAnswersSpec = tool.Define[saveArgs]("save_answers",
		"Create or replace a text file in .agents/local. Every later conversation with this agent is shown it.")
	completeOnboardingSpec = tool.Define[struct{}]("complete_onboarding",
		"Mark this agent onboarded, which opens it to the workspace. Call it only when the interview is complete.")
)

// NewTools returns the tools of one onboarding turn. They act as their tool.Caller.
func (s *Service) NewTools(a agent.Agent, c definition.Config) []tool.Tool {
	var saveMu sync.Mutex // a step's calls run concurrently, and each must count the bytes that the others saved
	return []tool.Tool{
		saveAnswersSpec.Bind(func(ctx context.Context, args saveArgs) (tool.Result, error) {
			if !tool.GetCaller(ctx).Principal.HasScope(account.ScopeAgents) {
				return tool.Result{}, errMissingScope
			}
			saveMu.Lock()
			defer saveMu.Unlock()
			return s.saveAnswerFile(ctx, a, args)
		}),
		completeOnboardingSpec.Bind(func(ctx context.Context, _ struct{}) (tool.Result, error) {
			caller := tool.GetCaller(ctx)
			if !caller.Principal.HasScope(account.ScopeAgents) {
				return tool.Result{}, errMissingScope
			}
			_, err := s.SetFromConversation(ctx, a, c, caller.SessionID, true)
			return tool.Result{Output: a.Label() + " is onboarded."}, err
		}),
	}
}

// saveAnswerFile needs no approval, so it writes only in .agents/local and follows no symlink.
func (s *Service) saveAnswerFile(ctx context.Context, a agent.Agent, args saveArgs) (tool.Result, error) {
	name := strings.TrimPrefix(path.Clean(args.Path), definition.LocalDir+"/")
	if !fs.ValidPath(name) || strings.Contains("/"+name, "/.") || drive.IsPrivate(name) || !definition.IsAnswerFile(name) {
		return tool.Result{}, apperr.Invalid.New("The path must be that of a .md, .txt, .json or .yaml file in %s, such as profile.md.", definition.LocalDir)
	}
	name = path.Join(definition.LocalDir, name)
	location, err := files.Locate(s.Agents.GetDirectory(a), name)
	if err == nil {
		err = s.checkAnswerCapacity(a, name, args.Content)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = apperr.NotFound.New("The agent's folder was moved or deleted just now.")
	case err == nil && location.Path != name:
		err = apperr.Invalid.New("%q leads through a link.", name)
	case err == nil:
		_, err = s.Files.Put(ctx, a.Workspace, files.WriteRequest{Directory: a.Anchor.Path, Path: name, Content: strings.NewReader(args.Content)})
	}
	return tool.Result{Output: "Saved " + name + "."}, err
}
