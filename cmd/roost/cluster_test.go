//go:build services

package main

import (
	"context"
	"encoding/base64"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"roost/internal/api/httpx/apitest"
	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/jsonopt"
	"roost/internal/platform/polltest"
	"roost/internal/server/servertest"
	"roost/internal/session"
)

const (
	teamPrefix   = "/v1/ws/team"
	sessionsPath = teamPrefix + "/agent/sessions"
)

// setUpWorkspace signs the administrator in, and creates the workspace "team" with one viewer.
func setUpWorkspace(t *testing.T, anonymous apitest.Client) (admin, member servertest.User) {
	admin = servertest.SignIn(t, anonymous, servertest.AdminEmail)
	admin.Do("POST /v1/workspaces", `{"slug":"team"}`).Expect(201)
	admin.Do("POST /v1/users", servertest.JSON(object{"email": "colleague@example.com", "password": servertest.Password})).Expect(201)
	admin.Do("POST "+teamPrefix+"/members", `{"email":"colleague@example.com","role":"viewer"}`).Expect(201)
	return admin, servertest.SignIn(t, anonymous, "colleague@example.com")
}

func TestThreeServersWhileOneIsKilled(t *testing.T) {
	c, proxy := newCluster(t), new(balancer)
	for i := range proxy.servers {
		proxy.servers[i].Store(c.launchServer())
	}
	admin, member := setUpWorkspace(t, apitest.Serve(t, proxy))
	runFlows := func(round string) {
		c.runTrialFlow(admin, round)
		c.runSessionFlow(admin, round)
		c.runSharingFlow(admin, member, round)
	}
	runFlows("before")

	// One server is killed with a running turn, another server's message queued behind it, and requests in flight.
	killedServer := proxy.servers[0].Load()
	interruptedSession := sessionsPath + "/" + postMessage(killedServer.Anonymous.WithToken(admin.Token), sessionsPath, object{"prompt": "slow and killed"}, 201).SessionID
	c.waitForModelRequest("slow and killed")
	liveClient := proxy.servers[1].Load().Anonymous.WithToken(admin.Token)
	postMessage(liveClient, interruptedSession+"/messages", object{"prompt": "queued"}, 200)
	waitForEvent := subscribeToSession(t, liveClient, interruptedSession)
	load := startLoad(admin.Client)
	load.waitForProgress(t)
	if c.countModelRequests("queued") > 0 {
		t.Error("two turns of one session ran at once")
	}
	killedServer.Kill()
	load.waitForProgress(t)
	proxy.servers[0].Store(nil)
	load.stopWriters()

	runFlows("during")
	proxy.servers[0].Store(c.launchServer())
	runFlows("after")
	if !waitForEvent(session.Interrupted) || !waitForEvent(session.Complete) {
		t.Error("the killed server's turn was not interrupted, or the queued turn did not run")
	}
	load.verifyWrites(t, c)
	c.mu.Lock()
	defer c.mu.Unlock()
	for text, n := range c.requestCounts {
		if n > 1 {
			t.Errorf("the model received %q %d times", text, n)
		}
	}
}

