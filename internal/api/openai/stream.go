package openai

import (
	"errors"
	"fmt"
	"net/http"

	"roost/internal/api/httpx"
	"roost/internal/platform/apperr"
	"roost/internal/session"
)

// streamCompletion defers the status until the model responds, so that an early failure is a regular error response.
func (c *completionCall) streamCompletion(w http.ResponseWriter) error {
	writer := chunkWriter{call: c, w: w}
	for e := range c.turn.Events(c.ctx) {
		var err error
		if e.Type == session.Delta {
			err = writer.sendEvents(writer.newTextChunk(e.Text))
		} else if len(e.Calls) > 0 { // a keep-alive while the model calls tools without producing text
			err = writer.sendEvents(writer.newTextChunk(""))
		}
		if err != nil {
			return err
		}
	}
	finalChunk, message, notice, err := c.waitForCompletion()
	if err != nil {
		return writer.sendError(err)
	}
	usage := c.newChunk()
	usage.Usage, finalChunk.Usage, finalChunk.Choices[0].Delta = finalChunk.Usage, nil, &completionDelta{}
	var finalEvents []any
	if notice+message.Refusal != "" || writer.stream == nil {
		chunk := writer.newTextChunk(notice)
		chunk.Choices[0].Delta.Refusal = message.Refusal
		finalEvents = append(finalEvents, chunk)
	}
	for index, call := range message.ToolCalls {
		call.Index = &index
		finalEvents = append(finalEvents, c.newChunk(completionChoice{Delta: &completionDelta{ToolCalls: []completionToolCall{call}}}))
	}
	if finalEvents = append(finalEvents, finalChunk); c.StreamOptions.IncludeUsage {
		finalEvents = append(finalEvents, usage)
	}
	return writer.sendEvents(append(finalEvents, doneMarker{})...)
}

// chunkWriter writes a streamed response. It sends the headers with the first event.
type chunkWriter struct {
	call   *completionCall
	w      http.ResponseWriter
	stream *httpx.Stream
}

// doneMarker represents the [DONE] event that ends a successful response.
type doneMarker struct{}

// newTextChunk returns a chunk with text. The first chunk also has the role.
func (s *chunkWriter) newTextChunk(text string) completion {
	delta := &completionDelta{Content: &text}
	if s.stream == nil {
		delta.Role = "assistant"
	}
	return s.call.newChunk(completionChoice{Delta: delta})
}

func (s *chunkWriter) sendEvents(events ...any) (err error) {
	var payload []byte
	for _, event := range events {
		data := []byte("[DONE]")
		if _, isDone := event.(doneMarker); !isDone {
			if data, err = httpx.Marshal(event); err != nil {
				return err
			}
		}
		payload = fmt.Appendf(payload, "data: %s\n\n", data)
	}
	if s.stream == nil {
		s.stream = httpx.NewStream(s.w, httpx.EventStreamType)
	}
	return s.stream.Send(payload)
}

// sendError ends a started response with an event that OpenAI's clients raise. An internal error aborts the connection.
func (s *chunkWriter) sendError(err error) error {
	if appErr, ok := errors.AsType[*apperr.Error](err); ok && s.stream != nil {
		return s.sendEvents(httpx.NewOpenAIError(appErr))
	}
	return err
}
