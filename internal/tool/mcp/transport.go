package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"roost/internal/agent/connection"
	"roost/internal/platform/apperr"
	"roost/internal/platform/outbound"
)

const (
	maxReplyBytes = 8 << 20
	sessionHeader = "Mcp-Session-Id"
)

// transport sends one session's requests. It runs below redirect handling, so it decides per hop whether to send the key
// and the headers.
type transport struct {
	base        http.RoundTripper
	origin, key string
	grant       connection.Grant
	headers     http.Header
	secrets     []string
	isAbandoned func() bool
	isLegacySSE bool // one GET carries every reply, so the SDK bounds each event instead
}

func getOrigin(u *url.URL) string { return u.Scheme + "://" + outbound.GetHostPort(u) }

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.isAbandoned() {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, context.Canceled
	}
	observer := getObserver(req.Context())
	switch {
	case getOrigin(req.URL) != t.origin:
		return t.sendRequest(req, "", observer)
	case t.grant.IsZero():
		return t.sendRequest(req, t.key, observer)
	}
	return t.sendWithGrant(req, observer)
}

// sendWithGrant retries a 401 once with a refreshed token. If that is rejected too, it ends the grant.
func (t *transport) sendWithGrant(req *http.Request, observer *requestObserver) (*http.Response, error) {
	ctx, token := req.Context(), ""
	if req.Body != nil {
		defer req.Body.Close() // each attempt reads its own copy
	}
	var err error
	for range 2 {
		if token, err = t.grant.Token(ctx, token); err != nil {
			return nil, observer.recordAuthError(err)
		}
		attempt := *req
		if req.GetBody != nil {
			if attempt.Body, err = req.GetBody(); err != nil {
				return nil, observer.recordAuthError(err)
			}
		}
		resp, err := t.sendRequest(&attempt, token, observer)
		if err != nil {
			return nil, err
		}
		if err := t.grant.CheckScope(ctx, resp); err != nil {
			resp.Body.Close()
			return nil, observer.recordAuthError(err)
		}
		if resp.StatusCode != http.StatusUnauthorized {
			return resp, nil
		}
		resp.Body.Close()
	}
	return nil, observer.recordAuthError(cmp.Or(t.grant.Invalidate(ctx, token), errors.New("the token changed while it was in use")))
}

func (t *transport) sendRequest(req *http.Request, token string, observer *requestObserver) (*http.Response, error) {
	req = req.Clone(req.Context())
	if getOrigin(req.URL) == t.origin {
		maps.Copy(req.Header, t.headers)
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	observer.recordRequest(req, token, t.secrets)
	resp, err := cmp.Or(t.base, http.DefaultTransport).RoundTrip(req)
	observer.recordResponse(req, resp, err)
	if err == nil && (!t.isLegacySSE || req.Method != http.MethodGet) {
		resp.Body = boundedBody{http.MaxBytesReader(nil, resp.Body, maxReplyBytes), observer}
	}
	return resp, err
}

type boundedBody struct {
	io.ReadCloser
	observer *requestObserver
}

func (b boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		b.observer.recordReadError(apperr.TooLarge.New("The reply is over the limit of %d MiB", maxReplyBytes>>20))
	} else if err != nil && !errors.Is(err, io.EOF) {
		b.observer.recordReadError(err)
	}
	return n, err
}

// requestObserver records the outcome of one handshake or call. The SDK's errors are insufficient: they drop the
// status, and one request's failure is reported to every call on the session.
type requestObserver struct {
	mu             sync.Mutex
	deliveredCount int        // POSTs that the server may have acted on
	status         int        // of the latest POST
	err            error      // transport error of the latest POST or its response
	tokens         []string   // the tokens sent, to redact if the server echoes one
	secrets        []string   // the server's secrets, for redactResults
	process        *stdioConn // of a stdio server
}

type observerKey struct{}

func withObserver(ctx context.Context) (context.Context, *requestObserver) {
	observer := new(requestObserver)
	return context.WithValue(ctx, observerKey{}, observer), observer
}

// getObserver returns the observer of ctx, or one that nobody reads.
func getObserver(ctx context.Context) *requestObserver {
	if observer, found := ctx.Value(observerKey{}).(*requestObserver); found {
		return observer
	}
	return new(requestObserver)
}

func (o *requestObserver) recordProcess(process *stdioConn) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.process, o.secrets = process, process.secrets
}

