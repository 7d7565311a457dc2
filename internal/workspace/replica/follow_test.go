package replica

import (
	"archive/zip"
	"bytes"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/db/lease"
	"roost/internal/platform/job"
	"roost/internal/platform/job/jobtest"
	"roost/internal/platform/polltest"
	"roost/internal/workspace/files"
)

// startBackgroundJobs starts the watchers and the job queue, for the rest of the test.
func (f *fixture) startBackgroundJobs() {
	serverLease, err := lease.Acquire(f.ctx, f.DB)
	f.requireNoError(err)
	tasks := jobtest.NewGroup(f.t)
	f.History.Watch(tasks)
	f.Watch(tasks)
	tasks.StartQueue(job.Config{DB: f.DB, LeaseID: serverLease.ID, Now: time.Now}, f.NewJobs()...)
}

// runCleanupJobs synchronously runs the due jobs that recover replicas and delete unused versions.
func (f *fixture) runCleanupJobs() error { return jobtest.RunDue(f.t, f.DB, f.NewJobs()[2:]...) }

func (u testUser) waitForContent(name, expected string) {
	u.f.t.Helper()
	polltest.WaitUntilEqual(u.f.t, "the content of "+name, expected, func() string {
		data, _ := os.ReadFile(u.getHostPath(name))
		return string(data)
	})
}

func (u testUser) putFile(name, content string) error {
	_, err := u.f.Files.Put(u.f.ctx, u.ws, files.WriteRequest{Path: name, Content: strings.NewReader(content)})
	return err
}

func TestWatchPropagatesChanges(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.author.writeFile("plain/inner/a.txt", "one")
	f.recipient.installReplica(f.author.ensureOrigin("plain"), "theirs")
	f.startBackgroundJobs()
	f.requireNoError(f.author.putFile("plain/inner/a.txt", "by the API"))
	f.recipient.waitForContent("theirs/inner/a.txt", "by the API")
	f.author.writeFile("plain/b.txt", "on disk")
	f.recipient.waitForContent("theirs/b.txt", "on disk")
	f.author.registerAgent("plain/inner", "inner")
	polltest.WaitUntilEqual(t, "the path of agent inner", "theirs/inner", func() string { return f.recipient.getAgentPaths()["inner"] })
}

func TestUpdateMovesAgentsAndPreservesLocalState(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"a", "b", "c"} {
		f.author.writeFile("team/"+name+"/AGENTS.md", name)
		f.author.registerAgent("team/"+name, name)
	}
	o := f.author.ensureOrigin("team")
	f.recipient.installReplica(o, "team")
	rename := func(u testUser, slug, name string) {
		must(f.Agents.Update(f.ctx, u.ws, slug, agent.Display{Name: &name}))
	}
	rename(f.recipient, "a", "Mine")
	must(f.Agents.Disable(f.ctx, f.recipient.ws, "a", true))
	must(f.DB.Exec(f.ctx, `UPDATE agents SET onboarded_at = 7 WHERE id = $1`, f.recipient.getAgent("a").ID))
	f.requireNoError(errors.Join(f.recipient.putFile("team/a/.agents/local/x", "of a"), f.recipient.putFile("team/b/.agents/local/x", "of b")))
	before, removed := f.recipient.getAgent("a"), f.recipient.getAgent("c")

	rename(f.author, "a", "Theirs")
	rename(f.author, "b", "Bee")
	for _, move := range [][2]string{{"a", "swap"}, {"b", "a"}, {"swap", "b"}} {
		f.requireNoError(f.Files.Move(f.ctx, f.author.ws, "team/"+move[0], "team/"+move[1]))
	}
	f.requireNoError(f.Agents.Delete(f.ctx, f.author.ws, "c"))
	f.author.registerAgent("team", "top")
	f.requireNoError(f.Pull(f.ctx, o))

	f.requireEqual(f.recipient.getAgentPaths(), map[string]string{"a": "team/b", "b": "team/a", "top": "team"})
	a := f.recipient.getAgent("a")
	f.requireEqual([]any{a.ID, a.Anchor.ID, a.Name, a.DisabledAt, a.OnboardedAt, f.recipient.getAgent("b").Name},
		[]any{before.ID, before.Anchor.ID, "Mine", before.DisabledAt, int64(7), "Bee"})
	f.requireEqual(f.recipient.readTree("team"), map[string]string{
		"a/AGENTS.md": "b", "a/.agents/local/x": "of b", "b/AGENTS.md": "a", "b/.agents/local/x": "of a", "c/AGENTS.md": "c",
	})
	// Its old sessions must not run on files that nobody has acknowledged.
	_, err := definition.Load(f.GetFS(f.ctx, must(f.Agents.GetByAnchor(f.ctx, f.recipient.ws, removed.Anchor.ID))))
	f.requireEqual(errors.Is(err, os.ErrNotExist), true)
}

