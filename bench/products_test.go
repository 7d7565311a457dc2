package bench

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"roost/internal/api/httpx/apitest"
	"roost/internal/server/servertest"
)

type roost struct {
	anonymous                      apitest.Client
	user                           servertest.User
	plainAgentID, retrievalAgentID string
}

func (r *roost) startServer(b *testing.B, dir, modelURL string) (int, func()) {
	p := launchServer(b, dir, "OPENAI_BASE_URL="+modelURL, "ROOST_EMBEDDER=", "ROOST_MEMORY_MODEL=")
	r.anonymous = p.Anonymous
	r.anonymous.Do("GET /healthz", "").Expect(200)
	return p.Pid, p.Kill
}

func (r *roost) prepareClient(b *testing.B) {
	r.user = servertest.SignIn(b, r.anonymous, servertest.AdminEmail)
	r.plainAgentID = r.user.CreateReadyDraft(nil)
}

func (r *roost) uploadDocument(b *testing.B, f servertest.File) func() {
	r.retrievalAgentID = r.user.CreateDraft(retrievalConfig, f)
	waitForStatus(b, r.user, r.retrievalAgentID, isReady)
	return func() {
		waitForStatus(b, r.user, r.retrievalAgentID, func(s servertest.DraftStatus) bool { return s.Vectors == "ready" })
	}
}

func (r *roost) newChat(retrieval bool) func(string) error {
	id, session := r.plainAgentID, rand.Text()
	if retrieval {
		id = r.retrievalAgentID
	}
	return func(text string) error {
		return drainResponse(r.user.Client, "POST /api/v1/agents/chat/"+id, buildChatBody(text, session), `"turn_id"`)
	}
}

func (r *roost) streamAnswer(text string) (io.ReadCloser, error) {
	return openResponse(r.user.Client, "POST /api/v1/agents/chat/"+r.plainAgentID, buildChatBody(text, rand.Text()))
}

func buildChatBody(text, session string) string {
	return servertest.JSON(object{"query": text, "session_id": session, "stream": true})
}

// openWebUI is the program that ROOST_BENCH_WEBUI names.
type openWebUI struct {
	client apitest.Client
	fileID string
}

func (o *openWebUI) startServer(b *testing.B, dir, modelURL string) (pid int, stop func()) {
	port := findFreePort(b)
	cmd := exec.Command(cmp.Or(os.Getenv("ROOST_BENCH_WEBUI"), "open-webui"), "serve", "--host", "127.0.0.1", "--port", port)
	cmd.Env = []string{
		"DATA_DIR=" + dir, "OPENAI_API_BASE_URL=" + modelURL, "OPENAI_API_KEY=none", "ENABLE_OLLAMA_API=false",
		"WEBUI_ADMIN_EMAIL=" + servertest.AdminEmail, "WEBUI_ADMIN_PASSWORD=" + servertest.Password,
		"OFFLINE_MODE=true", "ANONYMIZED_TELEMETRY=false", "GLOBAL_LOG_LEVEL=WARNING",
		"ENABLE_RETRIEVAL_QUERY_GENERATION=false", // a second model call, which the others don't make
	}
	o.client, pid, stop = startPython(b, cmd, dir, port)
	return pid, stop
}

func (o *openWebUI) prepareClient(*testing.B) {
	var signedIn struct{ Token string }
	credentials := servertest.JSON(object{"email": servertest.AdminEmail, "password": servertest.Password})
	o.client.WithHeader("Content-Type", "application/json").Do("POST /api/v1/auths/signin", credentials).Expect(200).Decode(&signedIn)
	o.client = o.client.WithToken(signedIn.Token).WithHeader("Content-Type", "application/json")
}

func (o *openWebUI) uploadDocument(b *testing.B, f servertest.File) func() {
	o.fileID = uploadFile(b, o.client, "POST /api/v1/files/", "/api/v1/files/%s/process/status", f)
	return func() {}
}

// A stored answer goes to the browser's WebSocket, not the response, so there is no text to check here. countingModel
// verifies that it appears in the next turn's history.
func (o *openWebUI) newChat(retrieval bool) func(string) error {
	var chat struct{ ID string }
	var parent any
	return func(text string) error {
		if chat.ID == "" {
			o.client.Do("POST /api/v1/chats/new", `{"chat":{"history":{"messages":{}}}}`).Decode(&chat)
		}
		request, answer := buildCompletionRequest(text), rand.Text()
		request["chat_id"], request["id"], request["parent_id"] = chat.ID, answer, parent
		request["user_message"] = object{"id": rand.Text(), "parentId": parent, "role": "user", "content": text}
		if retrieval {
			request["files"] = []object{{"type": "file", "id": o.fileID}}
		}
		parent = answer
		return drainResponse(o.client, "POST /api/chat/completions", servertest.JSON(request), "")
	}
}

