package observer_test

import (
	"encoding/json/v2"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"roost/internal/auth/account"
	"roost/internal/knowledge/extract"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/jsonopt"
	"roost/internal/platform/polltest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

func TestMain(m *testing.M) {
	extract.ServeIfChild()
	os.Exit(m.Run())
}

const (
	sessionsPath = "/v1/ws/acme/agent/sessions"
	memoryPath   = "/v1/ws/acme/agents/sales/memory"
)

type object = servertest.Object

type item struct {
	N        int
	ID, Text string
}

// echoNotes returns each message verbatim as a note. One about a city replaces every known note about a city.
func echoNotes(input string) llmtest.Reply {
	var request struct{ Known, Messages []item }
	_ = json.Unmarshal([]byte(input), &request, jsonopt.Lenient)
	notes := []object{{"text": "uncited"}, {"text": "miscited", "from": []int{999}}, {"text": " ", "from": []int{1}}}
	for _, m := range request.Messages {
		var replaces []string
		for _, k := range request.Known {
			if strings.Contains(m.Text, "city") && strings.Contains(k.Text, "city") {
				replaces = append(replaces, k.ID)
			}
		}
		notes = append(notes, object{"text": m.Text, "from": []int{m.N}, "replaces": replaces})
	}
	return newNotesReply(notes...)
}

func newNotesReply(notes ...object) llmtest.Reply {
	return llmtest.Reply{
		Text: "Here:\n```json\n" + servertest.JSON(object{"notes": notes}) + "\n```", Usage: llm.Usage{Prompt: 100, Completion: 7},
	}
}

func isObserverRequest(r llmtest.Request) bool { return strings.Contains(r.System, "long-term notes") }

type fixture struct {
	*servertest.Server
	t     *testing.T
	model *llmtest.Server
}

// newFixture starts an agent whose model makes the tool call given by a last line that starts with "call".
func newFixture(t *testing.T, memoryModel string, script func(input string) llmtest.Reply) fixture {
	t.Parallel()
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		text := r.LastMessage().Text
		if isObserverRequest(r) {
			return script(text)
		} else if words := strings.SplitN(text[strings.LastIndex(text, "\n")+1:], " ", 3); words[0] == "call" {
			return llmtest.Reply{Calls: []llm.ToolCall{{Name: words[1], Arguments: words[2]}}}
		}
		return llmtest.Reply{Text: "planted by the assistant"}
	})
	x := fixture{servertest.Start(t, servertest.WithModel(model), func(s *server.Settings) { s.Memory.MemoryModel = memoryModel }), t, model}
	x.NewWorkspace("acme")
	x.Do("POST /v1/ws/acme/agents", `{"path":"sales","slug":"sales"}`).Expect(201)
	return x
}

func (x fixture) writeFile(name, content string) {
	if err := os.WriteFile(x.Path("drives/acme/sales", name), []byte(content), 0o644); err != nil {
		x.t.Fatal(err)
	}
}

// sendMessages sends messages in a new session, and returns its ID.
func sendMessages(u servertest.User, first string, more ...string) string {
	var started struct{ SessionID string }
	u.Do("POST "+sessionsPath+"/wait", servertest.JSON(object{"prompt": first, "cwd": "sales"})).Expect(200).Decode(&started)
	for _, text := range more {
		u.Do("POST "+sessionsPath+"/"+started.SessionID+"/messages/wait", servertest.JSON(object{"prompt": text})).Expect(200)
	}
	return started.SessionID
}

type observation struct {
	ID, Content, SessionID string
	Seqs                   []int64
}

func listObservations(u servertest.User) []observation {
	var found struct{ Results []observation }
	u.Do("GET "+memoryPath, "").Expect(200).Decode(&found)
	return found.Results
}

// waitForMemory waits until u's memory holds exactly the expected texts, in any order, and returns it.
func (x fixture) waitForMemory(u servertest.User, expected ...string) (found []observation) {
	x.t.Helper()
	slices.Sort(expected)
	polltest.WaitUntil(x.t, fmt.Sprintf("memory holds %.40q", expected), func() ([]string, bool) {
		var actual []string
		found = listObservations(u)
		for _, o := range found {
			actual = append(actual, o.Content)
		}
		slices.Sort(actual)
		return actual, slices.Equal(actual, expected)
	})
	return found
}

func (x fixture) advancePastIdleDelay() { x.AdvanceClock(time.Minute + time.Second) }

func (x fixture) getObserverCalls() []llmtest.Request {
	return slices.DeleteFunc(x.model.Requests(), func(r llmtest.Request) bool { return !isObserverRequest(r) })
}

