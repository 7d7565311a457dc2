package bench

import (
	"archive/zip"
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
	"roost/internal/tool/mcp/mcptest"
)

const mib = 1 << 20

// limitCases each exceed one default limit. setUp returns the attempt, which returns the server's response.
var limitCases = []struct {
	name, setting string
	setUp         func(o limitFixture) (attempt func() string)
}{
	{"file", "MAX_UPLOAD_BYTES", func(o limitFixture) func() string {
		return o.prepareRequest("PUT "+o.ws+"/files/a", newRepeatReader("a", 4096*mib))
	}},
	{"request", "ROOST_MAX_REQUEST_BYTES", limitFixture.prepareLargeUpload},
	{"json", "ROOST_MAX_JSON_BYTES", func(o limitFixture) func() string {
		return o.prepareRequest("POST "+o.ws+"/agent/sessions", io.MultiReader(strings.NewReader(`{"prompt":"`), newRepeatReader("a", 4096*mib)))
	}},
	{"unpacked", "ROOST_MAX_UNPACKED_BYTES", func(o limitFixture) func() string {
		return o.prepareExtraction("a.docx", extracttest.BuildDOCX(strings.Repeat("a", 513*mib)))
	}},
	{"pages-docx", "ROOST_MAX_PAGES", func(o limitFixture) func() string {
		return o.prepareExtraction("a.docx", extracttest.BuildDOCX(slices.Repeat([]string{strings.Repeat("word ", 200)}, 480_000)...))
	}},
	{"pages-pdf", "ROOST_MAX_PAGES", func(o limitFixture) func() string { return o.prepareExtraction("a.pdf", o.buildPDF(10_001, 4)) }},
	{"parse-time", "ROOST_PARSE_TIMEOUT", func(o limitFixture) func() string { return o.prepareExtraction("a.pdf", o.buildPDF(10_000, 8*mib)) }},
	{"parse-memory-pdf", "ROOST_PARSE_MEMORY", func(o limitFixture) func() string { return o.prepareExtraction("a.pdf", o.buildPDF(1, 1536*mib)) }},
	{"parse-memory-xlsx", "ROOST_PARSE_MEMORY", func(o limitFixture) func() string { return o.prepareExtraction("a.xlsx", buildHugeWorkbook()) }},
	{"parse-memory-six-at-once", "ROOST_PARSE_", limitFixture.prepareConcurrentReads},
	{"drafts", "ROOST_MAX_DRAFTS", func(o limitFixture) func() string {
		for range 100 {
			o.CreateDraft(nil)
		}
		return o.prepareRequest("POST /api/v1/agents/user/", strings.NewReader(`{"name":"more"}`))
	}},
	{"agents", "ROOST_MAX_AGENTS", func(o limitFixture) func() string {
		return o.prepareRequest("POST "+createWorkspace(o.b, o.User, o.dataDir, 10_000, 0)+"/agents", strings.NewReader(`{"path":"more","slug":"more"}`))
	}},
	{"revision-files", "ROOST_MAX_REVISION_FILES", func(o limitFixture) func() string { return o.prepareRevision(20_001, 0) }},
	{"revision-bytes", "ROOST_MAX_REVISION_BYTES", func(o limitFixture) func() string { return o.prepareRevision(42, 49*mib) }},
	{"zip-files", "ROOST_MAX_REVISION_FILES", func(o limitFixture) func() string { return o.prepareUnzip(20_001, 0) }},
	{"zip-bytes", "ROOST_MAX_REVISION_BYTES", func(o limitFixture) func() string { return o.prepareUnzip(42, 49*mib) }},
	{"steps", "ROOST_MAX_STEPS", func(o limitFixture) func() string {
		return o.prepareRequest("POST "+o.ws+"/agent/sessions/wait", strings.NewReader(`{"prompt":"list for ever"}`))
	}},
	{"tool-result", "ROOST_MAX_TOOL_RESULT_BYTES", func(o limitFixture) func() string {
		id := o.CreateReadyDraft(object{"mcp_config": []object{{"type": "http", "name": "big", "url": o.mcpURL}}})
		return func() string { return o.Ask(id, "echo a lot").Output }
	}},
}

// BenchmarkLimits exceeds each default limit on a separate server, while another user chats. It fails unless the error
// names the setting and all of those chats succeed. "parse-time" takes two minutes.
func BenchmarkLimits(b *testing.B) {
	for _, limit := range limitCases {
		b.Run(limit.name, func(b *testing.B) {
			for b.Loop() {
				o := newLimitFixture(b)
				if response := o.measureAttempt("refusal-ms", limit.setUp(o)); !strings.Contains(response, limit.setting) {
					b.Errorf("%s is not named in: %.500s", limit.setting, response)
				}
			}
		})
	}
}

