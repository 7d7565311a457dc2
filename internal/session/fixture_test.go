package session

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account/accounttest"
	"roost/internal/platform/db/dbtest"
)

// fixture is a store with one agent. newAddress is unique per test, so subtests can share it.
type fixture struct {
	store *Store
	agent agent.Agent
	now   time.Time
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	database := dbtest.Open(t)
	f := &fixture{now: time.UnixMilli(1_000_000)}
	f.store = &Store{DB: database, LeaseOwner: "server", Now: func() time.Time { return f.now }}
	f.agent.Workspace, f.agent.Anchor.ID = accounttest.CreateUser(t, database, "ada@example.com").Home, "anchor"
	must(database.Exec(t.Context(), `INSERT INTO servers (id, expires_at) VALUES ('server', 0), ('other server', 0)`))
	must(database.Exec(t.Context(), `INSERT INTO anchors (id, workspace_id, path, created_at) VALUES ('anchor', $1, 'desk', 0)`,
		f.agent.Workspace.ID))
	return f
}

// newAddress returns the default session's address for a principal named after t.
func (f *fixture) newAddress(t *testing.T) Address { return Address{Owner: t.Name(), Agent: f.agent} }

func (f *fixture) beginTurn(t *testing.T, address Address, input Input) BeginResult {
	t.Helper()
	begun, err := f.store.Begin(t.Context(), address, input)
	if err != nil {
		t.Fatal(err)
	}
	return begun
}

func (f *fixture) appendEvents(t *testing.T, turn Turn, types ...Type) {
	t.Helper()
	for _, eventType := range types {
		if err := f.store.Append(t.Context(), turn, Event{Type: eventType}); err != nil {
			t.Fatal(err)
		}
	}
}

// recordEvents stores one event for each word of script, numbered from 1, and returns the turns. An input opens a turn.
// Any other event goes to the oldest open turn.
func (f *fixture) recordEvents(t *testing.T, address Address, script string) (turns []Turn) {
	t.Helper()
	closedCount := 0
	for word := range strings.FieldsSeq(script) {
		switch eventType := Type(word); eventType {
		case User:
			turns = append(turns, f.beginTurn(t, address, newMessage("")).Turn)
		case Answer:
			turns = append(turns, f.beginTurn(t, address, newAnswer(true, turns[len(turns)-1].InputSeq)).Turn)
		default:
			f.appendEvents(t, turns[closedCount], eventType)
			if eventType.IsTerminal() {
				closedCount++
			}
		}
	}
	return turns
}

func newMessage(requestID string) Input {
	return Input{Type: User, Text: "Hello", RequestID: requestID}
}

func newAnswer(approve bool, askingSeq int64) Input {
	return Input{Type: Answer, Approve: &approve, AskInputSeq: askingSeq}
}

// formatSeqs returns the sequence numbers of rows, such as "1 2 5".
func formatSeqs(rows []Row) string {
	var seqs []string
	for _, row := range rows {
		seqs = append(seqs, fmt.Sprint(row.Seq))
	}
	return strings.Join(seqs, " ")
}

func assertEqual[T comparable](t *testing.T, name string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s is %+v, expected %+v", name, actual, expected)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
