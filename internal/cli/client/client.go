// Package client implements the CLI's side of a server: stored credentials, API calls and directory synchronization.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"roost/internal/platform/apperr"
	"roost/internal/platform/jsonopt"
)

// Client calls one workspace of one server. It follows no redirect, so its credential is never sent to another host.
type Client struct {
	Login
	http *http.Client
}

// New returns a client for a login, whose URL is one that ParseURL returned.
func New(login Login) *Client {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: maxConcurrentTransfers,
		TLSHandshakeTimeout: 30 * time.Second, ResponseHeaderTimeout: 5 * time.Minute,
	}
	return &Client{login, &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// ParseURL returns a server's origin, in the canonical form under which its credential is stored.
func ParseURL(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return "", apperr.Invalid.New("A server's address looks like https://roost.example.com, with no path and no password.")
	}
	return u.Scheme + "://" + strings.ToLower(u.Host), nil
}

func (c *Client) newRequest(ctx context.Context, method, path string, body io.Reader) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, body)
	if err == nil && c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	return req, err
}

// sendRequest returns the body of a successful response, which the caller closes. It converts an error response to the
// server's apperr.Error.
func (c *Client) sendRequest(req *http.Request) (io.ReadCloser, error) {
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	} else if resp.StatusCode < http.StatusMultipleChoices {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	if location := resp.Header.Get("Location"); location != "" {
		return nil, fmt.Errorf("%s redirects to %q; give the server's own address", c.URL, location)
	}
	var errorBody struct{ Error, Message string }
	if err := json.UnmarshalRead(io.LimitReader(resp.Body, 1<<16), &errorBody, jsonopt.Lenient); err != nil || errorBody.Error == "" {
		return nil, fmt.Errorf("%s returned status %d without a Roost error body", c.URL, resp.StatusCode)
	}
	message := cmp.Or(errorBody.Message, errorBody.Error)
	if resp.StatusCode == http.StatusUnauthorized && c.Token != "" {
		return nil, apperr.Unauthorized.New("%s Run 'roost login %s', or check ROOST_API_KEY.", message, c.URL)
	}
	return nil, apperr.Kind(errorBody.Error).New("%s", message)
}

func (c *Client) sendAndDecode(req *http.Request, reply any) error {
	body, err := c.sendRequest(req)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := json.UnmarshalRead(body, reply, jsonopt.Lenient); err != nil {
		return fmt.Errorf("%s returned an invalid Roost response: %w", c.URL, err)
	}
	return nil
}

// callJSON sends value as JSON, unless it is nil, and decodes the response into reply.
func (c *Client) callJSON(ctx context.Context, method, path string, value, reply any) error {
	var body bytes.Buffer
	if value != nil {
		if err := json.MarshalWrite(&body, value, jsonopt.Stable); err != nil {
			return err
		}
	}
	req, err := c.newRequest(ctx, method, path, &body)
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	return c.sendAndDecode(req, reply)
}

func (c *Client) getWorkspacePath(path string) string {
	return "/v1/ws/" + url.PathEscape(c.Workspace) + path
}

// SignIn sets the client's token and, if it has no workspace, selects the user's personal one.
func (c *Client) SignIn(ctx context.Context, email, password string) error {
	var signIn struct{ Token string }
	if err := c.callJSON(ctx, http.MethodPost, "/api/v1/login", map[string]string{"username": email, "password": password}, &signIn); err != nil {
		return err
	}
	c.Token = signIn.Token
	var identity struct {
		Workspaces []struct {
			Slug     string
			Personal bool
		}
	}
	err := c.callJSON(ctx, http.MethodGet, "/v1/whoami", nil, &identity)
	for _, ws := range identity.Workspaces {
		if ws.Personal {
			c.Workspace = cmp.Or(c.Workspace, ws.Slug)
		}
	}
	return err
}

// SignOut revokes the client's token. It ignores an API key or an expired token.
func (c *Client) SignOut(ctx context.Context) error {
	err := c.callJSON(ctx, http.MethodPost, "/api/v1/logout", nil, &struct{}{})
	if apperr.KindOf(err) == apperr.Unauthorized || strings.HasPrefix(c.Token, "roost_k_") {
		return nil
	}
	return err
}

// Agent is a registered agent directory.
type Agent struct {
	Slug       string `json:"slug"`
	Name       string `json:"name,omitempty"`
	AnchorID   string `json:"anchorId"`
	Path       string `json:"anchorPath"`
	State      string `json:"anchorState"`
	DisabledAt int64  `json:"disabledAt,omitzero"`
}

// ListAgents lists the workspace's agents.
func (c *Client) ListAgents(ctx context.Context) ([]Agent, error) {
	var reply struct{ Agents []Agent }
	err := c.callJSON(ctx, http.MethodGet, c.getWorkspacePath("/agents"), nil, &reply)
	return reply.Agents, err
}
