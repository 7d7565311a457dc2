//go:build services

package crashtest

import (
	"fmt"
	"net/http"
	"strings"

	"roost/internal/server/servertest"
	"roost/internal/session"
)

// conversation is an agent's default session, in which each message has the model call the MCP server once. Its state is
// the words that were sent, in order.
type conversation struct {
	*client
	*resource
	sessionID          string
	answered           map[string]bool // the words whose answers the client received
	unacknowledgedWord string          // the word of the last message that was not acknowledged
}

// maxChatMessages is the message count at which a session is deleted, which bounds the history that a check reads.
const maxChatMessages = 20

type messageResponse struct {
	SessionID string
	Terminal  struct{ Event session.Event }
}

func newChatResource(c *client, name string) *resource {
	c.registerAgent(name)
	config := servertest.JSON(object{"mcpServers": object{"crm": object{"url": c.mcpURL}}})
	c.user.Do(buildRequest(c.user, "PUT", "/files/"+name+"/agent.json"), config).Expect(http.StatusCreated)
	v := &conversation{client: c, resource: &resource{name: name, state: "sent"}, answered: map[string]bool{}}
	v.read, v.write, v.afterCheck = v.readState, v.sendMessage, v.resumeChat
	return v.resource
}

func (v *conversation) getRoute() string { return "/agents/" + v.name + "/sessions/default" }

func buildMessage(word string) string {
	return servertest.JSON(object{"prompt": "note " + word, "clientRequestId": word})
}

// sendMessage waits for the answer two times in three, so that some messages queue behind others.
func (v *conversation) sendMessage() {
	if strings.Count(v.state, " ") >= maxChatMessages {
		v.applyChange(v.resource, "sent", v.user.Client, buildRequest(v.user, "DELETE", "/agent/sessions/"+v.sessionID), "", nil)
		return
	}
	word, route := v.newUniqueWord(), v.getRoute()+"/messages"
	if v.random.IntN(3) > 0 {
		route += "/wait"
	}
	var reply messageResponse
	if !v.applyChange(v.resource, v.state+" "+word, v.user.Client, buildRequest(v.user, "POST", route), buildMessage(word), &reply) {
		v.unacknowledgedWord = word
		return
	}
	v.sessionID = reply.SessionID
	switch end := reply.Terminal.Event; end.Type {
	case "":
	case session.Complete:
		v.answered[word] = true
	default:
		v.onFailure("the turn of "+word, http.StatusInsufficientStorage, end.Error)
	}
}

// readState marks each message that has not ended exactly once, has a call with no result, or has lost its answer.
func (v *conversation) readState() string {
	state := "sent"
	chatSession := getJSON[struct{ Session *struct{ SessionID string } }](v.user, buildRequest(v.user, "GET", v.getRoute())).Session
	if chatSession == nil {
		return state
	}
	v.sessionID = chatSession.SessionID
	rows := getJSON[struct{ Items []session.Row }](v.user, buildRequest(v.user, "GET", "/agent/sessions/"+v.sessionID+"/history?limit=200&compact=true")).Items
	for _, input := range rows {
		if input.Event.Type != session.User {
			continue
		}
		word := strings.TrimPrefix(input.Event.Text, "note ")
		endCount, openCalls, answer := summarizeTurn(rows, input.Seq)
		if state += " " + word; endCount != 1 || openCalls != 0 || v.answered[word] && answer != "Noted "+word {
			state += fmt.Sprintf("(%d ends, %d open calls, answer %q)", endCount, openCalls, answer)
		}
	}
	return state
}

func summarizeTurn(rows []session.Row, inputSeq int64) (endCount, openCalls int, answer string) {
	for _, row := range rows {
		if row.InputSeq != inputSeq {
			continue
		}
		switch e := row.Event; e.Type {
		case session.Assistant:
			openCalls += len(e.Calls)
		case session.ToolResult:
			openCalls--
		case session.Complete, session.Interrupted, session.Failed:
			endCount, answer = endCount+1, e.Result
		}
	}
	return endCount, openCalls, answer
}

// resumeChat resends the unacknowledged message, as a client would, and then sends a new one, which must be answered.
func (v *conversation) resumeChat() {
	send := func(word string) (reply messageResponse) {
		v.user.Do(buildRequest(v.user, "POST", v.getRoute()+"/messages/wait"), buildMessage(word)).Expect(http.StatusOK).Decode(&reply)
		if v.sessionID = reply.SessionID; !strings.HasSuffix(v.state, " "+word) {
			v.state += " " + word
		}
		return reply
	}
	if v.unacknowledgedWord != "" {
		send(v.unacknowledgedWord)
		v.unacknowledgedWord = ""
	}
	word := v.newUniqueWord()
	if end := send(word).Terminal.Event; end.Result != "Noted "+word {
		v.Errorf("%s did not resume: %+v", v.name, end)
	}
	v.answered[word] = true
}
