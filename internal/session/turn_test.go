package session

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"roost/internal/platform/apperr"
)

func TestRepeatedRequestID(t *testing.T) {
	f := newFixture(t)
	for _, test := range []struct {
		name                  string
		first, second         Address
		firstID, secondID     string
		sameSession, sameTurn bool
	}{
		{name: "same id", firstID: "a", secondID: "a", sameSession: true, sameTurn: true},
		{name: "different id", firstID: "a", secondID: "b", sameSession: true},
		{name: "no id", sameSession: true},
		{name: "different session", second: Address{Name: "other"}, firstID: "a", secondID: "a"},
		{name: "different owner", second: Address{Owner: "other"}, firstID: "a", secondID: "a"},
		{name: "new session, same id", first: Address{Kind: New, Name: "a"}, second: Address{Kind: New, Name: "a"}, firstID: "a", secondID: "a", sameSession: true, sameTurn: true},
		{name: "new session, no id", first: Address{Kind: New}, second: Address{Kind: New}},
	} {
		t.Run(test.name, func(t *testing.T) {
			sendMessage := func(address Address, requestID string) BeginResult {
				address.Agent, address.Owner = f.agent, t.Name()+address.Owner
				return f.beginTurn(t, address, newMessage(requestID))
			}
			first, second := sendMessage(test.first, test.firstID), sendMessage(test.second, test.secondID)
			assertEqual(t, "same session", first.SessionID == second.SessionID, test.sameSession)
			assertEqual(t, "same turn", first.Turn == second.Turn, test.sameTurn)
			assertEqual(t, "Repeat", second.Repeat, test.sameTurn)
		})
	}
}

func TestConcurrentRepeatsRecordOneInput(t *testing.T) {
	f := newFixture(t)
	results := make([]BeginResult, 8)
	var requests sync.WaitGroup
	for index := range results {
		requests.Go(func() { results[index] = must(f.store.Begin(t.Context(), f.newAddress(t), newMessage("a"))) })
	}
	requests.Wait()
	originalCount := 0
	for _, result := range results {
		assertEqual(t, "turn", result.Turn, results[0].Turn)
		if !result.Repeat {
			originalCount++
		}
	}
	assertEqual(t, "the number of results that are not repeats", originalCount, 1)
	assertEqual(t, "rows", formatSeqs(must(f.store.ListRows(t.Context(), results[0].SessionID, Range{}, 9))), "1")
}

func TestQueueOrder(t *testing.T) {
	f := newFixture(t)
	for _, test := range []struct {
		name                string
		closedIndexes       []int // of three turns, which have the sequence numbers 1 to 3
		expectedPreviousSeq int64 // for a fourth turn; 0 if it is not queued
	}{
		{"nearest open turn", nil, 3},
		{"a cancelled queued turn is skipped", []int{2}, 2},
		{"only the running turn remains", []int{1, 2}, 1},
		{"all closed", []int{0, 1, 2}, 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			turns := f.recordEvents(t, f.newAddress(t), "user user user")
			for _, index := range test.closedIndexes {
				f.appendEvents(t, turns[index], Interrupted)
			}
			begun := f.beginTurn(t, f.newAddress(t), newMessage(""))
			previous, found, err := f.store.FindPreviousOpenTurn(t.Context(), begun.Turn)
			assertEqual(t, "error", err, nil)
			assertEqual(t, "the previous open turn", previous.InputSeq, test.expectedPreviousSeq)
			assertEqual(t, "found", found, test.expectedPreviousSeq > 0)
			assertEqual(t, "Queued", begun.Queued, found)
		})
	}
}

func TestFullQueueRejectsNewInputsButNotRepeats(t *testing.T) {
	f := newFixture(t)
	first := f.beginTurn(t, f.newAddress(t), newMessage("first"))
	f.recordEvents(t, f.newAddress(t), strings.Repeat("user ", MaxQueued-1))
	_, err := f.store.Begin(t.Context(), f.newAddress(t), newMessage("last"))
	assertEqual(t, "the error kind", apperr.KindOf(err), apperr.RateLimited)
	assertEqual(t, "the repeated turn", f.beginTurn(t, f.newAddress(t), newMessage("first")).Turn, first.Turn)

	f.appendEvents(t, first.Turn, Complete)
	assertEqual(t, "the retry's sequence number", f.beginTurn(t, f.newAddress(t), newMessage("last")).InputSeq, MaxQueued+2)
}

