//go:build services

package crashtest

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/polltest"
	"roost/internal/server/servertest"
	"roost/internal/tool/mcp/mcptest"
)

var (
	seed           = flag.Uint64("seed", 1, "random seed for the clients' writes and the timing of faults")
	killCount      = flag.Int("kills", 8, "how many times to kill the server")
	fillCount      = flag.Int("fills", 1, "how many times to fill the disk")
	waitForTimeout = flag.Bool("wait", false, "wait for the five-minute timeout of a hung MCP call, instead of interrupting it")
)

type object = servertest.Object

// TestMain builds the program, unless ROOST_BIN names one.
func TestMain(m *testing.M) {
	if os.Getenv("ROOST_BIN") == "" {
		dir, err := os.MkdirTemp("", "crashtest")
		if err != nil {
			panic(err)
		}
		defer os.RemoveAll(dir)
		if out, err := exec.Command("go", "build", "-o", dir, "roost/cmd/roost").CombinedOutput(); err != nil {
			panic(fmt.Sprintf("go build: %v\n%s", err, out))
		}
		os.Setenv("ROOST_BIN", filepath.Join(dir, "roost"))
	}
	m.Run()
}

const recipientEmail = "friend@example.com"

// fixture is a server, the model and MCP server that it calls, and the clients that generate load.
type fixture struct {
	*testing.T
	dir, mcpURL string
	env         []string
	process     *servertest.Process
	user        servertest.User // all of this user's requests must succeed
	recipient   servertest.User // receives the shares
	clients     []*client

	mu         sync.Mutex
	callCounts map[string]int // MCP tool calls by word
}

func newFixture(t *testing.T, dir string) *fixture {
	r := &fixture{T: t, dir: dir, callCounts: map[string]int{}}
	model := httptest.NewServer(llmtest.NewHandler(generateReply))
	t.Cleanup(model.Close)
	mcp := mcptest.New(t, mcptest.Options{Stateless: true, Setup: func(s *sdk.Server) {
		sdk.AddTool(s, &sdk.Tool{Name: "note", Annotations: &sdk.ToolAnnotations{DestructiveHint: new(false)}}, r.handleNoteCall)
	}})
	r.mcpURL, r.env = mcp.URL, buildEnv(model.URL, mcp.Host)
	r.startServer()
	r.user = servertest.SignIn(t, r.process.Anonymous, servertest.AdminEmail)
	r.user.Do("POST /v1/users", servertest.JSON(object{"email": recipientEmail, "password": servertest.Password})).Expect(201)
	r.recipient = servertest.SignIn(t, r.process.Anonymous, recipientEmail)
	for i, work := range workloads {
		c := &client{fixture: r, workload: work, random: rand.New(rand.NewPCG(*seed, uint64(i))), modified: map[*resource]bool{}}
		for n := range work.resourceCount {
			c.resources = append(c.resources, work.newResource(c, fmt.Sprint(work.name, "-", n)))
		}
		r.clients = append(r.clients, c)
	}
	return r
}

func buildEnv(modelURL, mcpHost string) []string {
	return servertest.AppendUnlimitedRates("OPENAI_BASE_URL="+modelURL, "ROOST_MODEL=openai/"+llmtest.Model, "ROOST_ALLOW_HOSTS="+mcpHost)
}

// generateReply calls the tool for a message that ends in "note WORD", and otherwise echoes its input. It sleeps briefly,
// so that faults occur during turns and training jobs.
func generateReply(req llmtest.Request) llmtest.Reply {
	time.Sleep(5 * time.Millisecond)
	last := req.LastMessage()
	if last.Role == llm.RoleTool {
		return llmtest.Reply{Text: last.Results[0].Output}
	}
	if word, ok := strings.CutPrefix(last.Text[strings.LastIndex(last.Text, "\n")+1:], "note "); ok {
		return llmtest.Reply{Calls: []llm.ToolCall{{Name: "crm__note", Arguments: servertest.JSON(object{"word": word})}}}
	}
	return llmtest.Reply{Text: last.Text}
}

type noteArguments struct {
	Word string `json:"word"`
}

