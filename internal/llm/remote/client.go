package remote

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	maxIdleConnections = 256 // per host: with net/http's default of 2, most concurrent turns would redial
	maxReplyBytes      = 256 << 20
	maxErrorBytes      = 64 << 10
	drainTimeout       = 100 * time.Millisecond
)

// NewClient returns the client for an Endpoint. A request fails if the server sends nothing for idleTimeout. Every non-2xx
// response becomes an *APIError, so a redirect never forwards a key.
func NewClient(idleTimeout time.Duration) *http.Client {
	return &http.Client{Transport: &transport{idleTimeout: idleTimeout, next: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost: maxIdleConnections,
		IdleConnTimeout:     90 * time.Second,
	}}}
}

type transport struct {
	next        http.RoundTripper
	idleTimeout time.Duration
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	body := &idleTimeoutBody{ctx: ctx, cancel: cancel, idleTimeout: t.idleTimeout}
	body.watchdog = time.AfterFunc(t.idleTimeout, func() {
		cancel(fmt.Errorf("it sent nothing for %s (ROOST_MODEL_TIMEOUT)", t.idleTimeout))
	})
	res, err := t.next.RoundTrip(req.WithContext(ctx))
	body.watchdog.Stop()
	if err != nil {
		defer cancel(nil)
		return nil, body.resolveCause(err)
	}
	body.source = http.MaxBytesReader(nil, res.Body, maxReplyBytes)
	if res.StatusCode/100 == 2 {
		res.Body = body
		return res, nil
	}
	defer body.Close()
	errorBody, _ := io.ReadAll(io.LimitReader(body, maxErrorBytes)) // the status is enough if this fails
	apiErr := ParseAPIError(res.StatusCode, errorBody)
	apiErr.path, apiErr.retryAfter = req.URL.Path, parseRetryAfter(res.Header, errorBody)
	return nil, apiErr
}

// idleTimeoutBody times only its reads, so a slow consumer is never mistaken for a stalled server.
type idleTimeoutBody struct {
	source      io.ReadCloser
	ctx         context.Context
	cancel      context.CancelCauseFunc
	watchdog    *time.Timer
	idleTimeout time.Duration
}

func (b *idleTimeoutBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.idleTimeout)
	n, err := b.source.Read(p)
	b.watchdog.Stop()
	return n, b.resolveCause(err)
}

// Close drains the body for up to drainTimeout; otherwise the connection can't be reused.
func (b *idleTimeoutBody) Close() error {
	defer b.cancel(nil)
	b.watchdog.Reset(drainTimeout)
	_, _ = io.Copy(io.Discard, b.source)
	b.watchdog.Stop()
	return b.source.Close()
}

// resolveCause replaces the "context canceled" that HTTP/2 reports for an idle timeout with its cause.
func (b *idleTimeoutBody) resolveCause(err error) error {
	if err != nil && b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	return err
}
