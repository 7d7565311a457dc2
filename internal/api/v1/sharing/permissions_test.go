package sharing_test

import (
	"testing"

	"roost/internal/server/servertest"
)

func TestUpdatedModelRequiresAcknowledgement(t *testing.T) {
	f := newShareFixture(t)
	f.PutFile("team", "desk/agent.json", `{"model":"/first-model"}`)
	ada := f.newRecipient("ada")
	replica := ada.acceptShare(f.createShare("desk", ada.email), "desk")

	f.PutFile("team", "desk/AGENTS.md", "SECOND-PROMPT")
	f.PutFile("team", "desk/agent.json", `{"model":"/second-model","onboarding":{"kind":"chat"}}`)
	ada.waitForBody(replica+"/update", "second-model")
	var onboarding struct{ SessionID string }
	ada.Do("POST "+ada.ws+"/agents/desk/onboarding-session", "").Expect(200).Decode(&onboarding)
	ada.Do("POST "+ada.ws+"/agent/sessions/"+onboarding.SessionID+"/messages/wait", `{"prompt":"Hello"}`).
		Expect(200, "first-model").ExpectAbsent("second-model")
	ada.Do("POST "+ada.ws+"/agents/desk/onboarded", `{"onboarded":true}`).Expect(200)
	ada.sendMessage("Hello").Expect(200, "SECOND-PROMPT", "first-model").ExpectAbsent("second-model")
	ada.Do("GET "+replica+"/update", "").Expect(200, `"kind":"model","name":"/second-model"`)
	ada.Do("POST "+replica+"/detach", "").Expect(409)

	ada.Do("POST "+replica+"/acknowledge", "").Expect(200)
	ada.sendMessage("Hello").Expect(200, "second-model")

	// Removing the key selects the server's default provider, which is a change too.
	f.PutFile("team", "desk/agent.json", `{}`)
	ada.waitForBody(replica+"/update", `"kind":"model"`)
	ada.Do("GET "+ada.ws+"/agents/desk/resolved", "").Expect(200, "second-model")
}

func TestChangedScriptDisablesShellHostsUntilAcknowledged(t *testing.T) {
	const script, online, offline = "desk/.agents/skills/report/scripts/run.py", "only these hosts", "It has no network."
	f := newShareFixture(t)
	f.PutFile("team", "desk/agent.json", `{"tools":["shell"],"shell":{"hosts":["example.com"]}}`)
	f.PutFile("team", script, "print(1)")
	ada := f.newRecipient("ada")
	replica := ada.acceptShare(f.createShare("desk", ada.email), "desk")
	// The mock model echoes its request, so each check needs a session with no history.
	startChat := func(expected ...string) {
		t.Helper()
		ada.Do("POST "+ada.ws+"/agent/sessions/wait", servertest.JSON(object{"cwd": "desk", "prompt": "Hello"})).Expect(200, expected...)
	}

	f.PutFile("team", "desk/knowledge/hours.txt", "Open at nine.")
	f.PutFile("team", "desk/AGENTS.md", "SECOND-PROMPT")
	ada.waitForBody(replica+"/update", "SECOND-PROMPT")
	ada.Do("GET "+replica+"/update", "").Expect(200, `"newPowers":[]`)
	startChat("SECOND-PROMPT", online)

	f.PutFile("team", script, "print(2)")
	ada.waitForBody(replica+"/update", "print(2)")
	startChat(offline)
	ada.Do("GET "+replica+"/update", "").Expect(200, `"kind":"shell_code"`)
	ada.Do("POST "+replica+"/detach", "").Expect(409)

	ada.Do("POST "+replica+"/acknowledge", "").Expect(200)
	startChat(online)
}
