package bench

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

// routeScript calls every operation, and deletes most of what it creates. $i is the round.
const routeScript = `
	GET /healthz
	GET /agent.schema.json
	GET /v1/setup
	GET /v1/me
	PATCH /v1/me {"name":"Admin $i"}
	GET /v1/whoami // every workspace
	POST /v1/sso/start {}
	GET /v1/sso/callback -> problem=problem
	GET /v1/sso/problems/$problem

	GET /v1/users
	POST /v1/users {"email":"new$i@example.com"} -> user=id
	POST /v1/users/$user/password {"password":"$password"}
	POST /api/v1/login {"username":"new$i@example.com","password":"$password"} -> new=token
	$new POST /v1/me/password {"currentPassword":"$password","newPassword":"$password, too"}
	GET ~/members
	POST ~/members {"email":"new$i@example.com","role":"viewer"}
	PATCH ~/members/$user {"role":"editor"}
	DELETE ~/members/$user
	GET ~/invitations
	POST ~/invitations {"role":"viewer"} -> invite=invite
	$new POST /v1/invitations/preview {"token":"$invite"}
	$new POST /v1/invitations/accept {"token":"$invite"}
	$new DELETE ~/members/me
	POST ~/invitations {"role":"viewer","email":"guest$i@example.com"} -> invite=invite
	POST /v1/invitations/sign-up {"token":"$invite","password":"$password"} -> guest=token
	$guest POST /api/v1/logout
	POST ~/invitations {"role":"viewer"} -> id=id
	DELETE ~/invitations/$id
	GET ~/keys
	POST ~/keys {"name":"tour","scopes":["sessions"]} -> id=id
	DELETE ~/keys/$id
	GET ~
	PATCH ~ {"name":"Team $i"}
	$new POST /v1/workspaces {"slug":"new-space$i"}
	$new GET /v1/ws/new-space$i/onboarding
	$new POST /v1/ws/new-space$i/onboarding/recommendations {"purpose":"We sell bicycles and answer customers"}
	$new POST /v1/ws/new-space$i/onboarding {"duetName":"Robin","selectedNames":["Support Desk"]}
	POST /v1/users/$user/deactivate
	GET /v1/users/$user/handover
	POST /v1/users/$user/handover {"to":"user1@example.com"}
	POST /v1/users/$user/reactivate
	DELETE /v1/users/$user/sign-on

	GET /v1/providers
	GET /v1/providers/openai/models
	GET /v1/admin/providers
	POST /v1/admin/providers/test {"name":"own","kind":"compatible","baseUrl":"$model","defaultModel":"scripted"}
	POST /v1/admin/providers {"name":"own","kind":"compatible","baseUrl":"$model"}
	PUT /v1/admin/providers/own {"kind":"compatible","baseUrl":"$model","defaultModel":"scripted"}
	DELETE /v1/admin/providers/own
	POST /v1/admin/providers/openai/default
	PUT /v1/admin/prices {"model":"openai/scripted","input":1,"cached":1,"output":1}
	PUT /v1/admin/caps {"kind":"workspace","name":"team","tokens":1000000000}
	GET /v1/admin/budgets
	DELETE /v1/admin/caps?kind=workspace&name=team
	DELETE /v1/admin/prices?model=openai/scripted
	GET /v1/admin/usage // every row of the month
	GET /v1/admin/usage/export // every row of the month
	GET /v1/usage // every row of the month
	GET /v1/usage/export // every row of the month
	GET ~/usage // every row of the month
	GET ~/usage/export // every row of the month
	GET /v1/audit
	GET /v1/audit?actor=ada@example.com
	GET ~/audit
	GET ~/audit?actor=ada@example.com

	GET /api/v1/tools/catalog
	GET /api/v1/agents/user/ // every draft
	POST /api/v1/agents/user/ $config{"name":"tour","use_vector":true}$files -> bot=chatbot_id
	GET /api/v1/agents/user/$bot/status until "phase":"ready"
	GET /api/v1/agents/user/$bot
	GET /api/v1/agents/search/$bot?q=permit
	GET /api/v1/agents/documents/$bot/note.txt
	GET /api/v1/agents/document-pages/$bot/note.txt
	POST /api/v1/agents/chat/$bot {"query":"Which permit is needed?"}
	POST /api/v1/agents/chat/$bot/interrupt {}
	PATCH /api/v1/agents/user/$bot {"description":"Knows parking."}
	PUT /api/v1/agents/user/$bot
	GET /api/v1/user_agents // every saved agent
	GET /api/v1/user_agents/$bot
	PATCH /api/v1/user_agents/$bot {"system_prompt_template":"Be brief."}
	DELETE /api/v1/user_agents/$bot
	PUT /api/v1/user_agents {"name":"direct"}

	GET ~/files?path=agents // sorts every name
	PUT ~/files/new$i/AGENTS.md Be brief.
	PUT ~/files/new$i/knowledge/note.txt $document
	GET ~/files/new$i/AGENTS.md
	POST ~/agents {"path":"new$i","slug":"new","apps":[{"path":"new$i","slug":"new","command":"true","apiScopes":[]}]} -> anchor=anchorId
	GET ~/agents // every agent
	GET ~/resolved-agents
	GET ~/agents/new/resolved
	PATCH ~/agents/new {"name":"New"}
	PATCH ~/agents/root {"name":"Robin $i"}
	POST ~/agents/new/disabled {"disabled":false}
	GET ~/followers?path=new$i/AGENTS.md
	GET ~/manifest?path=desk // every file
	GET ~/zip?path=desk // every file
	POST ~/zip?path=unpacked $zip
	POST ~/file-actions {"action":"copy","from":"unpacked","to":"copied"}
	POST ~/file-actions {"action":"move","from":"copied","to":"unpacked/moved"}
	DELETE ~/files/unpacked
	GET ~/apps
	GET ~/apps/new
	GET ~/apps/new/launch
	POST ~/apps/new/restart
	GET ~/apps/new/logs
	DELETE ~/apps/new

	POST ~/agent/sessions $message{"cwd":"new$i","prompt":"Hello."}$files -> chat=sessionId
	POST ~/agent/sessions/$chat/messages/wait {"prompt":"Edit."}
	POST ~/agent/sessions/$chat/answer {"approve":false}
	POST ~/agent/sessions/$chat/messages/wait {"prompt":"Edit."}
	POST ~/agent/sessions/$chat/answer/wait {"approve":true}
	POST ~/agent/sessions/$chat/messages/wait {"prompt":"Edit."} -> asked=inputSeq
	POST ~/agent/sessions/$chat/turns/$asked/answer {"approve":false}
	POST ~/agent/sessions/$chat/messages/wait {"prompt":"Edit."} -> asked=inputSeq
	POST ~/agent/sessions/$chat/turns/$asked/answer/wait {"approve":false}
	POST ~/agent/sessions/$chat/messages {"prompt":"Thanks."}
	POST ~/agent/sessions/$chat/interrupt
	PATCH ~/agent/sessions/$chat {"title":"Tour"}
	GET ~/agent/sessions/$chat/files/note.txt
	DELETE ~/agent/sessions/$chat
	POST ~/agent/sessions/wait {"cwd":"desk","prompt":"Who holds permit $i?"} // checks every document
	GET ~/agents/desk/document-pages/1.txt // checks every document
	POST ~/agent/sessions/$long/messages/wait {"prompt":"And then?"} // sends every message
	GET ~/agent/sessions
	GET ~/agent/sessions?agent=a1
	GET ~/agent/sessions?all=true
	GET ~/agent/sessions?q=bicycles // searches every message
	GET ~/agent/sessions/$long
	GET ~/agent/sessions/$long/history
	GET ~/agent/sessions/$long/events
	GET ~/agent/sessions/$long/sources/1.txt
	GET ~/agent/sessions/$long/source-pages/1.txt
	POST ~/agents/new/sessions/default/messages {"prompt":"Hello."}
	POST ~/agents/new/sessions/default/messages/wait {"prompt":"Hello again."}
	GET ~/agents/new/sessions/default
	GET ~/agents/desk/search?q=permit // checks every document
	GET /v1/models // every agent
	GET /v1/models/team/new
	POST /v1/chat/completions {"model":"team/new","messages":[{"role":"user","content":"Hello."}]}
	POST ~/mcp {"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_agents","arguments":{}}}
	POST ~/agents/guide/onboarded {"onboarded":false}
	POST ~/agents/guide/onboarding-session -> chat=sessionId
	POST ~/agent/sessions/$chat/messages/wait {"prompt":"I am Ada."}
	POST ~/agent/sessions/$chat/onboarded {"onboarded":true}

	POST ~/agents/desk/memory {"content":"Bicycles go to rack $i."} -> id=id
	GET ~/agents/desk/memory
	GET ~/agents/desk/memory?q=bicycles
	PATCH ~/agents/desk/memory/$id {"content":"Bicycles go to shed $i."}
	DELETE ~/agents/desk/memory/$id
	GET ~/agents/desk/memory/export // every session and memory
	DELETE ~/agents/new/memory
	POST ~/agents/a1/train {"title":"Hours","files":[{"filename":"hours.txt","content":"We close at $i."}]} -> job=id
	GET ~/agents/a1/train/$job until "state":"done"
	GET ~/agents/a1/train
	POST ~/agents/a1/train/$job/retrain
	DELETE ~/agents/a1/train/$job
	GET ~/agents/desk/revisions // checks every file
	GET ~/agents/desk/revisions/5/diff // compares every file
	GET ~/agents/desk/revisions/5/files/AGENTS.md
	GET ~/agents/new/revisions
	POST ~/agents/new/revisions/1/rollback
	DELETE ~/files/new$i/knowledge/note.txt
	POST ~/agents/new/revisions/purge {"path":"knowledge/note.txt"}

	PUT ~/agents/kit/mcp-servers/notes/key {"key":"secret"}
	DELETE ~/agents/kit/mcp-servers/notes/key
	POST ~/integrations/connect {"agent":"kit","integration":"notes"} -> authorize=authorizeUrl
	GET $callback
	GET /v1/connections -> id=id
	DELETE /v1/connections/$id
	GET /connect/spent -> problem=problem
	GET /v1/connections/problems/$problem

	GET ~/share-preview?path=new$i
	POST ~/shares {"path":"new$i","toEmail":"ada@example.com"} -> share=id
	GET ~/shares
	$ada GET /v1/share-requests
	$ada GET /v1/share-requests/$share/preview
	$ada POST /v1/share-requests/$share/decline
	POST ~/shares {"path":"new$i","toEmail":"ada@example.com"} -> share=id
	$ada POST /v1/share-requests/$share/accept {"toWorkspaceId":"$adas","mountPath":"shared$i"} -> replica=id
	$ada POST /v1/ws/adas/shares/$share/acknowledge
	$ada POST /v1/ws/adas/replicas/$replica/detach
	DELETE ~/shares/$share
	POST ~/listings {"agentSlug":"new"} -> listing=_id
	GET ~/listings
	GET /v1/marketplace // ranks every listing
	GET /v1/marketplace?q=subject // ranks every listing
	GET /v1/marketplace/$desk // checks every file
	GET /v1/marketplace/$desk/icon
	GET /v1/marketplace/$desk/files/AGENTS.md
	POST /v1/marketplace/$listing/quarantined {"quarantined":false}
	POST /v1/marketplace/$listing/try -> bot=chatbot_id
	DELETE /api/v1/agents/user/$bot
	POST ~/marketplace/subscriptions {"listingId":"$listing","path":"followed$i"} -> replica=id
	GET ~/marketplace/subscriptions // every subscription
	POST ~/marketplace/subscriptions/$replica/acknowledge
	GET ~/replicas
	GET ~/replicas/$replica/update
	GET ~/replicas/$replica/missing-keys
	POST ~/replicas/$replica/acknowledge
	DELETE ~/replicas/$replica
	POST ~/marketplace/subscriptions/clone {"listingId":"official-support-desk","path":"cloned$i"} -> replica=id
	DELETE ~/marketplace/subscriptions/$replica
	DELETE ~/listings/$listing
	DELETE ~/agents/new
	GET ~/anchors
	DELETE ~/anchors/$anchor`

