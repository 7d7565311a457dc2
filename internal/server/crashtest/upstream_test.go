//go:build services

package crashtest

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/jsonopt"
	"roost/internal/server/servertest"
	"roost/internal/tool/mcp/mcptest"
)

// An upstreamFault is a faulty response from a model or an MCP server.
type upstreamFault struct {
	serve         http.HandlerFunc
	expectedError string // the text that the user must receive
}

const (
	eventStreamType = "text/event-stream"
	jsonType        = "application/json"
	outOfMemory     = `{"error":{"message":"Out of memory"}}`
)

func respondWith(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request struct{ ID jsontext.Value }
		_ = json.UnmarshalRead(r.Body, &request, jsonopt.Lenient) // only an MCP request has one
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, strings.ReplaceAll(body, "$ID", string(request.ID)))
	}
}

func blockUntilCanceled(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func abortConnection(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// streamEventThen starts a stream with event, and then calls next.
func streamEventThen(event string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		respondWith(http.StatusOK, eventStreamType, "data: "+event+"\n\n")(w, r)
		_ = http.NewResponseController(w).Flush()
		next(w, r)
	}
}

func respondWithToolCall(name, arguments string) http.HandlerFunc {
	return llmtest.NewHandler(func(llmtest.Request) llmtest.Reply {
		return llmtest.Reply{Calls: []llm.ToolCall{{Name: name, Arguments: arguments}}}
	}).ServeHTTP
}

const firstChunk = `{"choices":[{"index":0,"delta":{"role":"assistant","content":"Well"}}]}`

var modelFaults = map[string]upstreamFault{
	"hangs":               {blockUntilCanceled, "ROOST_MODEL_TIMEOUT"},
	"hangs midway":        {streamEventThen(firstChunk, blockUntilCanceled), "ROOST_MODEL_TIMEOUT"},
	"hangs up midway":     {streamEventThen(firstChunk, abortConnection), "the reply broke off"},
	"fails":               {respondWith(500, jsonType, outOfMemory), "Out of memory"},
	"fails midway":        {respondWith(200, eventStreamType, "data: "+firstChunk+"\n\ndata: "+outOfMemory+"\n\n"), "Out of memory"},
	"sends a page":        {respondWith(200, "text/html", "<h1>Sign in to this network</h1>"), "it answered with a web page"},
	"sends bytes":         {respondWith(200, eventStreamType, "data: \x00\xff\xfe{{\n\n"), "its reply is malformed"},
	"sends other JSON":    {respondWith(200, eventStreamType, `data: {"choices":7}`+"\n\ndata: [DONE]\n\n"), "its reply is malformed"},
	"invents a tool":      {respondWithToolCall("no such tool!", "{}"), "ROOST_MAX_STEPS"},
	"garbles a call":      {respondWithToolCall("crm__echo", `{"message": [`), "ROOST_MAX_STEPS"},
	"never stops calling": {respondWithToolCall("crm__echo", `{"message": "again"}`), "ROOST_MAX_STEPS"},
}

// timeoutMessage is the error of an MCP call that receives no response.
const timeoutMessage = "Timed out after 5m"

var mcpFaults = map[string]upstreamFault{
	"hangs":            {blockUntilCanceled, timeoutMessage},
	"hangs midway":     {streamEventThen(`{"jsonrpc":"2.0","method":"notifications/progress","params":{}}`, blockUntilCanceled), timeoutMessage},
	"answers another":  {respondWith(200, jsonType, `{"jsonrpc":"2.0","id":99999,"result":{"content":[]}}`), timeoutMessage},
	"hangs up":         {abortConnection, "The server closed the connection"},
	"fails":            {respondWith(500, "text/plain", "Out of memory"), "HTTP 500"},
	"refuses":          {respondWith(200, jsonType, `{"jsonrpc":"2.0","id":$ID,"error":{"code":-1,"message":"Out of memory"}}`), "Out of memory"},
	"sends a page":     {respondWith(200, "text/html", "<h1>Sign in to this network</h1>"), "not valid MCP"},
	"sends bytes":      {respondWith(200, jsonType, "\x00\xff\xfe{{"), "not valid MCP"},
	"sends other JSON": {respondWith(200, jsonType, `{"jsonrpc":"2.0","id":$ID,"result":{"content":7}}`), "not valid MCP"},
}

// startFaultyServer serves a request that contains "PREFIX: NAME." with faults[NAME], unless it also contains "Behave.". It
// first passes that message to onFault.
func startFaultyServer(t *testing.T, prefix string, faults map[string]upstreamFault, fallback http.Handler, onFault func(string)) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the server may have canceled the request
		r.Body = io.NopCloser(bytes.NewReader(body))
		for name, fault := range faults {
			if bytes.Contains(body, []byte(prefix+": "+name+".")) && !bytes.Contains(body, []byte("Behave.")) {
				onFault(prefix + ": " + name + ".")
				fault.serve(w, r)
				return
			}
		}
		fallback.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server
}