func (c *cluster) runTrialFlow(u servertest.User, round string) {
	notes := servertest.File{Name: "notes.txt", Content: "The warranty lasts three years."}
	id := u.CreateReadyDraft(object{"use_vector": true}, notes)
	expectCitation := func(step, filename string) {
		for i := range 3 {
			if actual := u.Ask(id, fmt.Sprint("warranty ", step, round, i)).Sources; len(actual) != 1 || actual[0].Filename != filename {
				c.t.Errorf("%s %s: sources are %+v, expected %s", step, round, actual, filename)
			}
		}
	}
	expectCitation("tried", "notes.txt")
	var saves sync.WaitGroup
	statuses := make([]int, 3)
	for i := range statuses {
		saves.Go(func() { statuses[i] = u.Do("PUT /api/v1/agents/user/"+id, "").Status })
	}
	saves.Wait()
	if slices.Sort(statuses); !slices.Equal(statuses, []int{200, 409, 409}) {
		c.t.Errorf("three concurrent saves returned %v, expected one 200 and two 409s", statuses)
	}
	u.Upload("PATCH /api/v1/user_agents/"+id, object{"documents_remove": []string{"notes.txt"}},
		servertest.File{Name: "new.txt", Content: "The warranty lasts a week."}).Expect(200)
	expectCitation("edited", "new.txt")

	// Deleting a draft interrupts the turn that another server is running.
	discardedID := u.CreateReadyDraft(nil)
	var chat sync.WaitGroup
	chat.Go(func() {
		u.Do("POST /api/v1/agents/chat/"+discardedID, `{"query":"slow discarded `+round+`"}`).Expect(200, `"interrupted"`)
	})
	c.waitForModelRequest("slow discarded " + round)
	u.Do("DELETE /api/v1/agents/user/"+discardedID, "").Expect(204)
	chat.Wait()
	u.Do("GET /api/v1/agents/user/"+discardedID+"/status", "").Expect(404)
}

func (c *cluster) runSessionFlow(u servertest.User, round string) {
	var key struct{ ID, Key string }
	u.Do("POST "+teamPrefix+"/keys", `{"name":"k","scopes":["sessions"],"personal":true}`).Expect(201).Decode(&key)
	chatSession := sessionsPath + "/" + postMessage(u.Client, sessionsPath, object{"prompt": "slow stopped " + round}, 201).SessionID
	waitForEvent := subscribeToSession(c.t, u.WithToken(key.Key), chatSession)
	if !waitForEvent(session.Delta) {
		c.t.Fatal("no text was streamed")
	}
	u.Do("POST "+chatSession+"/interrupt", "").Expect(200, `"interrupted":true`)
	if !waitForEvent(session.Interrupted) {
		c.t.Fatal("the interrupt was not streamed")
	}

	call := `call write_file {"path":"` + round + `.md","content":"approved"}`
	if end := postMessage(u.Client, chatSession+"/messages/wait", object{"prompt": call}, 200); end.Terminal.Event.Type != session.Ask {
		c.t.Errorf("got %+v", end)
	}
	postMessage(u.Client, chatSession+"/answer/wait", object{"approve": true}, 200)
	u.Do("POST "+chatSession+"/answer", `{"approve":true}`).Expect(409)
	u.Do("GET "+teamPrefix+"/files/"+round+".md", "").Expect(200, "approved")
	for range 3 {
		u.Do("POST "+chatSession+"/messages/wait", `{"prompt":"once `+round+`","clientRequestId":"same"}`).Expect(200, "You said: once")
	}

	u.Do("DELETE "+teamPrefix+"/keys/"+key.ID, "").Expect(200)
	var chat sync.WaitGroup
	chat.Go(func() {
		u.Do("POST "+chatSession+"/messages/wait", `{"prompt":"slow deleted `+round+`"}`).Expect(200, `"interrupted"`)
	})
	c.waitForModelRequest("slow deleted " + round)
	if waitForEvent(session.Interrupted) {
		c.t.Error("a revoked key's stream stayed open")
	}
	u.Do("DELETE "+chatSession, "").Expect(200)
	chat.Wait()
	for range 3 {
		u.WithToken(key.Key).Do("GET "+sessionsPath, "").Expect(401)
		u.Do("GET "+chatSession, "").Expect(404)
	}
}

