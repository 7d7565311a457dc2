package turn

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"
	"uuid"

	"roost/internal/agent/definition"
	"roost/internal/chat/loop"
	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/platform/jsonopt"
	"roost/internal/session"
	"roost/internal/tool"
)

// callRef locates a call to a client's tool. The client receives it as the call's ID and returns it with the result, so any
// server can find the stored exchange, with the agent's own tool results and the provider's reasoning.
type callRef struct {
	turn  session.Turn
	index int // among the turn's open calls
}

const callIDPrefix = "call_r"

// formatID returns an ID within the 40 characters that OpenAI accepts, since a client may switch models in a conversation.
func (ref callRef) formatID() string {
	sessionID, _ := uuid.Parse(ref.turn.SessionID) // every session ID is a UUID
	data := binary.AppendUvarint(binary.AppendUvarint(sessionID[:], uint64(ref.turn.InputSeq)), uint64(ref.index))
	return callIDPrefix + base64.RawURLEncoding.EncodeToString(data)
}

// parseCallID reports false for an ID that formatID cannot return.
func parseCallID(id string) (ref callRef, ok bool) {
	var sessionID uuid.UUID
	data, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(id, callIDPrefix))
	if err != nil || len(data) <= len(sessionID) {
		return ref, false
	}
	data = data[copy(sessionID[:], data):]
	inputSeq, length := binary.Uvarint(data)
	index, _ := binary.Uvarint(data[max(length, 0):])
	ref = callRef{session.Turn{SessionID: sessionID.String(), InputSeq: int64(inputSeq)}, int(index)}
	return ref, ref.formatID() == id
}

// ListClientCalls returns the calls that the client must run after t ended with outcome, with the client's tool names.
func (r Relayed) ListClientCalls(t session.Turn, outcome loop.Outcome) (calls []llm.ToolCall) {
	for _, call := range outcome.Calls {
		if call.Result != nil || outcome.End.Type != session.Complete {
			continue
		}
		call.ID = callRef{t, len(calls)}.formatID()
		hasName := func(t llm.Tool) bool { return t.Name == call.Name }
		hasAlias := func(t llm.Tool) bool { return formatToolAlias(t.Name) == call.Name }
		if i := slices.IndexFunc(r.Tools, hasAlias); i >= 0 && !slices.ContainsFunc(r.Tools, hasName) {
			call.Name = r.Tools[i].Name
		}
		if arguments := strings.TrimSpace(call.Arguments); arguments == "" || arguments == "null" {
			call.Arguments = "{}"
		}
		calls = append(calls, call.ToolCall)
	}
	return calls
}

// getResults returns the turn whose calls the last step answers, and the results by callRef.index. It reports false unless
// one turn issued all their IDs.
func (r Relayed) getResults() (callTurn session.Turn, results map[int]llm.ToolResult, ok bool) {
	if len(r.Steps) == 0 {
		return callTurn, nil, false
	}
	results = map[int]llm.ToolResult{}
	for i, result := range r.Steps[len(r.Steps)-1].Results {
		ref, ok := parseCallID(result.CallID)
		if !ok || i > 0 && ref.turn != callTurn {
			return callTurn, nil, false
		}
		callTurn, results[ref.index] = ref.turn, result
	}
	return callTurn, results, true
}

// listUnstoredSteps returns the steps that precede the first one that the exchange of c made, and therefore stores.
func (r Relayed) listUnstoredSteps(c loop.Conversation) []llm.Message {
	for i, m := range r.Steps {
		for _, call := range m.Calls {
			if ref, ok := parseCallID(call.ID); ok && ref.turn.SessionID == c.SessionID && ref.turn.InputSeq >= c.GetQuestionSeq() {
				return r.Steps[:i]
			}
		}
	}
	return r.Steps
}

func hashJSON(value any) string {
	encoded, _ := json.Marshal(value, jsonopt.Stable) // value was decoded from JSON
	return fmt.Sprintf("%.16x", sha256.Sum256(encoded))
}

// formatToolAlias returns the name under which a model sees a client's tool that cannot keep its own.
func formatToolAlias(name string) string { return fmt.Sprintf("%.64s", "client_"+name) }

// clientToolsPercent is the share of a model's context that a client's optional tools may use.
const clientToolsPercent = 40

// addClientTools adds r.Tools to plan, unless the agent's mode allows no tools. A tool gets an alias if one of the agent's has
// its name, or if the name starts with a digit or a hyphen, which some providers reject. The calls in r are renamed in place.
// Unless a call is required, tools past their share of contextSize, which is 0 if unknown, or past maxRequestTools are omitted.
func (r Relayed) addClientTools(plan *loop.Plan, config definition.Config, contextSize int) error {
	if config.OperationMode == definition.ModeConversational {
		if r.RequireCall {
			return apperr.Invalid.New("Field 'tool_choice' requires a tool call, but this agent's operationMode is conversational, which allows none.")
		}
		return nil
	}
	agentTools := plan.Tools
	hasTool := func(tools []tool.Tool, name string) bool {
		return slices.ContainsFunc(tools, func(t tool.Tool) bool { return t.Name == name })
	}
	getModelName := func(name string) string {
		if hasTool(agentTools, name) || name == tool.DispatcherName || strings.IndexAny(name, "0123456789-") == 0 {
			return formatToolAlias(name)
		}
		return name
	}
	var names []string
	remainingTokens := contextSize * clientToolsPercent / 100
	for i, t := range r.Tools {
		remainingTokens -= t.EstimateTokens()
		if !r.RequireCall && (remainingTokens < 0 && contextSize > 0 || len(plan.Tools) >= maxRequestTools) {
			plan.System = joinParagraphs(plan.System, fmt.Sprintf("%d of the application's tools do not fit your context. "+
				"If a request needs a tool that you lack, say that it may need a model with a larger context.", len(r.Tools)-i))
			break
		}
		if t.Name = getModelName(t.Name); hasTool(plan.Tools, t.Name) {
			return apperr.Invalid.New("Field 'tools' has a tool that must be renamed to %q for the model, but another tool has that name.", t.Name)
		}
		plan.Tools, names = append(plan.Tools, tool.Tool{Tool: t, IsClient: true}), append(names, t.Name)
	}
	for _, m := range slices.Concat(r.Messages, r.Steps) {
		for i, call := range m.Calls {
			m.Calls[i].Name = getModelName(call.Name)
		}
		for i, result := range m.Results {
			m.Results[i].Name = getModelName(result.Name)
		}
	}
	if plan.Client.RequireCall, plan.Client.SingleCall = r.RequireCall, r.SingleCall; r.RequireCall {
		plan.System = joinParagraphs(plan.System, "Give your response by calling one of these tools: "+strings.Join(names, ", ")+".")
	}
	return nil
}
