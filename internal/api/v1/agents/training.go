package agents

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/lifecycle/training"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

const (
	trainingTag      = "Training"
	trainingJobsPath = "/v1/ws/{ws}/agents/{slug}/train"
	trainingJobPath  = trainingJobsPath + "/{job}"
	configPartName   = "config"
)

type trainingHandler struct {
	api    *httpx.API
	agents *agent.Store
	jobs   *training.Service
	intake httpx.UploadConfig
}

// RegisterTrainingRoutes registers the training job routes on api.
func RegisterTrainingRoutes(api *httpx.API, agents *agent.Store, jobs *training.Service, intake httpx.UploadConfig) {
	h := trainingHandler{api, agents, jobs, intake}
	viewer, editor := httpx.Member(account.Viewer, account.ScopeAgents), httpx.Member(account.Editor, account.ScopeAgents)
	httpx.RegisterRaw(api, httpx.Route{
		Method: http.MethodPost, Path: trainingJobsPath, Access: editor, Status: http.StatusAccepted, Errors: []int{409, 413, 429},
		ID: "trainAgent", Summary: "Turn files, drive files and URLs into a curated memory", Tag: trainingTag,
	}, func(op *huma.Operation, schemas huma.Registry) {
		httpx.DescribeForm[trainingRequest](op, schemas, configPartName)
		op.Responses["202"] = &huma.Response{Description: "Accepted", Content: httpx.JSONContent[jobReply](schemas)}
	}, h.startJob)
	httpx.Register(api, httpx.NewRoute(trainingTag, http.MethodGet, trainingJobsPath, viewer,
		"listTrainingJobs", "List an agent's training jobs, newest first"), h.listJobs)
	httpx.Register(api, httpx.NewRoute(trainingTag, http.MethodGet, trainingJobPath, viewer,
		"getTrainingJob", "Get a training job and its progress"), h.getJob)
	httpx.Register(api, httpx.NewRoute(trainingTag, http.MethodPost, trainingJobPath+"/retrain", editor,
		"retrainAgent", "Retrain from a job's sources, and replace its memory", 409, 413, 429).WithStatus(http.StatusAccepted), h.retrainAgent)
	httpx.Register(api, httpx.NewRoute(trainingTag, http.MethodDelete, trainingJobPath, editor,
		"deleteTrainingJob", "Delete a training job, its memory and its stored sources"), h.deleteJob)
}

type trainingRequest struct {
	Title      string         `json:"title,omitempty" maxLength:"200" doc:"The default is the first source's name."`
	Files      []trainingText `json:"files,omitempty"`
	DriveFiles []string       `json:"driveFiles,omitempty" doc:"Paths from the drive's root."`
	URLs       []string       `json:"urls,omitempty"`
}

type trainingText struct {
	Filename string `json:"filename" minLength:"1"`
	Content  string `json:"content" doc:"Text. Send any other file as multipart."`
}

type jobReply struct {
	Job training.Job `json:"job"`
}

type jobInput struct {
	Slug string `path:"slug" doc:"The agent's slug, or root."`
	Job  string `path:"job"`
}

func (h trainingHandler) findAgent(ctx context.Context, slug string) (agent.Agent, error) {
	return h.agents.GetBySlug(ctx, httpx.Workspace(ctx).Workspace, slug)
}

// findWritableAgent returns the agent for slug, and an error if the caller lacks the files:write scope.
func (h trainingHandler) findWritableAgent(ctx context.Context, slug string) (agent.Agent, error) {
	a, err := h.findAgent(ctx, slug)
	if err == nil && !httpx.Principal(ctx).HasScope(account.ScopeFilesWrite) {
		err = apperr.Forbidden.New("This key lacks the scope '%s', which training needs.", account.ScopeFilesWrite)
	}
	return a, err
}

func (h trainingHandler) startJob(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	a, err := h.findWritableAgent(ctx, r.PathValue("slug"))
	if err != nil {
		return err
	}
	var in trainingRequest
	parts, err := h.api.ReadForm(w, r, httpx.Form{JSONPartName: configPartName, Optional: true, Files: h.intake}, &in)
	if err != nil {
		return err
	}
	job, err := h.jobs.Start(ctx, httpx.Principal(ctx), a, training.Request{
		Title: in.Title, Uploads: concatUploads(in.Files, parts), DriveFiles: in.DriveFiles, URLs: in.URLs,
	})
	if err != nil {
		return err
	}
	return httpx.WriteJSON(w, http.StatusAccepted, jobReply{job})
}

// concatUploads yields texts, the inline JSON files, and then the multipart files in parts.
func concatUploads(texts []trainingText, parts drive.Uploads) drive.Uploads {
	return func(yield func(drive.Upload, error) bool) {
		for _, text := range texts {
			if !yield(drive.Upload{Name: text.Filename, Content: strings.NewReader(text.Content)}, nil) {
				return
			}
		}
		if parts != nil {
			parts(yield)
		}
	}
}

func (h trainingHandler) listJobs(ctx context.Context, in *struct {
	Slug string `path:"slug" doc:"The agent's slug, or root."`
	httpx.Paging
},
) (*httpx.Reply[httpx.Page[training.Job]], error) {
	a, err := h.findAgent(ctx, in.Slug)
	if err != nil {
		return nil, err
	}
	jobs, err := h.jobs.List(ctx, a, in.Cursor, in.Limit+1)
	return httpx.NewPageReply(in.Paging, jobs, func(j training.Job) training.Job { return j }, func(j training.Job) string { return j.ID }), err
}

func (h trainingHandler) getJob(ctx context.Context, in *jobInput) (*httpx.Reply[jobReply], error) {
	a, err := h.findAgent(ctx, in.Slug)
	if err != nil {
		return nil, err
	}
	return newJobReply(h.jobs.Get(ctx, a, in.Job))
}

func (h trainingHandler) retrainAgent(ctx context.Context, in *jobInput) (*httpx.Reply[jobReply], error) {
	a, err := h.findWritableAgent(ctx, in.Slug)
	if err != nil {
		return nil, err
	}
	return newJobReply(h.jobs.Retrain(ctx, httpx.Principal(ctx), a, in.Job))
}

func (h trainingHandler) deleteJob(ctx context.Context, in *jobInput) (*struct{}, error) {
	a, err := h.findWritableAgent(ctx, in.Slug)
	if err != nil {
		return nil, err
	}
	return nil, h.jobs.Delete(ctx, a, in.Job)
}

func newJobReply(job training.Job, err error) (*httpx.Reply[jobReply], error) {
	return &httpx.Reply[jobReply]{Body: jobReply{job}}, err
}