func (c *cluster) runSharingFlow(owner, recipient servertest.User, round string) {
	owner.Do("PUT "+teamPrefix+"/files/"+round+"/AGENTS.md", "FIRST-PROMPT")
	owner.Do("POST "+teamPrefix+"/agents", servertest.JSON(object{"path": round, "slug": round})).Expect(201)
	var offer struct{ Share struct{ ID string } }
	owner.Do("POST "+teamPrefix+"/shares", servertest.JSON(object{"path": round, "toEmail": "colleague@example.com"})).Expect(201).Decode(&offer)
	var me struct{ Workspaces []struct{ ID, Slug string } }
	recipient.Do("GET /v1/whoami", "").Expect(200).Decode(&me)
	home := "/v1/ws/" + me.Workspaces[0].Slug
	recipient.Do("POST /v1/share-requests/"+offer.Share.ID+"/accept",
		servertest.JSON(object{"toWorkspaceId": me.Workspaces[0].ID, "mountPath": round})).Expect(200)
	expectPrompt := func(prompt string) {
		for i := range 3 {
			recipient.Do("POST "+home+"/agent/sessions/wait", servertest.JSON(object{"cwd": round, "prompt": fmt.Sprint("prompt ", round, prompt, i)})).
				Expect(200, prompt)
		}
	}
	expectPrompt("FIRST-PROMPT")
	owner.Do("PUT "+teamPrefix+"/files/"+round+"/AGENTS.md", "SECOND-PROMPT").Expect(200)
	recipient.WaitForText("GET "+home+"/files/"+round+"/AGENTS.md", "SECOND-PROMPT")
	expectPrompt("SECOND-PROMPT")
	owner.Do("DELETE "+teamPrefix+"/shares/"+offer.Share.ID, "").Expect(200)
	recipient.Do("GET "+home+"/replicas", "").Expect(200, "orphaned")
}

// loadGenerator writes files and starts sessions until it is stopped, and records the acknowledged ones. It retries a
// failed message with the same request id.
type loadGenerator struct {
	client  apitest.Client
	stopped atomic.Bool
	writers sync.WaitGroup
	rounds  atomic.Int64

	files    sync.Map // of names
	sessions sync.Map // from message to id
}

func startLoad(client apitest.Client) *loadGenerator {
	l := &loadGenerator{client: client}
	for writer := range 4 {
		l.writers.Go(func() {
			for n := 0; !l.stopped.Load(); n++ {
				l.runRound(fmt.Sprint("load-", writer, "-", n))
				l.rounds.Add(1)
			}
		})
	}
	return l
}

func (l *loadGenerator) runRound(name string) {
	if _, ok := l.tryRequest("PUT "+teamPrefix+"/files/load/"+name, name); ok {
		l.files.Store(name, nil)
	}
	for range 3 {
		if end, ok := l.tryRequest("POST "+sessionsPath, servertest.JSON(object{"prompt": name, "clientRequestId": name})); ok {
			l.sessions.Store(name, end.SessionID)
			return
		}
	}
}

func (l *loadGenerator) tryRequest(request, body string) (end turnResponse, acknowledged bool) {
	resp, err := l.client.Open(request, strings.NewReader(body))
	if err != nil {
		return end, false
	}
	defer resp.Body.Close()
	err = json.UnmarshalRead(resp.Body, &end, jsonopt.Lenient)
	return end, err == nil && resp.StatusCode < http.StatusMultipleChoices
}

func (l *loadGenerator) waitForProgress(t *testing.T) {
	targetCount := l.rounds.Load() + 20
	polltest.WaitUntil(t, "the load generator completes more rounds", func() (int64, bool) {
		roundCount := l.rounds.Load()
		return roundCount, roundCount >= targetCount
	})
}

func (l *loadGenerator) stopWriters() {
	l.stopped.Store(true)
	l.writers.Wait()
}