// untimedOperations maps each operation that routeScript omits to the reason.
var untimedOperations = map[string]string{
	"POST /v1/setup":                 "It works once, on a server with no user.",
	"POST /v1/recovery":              "It works once after a start, with the link that the console prints.",
	"POST /v1/ws/{ws}/app/onboarded": "Only a running app has its credential.",
}

func timeRoutes(b *testing.B, servers [2]seededServer) {
	const rounds = 11
	steps := parseScript(routeScript)
	rows, operations := make([]resultRow, len(steps)), newOperationCoverage(servers[0])
	for round := 0; b.Loop(); {
		for range rounds {
			round++
			runners := [2]scriptRunner{servers[0].withIndex(round), servers[1].withIndex(round)}
			for i, step := range steps {
				rows[i].name, rows[i].note = step.request, step.note
				for offset := range runners {
					size := (offset + round) % 2 // alternate, so that neither always overlaps the other's background work
					request, elapsed := runners[size].runStep(b, step)
					rows[i].times[size] = append(rows[i].times[size], elapsed)
					operations.markVisited(request)
				}
			}
			if b.Failed() {
				b.FailNow()
			}
		}
	}
	printRows(rows)
	if missed := slices.Sorted(maps.Keys(operations.unvisited)); !slices.Equal(missed, slices.Sorted(maps.Keys(untimedOperations))) {
		b.Errorf("routeScript omits %q, expected exactly untimedOperations", missed)
	}
}

// operationCoverage tracks which operations of a server's OpenAPI document have been called.
type operationCoverage struct {
	mux       *http.ServeMux
	unvisited map[string]bool
}

func newOperationCoverage(s seededServer) operationCoverage {
	var document struct{ Paths map[string]object }
	s.client.Do("GET /openapi.json", "").Expect(200).Decode(&document)
	o := operationCoverage{http.NewServeMux(), map[string]bool{}}
	withSlashes := strings.NewReplacer("{path}", "{path...}", "{model}", "{model...}")
	for path, methods := range document.Paths {
		for method := range methods {
			name := strings.ToUpper(method) + " " + path
			o.unvisited[name] = true
			o.mux.HandleFunc(withSlashes.Replace(name), func(http.ResponseWriter, *http.Request) { delete(o.unvisited, name) })
		}
	}
	return o
}

func (o operationCoverage) markVisited(request string) {
	method, target, _ := strings.Cut(request, " ")
	o.mux.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(method, target, nil))
}
