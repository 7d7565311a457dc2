package turn

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/chat/loop"
	"roost/internal/chat/onboarding"
	"roost/internal/knowledge/extract"
	"roost/internal/llm"
	"roost/internal/llm/usage"
	"roost/internal/memory"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/tool/documents"
	"roost/internal/tool/skills"
	"roost/internal/workspace/loader"
	"roost/internal/workspace/revision"
)

// Planner builds the plans of authorized turns.
type Planner struct {
	Models    *llm.Providers
	Meter     *usage.Meter
	Memory    *memory.Store
	History   *revision.History
	Extractor *extract.Extractor
	Volume    drive.Volume
	Tools     *ToolBuilder
	Now       func() time.Time
	Local     *Local // nil on a server
}

// BuildPlan returns the model, the prompt and the tools of request. grant.Snapshot.Index must be open, except for
// onboarding.
func (p *Planner) BuildPlan(ctx context.Context, request Request, grant Grant, c loop.Conversation) (plan loop.Plan, err error) {
	switch {
	case request.isOnboarding():
		plan, err = p.buildInterviewPlan(ctx, request.Principal, grant.Snapshot, c)
	case request.Relayed != nil:
		plan, err = p.buildRelayPlan(ctx, request, grant, c)
	default:
		plan, err = p.buildChatPlan(ctx, request.Principal, grant, c)
	}
	if err != nil {
		return plan, err
	}
	if plan.Principal = request.Principal; plan.ResultTokens == 0 { // buildModelPlan has set the budget that it used
		budget := getBudget(ctx, plan.Model, c)
		plan.ContextSize, plan.ResultTokens = budget.ContextSize, budget.Result
	}
	plan.Rebuild = func(ctx context.Context, contextSize int) (loop.Plan, error) {
		c.ContextSize = contextSize
		return p.BuildPlan(ctx, request, grant, c)
	}
	plan.CanApproveTools = checkCanApproveTools(request.Principal, grant.Role, grant.Snapshot.Agent, p.Local) == nil
	return plan, nil
}

func (p *Planner) buildChatPlan(ctx context.Context, principal account.Principal, grant Grant, c loop.Conversation) (plan loop.Plan, err error) {
	snapshot, revisionETag := grant.Snapshot, ""
	if p.Local == nil {
		if revisionETag, err = p.History.GetCurrentETag(ctx, snapshot.Agent); err != nil {
			return plan, err
		}
	}
	workDir := GetWorkDir(p.Volume, snapshot.Agent.Anchor.ID, c.SessionID)
	input := promptInput{Snapshot: snapshot, user: principal.User, now: p.Now(), conversation: c}
	model, err := p.Meter.ResolveModel(ctx, p.Models, NewUsageScope(principal.User.ID, snapshot.Agent, usage.Chat), snapshot.Config.Model)
	if errors.Is(err, llm.ErrNoProvider) {
		if input.attachments, err = p.readAttachments(ctx, workDir, c, NewBudget(0).FullText, nil); err == nil {
			plan, err = p.buildExtractivePlan(ctx, snapshot, c.Question, input.attachments.sources)
		}
	} else if err == nil {
		input.budget = getBudget(ctx, model, c)
		input.summarizer = &documents.Summarizer{Model: c.CountUsage(model.Model), ContextSize: input.budget.ContextSize}
		plan, err = p.buildModelPlan(ctx, principal, grant, input)
		plan.Model = model
		loadImages(&plan, workDir, c.Attachments)
	}
	plan.Revision, plan.Memory = revisionETag, cmp.Or(snapshot.Config.Memory, definition.MemoryPersonal)
	return plan, err
}

