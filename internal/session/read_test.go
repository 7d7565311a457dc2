package session

import (
	"slices"
	"testing"
	"time"

	"roost/internal/llm"
)

func TestReplay(t *testing.T) {
	f := newFixture(t)
	const threeExchanges = "user complete user complete user"
	for _, test := range []struct {
		name, script    string
		turnIndex       int
		earlierCount    int
		summaryEnd      int64
		expectedSeqs    string
		expectedSummary string
	}{
		{name: "no history", script: threeExchanges, turnIndex: 2, expectedSeqs: "5"},
		{name: "one earlier exchange", script: threeExchanges, turnIndex: 2, earlierCount: 1, expectedSeqs: "3 4 5"},
		{name: "more than exist", script: threeExchanges, turnIndex: 2, earlierCount: 4, expectedSeqs: "1 2 3 4 5"},
		{name: "later turns are excluded", script: threeExchanges, turnIndex: 1, earlierCount: 9, expectedSeqs: "1 2 3 4"},
		{name: "an answer continues its exchange", script: "user complete user ask answer", turnIndex: 2, expectedSeqs: "3 4 5"},
		{name: "an answer is not an exchange", script: "user ask answer complete user", turnIndex: 2, earlierCount: 1, expectedSeqs: "1 2 3 4 5"},
		{name: "only the current turn has deltas", script: "user delta complete user delta", turnIndex: 1, earlierCount: 1, expectedSeqs: "1 3 4 5"},
		{name: "a queued message follows the previous turn", script: "user user assistant complete", turnIndex: 1, earlierCount: 1, expectedSeqs: "1 3 4 2"},
		{name: "the previous turn's late events are outside the window", script: "user user assistant complete", turnIndex: 1, expectedSeqs: "2"},
		{name: "the summary replaces older exchanges", script: threeExchanges, turnIndex: 2, earlierCount: 2, summaryEnd: 3, expectedSeqs: "3 4 5", expectedSummary: "summary"},
		{name: "the summary is outside the window", script: threeExchanges, turnIndex: 2, earlierCount: 1, summaryEnd: 3, expectedSeqs: "3 4 5"},
	} {
		t.Run(test.name, func(t *testing.T) {
			turn := f.recordEvents(t, f.newAddress(t), test.script)[test.turnIndex]
			if test.summaryEnd > 0 {
				assertEqual(t, "error", f.store.SaveSummary(t.Context(), turn.SessionID, "sum\x00mary\xff", test.summaryEnd), nil)
				// A slower compaction of fewer exchanges must not replace it.
				assertEqual(t, "error", f.store.SaveSummary(t.Context(), turn.SessionID, "stale", test.summaryEnd-1), nil)
			}
			rows, summary, err := f.store.Replay(t.Context(), turn, test.earlierCount)
			assertEqual(t, "error", err, nil)
			assertEqual(t, "replay", formatSeqs(rows), test.expectedSeqs)
			assertEqual(t, "summary", summary, test.expectedSummary)
		})
	}
}

func TestRowsPaging(t *testing.T) {
	f := newFixture(t)
	sessionID := f.recordEvents(t, f.newAddress(t), "user delta assistant complete user delta")[0].SessionID
	for _, test := range []struct {
		name         string
		bounds       Range
		limit        int
		expectedSeqs string
	}{
		{"only open turns have deltas", Range{}, 9, "1 3 4 5 6"},
		{"all deltas", Range{Deltas: true}, 9, "1 2 3 4 5 6"},
		{"omitted deltas do not count toward the limit", Range{}, 2, "1 3"},
		{"bounds are exclusive", Range{After: 1, Before: 5}, 9, "3 4"},
		{"newest page", Range{Backward: true}, 2, "6 5"},
		{"previous page", Range{Backward: true, Before: 5}, 2, "4 3"},
		{"past the end", Range{After: 6}, 9, ""},
	} {
		assertEqual(t, test.name, formatSeqs(must(f.store.ListRows(t.Context(), sessionID, test.bounds, test.limit))), test.expectedSeqs)
	}
}

func TestRowsOmitModelOnlyFields(t *testing.T) {
	f := newFixture(t)
	turn := f.beginTurn(t, f.newAddress(t), Input{Type: User, Text: "server prompt", IsServerPrompt: true}).Turn
	assertEqual(t, "error", f.store.Append(t.Context(), turn, Event{Type: Context, Text: "rendered prompt"},
		Event{Type: Assistant, Native: &llm.Native{}}, Event{Type: Complete, Exposure: &Exposure{Private: true}}), nil)

	rows := must(f.store.ListRows(t.Context(), turn.SessionID, Range{}, 9))
	assertEqual(t, "rows", formatSeqs(rows), "1 2 3 4")
	assertEqual(t, "the first type", rows[0].Event.Type, Start)
	for _, row := range rows {
		if event := row.Event; event.Text != "" || event.Native != nil || event.Exposure != nil {
			t.Errorf("row %d exposes %+v", row.Seq, event)
		}
	}
	replayed := must(f.store.ReplayFrom(t.Context(), turn, 0))
	assertEqual(t, "the replayed text", replayed[0].Event.Text+", "+replayed[1].Event.Text, "server prompt, rendered prompt")
}

func TestSessionsPagingWithEqualTimestamps(t *testing.T) {
	f := newFixture(t)
	address := Address{Owner: "ada", Agent: f.agent, Kind: New}
	var expected []string
	for index := range 7 {
		if index%3 == 0 {
			f.now = f.now.Add(time.Second)
		}
		expected = append(expected, f.beginTurn(t, address, newMessage("")).SessionID)
	}
	slices.Reverse(expected)

	var actual []string
	var filter Filter
	for range 4 {
		for _, session := range must(f.store.ListSessions(t.Context(), Owner{WorkspaceID: f.agent.Workspace.ID, Principal: "ada"}, filter, 2)) {
			actual = append(actual, session.ID)
			filter.BeforeUpdatedAt, filter.BeforeID = session.UpdatedAt, session.ID
		}
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("the pages list %v, expected %v", actual, expected)
	}
}

func TestSessionsSearch(t *testing.T) {
	f := newFixture(t)
	f.beginTurn(t, Address{Owner: "ada", Agent: f.agent}, Input{Type: User, Text: "Straße\n  50% C:\\dir"})
	for text, expectedCount := range map[string]int{"STRASSE 50": 1, "50%": 1, `c:\d`: 1, "5_%": 0, "s%e": 0} {
		found := must(f.store.ListSessions(t.Context(), Owner{WorkspaceID: f.agent.Workspace.ID, Principal: "ada"}, Filter{Text: text}, 9))
		assertEqual(t, "the match count for "+text, len(found), expectedCount)
	}
}