func TestFailedPullKeepsLastValidVersion(t *testing.T) {
	f := newFixture(t)
	request := f.recipient.newInstallRequest(f.createOriginAgent(), "bot")
	request.ShareID, request.ListingID = "", "listing"
	r := must(f.Install(f.ctx, request))
	expectedPrompt := "one"
	requirePullError := func(expected Code) {
		t.Helper()
		_ = f.Pull(f.ctx, request.Origin)
		f.requireEqual([]any{f.reloadReplica(r).State, f.reloadReplica(r).LastError, f.recipient.readTree("bot")["AGENTS.md"]}, []any{Failed, expected, expectedPrompt})
	}
	requirePullSuccess := func(prompt string) {
		t.Helper()
		f.requireNoError(f.Pull(f.ctx, request.Origin))
		expectedPrompt = prompt
		f.requireEqual([]any{f.reloadReplica(r).State, f.reloadReplica(r).LastError, f.recipient.readTree("bot")["AGENTS.md"]}, []any{Active, Code(""), expectedPrompt})
	}
	f.author.writeFile("bot/AGENTS.md", "two")
	f.author.writeFile("bot/agent.json", "{")
	requirePullError(OriginBroken)
	f.author.writeFile("bot/agent.json", "{}")
	must(f.History.Refresh(f.ctx, f.author.getAgent("bot")))
	f.withoutBlobs(func() { requirePullError(PullFailed) })
	requirePullSuccess("two")

	f.requireNoError(os.Rename(f.author.getHostPath("bot"), f.author.getHostPath("away")))
	requirePullError(OriginBroken)
	f.requireNoError(os.Rename(f.author.getHostPath("away"), f.author.getHostPath("bot")))
	f.requireNoError(f.Agents.Delete(f.ctx, f.author.ws, "bot"))
	requirePullError(OriginBroken)
	f.author.registerAgent("bot", "bot")
	requirePullSuccess("two")

	f.author.writeFile("bot/AGENTS.md", "three")
	f.author.registerAgent("bot/inner", "inner")
	f.Agents.MaxAgents = 1
	requirePullError(AgentLimit)
	f.Agents.MaxAgents = 2
	f.runInTx(func(tx *db.Tx) error { return f.SetPaused(f.ctx, tx, "listing", true) })
	requirePullError(Quarantined)
	f.runInTx(func(tx *db.Tx) error { return f.SetPaused(f.ctx, tx, "listing", false) })
	requirePullSuccess("three")

	f.author.writeFile("bot/AGENTS.md", "four")
	f.runInTx(func(tx *db.Tx) error { return f.Orphan(f.ctx, tx, r.ID) })
	requirePullError(Revoked)
	_, err := f.Detach(f.ctx, f.recipient.ws, r.ID, nil) // the inner agent came with the file tools
	f.requireEqual(errors.Is(err, errUnreviewed), true)
	must(f.Acknowledge(f.ctx, f.recipient.ws, r.ID, r.acknowledgedBy, ""))
	f.requireEqual(must(f.Detach(f.ctx, f.recipient.ws, r.ID, nil)).State, Detached)
	f.requireNoError(f.recipient.putFile("bot/AGENTS.md", "adopted"))
}

