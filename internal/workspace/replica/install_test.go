package replica

import (
	"errors"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"roost/internal/agent"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/polltest"
)

func TestInstallRegistersAgentsAndOmitsPrivateFiles(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"a/AGENTS.md", "a/.agents/memories/m.md", "b/AGENTS.md", "notes.txt"} {
		f.author.writeFile("team/"+name, name)
	}
	expected := f.author.readTree("team")
	for _, name := range []string{".env", ".git/config", "a/.agents/local/mine.md", "a/node_modules/x.js"} {
		f.author.writeFile("team/"+name, "private")
	}
	source := f.author.registerAgent("team/a", "a", agent.AppSpec{Path: "web", Slug: "web", Command: "serve"})
	f.author.registerAgent("team/b", "b")
	f.recipient.registerAgent("mine", "a")
	stale := f.recipient.registerAgent("from/team/a", "old")
	f.requireNoError(f.Agents.Delete(f.ctx, f.recipient.ws, "old"))
	f.requireNoError(os.RemoveAll(f.recipient.getHostPath("from")))

	r := f.recipient.installReplica(f.author.ensureOrigin("team"), "from/team")
	f.requireEqual(f.recipient.readTree("from/team"), expected)
	f.requireEqual(f.recipient.getAgentPaths(), map[string]string{"a": "mine", "a-2": "from/team/a", "b": "from/team/b"})
	f.requireEqual([]any{r.State, r.AgentID, r.AgentName, r.AcknowledgedETag}, []any{Active, "", "team", r.AppliedETag})
	a := f.recipient.getAgent("a-2")
	f.requireEqual([]any{a.Anchor.Source.AgentID, a.Anchor.Source.Share, a.Anchor.ID == stale.Anchor.ID}, []any{source.ID, "share", false})
	apps := must(f.Agents.ListApps(f.ctx, f.DB, a.Anchor.ID))
	f.requireEqual([]any{len(apps), apps[0].Command, apps[0].Confined, apps[0].RegisteredBy}, []any{1, "serve", true, f.recipient.userID})

	f.recipient.writeFile("from/team/a/.agents/local/own.md", "own")
	f.requireNoError(fstest.TestFS(f.GetFS(f.ctx, a), "AGENTS.md", ".agents/memories/m.md", ".agents/local/own.md"))
	if _, err := f.Get(f.ctx, f.author.ws, r.ID); !errors.Is(err, ErrNotFound) {
		t.Errorf("another workspace got the replica: %v", err)
	}
}

func TestRejectedInstallHasNoSideEffects(t *testing.T) {
	f := newFixture(t)
	o := f.createOriginAgent()
	f.recipient.writeFile("taken/mine.txt", "mine")
	f.requireNoError(os.Symlink("taken", f.recipient.getHostPath("link")))
	f.recipient.registerAgent("gone/inner", "inner")
	f.requireNoError(os.RemoveAll(f.recipient.getHostPath("gone")))
	f.recipient.installReplica(o, "first")
	files, agents, anchorCount := f.recipient.readTree("."), f.recipient.getAgentPaths(), f.countRows("anchors")
	requireRejected := func(request InstallRequest, expected Code) (message string) {
		t.Helper()
		_, err := f.Install(f.ctx, request)
		f.requireEqual(GetErrorCode(err), expected)
		f.requireEqual([]any{f.recipient.readTree("."), f.recipient.getAgentPaths(), f.countRows("replicas"), f.countRows("anchors")}, []any{files, agents, 1, anchorCount})
		f.requireEqual(len(must(os.ReadDir(f.dataDir+"/scratch"))), 0)
		return err.Error()
	}
	for path, expected := range map[string]Code{
		"taken": PathExists, "taken/mine.txt": PathExists, "gone": PathExists, "first": PathExists,
		"../out": InvalidPath, "/abs": InvalidPath, ".": InvalidPath, "link/in": InvalidPath, "first/in": InvalidPath, ".git/x": InvalidPath,
	} {
		requireRejected(f.recipient.newInstallRequest(o, path), expected)
	}
	request := f.recipient.newInstallRequest(o, "new")

	f.Agents.MaxAgents = 2
	if message := requireRejected(request, AgentLimit); !strings.Contains(message, "ROOST_MAX_AGENTS") {
		t.Errorf("expected the error to name ROOST_MAX_AGENTS: %s", message)
	}
	f.Agents.MaxAgents = 100

	withCallback, callbackErr := request, errors.New("withdrawn")
	withCallback.BeforeCommit = func(*db.Tx, Replica) error { return callbackErr }
	f.requireEqual(requireRejected(withCallback, ""), "withdrawn")

	f.withoutBlobs(func() { requireRejected(request, PullFailed) })

	f.requireNoError(os.Rename(f.dataDir+"/locks", f.dataDir+"/locks.away"))
	f.requireNoError(os.WriteFile(f.dataDir+"/locks", nil, 0o644))
	requireRejected(request, InstallFailed)
	f.requireNoError(os.Remove(f.dataDir + "/locks"))

	f.author.writeFile("bot/agent.json", "{")
	requireRejected(request, OriginBroken)
	f.requireNoError(os.RemoveAll(f.author.getHostPath("bot")))
	requireRejected(request, OriginBroken)
	f.requireNoError(f.Agents.DeleteAnchor(f.ctx, string(o)))
	anchorCount--
	requireRejected(request, OriginDeleted)
}

