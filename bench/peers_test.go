package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"roost/internal/api/httpx/apitest"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
)

const (
	loadClients  = 64
	loadDuration = 10 * time.Second
	sessionTurns = 5
	idleDuration = 15 * time.Second

	loadQuestion = "How do I read a data frame from a file?"
	evidence     = "read.table" // R-intro's answer to it
	answerWord   = "lorem"
)

// product is a server under comparison. Its chats may be used from many goroutines.
type product interface {
	// startServer returns once the server responds. dir may hold data from an earlier run.
	startServer(b *testing.B, dir, modelURL string) (pid int, stop func())
	prepareClient(b *testing.B)
	// uploadDocument returns once f is searchable. waitForVectors blocks until it is fully embedded.
	uploadDocument(b *testing.B, f servertest.File) (waitForVectors func())
	// newChat returns a function that runs one stored, streamed turn of a new chat.
	newChat(retrieval bool) func(text string) error
	// streamAnswer sends one question, and returns the response stream.
	streamAnswer(text string) (io.ReadCloser, error)
}

// BenchmarkPeers runs the same workload on each product sequentially, with its default settings.
func BenchmarkPeers(b *testing.B) {
	_, err := buildBinary()
	requireNoError(b, err)
	for _, p := range []struct {
		name string
		product
	}{{"roost", new(roost)}, {"open-webui", new(openWebUI)}, {"agno", new(agno)}} {
		b.Run(p.name, func(b *testing.B) {
			for b.Loop() {
				measureProduct(b, p.product)
			}
		})
	}
}

func measureProduct(b *testing.B, p product) {
	model, dir := newCountingModel(b), b.TempDir()
	_, stop := p.startServer(b, dir, model.url) // runs migrations and warms the file cache
	stop()
	start := time.Now()
	pid, stop := p.startServer(b, dir, model.url)
	defer stop()
	b.ReportMetric(getElapsedMS(start), "start-ms")
	p.prepareClient(b)

	// Another document goes first, so that no figure includes loading the embedding model or the PDF reader.
	p.uploadDocument(b, readManual(b, "R-FAQ.pdf"))()
	pdf := readManual(b, "R-intro.pdf")
	start = time.Now()
	waitForVectors := p.uploadDocument(b, pdf)
	b.ReportMetric(getElapsedMS(start), "ready-ms")
	waitForVectors()
	b.ReportMetric(getElapsedMS(start), "embedded-ms")

	delays := measureFirstTokenOverhead(b, p, model)
	b.ReportMetric(delays.getPercentileMS(50), "token-p50-ms")
	b.ReportMetric(delays.getPercentileMS(99), "token-p99-ms")

	peak := watchMemory(pid)
	b.ReportMetric(measureThroughput(b, p, model, false), "turns/s")
	b.ReportMetric(measureThroughput(b, p, model, true), "retrieving-turns/s")
	b.ReportMetric(peak(), "load-MB")
	time.Sleep(idleDuration)
	b.ReportMetric(readResidentMB(pid), "idle-MB")
}

func getElapsedMS(t time.Time) float64 { return float64(time.Since(t)) / float64(time.Millisecond) }

// countingModel is the scripted model. It counts its requests, so that a product gets no credit for skipped work.
type countingModel struct {
	url                                        string
	questionCount, evidenceCount, historyCount atomic.Int64 // questions; those with the evidence; those with an earlier answer
}

func newCountingModel(b *testing.B) *countingModel {
	w, answer := new(countingModel), strings.Repeat(answerWord+" ", 20)
	server := httptest.NewServer(llmtest.NewHandler(func(r llmtest.Request) llmtest.Reply {
		if strings.Contains(r.LastMessage().Text, loadQuestion) {
			w.questionCount.Add(1)
			if bytes.Contains(r.Raw, []byte(evidence)) {
				w.evidenceCount.Add(1)
			}
			if bytes.Contains(r.Raw, []byte(answerWord)) {
				w.historyCount.Add(1)
			}
		}
		return llmtest.Reply{Text: answer}
	}))
	b.Cleanup(server.Close)
	w.url = server.URL
	return w
}

