package sharing_test

import (
	"testing"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
)

func TestVisibilityIncludesOffersAndListings(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, servertest.WithModel(llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		if len(r.LastMessage().Results) > 0 {
			return llmtest.Reply{Text: "WRITTEN"}
		}
		return llmtest.Reply{Calls: []llm.ToolCall{{Name: "write_file", Arguments: `{"path":"note.txt","content":"x"}`}}}
	})))
	ws := "/v1/ws/" + s.Workspace
	expectVisibleTo := func(summary string) {
		t.Helper()
		s.Do("GET "+ws+"/followers?path=desk/note.txt", "").Expect(200, `"summary":"`+summary+`"`)
		s.Do("GET "+ws+"/followers?path=desk/.agents/local", "").Expect(200, `"followers":[]`)
		reply := s.Do("POST "+ws+"/agents/desk/sessions/default/messages/wait", `{"prompt":"Write."}`)
		if summary == "" {
			reply.Expect(200, "WRITTEN")
		} else {
			reply.Expect(200, "It can be seen by "+summary+".").ExpectAbsent("WRITTEN")
		}
	}
	s.Do("POST "+ws+"/agents", `{"path":"desk","slug":"desk"}`).Expect(201)
	expectVisibleTo("")

	var created struct {
		Share   struct{ ID string }
		Listing struct {
			ID string `json:"_id"`
		}
	}
	s.Do("POST "+ws+"/shares", `{"path":"desk","toEmail":"ada@example.com"}`).Expect(201).Decode(&created)
	expectVisibleTo("ada@example.com")
	s.Do("POST "+ws+"/listings", `{"agentSlug":"desk"}`).Expect(201).Decode(&created)
	expectVisibleTo("everyone signed in to this server")
	s.Do("DELETE "+ws+"/shares/"+created.Share.ID, "").Expect(200)

	bo := s.NewUser("bo@example.com")
	bo.Do("POST /v1/ws/"+bo.Workspace+"/marketplace/subscriptions", servertest.JSON(object{"listingId": created.Listing.ID})).Expect(201)
	s.Do("GET "+ws+"/followers?path=desk", "").Expect(200, `"count":1,"offered":true`).ExpectAbsent(`"count":0`)
	s.Do("DELETE "+ws+"/listings/"+created.Listing.ID, "").Expect(200)
	expectVisibleTo("1 subscriber")
}