// Only an unstored answer streams over HTTP, so this product skips the write that the others make first.
func (o *openWebUI) streamAnswer(text string) (io.ReadCloser, error) {
	return openResponse(o.client, "POST /api/chat/completions", servertest.JSON(buildCompletionRequest(text)))
}

// agno is agentos.py, run by the Python that ROOST_BENCH_AGNO names.
type agno struct{ client apitest.Client }

func (a *agno) startServer(b *testing.B, dir, modelURL string) (pid int, stop func()) {
	script, err := filepath.Abs("agentos.py")
	requireNoError(b, err)
	port := findFreePort(b)
	cmd := exec.Command(cmp.Or(os.Getenv("ROOST_BENCH_AGNO"), "python3"), script, port, modelURL)
	cmd.Env = []string{"AGNO_TELEMETRY=false"}
	a.client, pid, stop = startPython(b, cmd, dir, port)
	return pid, stop
}

func (a *agno) prepareClient(*testing.B) {
	a.client = a.client.WithHeader("Content-Type", "application/x-www-form-urlencoded")
}

func (a *agno) uploadDocument(b *testing.B, f servertest.File) func() {
	uploadFile(b, a.client, "POST /knowledge/content", "/knowledge/content/%s/status", f)
	return func() {}
}

func (a *agno) newChat(retrieval bool) func(string) error {
	name, session := "plain", rand.Text()
	if retrieval {
		name = "reader"
	}
	return func(text string) error {
		return drainResponse(a.client, "POST /agents/"+name+"/runs", url.Values{"message": {text}, "session_id": {session}}.Encode(), "RunCompleted")
	}
}

func (a *agno) streamAnswer(text string) (io.ReadCloser, error) {
	return openResponse(a.client, "POST /agents/plain/runs", url.Values{"message": {text}}.Encode())
}

func findFreePort(b *testing.B) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(b, err)
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// startPython returns once a server's /health answers. The embedding model must be in Hugging Face's cache.
func startPython(b *testing.B, cmd *exec.Cmd, dir, port string) (c apitest.Client, pid int, stop func()) {
	log, err := os.Create(filepath.Join(dir, "log"))
	requireNoError(b, err)
	defer log.Close()
	cmd.Env = append(cmd.Env, "PATH="+os.Getenv("PATH"), "HOME="+os.Getenv("HOME"), "HF_HUB_OFFLINE=1", "DO_NOT_TRACK=true")
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, log, log, &syscall.SysProcAttr{Setpgid: true}
	requireNoError(b, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	stop = func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		<-exited
	}
	c = apitest.NewClient(b, "http://127.0.0.1:"+port)
	for drainResponse(c, "GET /health", "", "") != nil {
		select {
		case <-exited:
			text, _ := os.ReadFile(log.Name())
			b.Fatalf("%s exited: %s", cmd.Path, text)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return c, cmd.Process.Pid, stop
}

// uploadFile sends a file, and returns its id once its status is "completed".
func uploadFile(b *testing.B, c apitest.Client, request, statusPath string, f servertest.File) string {
	var body strings.Builder
	form := multipart.NewWriter(&body)
	part, err := form.CreatePart(map[string][]string{
		"Content-Disposition": {multipart.FileContentDisposition("file", f.Name)}, "Content-Type": {"application/pdf"},
	})
	requireNoError(b, err)
	_, _ = io.WriteString(part, f.Content)
	requireNoError(b, form.Close())
	var file struct {
		ID     string
		Status any
	}
	c.WithHeader("Content-Type", form.FormDataContentType()).Do(request, body.String()).Decode(&file)
	for id, uploadTime := file.ID, time.Now(); ; time.Sleep(100 * time.Millisecond) {
		reply := c.Do("GET "+fmt.Sprintf(statusPath, id), "")
		if reply.Status == 404 && time.Since(uploadTime) < time.Minute {
			continue // Agno records a file only after it has replied
		}
		if reply.Decode(&file); file.Status == "completed" {
			return id
		} else if file.Status == "failed" || reply.Status != 200 {
			b.Fatalf("%s: %s", f.Name, reply.Body)
		}
	}
}