// measureThroughput returns completed turns per second. Each question is unique, so none is answered from a cache.
func measureThroughput(b *testing.B, p product, model *countingModel, retrieval bool) float64 {
	questionCount, evidenceCount, historyCount := model.questionCount.Load(), model.evidenceCount.Load(), model.historyCount.Load()
	var serial, completed, followUps, failed atomic.Int64
	var clients sync.WaitGroup
	start := time.Now()
	for range loadClients {
		clients.Go(func() {
			var ask func(string) error
			for turn := 0; time.Since(start) < loadDuration; turn = (turn + 1) % sessionTurns {
				if turn == 0 {
					ask = p.newChat(retrieval)
				}
				if err := ask(fmt.Sprintf("%s (%d)", loadQuestion, serial.Add(1))); err != nil {
					if failed.Add(1) == 1 {
						b.Log("a turn failed:", err)
					}
					turn = -1
					continue
				}
				completed.Add(1)
				followUps.Add(int64(min(turn, 1)))
			}
		})
	}
	clients.Wait()
	elapsed := time.Since(start)
	questionCount, evidenceCount, historyCount = model.questionCount.Load()-questionCount, model.evidenceCount.Load()-evidenceCount, model.historyCount.Load()-historyCount
	b.Logf("retrieval %v: %d turns done, %d failed; the model had %d questions, %d with the evidence and %d with history",
		retrieval, completed.Load(), failed.Load(), questionCount, evidenceCount, historyCount)
	missingHistory := max(followUps.Load()-historyCount, 0) // turns whose previous turn was not stored
	if _, isRoost := p.(*roost); questionCount < completed.Load() || isRoost && missingHistory > 0 || retrieval && evidenceCount < completed.Load()/2 {
		b.Error("the model requests do not match the completed turns")
	}
	return float64(completed.Load()-missingHistory) / elapsed.Seconds()
}

// measureFirstTokenOverhead returns the latency that p adds to the model's median time to first token, with one client.
func measureFirstTokenOverhead(b *testing.B, p product, model *countingModel) (delays samples) {
	direct := apitest.NewClient(b, model.url)
	var baseline samples
	for i := range 210 {
		proxied := measureFirstToken(b, func() (io.ReadCloser, error) { return p.streamAnswer(loadQuestion) })
		baseline = append(baseline, measureFirstToken(b, func() (io.ReadCloser, error) {
			return openResponse(direct, "POST /chat/completions", servertest.JSON(buildCompletionRequest(loadQuestion)))
		}))
		if i >= 10 { // skip the warm-up iterations
			delays = append(delays, proxied)
		}
	}
	slices.Sort(baseline)
	for i := range delays {
		delays[i] -= baseline[len(baseline)/2]
	}
	return delays
}

func buildCompletionRequest(text string) object {
	return object{"model": llmtest.Model, "stream": true, "messages": []object{{"role": "user", "content": text}}}
}

func measureFirstToken(b *testing.B, sendRequest func() (io.ReadCloser, error)) time.Duration {
	start := time.Now()
	body, err := sendRequest()
	requireNoError(b, err)
	defer body.Close()
	var received []byte
	for chunk := make([]byte, 4096); !bytes.Contains(received, []byte(answerWord)); {
		requireNoError(b, err)
		var n int
		n, err = body.Read(chunk)
		received = append(received, chunk[:n]...)
	}
	elapsed := time.Since(start)
	_, _ = io.Copy(io.Discard, body)
	return elapsed
}

// openResponse returns the body of a successful reply.
func openResponse(c apitest.Client, request, body string) (io.ReadCloser, error) {
	resp, err := c.Open(request, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if resp.StatusCode >= 300 {
		defer resp.Body.Close()
		text, _ := io.ReadAll(resp.Body)
		return nil, fmt.Errorf("%s: %s: %.200s", request, resp.Status, text)
	}
	return resp.Body, nil
}

// drainResponse reads the response to its end, and returns an error unless it contains expected.
func drainResponse(c apitest.Client, request, body, expected string) error {
	reply, err := openResponse(c, request, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	text, err := io.ReadAll(reply)
	if !bytes.Contains(text, []byte(expected)) {
		return cmp.Or(err, fmt.Errorf("%s: no %s in %.200s", request, expected, text))
	}
	return err
}

// watchMemory returns a function that stops sampling, and returns the peak resident MB of pid and its children.
func watchMemory(pid int) (peak func() float64) {
	stop, result := make(chan struct{}), make(chan float64)
	go func() {
		peakMB := 0.0
		for {
			peakMB = max(peakMB, readResidentMB(pid))
			select {
			case <-stop:
				result <- peakMB
				return
			case <-time.After(200 * time.Millisecond):
			}
		}
	}()
	return func() float64 {
		close(stop)
		return <-result
	}
}
