package httpx

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"roost/internal/platform/apperr"
)

// UploadBody returns r's body for streaming, with an idle timeout but no total timeout. Its errors are apperr.Errors,
// because only the client can cause them.
func UploadBody(w http.ResponseWriter, r *http.Request, limit int64) (io.Reader, error) {
	if r.ContentLength > limit {
		return nil, newTooLargeError(limit)
	}
	return &uploadReader{body: r.Body, controller: http.NewResponseController(w), limit: limit}, nil
}

func newTooLargeError(limit int64) error {
	return apperr.TooLarge.New("The request is larger than the limit of %d bytes (ROOST_MAX_REQUEST_BYTES).", limit)
}

type uploadReader struct {
	body             io.Reader
	controller       *http.ResponseController
	bytesRead, limit int64
	deadlineSetAt    time.Time
}

func (u *uploadReader) Read(p []byte) (int, error) {
	if now := time.Now(); now.Sub(u.deadlineSetAt) > time.Second {
		u.deadlineSetAt = now
		_ = u.controller.SetReadDeadline(now.Add(bodyTimeout)) // the connection may not support deadlines
	}
	n, err := u.body.Read(p)
	switch u.bytesRead += int64(n); {
	case u.bytesRead > u.limit:
		return 0, newTooLargeError(u.limit)
	case errors.Is(err, io.EOF):
		_ = u.controller.SetReadDeadline(time.Time{})
		return n, io.EOF
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, apperr.Invalid.New("The upload stalled for %v.", bodyTimeout)
	case err != nil:
		return n, apperr.Invalid.New("The upload broke off before its end.")
	}
	return n, nil
}

// drainBody flushes an error response, then discards the request body until a timeout. Many clients read no response until
// they have sent the whole body, and would otherwise see only a connection reset.
func drainBody(w http.ResponseWriter, r *http.Request) {
	const drainTimeout = 5 * time.Second
	controller := http.NewResponseController(w)
	if r.ContentLength == 0 || controller.SetReadDeadline(time.Now().Add(drainTimeout)) != nil || controller.Flush() != nil {
		return
	}
	_, _ = io.Copy(io.Discard, r.Body)
}
