//go:build services

package crashtest

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"io"
	"math/rand/v2"
	"mime/multipart"
	"net/http"
	"strings"

	"roost/internal/api/httpx/apitest"
	"roost/internal/platform/jsonopt"
	"roost/internal/server/servertest"
)

// absent is the state of a resource that does not exist.
const absent = "absent"

// A resource is an object that one client writes, such as a file or an agent. Its state is one line that describes all of
// its user-visible data, so a partial write produces an unexpected state.
type resource struct {
	name       string
	read       func() string
	write      func() // makes a write that is valid in the state, through client.applyChange
	afterCheck func() // if set, exercises the resource after its state is verified

	state        string // after the last acknowledged write
	pendingState string // the state that a later, unacknowledged write would produce
}

// A workload is the write pattern of one client.
type workload struct {
	name          string
	resourceCount int // fixed, so that verification time does not grow with the test's duration
	newResource   func(c *client, name string) *resource
}

// client writes its own resources, one request at a time.
type client struct {
	*fixture
	workload
	random    *rand.Rand
	resources []*resource
	modified  map[*resource]bool // since the last check
	wordCount int

	// onFailure fails the test unless the injected fault explains the failed write. Status 0 is a broken connection.
	onFailure                    func(request string, status int, body string)
	acknowledged, unacknowledged int
}

// newUniqueWord returns a word that no client has used.
func (c *client) newUniqueWord() string {
	c.wordCount++
	return fmt.Sprint(c.name, c.wordCount, "x")
}

// writeRandomResource makes one write.
func (c *client) writeRandomResource() {
	s := c.resources[c.random.IntN(len(c.resources))]
	if s.pendingState == "" { // otherwise its state is unknown until it is verified
		c.modified[s] = true
		s.write()
	}
}

// applyChange sends a request that moves s to state, and reports whether it was acknowledged.
func (c *client) applyChange(s *resource, state string, sender apitest.Client, request, body string, reply any) bool {
	if !c.tryRequest(sender, request, body, reply) {
		s.pendingState = state
		c.unacknowledged++
		return false
	}
	s.state = state
	c.acknowledged++
	return true
}

// tryRequest sends a request that the fault may fail, and decodes a successful response into reply unless it is nil.
func (c *client) tryRequest(sender apitest.Client, request, body string, reply any) bool {
	resp, err := sender.Open(request, strings.NewReader(body))
	var data []byte
	if err == nil {
		defer resp.Body.Close()
		data, err = io.ReadAll(resp.Body)
	}
	switch {
	case err != nil:
		c.onFailure(request, 0, err.Error())
		return false
	case resp.StatusCode >= http.StatusMultipleChoices:
		c.onFailure(request, resp.StatusCode, string(data))
		return false
	case reply != nil:
		if err := json.Unmarshal(data, reply, jsonopt.Lenient); err != nil {
			c.Fatalf("%s: %v in %s", request, err, data)
		}
	}
	return true
}

// checkRecent verifies the resources modified since the last call, and one more at random.
func (c *client) checkRecent() {
	c.modified[c.resources[c.random.IntN(len(c.resources))]] = true
	for _, s := range c.resources {
		if c.modified[s] {
			c.checkResource(s)
		}
	}
	clear(c.modified)
}

// checkResource verifies that s matches its last acknowledged write, or the complete result of the pending one.
func (c *client) checkResource(s *resource) {
	states := []string{s.state}
	if s.pendingState != "" {
		states = append(states, s.pendingState)
	}
	s.state, s.pendingState = c.waitForState(s.name, s.read, states...), ""
	if s.afterCheck != nil {
		s.afterCheck()
	}
}

// buildRequest returns a request for a route of a user's personal workspace.
func buildRequest(u servertest.User, method, route string) string {
	return method + " /v1/ws/" + u.Workspace + route
}

// getJSON decodes the response to request, which must succeed.
func getJSON[Reply any](u servertest.User, request string) (reply Reply) {
	u.Do(request, "").Expect(http.StatusOK).Decode(&reply)
	return reply
}

// readFile returns a file of a user's drive.
func readFile(u servertest.User, path string) string {
	reply := u.Do(buildRequest(u, "GET", "/files/"+path), "")
	if reply.Status == http.StatusNotFound {
		return absent
	}
	return reply.Expect(http.StatusOK).Body
}

type registration struct{ Slug, AnchorPath, AnchorState string }

func listAgents(u servertest.User) []registration {
	return getJSON[struct{ Agents []registration }](u, buildRequest(u, "GET", "/agents")).Agents
}

// getAgentState returns the state of the agent at a path.
func getAgentState(u servertest.User, path string) string {
	for _, a := range listAgents(u) {
		if a.AnchorPath == path {
			return a.AnchorState
		}
	}
	return absent
}

// registerAgent creates an agent whose slug is path and whose prompt is "first".
func (c *client) registerAgent(path string) {
	c.user.Do(buildRequest(c.user, "PUT", "/files/"+path+"/AGENTS.md"), "first").Expect(http.StatusCreated)
	c.user.Do(buildRequest(c.user, "POST", "/agents"), servertest.JSON(object{"path": path, "slug": path})).Expect(http.StatusCreated)
}

// buildForm returns a multipart body, and a client to send it with.
func (c *client) buildForm(config object, files ...servertest.File) (apitest.Client, string) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body) // writing to memory cannot fail
	_ = form.WriteField("config", servertest.JSON(config))
	for _, f := range files {
		part, _ := form.CreateFormFile("files[]", f.Name)
		_, _ = io.WriteString(part, f.Content)
	}
	_ = form.Close()
	return c.user.WithHeader("Content-Type", form.FormDataContentType()), body.String()
}
