package trial_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"roost/internal/api/httpx/apitest"
	"roost/internal/server/servertest"
)

// A PATCH whose new name is already readable has committed, so it must succeed despite any later lifecycle transition.
func TestCommittedEditSucceedsDespiteConcurrentTransition(t *testing.T) {
	const roundCount = 12
	for name, test := range map[string]struct {
		collection string
		transition func(s *servertest.Server, id string)
	}{
		"save":    {draftsPath, func(s *servertest.Server, id string) { s.Do("PUT "+draftsPath+id, "").Expect(200, "EDITED-PROMPT") }},
		"discard": {draftsPath, func(s *servertest.Server, id string) { s.Do("DELETE "+draftsPath+id, "").Expect(204) }},
		"expiry":  {draftsPath, func(s *servertest.Server, _ string) { s.AdvanceClock(s.Settings.DraftTTL + time.Second) }},
		"delete":  {botsPath + "/", func(s *servertest.Server, id string) { s.Do("DELETE "+botsPath+"/"+id, "").Expect(200) }},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := startWithModel(t, echoLastLine)
			for round := range roundCount {
				id, editedName := s.CreateReadyDraft(object{}), fmt.Sprint("edited-", round)
				if test.collection != draftsPath {
					s.Do("PUT "+draftsPath+id, "").Expect(200)
				}
				replies := make(chan apitest.Reply, 1)
				go func() {
					replies <- s.Do("PATCH "+test.collection+id, servertest.JSON(object{"name": editedName, "system_prompt_template": "EDITED-PROMPT"}))
				}()
				// Polls with no delay, since the interval between the commit and the reply is short.
				for len(replies) == 0 && !strings.Contains(s.Do("GET "+test.collection+id, "").Body, editedName) {
					continue
				}
				test.transition(s, id)
				(<-replies).Expect(200, editedName, "EDITED-PROMPT").ExpectAbsent(`"problem"`)
			}
		})
	}
}

func TestEditRacingSaveIsAppliedOnlyIfItSucceeds(t *testing.T) {
	s, _ := startWithModel(t, echoLastLine)
	for range 40 {
		id := s.CreateReadyDraft(object{})
		replies := make(chan apitest.Reply, 1)
		go func() { replies <- s.Do("PATCH "+draftsPath+id, `{"system_prompt_template":"EDITED-PROMPT"}`) }()
		s.Do("PUT "+draftsPath+id, "").Expect(200)
		reply := <-replies
		if saved := s.Do("GET "+botsPath+"/"+id, "").Expect(200); strings.Contains(saved.Body, "EDITED-PROMPT") {
			reply.Expect(200, "EDITED-PROMPT")
		} else {
			reply.Expect(404)
		}
	}
}