func TestUpdatesAreAtomicAndMonotonic(t *testing.T) {
	f := newFixture(t)
	o := f.createOriginAgent()
	r := f.recipient.installReplica(o, "bot")
	staleAgent := f.recipient.getAgent("bot")
	f.author.writeFile("bot/AGENTS.md", "two")
	stale := must(f.getHead(f.ctx, o, true))
	f.author.writeFile("bot/AGENTS.md", "three")
	f.requireNoError(f.pullOrigin(f.ctx, o, pullRescan))
	f.requireNoError(f.updateGroup(f.ctx, replicaGroup{origin: o, applied: f.reloadReplica(r).applied}, stale))

	loadPrompt := func(a agent.Agent) string { return must(definition.Load(f.GetFS(f.ctx, a))).Prompt }
	f.requireEqual([]string{loadPrompt(staleAgent), loadPrompt(f.recipient.getAgent("bot")), f.recipient.readTree("bot")["AGENTS.md"]}, []string{"one", "three", "one"})
	must(f.Detach(f.ctx, f.recipient.ws, r.ID, nil))
	f.requireEqual(f.recipient.readTree("bot"), f.author.readTree("bot"))
}

func TestWithStableCopyRejectsOtherRevisions(t *testing.T) {
	f := newFixture(t)
	o := f.createOriginAgent()
	f.recipient.installReplica(o, "bot")
	update := func(prompt string) {
		f.author.writeFile("bot/AGENTS.md", prompt)
		f.requireNoError(f.pullOrigin(f.ctx, o, pullRescan))
	}
	var seen []string
	readPrompt := func() { seen = append(seen, f.recipient.readTree("bot")["AGENTS.md"]) }
	staleAgent := f.recipient.getAgent("bot")
	update("two")
	f.requireEqual(errors.Is(f.WithStableCopy(f.ctx, staleAgent, readPrompt), errUpdated), true)
	f.requireNoError(f.WithStableCopy(f.ctx, f.recipient.getAgent("bot"), readPrompt))
	f.requireEqual(seen, []string{"two"})
	f.requireEqual(errors.Is(f.WithStableCopy(f.ctx, f.recipient.getAgent("bot"), func() { update("three") }), errUpdated), true)
}

func TestUpdateDisplacesConflictingLocalEdits(t *testing.T) {
	f := newFixture(t)
	f.author.writeFile("bot/old.txt", "old")
	o := f.createOriginAgent()
	f.recipient.installReplica(o, "bot")
	edits := []string{"AGENTS.md", "blocker", "file/inside", "old.txt"}
	for _, name := range edits {
		f.recipient.writeFile("bot/"+name, "mine: "+name)
	}
	f.recipient.writeFile("outside/x", "untouched")
	f.requireNoError(os.Symlink("../outside", f.recipient.getHostPath("bot/link")))
	f.requireNoError(os.Remove(f.author.getHostPath("bot/old.txt")))
	for _, name := range []string{"AGENTS.md", "blocker/x", "file", "link/x"} {
		f.author.writeFile("bot/"+name, "theirs")
	}
	f.requireNoError(f.Pull(f.ctx, o))

	actual, displaced := f.recipient.readTree("bot"), []string(nil)
	maps.DeleteFunc(actual, func(name, content string) bool {
		if strings.HasPrefix(name, displacedDir) {
			displaced = append(displaced, strings.TrimPrefix(content, "mine: "))
		}
		return strings.HasPrefix(name, displacedDir)
	})
	slices.Sort(displaced)
	f.requireEqual([]any{actual, displaced, f.recipient.readTree("outside")["x"]}, []any{f.author.readTree("bot"), edits, "untouched"})

	f.requireNoError(os.RemoveAll(f.recipient.getHostPath("bot")))
	f.author.writeFile("bot/AGENTS.md", "again")
	f.requireNoError(f.Pull(f.ctx, o))
	f.requireEqual(f.recipient.readTree("bot"), f.author.readTree("bot"))
}

