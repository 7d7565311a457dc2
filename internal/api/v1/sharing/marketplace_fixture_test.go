package sharing_test

import (
	"path/filepath"
	"slices"
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/platform/polltest"
	"roost/internal/server/servertest"
)

type object = servertest.Object

const subscriptionsPath = "/marketplace/subscriptions"

// workspaceClient is a user's client for their personal workspace.
type workspaceClient struct {
	servertest.User
	server *servertest.Server
	t      *testing.T
}

// newMarketplaceFixture returns the administrator, who publishes, and another user, who installs.
func newMarketplaceFixture(t *testing.T, options ...servertest.Option) (publisher, subscriber workspaceClient) {
	t.Parallel()
	s := servertest.Start(t, options...)
	return workspaceClient{s.User, s, t}, workspaceClient{s.NewUser("buyer@example.com"), s, t}
}

func (c workspaceClient) buildURL(path string) string { return "/v1/ws/" + c.Workspace + path }

func (c workspaceClient) sendGet(path string) apitest.Reply { return c.Do("GET "+c.buildURL(path), "") }
func (c workspaceClient) sendDelete(path string) apitest.Reply {
	return c.Do("DELETE "+c.buildURL(path), "")
}

func (c workspaceClient) sendPost(path string, body object) apitest.Reply {
	return c.Do("POST "+c.buildURL(path), servertest.JSON(body))
}

func (c workspaceClient) writeFile(name, content string) {
	c.t.Helper()
	c.PutFile(c.Workspace, name, content)
}

func (c workspaceClient) getDiskPath(name string) string {
	return c.server.Path("drives", c.Workspace, filepath.FromSlash(name))
}

type listing struct {
	ID                                 string `json:"_id"`
	AgentName, Title, Summary, IconURL string
	Tags, Lacks                        []string
	Installs                           int
}

// publishAgent creates the agent "tutor" in a directory of that name, and returns the ID of its new listing.
func (c workspaceClient) publishAgent(config string) string {
	c.t.Helper()
	const slug = "tutor"
	c.writeFile(slug+"/AGENTS.md", "First.")
	c.writeFile(slug+"/agent.json", config)
	c.sendPost("/agents", object{"path": slug, "slug": slug}).Expect(201)
	return c.createListing(slug)
}

func (c workspaceClient) createListing(slug string) string {
	c.t.Helper()
	var reply struct{ Listing listing }
	c.sendPost("/listings", object{"agentSlug": slug}).Expect(201).Decode(&reply)
	return reply.Listing.ID
}

func (c workspaceClient) searchCatalog(query string) []listing {
	c.t.Helper()
	var page struct{ Items []listing }
	c.Do("GET /v1/marketplace?"+query, "").Expect(200).Decode(&page)
	return page.Items
}

type subscription struct {
	ID, AgentID, AnchorID, AgentName, Path, Mode, State string
	AppliedEtag, AcknowledgedEtag, LastErrorCode        string
}

func (c workspaceClient) installListing(route string, body object) subscription {
	c.t.Helper()
	var reply struct{ Subscription subscription }
	c.sendPost(subscriptionsPath+route, body).Expect(201).Decode(&reply)
	return reply.Subscription
}

func (c workspaceClient) listSubscriptions() []subscription {
	c.t.Helper()
	var reply struct{ Subscriptions []subscription }
	c.sendGet(subscriptionsPath).Expect(200).Decode(&reply)
	return reply.Subscriptions
}

// waitForSubscription waits until subscription id satisfies predicate, and returns it.
func (c workspaceClient) waitForSubscription(id, description string, predicate func(subscription) bool) (found subscription) {
	c.t.Helper()
	polltest.WaitUntil(c.t, description, func() ([]subscription, bool) {
		subscriptions := c.listSubscriptions()
		return subscriptions, slices.ContainsFunc(subscriptions, func(s subscription) bool { found = s; return s.ID == id && predicate(s) })
	})
	return found
}

func (c workspaceClient) waitForUpdate(previous subscription) subscription {
	c.t.Helper()
	return c.waitForSubscription(previous.ID, "an update", func(s subscription) bool { return s.AppliedEtag != previous.AppliedEtag && s.State == "active" })
}

// assertErrorCode checks that r has status and a typed error body whose only field is code.
func assertErrorCode(t *testing.T, r apitest.Reply, status int, code string) {
	t.Helper()
	var body object
	r.Expect(status).Decode(&body)
	assertEqual(t, servertest.JSON(body), servertest.JSON(object{"error": code}))
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T comparable](t *testing.T, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("got %+v, expected %+v", actual, expected)
	}
}
