package loop

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"

	"roost/internal/llm"
	"roost/internal/platform/jsonopt"
	"roost/internal/session"
	"roost/internal/tool"
)

// maxParallelCalls bounds the tool calls of one step that run at once.
const maxParallelCalls = 8

// partitionByApproval splits calls into those that may run immediately and those that need the user's approval.
func (l *loop) partitionByApproval(calls []llm.ToolCall) (allowed []llm.ToolCall, pending []session.Approval) {
	for _, call := range calls {
		if t, args, err := l.resolveCall(call); err == nil && t.Approval != nil {
			if question := t.Approval(args); question != "" {
				pending = append(pending, session.Approval{Call: call, Question: question})
				continue
			}
		}
		allowed = append(allowed, call)
	}
	return allowed, pending
}

// resolveApprovals runs or declines the calls that the previous turn paused on. An approval is valid only if its call still
// produces the same question.
func (l *loop) resolveApprovals(ctx context.Context, approved bool) error {
	if !approved {
		for _, call := range l.resumed {
			l.emitEvent(newErrorResult(call, notApprovedText))
		}
		return nil
	}
	calls, pending := l.partitionByApproval(l.resumed)
	for _, approval := range pending {
		if slices.Contains(l.current.approvals, approval) {
			calls = append(calls, approval.Call)
		} else {
			l.emitEvent(newErrorResult(approval.Call, staleApprovalText))
		}
	}
	return l.runTools(ctx, calls)
}

// runTools runs calls in parallel, and emits a result for each. The calls are committed before they start, so that after a
// crash they are known to be open and are never repeated.
func (l *loop) runTools(ctx context.Context, calls []llm.ToolCall) error {
	if err := l.recorder.flushEvents(); err != nil {
		return err
	}
	results := make(chan toolOutput, len(calls))
	semaphore := make(chan struct{}, maxParallelCalls)
	for _, call := range calls {
		go func() {
			semaphore <- struct{}{}
			results <- l.callTool(ctx, call)
			<-semaphore
		}()
	}
	outputs := make([]toolOutput, len(calls))
	for i := range outputs {
		outputs[i] = <-results
		l.emitEvent(outputs[i].event)
	}
	for _, output := range outputs { // only now, since running tools read the exposure
		l.exposure.Private = l.exposure.Private || output.class == tool.PrivateOutput
		l.exposure.Untrusted = l.exposure.Untrusted || output.class != tool.StatusOutput
		l.exposure.TrustedURLs = append(l.exposure.TrustedURLs, output.trustedURLs...)
	}
	return ctx.Err()
}

// toolOutput is the result event of a call, and what the call adds to the turn's exposure.
type toolOutput struct {
	event       session.Event
	class       tool.OutputClass
	trustedURLs []string
}

// callTool runs one tool. Any failure becomes an error result for the model, and does not end the turn.
func (l *loop) callTool(ctx context.Context, call llm.ToolCall) toolOutput {
	if ctx.Err() != nil {
		return toolOutput{event: newErrorResult(call, "Not run: the turn was interrupted."), class: tool.StatusOutput}
	}
	t, args, err := l.resolveCall(call)
	if err != nil {
		return toolOutput{event: newErrorResult(call, l.truncateOutput(err.Error())), class: tool.StatusOutput}
	}
	if t.ClassifyOutput != nil {
		t.Output = t.ClassifyOutput(args)
	}
	var result tool.Result
	err = CatchPanic(func() (err error) {
		result, err = t.Run(tool.WithResultLimit(ctx, l.plan.ResultTokens), args)
		return err
	})
	return toolOutput{l.newResultEvent(ctx, call, result, err), t.Output, result.TrustedURLs}
}

// newResultEvent converts the return values of a tool's Run to the ToolResult event of call.
func (l *loop) newResultEvent(ctx context.Context, call llm.ToolCall, result tool.Result, err error) session.Event {
	if _, panicked := errors.AsType[*panicError](err); panicked {
		l.Log.ErrorContext(ctx, "tool failed", "tool", call.Name, "error", err)
		return newErrorResult(call, "The tool failed with an internal error.")
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return newErrorResult(call, unknownOutcomeText)
	case err != nil:
		return newErrorResult(call, l.truncateOutput(err.Error()))
	}
	var attachments []session.Attachment
	for _, file := range result.Files {
		attachments = append(attachments, session.Attachment(file))
	}
	return session.Event{
		Type:    session.ToolResult,
		Tool:    &llm.ToolResult{CallID: call.ID, Name: call.Name, Images: result.Images, Output: l.truncateOutput(result.Output)},
		Sources: result.Sources, Attachments: attachments,
	}
}

func (l *loop) resolveCall(call llm.ToolCall) (tool.Tool, jsontext.Value, error) {
	t, found := l.findTool(call.Name)
	if !found {
		return tool.Tool{}, nil, fmt.Errorf("There is no tool named %q.", call.Name)
	}
	args := strings.TrimSpace(call.Arguments)
	if args == "" || args == "null" {
		args = "{}"
	}
	if args[0] != '{' || !jsontext.Value(args).IsValid(jsonopt.Lenient) {
		return tool.Tool{}, nil, fmt.Errorf("The arguments for %s are not a JSON object.", call.Name)
	}
	return t, jsontext.Value(args), nil
}

func (l *loop) findTool(name string) (tool.Tool, bool) {
	if i := slices.IndexFunc(l.plan.Tools, func(t tool.Tool) bool { return t.Name == name }); i >= 0 {
		return l.plan.Tools[i], true
	} else if l.plan.FindTool != nil {
		return l.plan.FindTool(name)
	}
	return tool.Tool{}, false
}

func (l *loop) truncateOutput(output string) string {
	if len(output) <= l.MaxToolResultBytes {
		return strings.ToValidUTF8(output, "\uFFFD")
	}
	return fmt.Sprintf("%s\n\n[Cut: this is the first %d bytes of %d (ROOST_MAX_TOOL_RESULT_BYTES).]",
		strings.ToValidUTF8(output[:l.MaxToolResultBytes], ""), l.MaxToolResultBytes, len(output))
}