func TestReplicaIsReadOnlyAndNotReplicatedFurther(t *testing.T) {
	f := newFixture(t)
	f.recipient.writeFile("own/bot/AGENTS.md", "before")
	parent, ws := f.recipient.registerAgent("own", "own"), f.recipient.ws
	must(f.History.Refresh(f.ctx, parent))
	f.requireNoError(os.RemoveAll(f.recipient.getHostPath("own/bot")))
	r := f.recipient.installReplica(f.createOriginAgent(), "own/bot")
	f.recipient.writeFile("own/loose.txt", "loose")
	f.requireNoError(os.Symlink("own/bot", f.recipient.getHostPath("link")))
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	must(w.Create("bot/new.txt"))
	f.requireNoError(w.Close())

	first, before := must(f.History.Find(f.ctx, parent, "1")), f.recipient.readTree(".")
	for name, err := range map[string]error{
		"put":                         f.recipient.putFile("own/bot/AGENTS.md", "x"),
		"put by a link":               f.recipient.putFile("link/new.txt", "x"),
		"local directory of no agent": f.recipient.putFile("own/bot/sub/.agents/local/x", "x"),
		"mkdir":                       f.Files.Mkdir(f.ctx, ws, "own/bot/new"),
		"delete":                      f.Files.Delete(f.ctx, ws, "own/bot/AGENTS.md", files.Condition{}),
		"delete a parent":             f.Files.Delete(f.ctx, ws, "own", files.Condition{}),
		"move out":                    f.Files.Move(f.ctx, ws, "own/bot/AGENTS.md", "out.md"),
		"move in":                     f.Files.Move(f.ctx, ws, "own/loose.txt", "own/bot/loose.txt"),
		"copy in":                     f.Files.Copy(f.ctx, ws, "own/loose.txt", "own/bot/loose.txt"),
		"unzip":                       getError(f.Files.Unzip(f.ctx, ws, "own", &archive, true)),
		"roll back":                   getError(f.History.Rollback(f.ctx, f.recipient.getAgent("bot"), first, "")),
		"roll back the parent":        getError(f.History.Rollback(f.ctx, parent, first, "")),
		"register":                    getError(f.Agents.RegisterWithApps(f.ctx, ws, agent.Registration{Path: "own/bot/sub", Slug: "sub"}, nil, 0)),
		"unregister":                  f.Agents.Delete(f.ctx, ws, "bot"),
		"offer":                       getError(f.EnsureOrigin(f.ctx, ws, "own/bot")),
	} {
		if apperr.KindOf(err) != apperr.Conflict || !strings.Contains(err.Error(), "replica") {
			t.Errorf("%s: got %v, expected a replica conflict", name, err)
		}
	}
	f.requireEqual(f.recipient.readTree("."), before)

	f.requireNoError(f.recipient.putFile("own/bot/.agents/local/note.md", "x"))
	f.requireNoError(f.Files.Delete(f.ctx, ws, "own/bot/.agents/local/note.md", files.Condition{}))
	f.requireNoError(f.Files.Move(f.ctx, ws, "own/bot", "own/moved"))
	f.requireEqual(f.reloadReplica(r).Path, "own/moved")
	f.author.installReplica(f.recipient.ensureOrigin("own"), "back")
	f.requireEqual(f.author.readTree("back"), map[string]string{"loose.txt": "loose"})
	f.requireEqual(f.author.getAgentPaths(), map[string]string{"bot": "bot", "own": "back"})

	formatFollowers := func(u testUser, name string) string { return must(f.ListFollowers(f.ctx, u.ws, name)).String() }
	f.requireEqual([]string{
		formatFollowers(f.recipient, "own/new.txt"), formatFollowers(f.recipient, "own"), formatFollowers(f.author, "bot/x"),
		formatFollowers(f.recipient, "own/moved/x"), formatFollowers(f.recipient, "own/.agents/local/x"), formatFollowers(f.recipient, "owner"),
	}, []string{"author@example.com", "author@example.com", "peer@example.com", "", "", ""})
}

func getError[T any](_ T, err error) error { return err }

