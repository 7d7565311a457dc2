package files_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/drive"
	"roost/internal/platform/job/jobtest"
	"roost/internal/workspace/files"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMoveAndRecoveryUpdateAnchors(t *testing.T) {
	volume, err := drive.OpenVolume(t.TempDir())
	requireNoError(t, err)
	ctx, ws, homeDrive := t.Context(), account.Workspace{ID: "w", Slug: "w"}, volume.Drive("w")
	agents := &agent.Store{DB: dbtest.Open(t), Volume: volume, Now: time.Now, MaxAgents: 10}
	_, err = agents.DB.Exec(ctx, `INSERT INTO workspaces (id, slug, name, personal, created_at) VALUES ('w', 'w', 'w', FALSE, 0)`)
	requireNoError(t, err)
	registered, _, err := agents.Register(ctx, ws, agent.Registration{Path: "a/bot", Slug: "bot"})
	requireNoError(t, err)
	var changes []string
	s := &files.Service{
		DB: agents.DB, Volume: volume, Agents: agents, MaxFileBytes: 100, OnChange: func(_ account.Workspace, name string) { changes = append(changes, name) },
	}
	requireAnchorPath := func(expectedPath string) {
		t.Helper()
		a, err := agents.GetBySlug(ctx, ws, "bot")
		if err != nil || a.Anchor.ID != registered.Anchor.ID || a.Anchor.Path != expectedPath || !agents.GetDirectory(a).Exists() {
			t.Fatalf("the anchor is %+v (%v), expected it and its directory at %s", a.Anchor, err, expectedPath)
		}
	}
	insertPendingMove := func(from, to string) {
		_, err := agents.DB.Exec(ctx, `INSERT INTO file_moves VALUES ('w', $1, $2)`, from, to)
		requireNoError(t, err)
	}

	requireNoError(t, s.Move(ctx, ws, "a", "x/b"))
	requireAnchorPath("x/b/bot")

	insertPendingMove("x", "y") // a crash before the rename
	requireNoError(t, jobtest.RunDue(t, agents.DB, s.NewMoveRecoveryJob()))
	requireAnchorPath("x/b/bot")

	insertPendingMove("x", "y") // a crash after it
	requireNoError(t, homeDrive.Move("x", homeDrive, "y"))
	requireNoError(t, jobtest.RunDue(t, agents.DB, s.NewMoveRecoveryJob()))
	requireAnchorPath("y/b/bot")

	insertPendingMove("y", "z") // another server's crash, which the next write recovers
	requireNoError(t, homeDrive.Move("y", homeDrive, "z"))
	_, err = s.Put(ctx, ws, files.WriteRequest{Path: "y", Content: strings.NewReader("")})
	requireNoError(t, err)
	requireAnchorPath("z/b/bot")

	if expected := []string{"a", "x/b", "x", "y", "y", "z", "y"}; !slices.Equal(changes, expected) {
		t.Errorf("OnChange got %q, expected %q", changes, expected)
	}
}