// BenchmarkSlowReaders starts four answers and four downloads of 8 MiB, which exceeds the socket buffer, with and without
// reading them. It times the next message in each session, which is answered only after the long turn has ended.
func BenchmarkSlowReaders(b *testing.B) {
	const sessionCount = 4
	for _, reading := range []bool{true, false} {
		b.Run(fmt.Sprint("reading=", reading), func(b *testing.B) {
			for b.Loop() {
				o := newLimitFixture(b)
				id := o.CreateReadyDraft(nil)
				o.Do("PUT "+o.ws+"/files/long", longAnswer).Expect(201)
				startRequest := func(request, body string) {
					reply, err := openResponse(o.Client, request, body)
					requireNoError(b, err)
					b.Cleanup(func() { reply.Close() })
					if reading {
						go func() { _, _ = io.Copy(io.Discard, reply) }()
					}
				}
				o.measureAttempt("next-messages-ms", func() string {
					for i := range sessionCount {
						startRequest("POST /api/v1/agents/chat/"+id, buildChatBody("go on and on", fmt.Sprint(i)))
						startRequest("GET "+o.ws+"/files/long", "")
					}
					for i := range sessionCount {
						o.Chat(id, object{"query": "hi", "session_id": fmt.Sprint(i)})
					}
					return ""
				})
			}
		})
	}
}

var longAnswer = strings.Repeat(strings.Repeat("a", 8191)+" ", 1024)

// replyToLimitPrompt is the model script for limitCases.
func replyToLimitPrompt(r llmtest.Request) llmtest.Reply {
	switch last := r.LastMessage(); {
	case last.Text == "go on and on":
		return llmtest.Reply{Text: longAnswer}
	case last.Text == "echo a lot":
		arguments := servertest.JSON(object{"message": strings.Repeat("a", mib)})
		return llmtest.Reply{Calls: []llm.ToolCall{{Name: "big__echo", Arguments: arguments}}}
	case last.Text == "read it":
		return llmtest.Reply{Calls: []llm.ToolCall{{Name: "read_file", Arguments: `{"path":"a.xlsx"}`}}}
	case r.Messages[0].Text == "list for ever":
		return llmtest.Reply{Calls: []llm.ToolCall{{Name: "read_file"}}}
	case len(last.Results) > 0:
		result := last.Results[0].Output
		return llmtest.Reply{Text: result[max(0, len(result)-200):]}
	}
	return llmtest.Reply{Text: "Hello."}
}

// limitFixture is a user who exceeds limits, on a server with the default settings.
type limitFixture struct {
	servertest.User
	b                   *testing.B
	server              *servertest.Process
	dataDir, ws, mcpURL string
}

func newLimitFixture(b *testing.B) limitFixture {
	model := httptest.NewServer(llmtest.NewHandler(replyToLimitPrompt))
	b.Cleanup(model.Close)
	program, err := buildBinary()
	requireNoError(b, err)
	mcp := mcptest.New(b, mcptest.Options{})
	o := limitFixture{b: b, dataDir: b.TempDir(), mcpURL: mcp.URL}
	o.server = servertest.Launch(b, program, o.dataDir,
		servertest.AppendUnlimitedRates("OPENAI_BASE_URL="+model.URL, "ROOST_ALLOW_HOSTS="+mcp.Host)...)
	o.User = servertest.SignIn(b, o.server.Anonymous, servertest.AdminEmail)
	o.ws = "/v1/ws/" + o.Workspace
	return o
}