func TestNewPermissionsRequireAcknowledgement(t *testing.T) {
	f := newFixture(t)
	f.author.writeFile("bot/agent.json", `{"tools": ["weather"], "fileTools": false, "mcpServers": {
		"crm": {"url": "https://crm.example.com/mcp", "approve": "always"}, "wiki": {"url": "https://wiki.example.com/mcp"}}}`)
	o := f.createOriginAgent()
	web := agent.AppSpec{Path: "web", Slug: "web", Command: "serve", Scopes: []account.Scope{account.ScopeFilesRead}}
	f.author.registerAgent("bot", "bot", web)
	setKey := func(anchor string) {
		f.runInTx(func(tx *db.Tx) error {
			return f.Agents.SetKey(f.ctx, tx, anchor, "crm", "https://crm.example.com", "s3cret")
		})
	}
	setKey(string(o))
	secretErr := f.Agents.SetSecret(f.ctx, string(o), "T", "s3cret", []definition.SecretUse{{Name: "T", Destination: "https://crm.example.com"}})
	r := f.recipient.installReplica(o, "bot")
	f.requireEqual([]any{secretErr, len(must(f.Agents.GetSecrets(f.ctx, r.AnchorID))), f.countRows("agent_secrets")}, []any{nil, 0, 1})
	requiredKeys := []Key{{"bot", "crm", "https://crm.example.com/mcp"}}
	f.requireEqual([]any{must(f.GetPreview(f.ctx, o)).Keys, must(f.ListMissingKeys(f.ctx, f.recipient.ws, r.ID)), f.countRows("mcp_keys")}, []any{requiredKeys, requiredKeys, 1})
	setKey(r.AnchorID)
	f.requireEqual(must(f.ListMissingKeys(f.ctx, f.recipient.ws, r.ID)), []Key{})

	f.author.writeFile("bot/agent.json", `{"tools": ["weather", "shell"], "shell": {"hosts": ["example.com"]}, "memory": "shared", "mcpServers": {
		"crm": {"url": "https://crm.example.com/mcp", "approve": "never"}, "wiki": {"url": "https://other.example.com/mcp"}}}`)
	web.Command, web.Scopes = "serve --more", append(web.Scopes, account.ScopeFilesWrite)
	f.author.registerAgent("bot", "bot", web, agent.AppSpec{Path: "z", Slug: "z", Command: "run"})
	f.requireNoError(f.Pull(f.ctx, o))

	u := must(f.GetPendingUpdate(f.ctx, f.recipient.ws, r.ID))
	var kinds []PermissionKind
	for _, p := range u.NewPermissions {
		kinds = append(kinds, p.Kind)
	}
	f.requireEqual(kinds, []PermissionKind{Tool, FileTools, ShellHost, Approval, MCPServer, Approval, SharedMemory, AppCommand, AppScope, AppCommand})
	diff, _, err := f.GetUnifiedDiff(f.ctx, u, u.Changes[0])
	f.requireEqual([]any{err, len(u.Changes), strings.Contains(diff, `+{"tools": ["weather", "shell"]`)}, []any{nil, 1, true})
	getEffectiveSettings := func() []any {
		a := f.recipient.getAgent("bot")
		c := must(f.RestrictConfig(f.ctx, a, must(definition.Load(f.GetFS(f.ctx, a))).Config))
		apps := must(f.Agents.ListApps(f.ctx, f.DB, a.Anchor.ID))
		return []any{
			c.Tools, len(c.Shell.Hosts), c.HasFileTools(), c.Memory, len(c.MCPServers), c.MCPServers["crm"].Approve,
			len(apps), apps[0].Command, len(apps[0].Scopes),
		}
	}
	f.requireEqual(apperr.KindOf(getError(f.Acknowledge(f.ctx, f.recipient.ws, r.ID, f.recipient.userID, r.AppliedETag))), apperr.PreconditionFailed)
	f.requireEqual(getEffectiveSettings(), []any{[]string{"weather"}, 0, false, "personal", 1, "always", 1, "serve", 1})

	acknowledged := must(f.Acknowledge(f.ctx, f.recipient.ws, r.ID, f.recipient.userID, u.Replica.AppliedETag))
	f.requireEqual([]any{acknowledged.AcknowledgedETag, must(f.Acknowledge(f.ctx, f.recipient.ws, r.ID, f.recipient.userID, ""))}, []any{u.Replica.AppliedETag, acknowledged})
	f.requireEqual(getEffectiveSettings(), []any{[]string{"weather", "shell"}, 1, true, "shared", 2, "never", 2, "serve --more", 2})
	f.requireEqual(must(f.GetPendingUpdate(f.ctx, f.recipient.ws, r.ID)).NewPermissions, Permissions{})
}
