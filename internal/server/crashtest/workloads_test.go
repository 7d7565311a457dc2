//go:build services

package crashtest

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"roost/internal/server/servertest"
)

var workloads = []workload{
	{"file", 40, newFileResource}, {"bot", 4, newTrialResource}, {"edited", 2, newEditedResource}, {"chat", 2, newChatResource}, {"moved", 2, newMovedResource},
	{"shared", 2, newSharedResource}, {"installed", 2, newInstalledResource}, {"trained", 3, newTrainedResource},
}

// newFileResource returns a file that is uploaded, replaced and deleted.
func newFileResource(c *client, name string) *resource {
	formatState := func(text string) string { return fmt.Sprintf("%.20s, %x", text, sha256.Sum256([]byte(text))) }
	s, path := &resource{name: name, state: formatState(absent)}, "uploads/"+name
	s.read = func() string { return formatState(readFile(c.user, path)) }
	s.write = func() {
		if s.state != formatState(absent) && c.random.IntN(4) == 0 {
			c.applyChange(s, formatState(absent), c.user.Client, buildRequest(c.user, "DELETE", "/files/"+path), "", nil)
			return
		}
		text := strings.Repeat(c.newUniqueWord(), 1<<c.random.IntN(15))
		c.applyChange(s, formatState(text), c.user.Client, buildRequest(c.user, "PUT", "/files/"+path), text, nil)
	}
	return s
}

// newMovedResource returns an agent directory that moves between two paths. Its state is the agent's registered path, then
// the path of its files.
func newMovedResource(c *client, name string) *resource {
	c.registerAgent(name)
	paths := [2]string{name, "elsewhere/" + name}
	formatState := func(path string) string { return path + " active; " + path + " first" }
	s := &resource{name: name, state: formatState(name)}
	s.read = func() (state string) {
		for _, a := range listAgents(c.user) {
			if a.Slug == name {
				state += a.AnchorPath + " " + a.AnchorState
			}
		}
		for _, path := range paths {
			if prompt := readFile(c.user, path+"/AGENTS.md"); prompt != absent {
				state += "; " + path + " " + prompt
			}
		}
		return state
	}
	s.write = func() {
		from, to := paths[0], paths[1]
		if s.state == formatState(to) {
			from, to = to, from
		}
		body := servertest.JSON(object{"action": "move", "from": from, "to": to})
		c.applyChange(s, formatState(to), c.user.Client, buildRequest(c.user, "POST", "/file-actions"), body, nil)
	}
	return s
}

// newSharedResource returns an agent that is shared, accepted, edited at its origin, and deleted by the recipient.
func newSharedResource(c *client, name string) *resource {
	c.registerAgent(name)
	formatState := func(prompt, share string) string {
		if share == "accepted" {
			return fmt.Sprint(prompt, " accepted, replica active with ", prompt, ", agent active")
		}
		return fmt.Sprint(prompt, " ", share, ", replica absent with absent, agent absent")
	}
	home := getJSON[struct{ Workspaces []struct{ ID string } }](c.recipient, "GET /v1/whoami").Workspaces[0].ID
	s := &resource{name: name, state: formatState("first", absent)}
	var share struct{ Share item }
	var replica struct{ Replica item }
	s.read = func() string {
		share.Share = findItem(getJSON[itemPage](c.user, buildRequest(c.user, "GET", "/shares?path="+name)).Items, name, "left")
		replica.Replica = findItem(getJSON[itemPage](c.recipient, buildRequest(c.recipient, "GET", "/replicas")).Items, name, "")
		return fmt.Sprint(readFile(c.user, name+"/AGENTS.md"), " ", share.Share.State, ", replica ", replica.Replica.State,
			" with ", readFile(c.recipient, name+"/AGENTS.md"), ", agent ", getAgentState(c.recipient, name))
	}
	s.write = func() {
		prompt, rest, _ := strings.Cut(s.state, " ")
		switch state, _, _ := strings.Cut(rest, ","); {
		case state == absent:
			body := servertest.JSON(object{"path": name, "toEmail": recipientEmail})
			c.applyChange(s, formatState(prompt, "pending"), c.user.Client, buildRequest(c.user, "POST", "/shares"), body, &share)
		case state == "pending":
			c.applyChange(s, formatState(prompt, "accepted"), c.recipient.Client, "POST /v1/share-requests/"+share.Share.ID+"/accept",
				servertest.JSON(object{"toWorkspaceId": home, "mountPath": name}), &replica)
		case c.random.IntN(3) == 0:
			c.applyChange(s, formatState(prompt, absent), c.recipient.Client, buildRequest(c.recipient, "DELETE", "/replicas/"+replica.Replica.ID), "", nil)
		default:
			prompt = c.newUniqueWord()
			c.applyChange(s, formatState(prompt, state), c.user.Client, buildRequest(c.user, "PUT", "/files/"+name+"/AGENTS.md"), prompt, nil)
		}
	}
	return s
}