func (x fixture) assertNotInObserverInput(texts ...string) {
	x.t.Helper()
	for _, r := range x.getObserverCalls() {
		for _, text := range texts {
			if strings.Contains(string(r.Raw), text) {
				x.t.Errorf("the observer's input contains %q", text)
			}
		}
	}
}

func TestIdleSessionIsObservedInOneBatchFromUserMessagesOnly(t *testing.T) {
	x := newFixture(t, "openai/cheap", echoNotes)
	x.writeFile("note.txt", "planted by a tool")
	id := sendMessages(x.User, "My city is Porto", `call read_file {"path":"note.txt"}`)
	if !strings.Contains(string(x.model.Requests()[2].Raw), "planted by a tool") {
		t.Fatal("the tool's text is not in the session")
	}
	x.Restart(nil)
	x.advancePastIdleDelay()
	found := x.waitForMemory(x.User, "My city is Porto", `call read_file {"path":"note.txt"}`)
	if o := found[1]; o.SessionID != id || !slices.Equal(o.Seqs, []int64{1}) {
		t.Errorf("the source is %+v", o)
	}
	x.assertNotInObserverInput("planted")
	if calls := x.getObserverCalls(); len(calls) != 1 || calls[0].Model != "cheap" {
		t.Errorf("expected one call of the cheap model, got %+v", calls)
	}
	x.Do("GET /v1/usage/export", "").Expect(http.StatusOK, ",openai/cheap,memory,1,0,100,0,7,107,")
}

func TestNewerFactReplacesOlderAndIsDeletedWithItsSession(t *testing.T) {
	x := newFixture(t, "", echoNotes)
	x.writeFile("agent.json", `{"model": "openai/own"}`)
	sendMessages(x.User, "My city is Porto", "I like tea")
	laterSessionID := sendMessages(x.User, "My city is Lisbon")
	x.advancePastIdleDelay()
	x.waitForMemory(x.User, "My city is Lisbon", "I like tea")
	if actual := x.getObserverCalls()[0].Model; actual != "own" {
		t.Errorf("the model is %q, expected the agent's own", actual)
	}
	x.Do("DELETE "+sessionsPath+"/"+laterSessionID, "").Expect(200)
	x.waitForMemory(x.User, "I like tea")
}

func TestObservationUsesMemoryModeOfItsTurn(t *testing.T) {
	x := newFixture(t, "", echoNotes)
	viewer := x.NewMember("acme", "viewer@example.com", account.Viewer)
	id := sendMessages(x.User, "My city is private")
	for _, mode := range []string{"off", "shared"} {
		x.writeFile("agent.json", `{"memory": "`+mode+`"}`)
		x.Do("POST "+sessionsPath+"/"+id+"/messages/wait", `{"prompt": "The city while `+mode+`"}`).Expect(200)
	}
	x.advancePastIdleDelay()
	x.waitForMemory(x.User, "My city is private", "The city while shared")
	x.waitForMemory(viewer, "The city while shared")
	x.assertNotInObserverInput("while off")
	if shared := x.getObserverCalls()[1].LastMessage().Text; strings.Contains(shared, "private") {
		t.Errorf("a personal note was sent with shared messages: %s", shared)
	}
}

func TestNothingIsStoredAfterMemoryIsDisabled(t *testing.T) {
	x := newFixture(t, "", echoNotes)
	sendMessages(x.User, "I like tea")
	x.writeFile("agent.json", `{"memory": "off"}`)
	x.advancePastIdleDelay()
	// Sessions are processed in order, so observing the default agent's later ones proves that the first was processed.
	for i := range 2 {
		x.Do("POST "+sessionsPath+"/wait", `{"prompt": "elsewhere"}`).Expect(200)
		x.advancePastIdleDelay()
		polltest.WaitUntil(t, "the default agent observes", func() (int, bool) {
			callCount := len(x.getObserverCalls())
			return callCount, callCount > i
		})
	}
	x.writeFile("agent.json", `{}`)
	sendMessages(x.User, "I like jazz")
	x.advancePastIdleDelay()
	x.waitForMemory(x.User, "I like jazz")
	x.assertNotInObserverInput("like tea")
}

func TestFailedModelCallIsRetriedAndBlocksNoOtherSession(t *testing.T) {
	for name, failure := range map[string]llmtest.Reply{"rejected": {Status: 400, Text: "no"}, "invalid response": {Text: "{} Lovely weather."}} {
		t.Run(name, func(t *testing.T) {
			var attemptCount atomic.Int32
			x := newFixture(t, "", func(input string) llmtest.Reply {
				if strings.Contains(input, "Porto") && attemptCount.Add(1) == 1 {
					return failure
				}
				return echoNotes(input)
			})
			sendMessages(x.User, "My city is Porto")
			sendMessages(x.User, "My city is Lisbon")
			x.advancePastIdleDelay()
			x.waitForMemory(x.User, "My city is Lisbon")
			if n := attemptCount.Load(); n != 1 {
				t.Errorf("%d attempts before the backoff elapsed, expected 1", n)
			}
			x.advancePastIdleDelay()
			x.waitForMemory(x.User, "My city is Lisbon", "My city is Porto") // the older fact did not replace the newer
		})
	}
}

