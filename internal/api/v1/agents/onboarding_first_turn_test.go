package agents_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
)

// newFailedOpeningFixture returns a session whose first model call failed. The model calls complete_onboarding on every
// turn.
func newFailedOpeningFixture(t *testing.T) (f onboardingFixture, sessionPath string) {
	var calls atomic.Int32
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		if calls.Add(1) == 1 {
			return llmtest.Reply{Status: 400, Text: "Not now."}
		} else if r.LastMessage().Role == llm.RoleTool {
			return llmtest.Reply{Text: r.LastMessage().Results[0].Output}
		}
		return llmtest.Reply{Calls: []llm.ToolCall{{Name: "complete_onboarding"}}}
	})
	f = onboardingFixture{fixture: newFixture(t, servertest.WithModel(model)), model: model}
	f.writeOnDisk("desk/agent.json", chatOnboardingConfig)
	f.Do("POST "+workspacePath+"/agents", `{"path":"desk","slug":"desk","name":"Desk"}`).Expect(201)
	sessionPath = f.openSession(f.Client)
	f.waitForHistory(sessionPath).Expect(200, `"type":"failed"`)
	return f, sessionPath
}

func TestReopeningRetriesAFailedOpeningOnce(t *testing.T) {
	f, s := newFailedOpeningFixture(t)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { f.openSession(f.Client) })
	}
	wg.Wait()
	f.waitForHistory(s).Expect(200, "cannot be completed")
	if n := strings.Count(f.waitForHistory(f.openSession(f.Client)).Body, `"type":"start"`); n != 2 {
		t.Errorf("%d start events, expected 2", n)
	}
	f.startSession().Expect(409, onboardingRequiredCode)
	sendMessage(f.Client, s, "We are in Turku.").Expect(200, "Desk is onboarded.")
}

func TestAFailedOpeningIsNotTheFirstTurn(t *testing.T) {
	f, s := newFailedOpeningFixture(t)
	sendMessage(f.Client, s, "Hello?").Expect(200, "cannot be completed")
	f.Do("POST "+s+"/onboarded", onboardedTrue).Expect(409)
	sendMessage(f.Client, s, "We are in Turku.").Expect(200, "Desk is onboarded.")
}

func TestAnOpeningWithNoModelIsNotTheFirstTurn(t *testing.T) {
	f := onboardingFixture{fixture: newFixture(t)}
	f.writeOnDisk("desk/agent.json", chatOnboardingConfig)
	f.Do("POST "+workspacePath+"/agents", `{"path":"desk","slug":"desk"}`).Expect(201)
	s := f.openSession(f.Client)
	f.waitForHistory(s).Expect(200, `"type":"failed"`, "No model is configured")
}
