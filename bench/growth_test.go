package bench

import (
	"flag"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/sync/errgroup"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
	"roost/internal/tool/mcp/mcptest"
)

var scaleFactor = flag.Int("times", 10, "scale factor of the large server in BenchmarkGrowth")

// BenchmarkGrowth times every route and command on a baseline server and on one with ten times the data, interleaved, and
// prints a table of each.
func BenchmarkGrowth(b *testing.B) {
	servers := [2]seededServer{newSeededServer(b, 1), newSeededServer(b, *scaleFactor)}
	b.Run("routes", func(b *testing.B) { timeRoutes(b, servers) })
	b.Run("commands", func(b *testing.B) { timeCommands(b, servers) })
}

// setupScript creates the records that exist once at any scale. The agent "desk" grows; "kit" and "guide" do not.
const setupScript = `
	POST /v1/workspaces {"slug":"team"}
	POST /v1/users {"email":"ada@example.com","password":"$password"}
	POST /api/v1/login {"username":"ada@example.com","password":"$password"} -> ada=token
	$ada POST /v1/workspaces {"slug":"adas"} -> adas=id
	PUT ~/files/desk/AGENTS.md Answer from the documents.
	PUT ~/files/desk/icon.svg <svg/>
	POST ~/agents {"path":"desk","slug":"desk","icon":"icon.svg"}
	POST ~/listings {"agentSlug":"desk"} -> desk=_id
	POST ~/agent/sessions/wait {"cwd":"desk","prompt":"Hello."} -> long=sessionId
	PUT ~/files/kit/AGENTS.md Be brief.
	PUT ~/files/kit/agent.json {"mcpServers":{"notes":{"url":"$notes"}}}
	POST ~/agents {"path":"kit","slug":"kit"}
	POST ~/listings {"agentSlug":"kit"} -> kit=_id
	GET ~/zip?path=kit -> zip
	PUT ~/files/guide/ONBOARDING.md Ask for a name.
	PUT ~/files/guide/agent.json {"onboarding":{"kind":"chat"}}
	POST ~/agents {"path":"guide","slug":"guide"}`

// seedScripts create the data of a baseline server. Usage and audit rows are a side effect.
var seedScripts = []struct {
	count        int
	script       string
	isSequential bool
}{
	{count: 100, script: `
		POST /v1/users {"email":"user$i@example.com"}
		POST ~/members {"email":"user$i@example.com","role":"editor"}`},
	{count: 100, script: `
		PUT ~/files/agents/a$i/AGENTS.md You are agent $i.
		POST ~/agents {"path":"agents/a$i","slug":"a$i"}
		POST ~/agent/sessions/wait {"cwd":"agents/a$i","prompt":"Hello, agent $i."}`},
	{count: 20, script: `
		POST /v1/workspaces {"slug":"space$i"}
		POST ~/keys {"name":"key $i","scopes":["sessions"]}
		POST ~/invitations {"role":"viewer"}
		POST ~/listings {"agentSlug":"a$i","summary":"Answers questions on subject $i."}
		POST ~/shares {"path":"agents/a$i","toEmail":"ada@example.com"}
		POST ~/agents {"path":"agents/a$i","slug":"a$i","apps":[{"path":"agents/a$i","slug":"app$i","command":"true","apiScopes":[]}]}
		POST /api/v1/agents/user/ $config{"name":"draft $i","use_vector":true}$files
		PUT /api/v1/user_agents {"name":"saved $i"}
		PUT ~/files/desk/knowledge/$i.txt $document`},
	{count: 10, script: `
		POST ~/marketplace/subscriptions {"listingId":"$kit","name":"kit $i"}
		POST ~/agents/a1/train {"title":"Facts $i","files":[{"filename":"facts.txt","content":"Fact $i."}]} -> job=id
		GET ~/agents/a1/train/$job until "state":"done"
		POST ~/agents {"path":"former/$i","slug":"former$i"}
		DELETE ~/agents/former$i`},
	{count: 100, script: `
		PUT ~/files/desk/archive/$i.txt Entry $i.
		POST ~/agents/desk/memory {"content":"Permit $i is for the car park at gate $i."}
		POST ~/agent/sessions/wait {"cwd":"desk","prompt":"Who holds permit $i?"}`},
	{count: 20, isSequential: true, script: `
		POST ~/agent/sessions/$long/messages/wait {"prompt":"And what of permit $i?"}`},
	{count: 10, isSequential: true, script: `
		PUT ~/files/desk/AGENTS.md Answer from the documents, in $i words.
		GET ~/agents/desk/revisions`},
}