func TestObservationInterruptedByRestartIsRetried(t *testing.T) {
	var attemptCount atomic.Int32
	x := newFixture(t, "", func(input string) llmtest.Reply {
		reply := echoNotes(input)
		if attemptCount.Add(1) == 1 {
			reply.Text, reply.Resume = "Wait for it", make(chan struct{})
		}
		return reply
	})
	sendMessages(x.User, "I like tea")
	x.advancePastIdleDelay()
	polltest.WaitUntilEqual(t, "the model call count", 1, attemptCount.Load)
	x.Restart(nil)
	x.waitForMemory(x.User, "I like tea")
}

func TestDeletedObservationIsNotRecreated(t *testing.T) {
	x := newFixture(t, "", echoNotes)
	id := sendMessages(x.User, "I like tea")
	x.advancePastIdleDelay()
	x.Do("DELETE "+memoryPath+"/"+x.waitForMemory(x.User, "I like tea")[0].ID, "").Expect(204)
	x.Do("POST "+sessionsPath+"/"+id+"/messages/wait", servertest.JSON(object{"prompt": `call remember {"content":"I like golf"}`})).Expect(200)
	x.Do("DELETE "+memoryPath+"/"+x.waitForMemory(x.User, "I like golf")[0].ID, "").Expect(204)
	x.Do("POST "+sessionsPath+"/"+id+"/messages/wait", `{"prompt": "I like jazz"}`).Expect(200)
	x.advancePastIdleDelay()
	x.waitForMemory(x.User, "I like jazz")
	x.Do("POST "+sessionsPath+"/"+id+"/messages/wait", servertest.JSON(object{"prompt": `call search_memory {"query":"like"}`})).Expect(200)
	x.Do("GET "+sessionsPath+"/"+id+"/history?order=newest&compact=true&limit=3", "").Expect(200, "I like jazz").ExpectAbsent("I like tea")
}

func TestMessageThatCalledRememberIsStillObserved(t *testing.T) {
	x := newFixture(t, "", echoNotes)
	const message = "I like tea\n" + `call remember {"content":"I like golf"}`
	sendMessages(x.User, message)
	x.advancePastIdleDelay()
	x.waitForMemory(x.User, "I like golf", message)
	if input := x.getObserverCalls()[0].LastMessage().Text; !strings.Contains(input, `"text":"I like golf"`) {
		t.Errorf("what was remembered is not among the known notes: %s", input)
	}
}

func TestLargeInputIsObservedImmediatelyAndCondensedAcrossSessions(t *testing.T) {
	x := newFixture(t, "", func(input string) llmtest.Reply {
		var notes []item
		if json.Unmarshal([]byte(input), &notes, jsonopt.Lenient) != nil {
			return echoNotes(input)
		}
		var from []int
		for _, n := range notes {
			from = append(from, n.N)
		}
		return newNotesReply(object{"text": "condensed", "from": from})
	})
	sendMessages(x.User, "I like tea")
	x.advancePastIdleDelay()
	x.waitForMemory(x.User, "I like tea")
	var long []string
	for _, letter := range "abcdefg" {
		long = append(long, strings.Repeat(string(letter), 3900))
	}
	id := sendMessages(x.User, long[0], long[1:]...)
	polltest.WaitUntil(t, "a busy session is observed", func() ([]observation, bool) {
		all := listObservations(x.User)
		return all, slices.ContainsFunc(all, func(o observation) bool { return o.SessionID == id })
	})
	x.advancePastIdleDelay()
	if o := x.waitForMemory(x.User, "condensed")[0]; o.SessionID != id || len(o.Seqs) != len(long) {
		t.Errorf("the source is %+v", o)
	}
	x.Do("DELETE "+sessionsPath+"/"+id, "").Expect(200)
	x.waitForMemory(x.User, "I like tea")
}

func TestBatchShrinksToASmallContext(t *testing.T) {
	x := newFixture(t, "", echoNotes)
	var facts []string
	for i := range 12 {
		facts = append(facts, fmt.Sprint("fact ", i, strings.Repeat(" word", 90)))
	}
	sendMessages(x.User, facts[0], facts[1:]...)
	x.model.SetContextSize(1200)
	x.advancePastIdleDelay()
	x.waitForMemory(x.User, facts...)
	if overflowCount := x.model.CountOverflows(); overflowCount != 1 {
		t.Errorf("got %d rejections, expected only the one that states the size", overflowCount)
	}
}