// buildModelPlan completes input with history, memory, tools, attachments and retrieved passages, and renders it. The last
// two get the space that the others leave.
func (p *Planner) buildModelPlan(ctx context.Context, principal account.Principal, grant Grant, input promptInput) (plan loop.Plan, err error) {
	config, c := input.Config, input.conversation
	input.retrieved.memories = skills.SearchPassages(input.Definition, c.Question, input.budget.getSkillLimits())
	if input.retrieved.outlines, err = documents.BuildOutlinePrompt(ctx, input.Index, input.budget.DocumentList); err != nil {
		return plan, err
	}
	maxExchanges := math.MaxInt32
	if config.MaxContextTurns != nil {
		maxExchanges = min(maxExchanges, *config.MaxContextTurns)
	}
	if input.history, err = c.LoadHistory(ctx, maxExchanges); err != nil {
		return plan, err
	}
	if input.memorySnapshot, err = p.Memory.GetSnapshot(ctx, newMemoryScope(principal, input.Snapshot), c.SessionID, c.Question, input.budget.Memory); err != nil {
		return plan, err
	}
	if input.toolSet, err = p.Tools.buildChatTools(ctx, principal, grant, c, input.budget, input.summarizer); err != nil {
		return plan, err
	}
	input.budget = input.budget.limitQuotes(input.buildPlan, config.ModelOptions)
	workDir := GetWorkDir(p.Volume, input.Agent.Anchor.ID, c.SessionID)
	if input.attachments, err = p.readAttachments(ctx, workDir, c, input.budget.FullText, input.summarizer); err != nil {
		return plan, err
	}
	if input.retrieved.Excerpt, err = input.retrievePassages(ctx); err != nil {
		return plan, err
	}
	plan = input.buildPlan()
	plan.ContextSize, plan.ResultTokens = input.budget.ContextSize, input.budget.Result
	plan.Options, plan.RequireTool = config.ModelOptions, config.OperationMode == definition.ModeToolOnly
	return plan, nil
}

// errNoInterviewModel fails the turn, so that the interview's first turn can run again once a model is configured.
var errNoInterviewModel = apperr.Conflict.New("No model is configured, so this agent cannot interview you. An administrator can add " +
	"one under Model providers, or an editor can mark the agent as set up.")

// buildInterviewPlan omits the agent's ordinary prompt, and every tool that could read AGENTS.md. Memory is off: the
// session belongs to no user, and its result is the saved answers.
func (p *Planner) buildInterviewPlan(
	ctx context.Context, principal account.Principal, snapshot loader.Snapshot, c loop.Conversation,
) (plan loop.Plan, err error) {
	a, config := snapshot.Agent, snapshot.Config
	plan.Options, plan.Memory = config.ModelOptions, definition.MemoryOff
	plan.Model, err = p.Meter.ResolveModel(ctx, p.Models, NewUsageScope(principal.User.ID, a, usage.Chat), config.Model)
	if errors.Is(err, llm.ErrNoProvider) {
		return plan, errNoInterviewModel
	} else if err != nil {
		return plan, err
	}
	if plan.History, err = c.LoadHistory(ctx, math.MaxInt32); err != nil {
		return plan, err
	}
	toolSet, err := p.Tools.buildInterviewTools(ctx, principal, snapshot, c.SessionID)
	if err != nil {
		return plan, err
	}
	workDir := GetWorkDir(p.Volume, a.Anchor.ID, c.SessionID)
	attachments, err := p.readAttachments(ctx, workDir, c, getBudget(ctx, plan.Model, c).FullText, nil)
	if err != nil {
		return plan, err
	}
	input := promptInput{Snapshot: snapshot, user: principal.User, now: p.Now(), conversation: c}
	input.inlineHistory(&plan, snapshot.Interview)
	plan.System = joinParagraphs(input.renderTemplate(snapshot.Interview), onboarding.FormatInstructions(a), onboarding.DescribeAnswers(snapshot.Answers),
		toolSet.systemPrompt, formatLanguageRule(config.Language))
	plan.Message, plan.Sources, plan.Tools = joinParagraphs(attachments.text, c.Question), attachments.sources, toolSet.tools
	loadImages(&plan, workDir, c.Attachments)
	return plan, nil
}

func newMemoryScope(principal account.Principal, snapshot loader.Snapshot) memory.Scope {
	a := snapshot.Agent
	return memory.Scope{Anchor: a.Anchor.ID, Workspace: a.Workspace.ID, Owner: principal.ID(), Mode: snapshot.Config.Memory}
}

// NewUsageScope returns the usage scope of calls that the user userID makes through a.
func NewUsageScope(userID int64, a agent.Agent, purpose usage.Purpose) usage.Scope {
	s := usage.Scope{UserID: userID, WorkspaceID: a.Workspace.ID, AnchorID: a.Anchor.ID, AgentName: a.Name, Purpose: purpose}
	if a.Anchor.Path != "" { // a draft has no directory name to default to
		s.AgentName = a.Label()
	}
	return s
}