// A seededServer is a server populated by seedScripts.
type seededServer struct {
	scriptRunner
	size     int
	dir, url string
	provider string // the setting that names its model
}

func newSeededServer(b *testing.B, size int) seededServer {
	model, notes, identities := httptest.NewServer(llmtest.NewHandler(replyOrEdit)), mcptest.NewOAuth(b, mcptest.OAuthOptions{}), &oidctest.Server{}
	issuer := httptest.NewServer(identities)
	identities.SetIssuer(issuer.URL)
	b.Cleanup(model.Close)
	b.Cleanup(issuer.Close)
	s := seededServer{size: size, dir: b.TempDir(), provider: "OPENAI_BASE_URL=" + model.URL}
	p := launchServer(b, s.dir, s.provider, "ROOST_LOG_LEVEL=warn", "ROOST_MAX_PENDING_SHARES=100000", "ROOST_MAX_AGENTS=100000",
		"ROOST_ALLOW_HOSTS="+strings.Join(notes.Hosts, ","), "ROOST_OIDC_ISSUER="+issuer.URL, "ROOST_OIDC_CLIENT_ID=roost")
	admin := servertest.SignIn(b, p.Anonymous, servertest.AdminEmail)
	s.url, s.scriptRunner = p.URL, scriptRunner{
		client:  admin.WithoutRedirects(),
		vars:    map[string]string{"password": servertest.Password, "model": model.URL, "notes": notes.URL},
		consent: func(address string) string { return notes.Authorize(address, "admin").RequestURI() },
	}
	start := time.Now()
	for _, step := range parseScript(setupScript) {
		s.runStep(b, step)
	}
	for _, part := range seedScripts {
		var clients errgroup.Group
		if clients.SetLimit(16); part.isSequential {
			clients.SetLimit(1)
		}
		steps := parseScript(part.script)
		for i := 0; i < part.count*size && !b.Failed(); i++ {
			clients.Go(func() error {
				p := s.withIndex(i)
				for _, step := range steps {
					p.runStep(b, step)
				}
				return nil
			})
		}
		requireNoError(b, clients.Wait())
	}
	if b.Failed() {
		b.FailNow()
	}
	fmt.Printf("Populated size %d in %.1f s\n", size, time.Since(start).Seconds())
	return s
}

// replyOrEdit is a model script with no delay. For "Edit." it makes a tool call that needs approval.
func replyOrEdit(r llmtest.Request) llmtest.Reply {
	if strings.HasSuffix(r.LastMessage().Text, "Edit.") {
		return llmtest.Reply{Calls: []llm.ToolCall{{Name: "write_file", Arguments: `{"path":"AGENTS.md","content":"Be kind."}`}}}
	}
	return llmtest.Reply{Text: strings.Repeat("word ", 20)}
}

// A resultRow holds the timings of one operation at both scales.
type resultRow struct {
	name, note string
	times      [2]samples
}

func printRows(rows []resultRow) {
	fmt.Printf("%8s %8s %6s  median ms at the usual size and at %d times that\n", "usual", "large", "ratio", *scaleFactor)
	for _, r := range rows {
		baseline, large := r.times[0].getMedianMS(), r.times[1].getMedianMS()
		if r.note != "" {
			r.name += "  (" + r.note + ")"
		}
		fmt.Printf("%8.1f %8.1f %6.1f  %s\n", baseline, large, large/baseline, r.name)
	}
}