// measureAttempt reports an attempt's time, the peak memory of the server and its children, and another user's slowest chat.
func (o limitFixture) measureAttempt(unit string, attempt func() string) string {
	const email = "other@example.com"
	o.Do("POST /v1/users", servertest.JSON(object{"email": email, "password": servertest.Password})).Expect(201)
	other := servertest.SignIn(o.b, o.server.Anonymous, email)
	id := other.CreateReadyDraft(nil)
	var chats samples
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			chats.measureCall(func() { other.Do("POST /api/v1/agents/chat/"+id, `{"query":"hi"}`).Expect(200, "Hello.") })
			select {
			case <-stop:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	peak, start := watchMemory(o.server.Pid), time.Now()
	defer func() {
		o.b.ReportMetric(getElapsedMS(start), unit)
		close(stop)
		<-stopped
		o.b.ReportMetric(max(peak(), readHighWaterMB(o.server.Pid)), "peak-MB")
		o.b.ReportMetric(float64(slices.Max(chats))/float64(time.Millisecond), "slowest-chat-ms")
	}()
	return attempt()
}

// readHighWaterMB returns the kernel's peak resident memory for pid, which includes peaks between two samples.
func readHighWaterMB(pid int) (kb float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(value, &kb)
	return kb * 1024 / 1e6
}

// prepareRequest sets no Content-Length, so the server must count the bytes.
func (o limitFixture) prepareRequest(request string, body io.Reader) func() string {
	return func() string {
		resp, err := o.Open(request, body)
		requireNoError(o.b, err)
		defer resp.Body.Close()
		response, err := io.ReadAll(resp.Body)
		requireNoError(o.b, err)
		return string(response)
	}
}

func (o limitFixture) prepareLargeUpload() func() string {
	const part = "\r\n--x\r\nContent-Disposition: form-data; name="
	body := []io.Reader{strings.NewReader(part + "config\r\n\r\n" + `{"name":"many"}`)}
	for range 100 {
		body = append(body, strings.NewReader(part+"files; filename=a.txt\r\n\r\n"), newRepeatReader("a", 49*mib))
	}
	o.Client = o.WithHeader("Content-Type", "multipart/form-data; boundary=x")
	return o.prepareRequest("POST /api/v1/agents/user/", io.MultiReader(body...))
}

// prepareExtraction returns an attempt that creates a draft with the document name.
func (o limitFixture) prepareExtraction(name string, content []byte) func() string {
	return func() string {
		var response string
		waitForStatus(o.b, o.User, o.CreateDraft(retrievalConfig, servertest.File{Name: name, Content: string(content)}, newUniqueDocument()),
			func(s servertest.DraftStatus) bool {
				response = fmt.Sprint(s.Documents)
				return isReady(s)
			})
		return response
	}
}

// prepareConcurrentReads has six turns read the same document. The last may time out while queued behind the others.
func (o limitFixture) prepareConcurrentReads() func() string {
	o.Do("PUT "+o.ws+"/files/a.xlsx", string(buildHugeWorkbook())).Expect(201)
	return func() string {
		response := make([]string, 6)
		var turns sync.WaitGroup
		for i := range response {
			turns.Go(func() {
				response[i] = o.Do("POST "+o.ws+"/agent/sessions/wait", `{"prompt":"read it"}`).Expect(200, "ROOST_PARSE_").Body
			})
		}
		turns.Wait()
		return response[0]
	}
}

// buildHugeWorkbook returns a small file that decompresses to just under the limit.
func buildHugeWorkbook() []byte {
	parts := extracttest.NewSheetParts("S", "")
	parts["xl/strings.xml"] = "<sst>" + strings.Repeat("<si><t>"+strings.Repeat("a", 50)+"</t></si>", 8_000_000) + "</sst>"
	return parts.Zip()
}

// buildPDF returns a small file whose pages each decompress to size bytes of no-op instructions.
func (o limitFixture) buildPDF(pageCount int, size int64) []byte {
	var compressed bytes.Buffer
	w, _ := zlib.NewWriterLevel(&compressed, zlib.BestSpeed)
	_, err := io.Copy(w, newRepeatReader("q Q ", size))
	requireNoError(o.b, err)
	requireNoError(o.b, w.Close())
	var f extracttest.File
	content := f.AddStream("/Filter /FlateDecode", compressed.Bytes())
	for range pageCount {
		f.AddPage("", content)
	}
	return f.Bytes()
}

// prepareRevision returns an attempt that lists the revisions of an agent with fileCount sparse files.
func (o limitFixture) prepareRevision(fileCount int, size int64) func() string {
	dir := filepath.Join(o.dataDir, "drives", o.Workspace, "big")
	requireNoError(o.b, os.Mkdir(dir, 0o755))
	for i := range fileCount {
		name := filepath.Join(dir, fmt.Sprint(i))
		requireNoError(o.b, os.WriteFile(name, nil, 0o644))
		requireNoError(o.b, os.Truncate(name, size))
	}
	o.Do("POST "+o.ws+"/agents", `{"path":"big","slug":"big"}`).Expect(201)
	return o.prepareRequest("GET "+o.ws+"/agents/big/revisions", nil)
}

func (o limitFixture) prepareUnzip(fileCount int, size int64) func() string {
	var compressed bytes.Buffer
	archive := zip.NewWriter(&compressed)
	for i := range fileCount {
		w, err := archive.Create(fmt.Sprint(i))
		requireNoError(o.b, err)
		_, err = io.Copy(w, newRepeatReader("a", size))
		requireNoError(o.b, err)
	}
	requireNoError(o.b, archive.Close())
	return o.prepareRequest("POST "+o.ws+"/zip?path=big", &compressed)
}

// newRepeatReader returns a reader of size bytes of repeated text, without allocating them all.
func newRepeatReader(text string, size int64) io.Reader {
	block := strings.Repeat(text, int(min(size, mib))/len(text)+1)
	readers := make([]io.Reader, size/mib+1)
	for i := range readers {
		readers[i] = strings.NewReader(block)
	}
	return io.LimitReader(io.MultiReader(readers...), size)
}
