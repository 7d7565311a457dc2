package servertest

import (
	"bytes"
	"encoding/json/v2"
	"maps"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"
	"time"

	"roost/internal/api/httpx/apitest"
	"roost/internal/knowledge/search"
	"roost/internal/platform/jsonopt"
	"roost/internal/platform/polltest"
)

// User is an authenticated client with helpers for common requests.
type User struct {
	apitest.Client
	ID        int64
	Token     string
	Workspace string // the personal workspace's slug

	t testing.TB
}

// SignIn signs in to any server with Password.
func SignIn(t testing.TB, anonymous apitest.Client, email string) User {
	t.Helper()
	var login struct {
		UserID int64 `json:"user_id"`
		Token  string
	}
	anonymous.Do("POST /api/v1/login", JSON(Object{"username": email, "password": Password})).Expect(http.StatusOK).Decode(&login)
	u := User{Client: anonymous.WithToken(login.Token), ID: login.UserID, Token: login.Token, t: t}
	var identity struct{ Workspaces []struct{ Slug string } }
	u.Do("GET /v1/whoami", "").Expect(http.StatusOK).Decode(&identity)
	u.Workspace = identity.Workspaces[0].Slug
	return u
}

// Object is a JSON object.
type Object = map[string]any

// JSON encodes a request's body.
func JSON(v any) string {
	data, err := json.Marshal(v, jsonopt.Stable)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// File is an upload.
type File struct{ Name, Content string }

// Upload sends a multipart request: the config, unless it is nil, and then the files.
func (u User) Upload(request string, config Object, files ...File) apitest.Reply {
	u.t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body) // writing to memory cannot fail
	if config != nil {
		_ = form.WriteField("config", JSON(config))
	}
	for _, f := range files {
		part, _ := form.CreateFormFile("files[]", f.Name)
		_, _ = part.Write([]byte(f.Content))
	}
	_ = form.Close()
	return u.WithHeader("Content-Type", form.FormDataContentType()).Do(request, body.String())
}

// CreateDraft creates a draft, named "trial" unless config has a name, and returns its id.
func (u User) CreateDraft(config Object, files ...File) string {
	u.t.Helper()
	merged := Object{"name": "trial"}
	maps.Copy(merged, config)
	var created struct {
		ID string `json:"chatbot_id"`
	}
	reply := u.Upload("POST /api/v1/agents/user/", merged, files...).Expect(http.StatusCreated)
	if reply.Decode(&created); created.ID == "" {
		u.t.FailNow()
	}
	return created.ID
}

// DraftStatus is a draft's status.
type DraftStatus struct {
	Phase, Error, Vectors string
	VectorsNote           string `json:"vectors_note"`
	Progress              struct{ Tools, MCP, RAG string }
	Documents             []struct {
		Name, State, Error string
		Pages              int
		Notes              []string
	}
}

// GetDraftStatus returns the current status of draft id.
func (u User) GetDraftStatus(id string) (s DraftStatus) {
	u.t.Helper()
	if u.Do("GET /api/v1/agents/user/"+id+"/status", "").Expect(http.StatusOK).Decode(&s); s.Phase == "" {
		u.t.FailNow()
	}
	return s
}

// WaitForPhase waits for the warm-up of draft id to end, and fails the test unless it ends in phase.
func (u User) WaitForPhase(id, phase string) (s DraftStatus) {
	u.t.Helper()
	timeout := polltest.DefaultTimeout
	for _, document := range u.GetDraftStatus(id).Documents {
		if strings.HasSuffix(document.Name, ".pdf") {
			timeout = 2 * time.Minute // with a cold cache, the PDF engine compiles first
		}
	}
	s = polltest.WaitWithTimeout(u.t, timeout, "the warm-up ends", func() (DraftStatus, bool) {
		status := u.GetDraftStatus(id)
		return status, status.Phase == "ready" || status.Phase == "error"
	})
	if s.Phase != phase {
		u.t.Fatalf("the warm-up ended as %+v, expected %s", s, phase)
	}
	return s
}

// CreateReadyDraft creates a draft and waits until it is ready.
func (u User) CreateReadyDraft(config Object, files ...File) string {
	u.t.Helper()
	id := u.CreateDraft(config, files...)
	u.WaitForPhase(id, "ready")
	return id
}

// Answer is a chat's reply.
type Answer struct {
	Input, Output, Response, Status string
	Sources                         []search.Passage
	ToolCalls                       []struct {
		Name, Status, Output string
		Arguments            any
	} `json:"tool_calls"`
	Metadata struct {
		Model, Provider string
		SessionID       string `json:"session_id"`
		TurnID          string `json:"turn_id"`
		FinishReason    string `json:"finish_reason"`
		Usage           map[string]int
	}
}

// Chat posts a chat request, which must succeed.
func (u User) Chat(id string, request Object) (a Answer) {
	u.t.Helper()
	u.Do("POST /api/v1/agents/chat/"+id, JSON(request)).Expect(http.StatusOK).Decode(&a)
	return a
}

// Ask asks a question in the default session.
func (u User) Ask(id, question string) Answer {
	u.t.Helper()
	return u.Chat(id, Object{"query": question})
}
