package turn

import (
	"slices"
	"strings"
	"testing"

	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/chat/loop"
	"roost/internal/chat/onboarding"
	"roost/internal/llm"
)

func TestBuildPlan(t *testing.T) {
	f := newFixture(t)
	key := f.createKey(t, account.ScopeSessions)
	history := []loop.Exchange{loop.NewClientExchange("q1", nil, "a1"), loop.NewClientExchange("q2", nil, "a2")}
	relayed := &Relayed{Instructions: "Client rule.", Messages: []llm.Message{{Role: llm.RoleUser, Text: "hello"}}}
	for name, test := range map[string]struct {
		principal  account.Principal
		config     string
		relayed    *Relayed
		onboarding bool

		present, absent []string // tool names, or substrings of the system prompt
		historyLength   int
		memoryMode      string
		canApproveTools bool
	}{
		"owner": {
			principal: f.owner, config: `{"tools": ["calculator"], "language": "de"}`,
			present: []string{"Chat prompt.", "German", "calculator", "read_file"}, absent: []string{"Interview prompt.", "save_answers"},
			historyLength: 2, memoryMode: definition.MemoryPersonal, canApproveTools: true,
		},
		"viewer, with a history limit": {
			principal: f.viewer, config: `{"maxContextTurns": 1, "memory": "off"}`,
			present: []string{"read_file"}, historyLength: 1, memoryMode: definition.MemoryOff,
		},
		"key without files:read": {
			principal: key, absent: []string{"read_file"}, historyLength: 2, memoryMode: definition.MemoryPersonal,
		},
		"conversational mode": {
			principal: f.viewer, config: `{"operationMode": "conversational", "tools": ["calculator"]}`,
			absent: []string{"calculator", "read_file"}, historyLength: 2, memoryMode: definition.MemoryPersonal,
		},
		"relayed by a user": {
			principal: f.viewer, relayed: relayed, present: []string{"Chat prompt.", "Client rule."}, memoryMode: definition.MemoryPersonal,
		},
		"relayed by a key": {principal: key, relayed: relayed, memoryMode: definition.MemoryOff},
		"onboarding": {
			principal: f.owner, config: chatOnboardingConfig, onboarding: true,
			present: []string{"Interview prompt.", "save_answers"}, absent: []string{"Chat prompt.", "read_file"},
			historyLength: 2, memoryMode: definition.MemoryOff, canApproveTools: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, a := t.Context(), f.createAgent(t, test.config)
			request := newRequest(test.principal, a, "hello")
			if request.Relayed = test.relayed; test.onboarding {
				request.Session = onboarding.GetSessionAddress(a)
			}
			grant := must(f.Authorizer.Authorize(ctx, request))
			if err := f.Authorizer.openIndex(ctx, &grant.Snapshot); err != nil {
				t.Fatal(err)
			}
			plan := must(f.Planner.BuildPlan(ctx, request, grant, loop.Conversation{SessionID: "s", Question: "hello"}.WithHistory(history)))

			content := plan.System
			for _, planned := range plan.Tools {
				content += " " + planned.Name
			}
			for _, text := range slices.Concat(test.present, test.absent) {
				if expected := slices.Contains(test.present, text); strings.Contains(content, text) != expected {
					t.Errorf("presence of %q is %t in %q", text, !expected, content)
				}
			}
			actual := []any{plan.Message, plan.Principal.ID(), len(plan.History), plan.Memory, plan.CanApproveTools}
			expected := []any{"hello", test.principal.ID(), test.historyLength, test.memoryMode, test.canApproveTools}
			if !slices.Equal(actual, expected) {
				t.Errorf("got %v, expected %v", actual, expected)
			}
		})
	}
}
