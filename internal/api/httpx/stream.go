package httpx

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

// writeTimeout is how long a client may leave a stream unread before it is dropped.
const writeTimeout = time.Minute

// bufferingHeader disables nginx's response buffering.
const bufferingHeader = "X-Accel-Buffering"

// Stream is a response that is flushed incrementally.
type Stream struct {
	w          http.ResponseWriter
	controller *http.ResponseController
}

// NewStream starts a 200 reply, and sends its headers at once.
func NewStream(w http.ResponseWriter, contentType string) *Stream {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set(bufferingHeader, "no")
	w.WriteHeader(http.StatusOK)
	s := &Stream{w, http.NewResponseController(w)}
	_ = s.controller.Flush() // if the client has disconnected, the first Send also fails
	return s
}

// EventStreamType is the media type of server-sent events.
const EventStreamType = "text/event-stream"

// AcceptsEventStream reports whether r accepts server-sent events.
func AcceptsEventStream(r *http.Request) bool {
	return strings.Contains(r.Header.Get("Accept"), EventStreamType)
}

// Send writes and flushes.
func (s *Stream) Send(data []byte) error {
	_ = s.controller.SetWriteDeadline(time.Now().Add(writeTimeout)) // the connection may not support deadlines
	defer func() { _ = s.controller.SetWriteDeadline(time.Time{}) }()
	if _, err := s.w.Write(data); err != nil {
		return err
	}
	return s.controller.Flush()
}

// SendResumableEvents sends server-sent events with ids that a client can resume from. If events is empty, it sends a
// keep-alive comment.
func SendResumableEvents[T any](s *Stream, events []T, getEventID func(T) int64) error {
	var payload []byte
	for _, e := range events {
		data, err := Marshal(e)
		if err != nil {
			return err
		}
		payload = fmt.Appendf(payload, "id: %d\ndata: %s\n\n", getEventID(e), data)
	}
	if payload == nil {
		payload = []byte(":\n\n")
	}
	return s.Send(payload)
}

// SendEvent sends a named server-sent event whose data is v as JSON.
func (s *Stream) SendEvent(name string, v any) error {
	data, err := Marshal(v)
	if err != nil {
		return err
	}
	return s.Send(fmt.Appendf(nil, "event: %s\ndata: %s\n\n", name, data))
}
