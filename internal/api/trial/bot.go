package trial

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/knowledge"
	"roost/internal/lifecycle/draft"
)

// bot is a view of an agent's directory and registration. It has no table of its own.
type bot struct {
	ChatbotID string `json:"chatbot_id"`
	UserID    int64  `json:"user_id"`
	Settings
	Documents   []document `json:"documents"`
	Vectors     string     `json:"vectors" enum:"building,ready,off"`
	VectorsNote string     `json:"vectors_note,omitempty"`
	CreatedAt   string     `json:"created_at" doc:"In UTC."`
	UpdatedAt   string     `json:"updated_at" doc:"In UTC."`

	Path      string      `json:"path,omitempty" doc:"A saved agent's folder in your drive."`
	Problem   string      `json:"problem,omitempty" doc:"What is wrong with that folder."`
	Phase     draft.Phase `json:"phase,omitempty" doc:"Of a draft."`
	ExpiresAt string      `json:"expires_at,omitempty" doc:"Of a draft, in UTC."`
}

type document struct {
	Name  string   `json:"name"`
	Path  string   `json:"path" doc:"In the agent's folder."`
	URL   string   `json:"url"`
	Size  int64    `json:"size"`
	State string   `json:"state" enum:"pending,ready,failed"`
	Pages int      `json:"pages"`
	Error string   `json:"error,omitempty"`
	Notes []string `json:"notes,omitempty" doc:"What could not be read of a document that is ready."`
}

type botList struct {
	Bots []bot `json:"bots"`
}

func (h *handler) buildBot(r *http.Request, a agent.Agent) (bot, error) {
	ctx := r.Context()
	view, err := h.Loader.Inspect(ctx, a)
	if err != nil {
		return bot{}, err
	}
	keys, err := h.Agents.GetKeys(ctx, a.Anchor.ID, view.Config.MCPServers)
	if err != nil {
		return bot{}, err
	}
	b := bot{
		ChatbotID: a.ID, UserID: httpx.Principal(ctx).User.ID, Settings: newSettings(view.Definition, keys),
		CreatedAt: formatTimestamp(a.CreatedAt), UpdatedAt: formatTimestamp(a.UpdatedAt), Path: a.Anchor.Path,
		Vectors: view.Vectors, VectorsNote: view.VectorsNote,
	}
	b.Name, b.Enabled = new(a.Label()), new(a.DisabledAt == 0)
	b.LLM = new(cmp.Or(*b.LLM, h.Models.GetDefaultProvider()))
	if view.Problem != nil {
		b.Problem = view.Problem.Error()
	}
	if *b.UseVector && len(view.Documents) > 0 {
		b.VectorConfig.FAISSPersistPath = knowledge.GetBlobPrefix(h.Loader.NewIndexSpec(a, view.Config))
	}
	for _, doc := range view.Documents {
		link := url.URL{Path: pathPrefix + documentsPath + a.ID + "/" + doc.Name}
		b.Documents = append(b.Documents, document{
			Name: doc.Name, Path: path.Join(knowledge.LocateDocument(doc.Name)), URL: httpx.ServerURL(ctx) + link.EscapedPath(), Size: doc.Size,
			State: doc.State, Pages: doc.Pages, Error: doc.Error, Notes: doc.Notes,
		})
	}
	return b, nil
}

func (h *handler) buildDraftBot(r *http.Request, found draft.Draft) (bot, error) {
	b, err := h.buildBot(r, found.Agent)
	b.Phase, b.ExpiresAt = found.Phase, formatTimestamp(found.Deadline)
	return b, err
}

func formatTimestamp(epochMillis int64) string {
	return time.UnixMilli(epochMillis).UTC().Format("2006-01-02T15:04:05")
}

func describeReply[Reply any](op *huma.Operation, schemas huma.Registry) {
	op.Responses["200"] = &huma.Response{Content: httpx.JSONContent[Reply](schemas)}
}

func writeBot[A any](w http.ResponseWriter, r *http.Request, status int, a A, buildView func(*http.Request, A) (bot, error)) error {
	b, err := buildView(r, a)
	if err != nil {
		return err
	}
	return httpx.WriteJSON(w, status, b)
}

func writeBots[A any](w http.ResponseWriter, r *http.Request, agents []A, buildView func(*http.Request, A) (bot, error)) (err error) {
	list := botList{make([]bot, len(agents))}
	for i, a := range agents {
		if list.Bots[i], err = buildView(r, a); err != nil {
			return err
		}
	}
	return httpx.WriteJSON(w, http.StatusOK, list)
}