// item is a share, a replica or a subscription.
type item struct{ ID, Path, State string }

type itemPage struct{ Items []item }

// findItem returns the item at path, ignoring items in excludedState.
func findItem(items []item, path, excludedState string) item {
	for _, it := range items {
		if it.Path == path && it.State != excludedState {
			return it
		}
	}
	return item{State: absent}
}

// newInstalledResource returns an official agent that is installed and uninstalled. The first install defines the expected
// state.
func newInstalledResource(c *client, name string) *resource {
	const uninstalledState = "absent, agent absent, files absent"
	s := &resource{name: name}
	var created struct{ Subscription item }
	s.read = func() string {
		created.Subscription = findItem(getJSON[itemPage](c.user, buildRequest(c.user, "GET", "/replicas")).Items, name, "")
		files := absent
		if reply := c.user.Do(buildRequest(c.user, "GET", "/manifest?path="+name), ""); reply.Status != http.StatusNotFound {
			var manifest struct {
				Files map[string]struct{ ETag string }
			}
			reply.Expect(http.StatusOK).Decode(&manifest)
			files = fmt.Sprintf("%d %x", len(manifest.Files), sha256.Sum256(fmt.Append(nil, manifest.Files)))
		}
		return fmt.Sprint(created.Subscription.State, ", agent ", getAgentState(c.user, name), ", files ", files)
	}
	install := buildRequest(c.user, "POST", "/marketplace/subscriptions")
	body := servertest.JSON(object{"listingId": "official-handbook-guide", "path": name})
	c.user.Do(install, body).Expect(http.StatusCreated)
	installedState := s.read()
	s.state = installedState
	s.write = func() {
		if s.state == uninstalledState {
			c.applyChange(s, installedState, c.user.Client, install, body, &created)
		} else {
			c.applyChange(s, uninstalledState, c.user.Client, buildRequest(c.user, "DELETE", "/replicas/"+created.Subscription.ID), "", nil)
		}
	}
	return s
}

// newTrainedResource returns an agent with one training job, which is later deleted. An accepted job must produce a memory.
func newTrainedResource(c *client, name string) *resource {
	c.registerAgent(name)
	type job struct{ ID, Title, State, Error, Memory string }
	var created struct{ Job job }
	s, route := &resource{name: name, state: "0 memories"}, "/agents/"+name+"/train"
	s.read = func() (state string) {
		for _, j := range getJSON[struct{ Items []job }](c.user, buildRequest(c.user, "GET", route)).Items {
			if created.Job = j; strings.Contains(j.Error, diskFullMessage) { // retry, as its owner would
				c.tryRequest(c.user.Client, buildRequest(c.user, "POST", route+"/"+j.ID+"/retrain"), "", nil)
			}
			hasMemory := strings.Contains(readFile(c.user, name+"/"+j.Memory), "The code is "+j.Title)
			if !hasMemory && s.pendingState == "0 memories" { // deletion removes the memory first; retry an interrupted one
				c.tryRequest(c.user.Client, buildRequest(c.user, "DELETE", route+"/"+j.ID), "", nil)
			}
			state += fmt.Sprint(j.Title, " ", j.State, j.Error, " ", hasMemory, ", ")
		}
		var memories itemPage
		if reply := c.user.Do(buildRequest(c.user, "GET", "/files?path="+name+"/.agents/memories"), ""); reply.Status != http.StatusNotFound {
			reply.Expect(http.StatusOK).Decode(&memories)
		}
		return fmt.Sprint(state, len(memories.Items), " memories")
	}
	s.write = func() {
		if s.state != "0 memories" {
			c.applyChange(s, "0 memories", c.user.Client, buildRequest(c.user, "DELETE", route+"/"+created.Job.ID), "", nil)
			return
		}
		word := c.newUniqueWord()
		body := servertest.JSON(object{"title": word, "files": []object{{"filename": "code.txt", "content": "The code is " + word}}})
		c.applyChange(s, word+" done true, 1 memories", c.user.Client, buildRequest(c.user, "POST", route), body, &created)
	}
	return s
}