func TestInterruptedInstallIsReverted(t *testing.T) {
	for name, moved := range map[string]bool{"before the directory moved": false, "after it": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			request := f.recipient.newInstallRequest(f.createOriginAgent(), "new")
			_, v, err := f.loadLatestVersion(f.ctx, request.Origin, false)
			f.requireNoError(err)
			job := installation{Service: f.Service, request: request, id: "cut", v: v}
			f.runInTx(func(tx *db.Tx) error { return job.reservePath(f.ctx, tx) })
			expected := map[string]string{}
			if moved {
				f.requireNoError(f.writeVersion(f.ctx, f.Agents.Volume.Drive(f.recipient.ws.Slug), "new", v, getMarkerName(job.id)))
			} else {
				expected["new/since.txt"] = "somebody's own"
				f.recipient.writeFile("new/since.txt", "somebody's own")
			}
			f.requireEqual(must(f.List(f.ctx, f.recipient.ws))[0].State, Installing)
			f.requireNoError(f.runCleanupJobs())
			f.requireEqual([]any{f.recipient.readTree("."), f.countRows("replicas"), f.countRows("revision_pins")}, []any{expected, 0, 0})
		})
	}
}

func TestOriginDeletedDuringInstall(t *testing.T) {
	f := newFixture(t)
	o := f.createOriginAgent()
	unlock := must(f.Agents.Volume.Lock(f.ctx, f.recipient.ws.Slug))
	result := make(chan error)
	go func() { result <- getError(f.Install(f.ctx, f.recipient.newInstallRequest(o, "bot"))) }()
	polltest.WaitUntil(t, "the install has begun", func() ([]os.DirEntry, bool) {
		entries := must(os.ReadDir(f.dataDir + "/scratch"))
		return entries, len(entries) > 0
	})
	f.requireNoError(errors.Join(f.Agents.DeleteAnchor(f.ctx, string(o)), f.History.DeleteUnreferencedBlobs(f.ctx), unlock()))
	f.requireEqual(GetErrorCode(<-result), OriginDeleted)
	f.requireEqual([]int{len(f.recipient.readTree(".")), len(f.recipient.getAgentPaths()), f.countRows("replicas")}, []int{0, 0, 0})
}

func TestOnlyOneConcurrentInstallSucceeds(t *testing.T) {
	f := newFixture(t)
	request, results, codes := f.recipient.newInstallRequest(f.createOriginAgent(), "bot"), make(chan error), map[Code]int{}
	for range 4 {
		go func() { results <- getError(f.Install(f.ctx, request)) }()
	}
	for range 4 {
		codes[GetErrorCode(<-results)]++
	}
	f.requireEqual([]any{codes, f.recipient.getAgentPaths()}, []any{map[Code]int{"": 1, PathExists: 3}, map[string]string{"bot": "bot"}})
}

func TestCloneIsDetachedImmediately(t *testing.T) {
	f := newFixture(t)
	request := f.recipient.newInstallRequest(f.createOriginAgent(), "copy")
	request.ShareID, request.ListingID, request.IsClone = "", "listing", true
	r := must(f.Install(f.ctx, request))
	f.requireEqual([]any{r.State, r.IsClone, r.AgentID, f.recipient.getAgent("bot").IsReplica()}, []any{Detached, true, f.recipient.getAgent("bot").ID, false})
	f.author.writeFile("bot/AGENTS.md", "two")
	f.requireNoError(f.Pull(f.ctx, request.Origin))
	f.requireEqual(f.recipient.readTree("copy"), map[string]string{"AGENTS.md": "one"})
	f.requireEqual(must(f.CountInstalls(f.ctx)), map[string]int{"listing": 1})
	f.recipient.ensureOrigin("copy")
	f.requireEqual(apperr.KindOf(f.Delete(f.ctx, f.recipient.ws, r.ID, nil)), apperr.Conflict)
}