func (l *loadGenerator) verifyWrites(t *testing.T, c *cluster) {
	var fileCount, messageCount int
	for name := range l.files.Range {
		fileCount++
		l.client.Do(fmt.Sprint("GET ", teamPrefix, "/files/load/", name), "").Expect(200, name.(string))
	}
	for message, id := range l.sessions.Range {
		messageCount++
		session := fmt.Sprint("GET ", sessionsPath, "/", id)
		polltest.WaitUntil(t, "the turn ends", func() (string, bool) {
			body := l.client.Do(session, "").Body
			return body, !strings.Contains(body, `"running"`)
		})
		history := l.client.Do(session+"/history", "").Expect(200, `"text":"`+message.(string)+`"`)
		if c.countModelRequests(message.(string)) == 0 {
			history.Expect(200, `"interrupted"`)
		}
	}
	if t.Logf("of %d rounds, %d files and %d messages were acknowledged", l.rounds.Load(), fileCount, messageCount); fileCount == 0 || messageCount == 0 {
		t.Fail()
	}
}

func TestServerCutOffFromDatabase(t *testing.T) {
	c := newCluster(t)
	proxy := newDatabaseProxy(t, c.store.URL)
	isolated, other := c.launchServer("ROOST_DATABASE_URL="+proxy.url, "ROOST_DRAIN_NOTICE=1ms"), c.launchServer()
	admin, _ := setUpWorkspace(t, isolated.Anonymous)
	otherClient := other.Anonymous.WithToken(admin.Token)

	proxy.setState(proxyRefusing)
	waitForReadiness(t, isolated, 503)
	admin.Do("GET /v1/whoami", "").Expect(503, "database").ExpectHeader("Retry-After", "1")
	admin.Do("GET /api/v1/user_agents", "").Expect(503, "database")
	admin.Do("GET /healthz", "").Expect(200)
	proxy.setState(proxyForwarding)
	waitForReadiness(t, isolated, 200)

	// During a network partition the server stops its own turn, and the other server records the interruption.
	chatSession := sessionsPath + "/" + postMessage(admin.Client, sessionsPath+"/wait", object{"prompt": "hello"}, 200).SessionID
	waitForEvent := subscribeToSession(t, otherClient, chatSession)
	var chat sync.WaitGroup
	chat.Go(func() { admin.Do("POST "+chatSession+"/messages/wait", `{"prompt":"slow and cut off"}`).Expect(503) })
	c.waitForModelRequest("slow and cut off")
	proxy.setState(proxyDropping)
	if !waitForEvent(session.Interrupted) {
		t.Fatal("the turn was not ended")
	}
	chat.Wait()
	admin.Do("GET /v1/whoami", "").Expect(503)
	history := otherClient.Do("GET "+chatSession+"/history", "").Expect(200).Body

	proxy.setState(proxyRefusing) // avoids waiting for connection attempts to time out
	proxy.setState(proxyForwarding)
	waitForReadiness(t, isolated, 200)
	admin.Do("POST "+sessionsPath+"/wait", `{"prompt":"back"}`).Expect(200, "You said: back")
	requireNoError(t, isolated.Signal(syscall.SIGINT))
	if after := otherClient.Do("GET "+chatSession+"/history", "").Body; after != history || c.countModelRequests("slow and cut off") != 1 {
		t.Errorf("the session was %s, and is now %s", history, after)
	}
}

func TestDrainingServerFailsReadinessAndKeepsServing(t *testing.T) {
	c := newCluster(t)
	p := c.launchServer("ROOST_DRAIN_NOTICE=1h")
	admin, _ := setUpWorkspace(t, p.Anonymous)
	p.Anonymous.Do("GET /readyz", "").Expect(200)
	requireNoError(t, syscall.Kill(p.Pid, syscall.SIGTERM))
	waitForReadiness(t, p, 503)
	admin.Do("POST "+sessionsPath+"/wait", `{"prompt":"still here"}`).Expect(200, "You said: still here")
}