// replyWithEchoCall passes the question to the MCP server, and answers with the result.
func replyWithEchoCall(req llmtest.Request) llmtest.Reply {
	if last := req.LastMessage(); last.Role == llm.RoleTool {
		return llmtest.Reply{Text: last.Results[0].Output}
	}
	return llmtest.Reply{Calls: []llm.ToolCall{{Name: "crm__echo", Arguments: servertest.JSON(object{"message": req.LastMessage().Text})}}}
}

// upstreamTimeoutSeconds is the server's timeout for a model or an MCP server. A slow machine may exceed it, so requests
// that should succeed are retried.
const upstreamTimeoutSeconds = 3

func TestUpstreamFaults(t *testing.T) {
	t.Parallel()
	var interrupts sync.Map // maps a message to the function that interrupts its turn
	interrupt := func(query string) {
		if interruptTurn, ok := interrupts.Load(query); ok {
			interruptTurn.(func())()
		}
	}
	model := startFaultyServer(t, "Model", modelFaults, llmtest.NewHandler(replyWithEchoCall), interrupt)
	mcp := startFaultyServer(t, "MCP", mcpFaults, mcptest.New(t, mcptest.Options{}), interrupt)
	env := append(buildEnv(model.URL, mcp.Listener.Addr().String()), fmt.Sprintf("ROOST_MODEL_TIMEOUT=%ds", upstreamTimeoutSeconds), "ROOST_MAX_STEPS=3")
	user := servertest.SignIn(t, servertest.Launch(t, os.Getenv("ROOST_BIN"), t.TempDir(), env...).Anonymous, servertest.AdminEmail)

	// Each case has its own agent, and therefore its own MCP session.
	runCase := func(query string, shouldInterrupt bool, isExpected func(status int, body string) bool) {
		var agent struct {
			ID string `json:"chatbot_id"`
		}
		servers := []object{{"type": "http", "name": "crm", "url": mcp.URL + "/mcp", "timeout": upstreamTimeoutSeconds}}
		user.Do("PUT "+savedAgentsPath, servertest.JSON(object{"name": "trial", "mcp_config_plain": servers})).Expect(http.StatusCreated).Decode(&agent)
		if shouldInterrupt {
			interrupts.Store(query, func() { user.Do("POST /api/v1/agents/chat/"+agent.ID+"/interrupt", "{}").Expect(http.StatusOK) })
		}
		askUntil(t, user, agent.ID, query, isExpected)
		askUntil(t, user, agent.ID, "Behave.", func(_ int, body string) bool { return strings.Contains(body, `"output":"Echo: Behave."`) })
	}
	var group sync.WaitGroup
	for name, fault := range modelFaults {
		group.Go(func() {
			runCase("Model: "+name+".", false, func(status int, body string) bool {
				return (status == http.StatusBadGateway || status == http.StatusConflict) && strings.Contains(body, fault.expectedError)
			})
		})
	}
	for name, fault := range mcpFaults {
		group.Go(func() {
			shouldInterrupt := fault.expectedError == timeoutMessage && !*waitForTimeout
			runCase("MCP: "+name+".", shouldInterrupt, func(status int, body string) bool {
				if shouldInterrupt {
					return status == http.StatusOK && strings.Contains(body, `"status":"interrupted"`)
				}
				return status == http.StatusOK && strings.Contains(body, `"status":"failed"`) && strings.Contains(body, fault.expectedError)
			})
		})
	}
	group.Wait()
}

func askUntil(t *testing.T, user servertest.User, id, query string, isExpected func(status int, body string) bool) {
	const attempts = 10
	for attempt := 1; ; attempt++ {
		reply := user.Do("POST /api/v1/agents/chat/"+id, servertest.JSON(object{"query": query}))
		if isExpected(reply.Status, reply.Body) {
			return
		} else if attempt == attempts || reply.Status == http.StatusInternalServerError {
			t.Errorf("%s ended as %d %s", query, reply.Status, reply.Body)
			return
		}
	}
}
