package bench

import (
	"maps"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"roost/internal/api/httpx/apitest"
	"roost/internal/platform/polltest"
)

// A step is one line of a script:
//
//	[$token] METHOD path [body] [until text] [-> name=word …] [// note]
//
// It is sent with that token, or else as the administrator, and must succeed. A path's ~ is /v1/ws/team. With until, it is
// repeated until the reply contains text. Each name=word captures, as $name, the value that first follows the word in the
// reply or its Location; a name alone captures the full reply. A note explains expected growth in cost. The bodies
// $config{…}$files and $message{…}$files are multipart, with one document.
type step struct{ token, request, body, until, captures, note string }

var stepPattern = regexp.MustCompile(`^(?:\$(\w+) )?([A-Z]+ \S+) ?(.*?)(?: ?until (\S+))?(?: ?-> (.+?))?(?: ?// (.+))?$`)

func parseScript(script string) (steps []step) {
	for line := range strings.Lines(script) {
		if line = strings.TrimSpace(line); line != "" {
			m := stepPattern.FindStringSubmatch(line)
			steps = append(steps, step{m[1], m[2], m[3], m[4], m[5], m[6]})
		}
	}
	return steps
}

// A scriptRunner sends steps to one server, and stores their variables.
type scriptRunner struct {
	client  apitest.Client
	vars    map[string]string
	consent func(authorizeURL string) (callback string)
}

// withIndex returns a runner with a copy of the variables, in which $i is i.
func (p scriptRunner) withIndex(i int) scriptRunner {
	p.vars = maps.Clone(p.vars)
	p.vars["i"] = strconv.Itoa(i)
	return p
}

const boundary = "part"

func (p scriptRunner) expandVariables(text string) string {
	return os.Expand(text, func(name string) string {
		switch name {
		case "document": // unique, so that it is never cached
			return newUniqueDocument().Content
		case "files":
			return p.expandVariables("\r\n--" + boundary + "\r\nContent-Disposition: form-data; name=\"files[]\"; filename=\"note.txt\"\r\n\r\n" +
				"$document\r\n--" + boundary + "--\r\n")
		case "config", "message":
			return "--" + boundary + "\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n"
		case "callback":
			return p.consent(p.vars["authorize"])
		}
		return p.vars[name]
	})
}

// runStep returns the request that it sent, and the duration of its last attempt.
func (p scriptRunner) runStep(b *testing.B, s step) (request string, elapsed time.Duration) {
	request, body := p.expandVariables(strings.Replace(s.request, "~", "/v1/ws/team", 1)), p.expandVariables(s.body)
	client := p.client.WithHeader("Accept", "*/*").WithHeader("Content-Type", "application/json")
	if s.token != "" {
		client = client.WithToken(p.vars[s.token])
	}
	if strings.HasPrefix(body, "--"+boundary) {
		client = client.WithHeader("Content-Type", "multipart/form-data; boundary="+boundary)
	}
	var reply apitest.Reply
	polltest.WaitUntil(b, request+" contains "+s.until, func() (string, bool) {
		start := time.Now()
		reply = sendRequest(b, client, request, body)
		elapsed = time.Since(start)
		return reply.Body, reply.Status >= 400 || strings.Contains(reply.Body, p.expandVariables(s.until))
	})
	if reply.Status >= 400 || strings.Contains(reply.Body, `"isError":true`) {
		b.Errorf("%s: %d %.300s", request, reply.Status, reply.Body)
		return request, elapsed
	}
	for pair := range strings.FieldsSeq(s.captures) {
		name, word, hasWord := strings.Cut(pair, "=")
		if !hasWord {
			p.vars[name] = reply.Body
			continue
		}
		found := regexp.MustCompile(`\b` + word + `(?:":"?|=|#)([^",}]+)`).FindStringSubmatch(reply.Header.Get("Location") + `"` + reply.Body)
		if found == nil {
			b.Errorf("%s: no %s in %.300s", request, word, reply.Body)
			continue
		}
		p.vars[name] = strings.ReplaceAll(found[1], `\u0026`, "&")
	}
	return request, elapsed
}

// sendRequest is Do, but reads only the first byte of an event stream, which never ends.
func sendRequest(b *testing.B, c apitest.Client, request, body string) apitest.Reply {
	if !strings.HasSuffix(request, "/events") {
		return c.Do(request, body)
	}
	resp, err := c.Open(request, nil)
	requireNoError(b, err)
	defer resp.Body.Close()
	_, err = resp.Body.Read(make([]byte, 1))
	requireNoError(b, err)
	return apitest.Reply{Status: resp.StatusCode}
}
