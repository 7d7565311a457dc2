package agents_test

import (
	"testing"

	"roost/internal/auth/account"
	"roost/internal/server/servertest"
)

func TestUnregisteredAgentUserDataIsAccessibleByAnchorID(t *testing.T) {
	s := servertest.Start(t)
	s.NewWorkspace("team")
	ada := s.NewMember("team", "ada@example.com", account.Viewer)
	const agentsPath, registration = "/v1/ws/team/agents", `{"path":"desk","slug":"desk"}`
	s.Do("POST "+agentsPath, registration).Expect(201)
	ada.Do("POST "+agentsPath+"/desk/sessions/default/messages/wait", `{"prompt":"I keep axolotls"}`).Expect(200)
	recordObservation(t, s, "Breeds axolotls")
	s.Do("DELETE "+agentsPath+"/desk", "").Expect(200)

	var anchors struct{ Items []struct{ ID string } }
	ada.Do("GET /v1/ws/team/anchors", "").Expect(200).Decode(&anchors)
	memoryPath := "/" + anchors.Items[0].ID + "/memory"
	s.Do("GET /v1/ws/"+s.Workspace+"/agents"+memoryPath+"/export", "").Expect(404)
	s.Do("GET "+agentsPath+memoryPath+"/export", "").Expect(200).ExpectAbsent("axolotls")
	s.Do("DELETE "+agentsPath+memoryPath, "").Expect(204)
	ada.Do("GET "+agentsPath+memoryPath+"/export", "").Expect(200, "Breeds axolotls", "I keep axolotls")
	ada.Do("DELETE "+agentsPath+memoryPath, "").Expect(204)

	s.Do("POST "+agentsPath, registration).Expect(201)
	ada.Do("GET "+agentsPath+"/desk/memory/export", "").Expect(200).ExpectAbsent("axolotls")
}
