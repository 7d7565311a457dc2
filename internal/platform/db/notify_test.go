//go:build services

package db_test

import (
	"log/slog"
	"sync"
	"testing"

	"roost/internal/platform/db"
	"roost/internal/platform/db/dbtest"
)

// startRelay returns a listening database, and a channel of the subjects that it receives; "" signals a reconnect.
func startRelay(t *testing.T, cfg db.Config) (*db.DB, <-chan string) {
	d, received := dbtest.OpenAt(t, cfg), make(chan string, 100)
	if !d.IsShared() {
		t.Fatal("ROOST_TEST_DATABASE_URL is not set")
	}
	for _, topic := range []db.Topic{"news", db.ListeningTopic} {
		d.Subscribe(topic, func(subject string) { received <- subject })
	}
	var relay sync.WaitGroup
	relay.Go(func() { d.RelayNotifications(t.Context(), slog.New(slog.NewTextHandler(t.Output(), nil))) })
	t.Cleanup(relay.Wait)
	<-received
	return d, received
}

func TestNotificationsReachOnlyOtherServersOfSameInstallation(t *testing.T) {
	cfg := dbtest.NewConfig(t)
	a, receivedByA := startRelay(t, cfg)
	b, receivedByB := startRelay(t, cfg)
	otherCfg := dbtest.NewConfig(t)
	otherInstallation, _ := startRelay(t, otherCfg)
	_, receivedByOther := startRelay(t, otherCfg)
	assertReceived := func(received <-chan string, subject string) {
		t.Helper()
		if actual := <-received; actual != subject {
			t.Fatalf("received %q, expected %q", actual, subject)
		}
	}

	// Notifications arrive in order, so a misrouted one would be received before the next.
	otherInstallation.Publish("news", "not ours")
	assertReceived(receivedByOther, "not ours")
	a.Publish("news", `it's "a", {b}`)
	assertReceived(receivedByB, `it's "a", {b}`)
	b.Publish("news", "reply")
	assertReceived(receivedByA, "reply")

	b.AbortConnections()
	assertReceived(receivedByB, "")
	a.Publish("news", "again")
	assertReceived(receivedByB, "again")
}