func TestFailedLoginsAreCountedAcrossServers(t *testing.T) {
	c := newCluster(t)
	a, b := c.launchServer(), c.launchServer()
	// Notifications sent before a server listens are lost, so retry with a new account until all of them arrive.
	round := 0
	polltest.WaitUntilEqual(t, "the login status on the second server", 429, func() int {
		round++
		credentials := fmt.Sprintf(`{"username":"nobody%d@example.com","password":"a wrong guess"}`, round)
		for range 10 {
			a.Anonymous.Do("POST /api/v1/login", credentials).Expect(401)
		}
		b.Anonymous.Do("POST /api/v1/login", credentials)
		return b.Anonymous.Do("POST /api/v1/login", credentials).Status
	})
}

func TestRemovalOnAnotherServerEndsTurnsAndStreams(t *testing.T) {
	c := newCluster(t)
	first, second := c.launchServer(), c.launchServer()
	admin, member := setUpWorkspace(t, first.Anonymous)
	onSecond := second.Anonymous.WithToken(member.Token)
	chatSession := sessionsPath + "/" + postMessage(onSecond, sessionsPath, object{"prompt": "slow removed"}, 201).SessionID
	c.waitForModelRequest("slow removed")
	postMessage(onSecond, chatSession+"/messages", object{"prompt": "queued"}, 200)
	waitForEvent := subscribeToSession(t, onSecond, chatSession)

	admin.Do(fmt.Sprint("DELETE ", teamPrefix, "/members/", member.ID), "").Expect(200)
	if waitForEvent(session.Interrupted) {
		t.Error("the stream delivered an event after the removal")
	}
	database := dbtest.OpenAt(t, c.store)
	polltest.WaitUntilEqual(t, "the open turn count", 0, func() int {
		var openCount int
		requireNoError(t, database.QueryRow(t.Context(), `SELECT COUNT(*) FROM turns WHERE state = 'open'`).Scan(&openCount))
		return openCount
	})
	if c.countModelRequests("queued") > 0 {
		t.Error("the queued turn ran after the removal")
	}
}

// A commit whose response is lost leaves an open turn that a live server owns but is not running.
func TestOrphanedOpenTurnIsInterrupted(t *testing.T) {
	c := newCluster(t)
	admin, _ := setUpWorkspace(t, c.launchServer().Anonymous)
	session := sessionsPath + "/" + postMessage(admin.Client, sessionsPath+"/wait", object{"prompt": "hello"}, 200).SessionID
	_, err := dbtest.OpenAt(t, c.store).Exec(t.Context(), `UPDATE turns SET state = 'open', holder = (SELECT id FROM servers)`)
	requireNoError(t, err)
	admin.Do("POST "+session+"/messages/wait", `{"prompt":"next"}`).Expect(200, "You said: next")
	admin.Do("GET "+session+"/history", "").Expect(200, `"interrupted"`)
}

func TestInvalidStorageSettingsFailStartup(t *testing.T) {
	c := newCluster(t)
	c.launchServer().Kill()
	closed := newDatabaseProxy(t, c.store.URL)
	closed.setState(proxyRefusing)
	database, bucket := c.env[0], c.env[1]
	for _, setting := range []string{
		"ROOST_DATABASE_URL=mysql://roost:hunter2@",
		"ROOST_DATABASE_URL=" + closed.url,
		database + "&password=hunter2",
		database + "&dbname=missing",
		"ROOST_BLOB_URL=bucket",
		strings.Replace(bucket, "s3://", "s3://missing-", 1),
		"ROOST_SECRET_KEY=" + base64.StdEncoding.EncodeToString(make([]byte, 32)),
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		cmd := exec.CommandContext(ctx, getBinaryPath(), "serve", "--data", c.store.Dir, "--listen", "127.0.0.1:0")
		cmd.Env = append(slices.Clone(c.env), setting)
		out, err := cmd.CombinedOutput()
		cancel()
		if name, _, _ := strings.Cut(setting, "="); err == nil || !strings.Contains(string(out), name) || strings.Contains(string(out), "hunter2") {
			t.Errorf("%s: got %v: %s", setting, err, out)
		}
	}
}
