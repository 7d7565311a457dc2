package httpx

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"roost/internal/platform/audit"
	"roost/internal/platform/jsonopt"
)

// Marshal encodes v with the JSON options of all responses.
func Marshal(v any) ([]byte, error) { return json.Marshal(v, jsonopt.Reply) }

// WriteJSON replies with v. If v cannot be encoded it writes nothing and returns an error for the handler to return.
func WriteJSON(w http.ResponseWriter, status int, v any) error {
	data, err := Marshal(v)
	if err != nil {
		return fmt.Errorf("encode reply: %w", err)
	}
	writeJSONBytes(w, status, append(data, '\n'))
	return nil
}

func writeJSONBytes(w http.ResponseWriter, status int, data []byte) {
	w.Header().Set("Content-Type", jsonType)
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.WriteHeader(status)
	_, _ = w.Write(data) // fails only if the client has disconnected
}

// trackedResponse records whether the response has started, after which an error cannot replace it, and the values for the
// access log and metrics.
type trackedResponse struct {
	http.ResponseWriter
	receivedAt  time.Time
	openStreams *atomic.Int64 // the API's count of open streams

	route, workspace string
	actor            audit.Actor

	started, streaming bool
	status             int
	timeToFirstByte    time.Duration

	isDownload, revoked atomic.Bool // shared with the request's access watch
}

func (w *trackedResponse) markStarted(status int) {
	if w.started {
		return
	}
	w.started, w.status, w.timeToFirstByte = true, status, time.Since(w.receivedAt)
	h := w.Header()
	w.isDownload.Store(h.Get("Content-Disposition") != "")
	if w.streaming = h.Get(bufferingHeader) != "" || strings.HasPrefix(h.Get("Content-Type"), EventStreamType); w.streaming {
		w.openStreams.Add(1)
	}
}

func (w *trackedResponse) WriteHeader(status int) {
	if status >= http.StatusOK { // a 1xx response, which an app may send, precedes the final one
		w.markStarted(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *trackedResponse) Write(p []byte) (int, error) {
	w.markStarted(http.StatusOK)
	if w.isDownload.Load() && w.revoked.Load() {
		return 0, errDownloadRevoked
	}
	return w.ResponseWriter.Write(p)
}

// ReadFrom keeps sendfile available to downloads.
func (w *trackedResponse) ReadFrom(r io.Reader) (int64, error) {
	w.markStarted(http.StatusOK)
	if w.isDownload.Load() && w.revoked.Load() {
		return 0, errDownloadRevoked
	}
	return io.Copy(w.ResponseWriter, r)
}

// FlushError is called by http.ResponseController, so that a stream detects a disconnected client.
func (w *trackedResponse) FlushError() error {
	w.markStarted(http.StatusOK)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *trackedResponse) Flush()                      { _ = w.FlushError() }
func (w *trackedResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }
