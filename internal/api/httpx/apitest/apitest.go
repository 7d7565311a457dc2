// Package apitest is a loopback HTTP client for API tests.
package apitest

import (
	"encoding/json/v2"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"roost/internal/platform/jsonopt"
	"roost/internal/platform/polltest"
)

// Client calls one server as one caller.
type Client struct {
	t      testing.TB
	url    string
	client *http.Client
	header http.Header
}

// Serve serves handler until the test ends, and returns a client that has no credential.
func Serve(t testing.TB, handler http.Handler) Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return NewClient(t, server.URL)
}

// NewClient returns an unauthenticated client for the server at url.
func NewClient(t testing.TB, url string) Client {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}}
	t.Cleanup(client.CloseIdleConnections)
	return Client{t: t, url: url, client: client, header: http.Header{}}
}

// WithHeader returns a client that also sends the header name, which may be Host.
func (c Client) WithHeader(name, value string) Client {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

// WithoutRedirects returns a client that follows no redirect.
func (c Client) WithoutRedirects() Client {
	httpClient := *c.client
	httpClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.client = &httpClient
	return c
}

// WithToken returns a client that sends this Bearer token.
func (c Client) WithToken(token string) Client { return c.WithHeader("Authorization", "Bearer "+token) }

// Open sends a request, such as "GET /healthz", and leaves the reply for the caller to read and close.
func (c Client) Open(request string, body io.Reader) (*http.Response, error) {
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, body)
	if err != nil {
		return nil, err
	}
	req.Header, req.Host = c.header.Clone(), c.header.Get("Host")
	return c.client.Do(req)
}

// Do sends a request and reads the whole reply. It may be called from any goroutine.
func (c Client) Do(request, body string) Reply {
	c.t.Helper()
	reply := Reply{t: c.t, request: request}
	resp, err := c.Open(request, strings.NewReader(body))
	if err != nil {
		c.t.Errorf("%s: %v", request, err)
		return reply
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		c.t.Errorf("%s: %v", request, err)
	}
	reply.Status, reply.Header, reply.Body = resp.StatusCode, resp.Header, strings.TrimSuffix(string(data), "\n")
	return reply
}

// WaitForText repeats request, which has no body, until the response body contains text.
func (c Client) WaitForText(request, text string) {
	c.t.Helper()
	polltest.WaitUntil(c.t, "the response to "+request+" contains "+text, func() (string, bool) {
		body := c.Do(request, "").Body
		return body, strings.Contains(body, text)
	})
}

// Reply is a fully read response.
type Reply struct {
	Status int
	Header http.Header
	Body   string // without its final newline

	t       testing.TB
	request string
}

// Expect fails the test unless the reply has status and its body contains each of texts.
func (r Reply) Expect(status int, texts ...string) Reply {
	r.t.Helper()
	if r.Status != status {
		r.t.Errorf("%s: got %d %.500s, expected %d", r.request, r.Status, r.Body, status)
	}
	for _, text := range texts {
		if !strings.Contains(r.Body, text) {
			r.t.Errorf("%s: got %.500s, expected it to contain %s", r.request, r.Body, text)
		}
	}
	return r
}

// ExpectAbsent fails the test if the body contains text.
func (r Reply) ExpectAbsent(text string) Reply {
	r.t.Helper()
	if strings.Contains(r.Body, text) {
		r.t.Errorf("%s: got %.500s, expected it not to contain %s", r.request, r.Body, text)
	}
	return r
}

// ExpectHeader fails the test unless the header has this value. An absent header has the value "".
func (r Reply) ExpectHeader(name, value string) Reply {
	r.t.Helper()
	if actual := r.Header.Get(name); actual != value {
		r.t.Errorf("%s: %s is %q, expected %q", r.request, name, actual, value)
	}
	return r
}

// Decode decodes the body into v, or fails the test immediately.
func (r Reply) Decode(v any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Body), v, jsonopt.Lenient); err != nil {
		r.t.Fatalf("%s: %v in %.500s", r.request, err, r.Body)
	}
}
