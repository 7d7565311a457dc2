package bench

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
)

var retrievalConfig = object{"use_vector": true}

func startScriptedModel(b *testing.B) (setting string) {
	answer := strings.Repeat("word ", 20)
	model := httptest.NewServer(llmtest.NewHandler(func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: answer} }))
	b.Cleanup(model.Close)
	return "OPENAI_BASE_URL=" + model.URL
}

// BenchmarkStart times from exec to the first answer, on a new data directory and on one that has been used.
func BenchmarkStart(b *testing.B) {
	launchServer(b, b.TempDir()).Kill()
	var first, later samples
	for b.Loop() {
		dir := b.TempDir()
		for _, s := range []*samples{&first, &later} {
			var p *servertest.Process
			s.measureCall(func() {
				p = launchServer(b, dir)
				p.Anonymous.Do("GET /healthz", "").Expect(200)
			})
			p.Kill()
		}
	}
	b.ReportMetric(first.getMedianMS(), "first-ms")
	b.ReportMetric(later.getMedianMS(), "later-ms")
}

// BenchmarkCreate times the create request beside a plain write and fsync of the same bytes.
func BenchmarkCreate(b *testing.B) {
	for _, name := range []string{"R-intro.pdf", "fullrefman.pdf"} {
		b.Run(name, func(b *testing.B) {
			_, user := launchAndSignIn(b)
			pdf, dir := readManual(b, name), b.TempDir()
			var create, write samples
			for b.Loop() {
				var id string
				create.measureCall(func() { id = user.CreateDraft(retrievalConfig, pdf) })
				deleteDraft(user, id)
				time.Sleep(300 * time.Millisecond) // for the cancelled warm-up to end
				write.measureCall(func() {
					f, err := os.CreateTemp(dir, "")
					requireNoError(b, err)
					_, err = f.WriteString(pdf.Content)
					requireNoError(b, errors.Join(err, f.Sync(), f.Close()))
				})
			}
			b.ReportMetric(create.getMedianMS(), "create-ms")
			b.ReportMetric(write.getMedianMS(), "write-ms")
		})
	}
}

// BenchmarkReady times from the start of the upload to ready, beside pdftotext. In "cold" no PDF worker is running yet.
func BenchmarkReady(b *testing.B) {
	for _, name := range []string{"R-intro.pdf", "fullrefman.pdf"} {
		b.Run(name, func(b *testing.B) {
			pdf := readManual(b, name)
			var cold, warm, poppler samples
			for b.Loop() {
				p, user := launchAndSignIn(b)
				for _, s := range []*samples{&cold, &warm} {
					var id string
					s.measureCall(func() {
						id = user.CreateDraft(retrievalConfig, pdf)
						waitForStatus(b, user, id, isReady)
					})
					deleteDraft(user, id) // or the next would find it cached
				}
				p.Kill()
				poppler.measureCall(func() {
					requireNoError(b, exec.Command("pdftotext", filepath.Join(manualsDir, name), os.DevNull).Run())
				})
			}
			b.ReportMetric(cold.getMedianMS(), "cold-ms")
			b.ReportMetric(warm.getMedianMS(), "warm-ms")
			b.ReportMetric(poppler.getMedianMS(), "pdftotext-ms")
		})
	}
}

// BenchmarkIdleMemory reports the server's and its children's resident memory, 15 seconds after an upload and chats.
func BenchmarkIdleMemory(b *testing.B) {
	for b.Loop() {
		p, user := launchAndSignIn(b, startScriptedModel(b))
		id := user.CreateDraft(retrievalConfig, readManual(b, "R-intro.pdf"))
		waitForStatus(b, user, id, isReady)
		for range 20 {
			user.Ask(id, "How do I read a data frame from a file?")
		}
		user.Do("PUT /api/v1/agents/user/"+id, "").Expect(200)
		b.ReportMetric(readResidentMB(p.Pid), "busy-MB")
		time.Sleep(15 * time.Second)
		b.ReportMetric(readResidentMB(p.Pid), "idle-MB")
		p.Kill()
	}
}

// BenchmarkChat reports stored turns per second from 64 clients, each in its own session. The clients and the scripted
// model share the machine with the server.
func BenchmarkChat(b *testing.B) {
	const clientCount, turnsPerClient = 64, 20
	for _, retrieval := range []bool{false, true} {
		b.Run(fmt.Sprint("retrieval=", retrieval), func(b *testing.B) {
			_, user := launchAndSignIn(b, startScriptedModel(b))
			var files []servertest.File
			if retrieval {
				files = append(files, readManual(b, "R-intro.pdf"))
			}
			id := user.CreateReadyDraft(retrievalConfig, files...)
			for b.Loop() {
				var group sync.WaitGroup
				for client := range clientCount {
					request := servertest.JSON(object{"query": "How do I read a data frame from a file?", "session_id": fmt.Sprint(client)})
					group.Go(func() {
						for range turnsPerClient {
							user.Do("POST /api/v1/agents/chat/"+id, request).Expect(200)
						}
					})
				}
				group.Wait()
			}
			b.ReportMetric(float64(b.N*clientCount*turnsPerClient)/b.Elapsed().Seconds(), "turns/s")
		})
	}
}