func TestBuiltinFollowsNewerBinariesOnly(t *testing.T) {
	f := newFixture(t)
	o := BuiltinOrigin("guide")
	restartService := func(prompt string, buildTime int64) {
		c := f.Config
		c.BuildTime, c.LookupBuiltin = time.Unix(buildTime, 0), func(name string) (Builtin, bool) {
			return Builtin{fstest.MapFS{"AGENTS.md": {Data: []byte(prompt)}}, []agent.Declaration{{Slug: "guide"}}}, name == "guide"
		}
		f.Service = New(c)
	}
	restartService("first", 100)
	f.requireEqual(f.countRows("revision_blobs"), 0)
	f.recipient.installReplica(o, "guide")
	for _, step := range []struct {
		prompt    string
		buildTime int64
		expected  string
	}{{"second", 200, "second"}, {"first", 100, "second"}, {"first", 300, "first"}} {
		restartService(step.prompt, step.buildTime)
		f.requireNoError(f.Pull(f.ctx, o))
		f.requireEqual(f.recipient.readTree("guide"), map[string]string{"AGENTS.md": step.expected})
	}
	_, err := f.Install(f.ctx, f.recipient.newInstallRequest(BuiltinOrigin("unknown"), "unknown"))
	f.requireEqual(GetErrorCode(err), OriginBroken)
}

func TestSharedIndexOutlivesOrigin(t *testing.T) {
	f := newFixture(t)
	indexManager, extractor := f.newIndexManager()
	f.author.writeFile("bot/knowledge/given.txt", generateDocument("given", 3))
	f.author.writeFile("other/knowledge/secret.txt", generateDocument("secret", 2))
	o := f.createOriginAgent()
	syncIndex := func(a agent.Agent) { must(indexManager.Sync(f.ctx, f.newIndexSource(a))) }
	syncIndex(f.author.getAgent("bot"))
	syncIndex(f.author.registerAgent("other", "other"))
	f.requireEqual(extractor.pageCount.Swap(0), int64(5))

	f.recipient.installReplica(o, "replica")
	clone := f.recipient.newInstallRequest(o, "clone")
	clone.IsClone = true
	must(f.Install(f.ctx, clone))
	draft := agent.Agent{Workspace: f.recipient.ws, Anchor: agent.Anchor{ID: "draft"}}
	f.runInTx(func(tx *db.Tx) error { return f.Agents.CreateDraftAnchor(f.ctx, tx, f.recipient.ws, "draft") })
	f.requireEqual(must(f.PopulateDraft(f.ctx, o, draft)).Slug, "bot")
	f.requireEqual(readFiles(f.Agents.GetDirectory(draft)), f.author.readTree("bot"))
	copies := []agent.Agent{f.recipient.getAgent("bot"), f.recipient.getAgent("bot-2"), draft}
	for _, a := range copies {
		syncIndex(a)
	}

	expected := f.author.readTree("bot")
	indexManager.Evict(string(o))
	f.requireNoError(errors.Join(os.RemoveAll(f.author.getHostPath("bot")), f.Agents.DeleteAnchor(f.ctx, string(o))))
	f.requireNoError(errors.Join(f.runCleanupJobs(), f.History.DeleteUnreferencedBlobs(f.ctx), indexManager.DeleteUnreferenced(f.ctx)))
	f.versionCache.InvalidateAll()
	f.contentCache.InvalidateAll()
	f.requireEqual(readFiles(f.GetFS(f.ctx, copies[0])), expected)
	for _, a := range copies {
		f.requireEqual(len(must(must(indexManager.Sync(f.ctx, f.newIndexSource(a))).Read(f.ctx, "given.txt", 1, 3))), 3)
	}
	f.requireEqual(extractor.pageCount.Load(), int64(0))

	// A document that was not replicated is indexed again, even if the author has the same bytes.
	f.recipient.writeFile("clone/knowledge/guess.txt", generateDocument("secret", 2))
	syncIndex(copies[1])
	f.requireEqual(extractor.pageCount.Load(), int64(2))
}

func TestBlobsAreDeletedWithLastReplica(t *testing.T) {
	f := newFixture(t)
	o := f.createOriginAgent()
	r := f.recipient.installReplica(o, "bot")
	f.requireNoError(f.Agents.DeleteAnchor(f.ctx, string(o)))
	f.requireNoError(f.History.DeleteUnreferencedBlobs(f.ctx))
	f.requireEqual(GetErrorCode(f.Pull(f.ctx, o)), OriginDeleted)
	f.requireEqual([]any{f.reloadReplica(r).Orphaned, f.Agents.GetState(f.recipient.ws, f.recipient.getAgent("bot").Anchor)}, []any{true, agent.Orphaned})

	callbackErr := errors.New("kept")
	f.requireEqual(errors.Is(f.Delete(f.ctx, f.recipient.ws, r.ID, func(*db.Tx) error { return callbackErr }), callbackErr), true)
	f.requireEqual(f.recipient.readTree("bot"), map[string]string{"AGENTS.md": "one"})
	f.requireNoError(f.Delete(f.ctx, f.recipient.ws, r.ID, nil))
	f.requireNoError(errors.Join(f.runCleanupJobs(), f.History.DeleteUnreferencedBlobs(f.ctx)))
	f.requireEqual([]any{len(f.recipient.readTree(".")), len(f.recipient.getAgentPaths()), f.countRows("revision_blobs")}, []any{0, 0, 0})
}