func (r *fixture) handleNoteCall(_ context.Context, _ *sdk.CallToolRequest, args noteArguments) (*sdk.CallToolResult, any, error) {
	r.mu.Lock()
	if r.callCounts[args.Word]++; r.callCounts[args.Word] > 1 {
		r.Errorf("the tool call for %s ran twice", args.Word)
	}
	r.mu.Unlock()
	time.Sleep(5 * time.Millisecond) // the side effect has occurred, but the server has no result yet
	return mcptest.NewTextResult("Noted " + args.Word), nil, nil
}

// startServer runs the binary on r.dir. Tokens stay valid across restarts.
func (r *fixture) startServer() {
	r.process = servertest.Launch(r, os.Getenv("ROOST_BIN"), r.dir, r.env...)
	r.user.Client, r.recipient.Client = r.process.Anonymous.WithToken(r.user.Token), r.process.Anonymous.WithToken(r.recipient.Token)
}

// forEachClient runs action for all clients concurrently, and stops the test if it has failed.
func (r *fixture) forEachClient(action func(*client)) {
	var group sync.WaitGroup
	for _, c := range r.clients {
		group.Go(func() { action(c) })
	}
	if group.Wait(); r.Failed() {
		r.FailNow()
	}
}

// pendingWorkQuery lists the server's unfinished work. No route exposes most of it, such as a draft being deleted.
const pendingWorkQuery = `
	SELECT 'a draft is ' || phase FROM drafts WHERE phase NOT IN ('ready', 'error')
	UNION SELECT 'an edit is half made' FROM edits
	UNION SELECT 'a move is half made' FROM file_moves
	UNION SELECT 'a turn is open' FROM turns WHERE state = 'open'
	UNION SELECT 'a replica is installing' FROM replicas WHERE phase = 'installing'
	UNION SELECT 'a replica is half deleted' FROM replicas WHERE deleting
	UNION SELECT 'a training job is ' || state FROM trainings WHERE state IN ('queued', 'running')`

// waitUntilIdle waits until no work is pending, after which an unacknowledged write is either applied or discarded.
func (r *fixture) waitUntilIdle() {
	r.waitForState("the pending work", func() string { return r.queryColumn(pendingWorkQuery) }, "")
}

// waitForState polls read until it returns one of states, and returns that state. A timeout fails the test.
func (r *fixture) waitForState(description string, read func() string, states ...string) string {
	return polltest.WaitUntil(r, fmt.Sprintf("%s is one of %q", description, states), func() (string, bool) {
		state := read()
		isMatch := slices.Contains(states, state)
		if !isMatch && r.Failed() {
			r.Fatalf("%s is %q, expected one of %q", description, state, states)
		}
		return state, isMatch
	})
}

// queryColumn runs a read-only, one-column query on the server's database, and joins the rows.
func (r *fixture) queryColumn(query string) string {
	database, err := sql.Open("sqlite", "file:"+filepath.Join(r.dir, "roost.db")+"?mode=ro&_pragma=busy_timeout(30000)")
	if err != nil {
		r.Fatal(err)
	}
	defer database.Close()
	var joined string
	err = database.QueryRow(`WITH found(line) AS (` + query + `) SELECT COALESCE(group_concat(line, ', '), '') FROM found`).Scan(&joined)
	if err != nil {
		r.Fatal(err)
	}
	return joined
}

// verifyConsistency checks every resource and the database's integrity, and that no temporary files remain.
func (r *fixture) verifyConsistency() {
	r.forEachClient(func(c *client) {
		for _, s := range c.resources {
			c.checkResource(s)
		}
		r.Logf("%s: %d writes acknowledged, %d not", c.name, c.acknowledged, c.unacknowledged)
	})
	r.waitUntilIdle()
	r.waitForState("the database", func() string {
		return r.queryColumn(`SELECT * FROM pragma_integrity_check UNION ALL SELECT "table" FROM pragma_foreign_key_check`)
	}, "ok")
	r.waitForState("the number of draft directories", func() string {
		directories, _ := filepath.Glob(filepath.Join(r.dir, "drafts", "*")) // the pattern is valid
		return fmt.Sprint(len(directories))
	}, r.queryColumn(`SELECT COUNT(*) FROM drafts`))
	r.waitForState("the scratch directory", func() string {
		remaining, _ := filepath.Glob(filepath.Join(r.dir, "scratch", "*"))
		return strings.Join(remaining, " ")
	}, "")
}