func (o *requestObserver) recordDelivery() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.deliveredCount++
}

// getSecrets returns the server's secrets and the tokens sent to it.
func (o *requestObserver) getSecrets() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Concat(o.secrets, o.tokens)
}

func (o *requestObserver) recordRequest(req *http.Request, token string, secrets []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.secrets = secrets
	if len(token) >= minSecretBytes && !slices.Contains(o.tokens, token) {
		o.tokens = append(o.tokens, token)
	}
	if req.Method == http.MethodPost {
		o.deliveredCount++
	}
}

func (o *requestObserver) recordResponse(req *http.Request, resp *http.Response, err error) {
	if req.Method != http.MethodPost {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.status, o.err = 0, err
	if err == nil {
		o.status = resp.StatusCode
	}
	opErr, _ := errors.AsType[*net.OpError](err)
	isDialError := opErr != nil && opErr.Op == "dial"
	isRedirect := o.status == http.StatusTemporaryRedirect || o.status == http.StatusPermanentRedirect
	// The protocol specifies 404 for an unknown session, but many servers return 400.
	isUnknownSession := req.Header.Get(sessionHeader) != "" &&
		(o.status == http.StatusNotFound || o.status == http.StatusBadRequest)
	if isDialError || isRedirect || isUnknownSession || o.status == http.StatusUnauthorized {
		o.deliveredCount--
	}
}

// recordAuthError records and returns err, a credential failure that stopped a request.
func (o *requestObserver) recordAuthError(err error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.status, o.err = 0, err
	return err
}

func (o *requestObserver) recordReadError(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.err = cmp.Or(o.err, err)
}

// suggestsLegacySSE reports whether the latest POST failed as it does at a server with only the HTTP+SSE transport.
func (o *requestObserver) suggestsLegacySSE() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.status == http.StatusBadRequest || o.status == http.StatusNotFound || o.status == http.StatusMethodNotAllowed
}

// mayHaveRun is false only if the server definitely did not process the request.
func (o *requestObserver) mayHaveRun() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.deliveredCount > 0
}

// describeCause returns a user-facing cause for err, the failure of an operation that ran under ctx.
func (o *requestObserver) describeCause(ctx context.Context, err error, e endpoint, timeout time.Duration) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	isDenied := o.status == http.StatusUnauthorized || o.status == http.StatusForbidden
	rpcErr := getServerError(err)
	switch {
	case o.process != nil:
		return o.process.describeFailure(ctx, err, timeout)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Sprintf("Timed out after %v", timeout)
	case ctx.Err() != nil:
		return "Cancelled"
	case apperr.KindOf(err) != "":
		return outbound.DescribeError(err)
	case o.err != nil:
		return outbound.DescribeError(o.err)
	case isDenied && !e.grant.IsZero():
		return fmt.Sprintf("The user's connection does not allow this (HTTP %d)", o.status)
	case isDenied && e.key == "" && len(e.headers) > 0:
		return fmt.Sprintf("The server rejected the configured headers (HTTP %d)", o.status)
	case isDenied && e.key == "":
		return fmt.Sprintf("The server wants an API key (HTTP %d)", o.status)
	case isDenied:
		return fmt.Sprintf("The server rejected the API key (HTTP %d)", o.status)
	case o.status == http.StatusTooManyRequests || o.status >= http.StatusInternalServerError:
		return fmt.Sprintf("The server answered HTTP %d %s", o.status, http.StatusText(o.status))
	case rpcErr != nil:
		return fmt.Sprintf("The server answered error %d: %s", rpcErr.Code, e.redactSecrets(rpcErr.Message, o.tokens...))
	case o.status >= http.StatusMultipleChoices:
		return fmt.Sprintf("The URL is not a streamable HTTP MCP endpoint (HTTP %d %s)", o.status, http.StatusText(o.status))
	}
	return "The reply is not valid MCP (" + outbound.DescribeError(err) + ")"
}

// getServerError returns the server's JSON-RPC error in err, or nil.
func getServerError(err error) *jsonrpc.Error {
	const rejectedByTransport = -32005 // generated by the SDK, not the server
	if rpcErr, ok := errors.AsType[*jsonrpc.Error](err); ok && rpcErr.Code != rejectedByTransport {
		return rpcErr
	}
	return nil
}