func TestOnlyTheLeaseOwnerAppends(t *testing.T) {
	f := newFixture(t)
	otherServer := &Store{DB: f.store.DB, LeaseOwner: "other server", Now: f.store.Now}
	turn := f.recordEvents(t, f.newAddress(t), "user")[0]
	assertRejected := func(operation string, err error) {
		t.Helper()
		if !errors.Is(err, ErrTurnGone) {
			t.Errorf("%s returned %v, expected ErrTurnGone", operation, err)
		}
	}
	ctx, interrupted := t.Context(), Event{Type: Interrupted}
	assertRejected("Append by another server", otherServer.Append(ctx, turn, Event{Type: Delta}))
	assertRejected("EndOrphan of an owned turn", otherServer.EndOrphan(ctx, turn, interrupted))
	assertEqual(t, "ReleaseTurn's error", f.store.ReleaseTurn(ctx, turn), nil)
	assertRejected("Append to an orphan", f.store.Append(ctx, turn, Event{Type: Complete}))
	assertEqual(t, "EndOrphan's error", otherServer.EndOrphan(ctx, turn, interrupted), nil)
	assertRejected("a second EndOrphan", f.store.EndOrphan(ctx, turn, interrupted))
	assertEqual(t, "rows", formatSeqs(must(f.store.ListRows(ctx, turn.SessionID, Range{Deltas: true}, 9))), "1 2")
}

func TestAnswerIsBoundToItsQuestion(t *testing.T) {
	f := newFixture(t)
	const twoQuestions = "user ask answer ask"
	for _, test := range []struct {
		name, script   string
		answer         Input
		expectedAskSeq int64 // 0 if the answer is rejected
	}{
		{"first question, implicit", "user ask", newAnswer(true, 0), 2},
		{"first question, explicit", "user ask", newAnswer(true, 1), 2},
		{"second question, explicit", twoQuestions, newAnswer(true, 3), 4},
		{"second question, implicit denial", twoQuestions, newAnswer(false, 0), 4},
		{"first question of a later message", "user ask user ask", newAnswer(true, 3), 4},
		{"second question, implicit approval", twoQuestions, newAnswer(true, 0), 0},
		{"stale approval", twoQuestions, newAnswer(true, 1), 0},
		{"stale denial", twoQuestions, newAnswer(false, 1), 0},
		{"already answered", "user ask answer", newAnswer(true, 1), 0},
		{"superseded by a queued message", "user user ask", newAnswer(true, 1), 0},
		{"no question", "user complete", newAnswer(true, 0), 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			sessionID := f.recordEvents(t, f.newAddress(t), test.script)[0].SessionID
			var expectedKind apperr.Kind
			if test.expectedAskSeq == 0 {
				expectedKind = apperr.Conflict
			}
			ask, err := f.store.GetPendingAsk(t.Context(), sessionID, test.answer)
			assertEqual(t, "GetPendingAsk's error kind", apperr.KindOf(err), expectedKind)
			assertEqual(t, "found an ask", ask.Type == Ask, test.expectedAskSeq > 0)

			begun, err := f.store.Begin(t.Context(), f.newAddress(t), test.answer)
			assertEqual(t, "Begin's error kind", apperr.KindOf(err), expectedKind)
			if test.expectedAskSeq > 0 {
				assertEqual(t, "the answer's sequence number", begun.InputSeq, test.expectedAskSeq+1)
			}
		})
	}
}

func TestRetriedAnswerReturnsItsOwnTurn(t *testing.T) {
	f := newFixture(t)
	f.recordEvents(t, f.newAddress(t), "user ask")
	answer := newAnswer(true, 0)
	answer.RequestID = "a"
	first := f.beginTurn(t, f.newAddress(t), answer)
	f.appendEvents(t, first.Turn, Ask)
	assertEqual(t, "the retry", f.beginTurn(t, f.newAddress(t), answer), BeginResult{Turn: first.Turn, Repeat: true})
}
