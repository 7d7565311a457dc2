package trial

import (
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/agent/definition"
	"roost/internal/api/httpx"
	"roost/internal/lifecycle/draft"
	"roost/internal/platform/drive"
)

// describeEdit documents a route that takes settings, alone or with files, and answers with a Reply.
func describeEdit[Reply any](op *huma.Operation, schemas huma.Registry) {
	httpx.DescribeForm[Settings](op, schemas, "config")
	op.Responses[strconv.Itoa(op.DefaultStatus)] = &huma.Response{Content: httpx.JSONContent[Reply](schemas)}
}

// readEdit reads the settings in a request. Its files stay unread, for the edit's Uploads to stream.
func (h *handler) readEdit(w http.ResponseWriter, r *http.Request, isCreate bool) (draft.Edit, error) {
	var settings Settings
	uploads, err := h.api.ReadForm(w, r, httpx.Form{JSONPartName: "config", Optional: !isCreate, Files: h.Files}, &settings)
	if err == nil && isCreate {
		err = settings.applyCreateDefaults()
	}
	if err != nil {
		return draft.Edit{}, err
	}
	edit, err := settings.toEdit()
	if edit.Uploads = uploads; uploads == nil {
		edit.Uploads = func(func(drive.Upload, error) bool) {}
	}
	if apply := edit.Config; apply != nil && !isCreate {
		// An agent that uses the server's default provider is returned with that provider's name. Sending it back must not
		// pin it.
		edit.Config = func(c *definition.Config) error {
			usedDefault := c.Model == ""
			err := apply(c)
			if usedDefault && c.Model == h.Models.GetDefaultProvider() {
				c.Model = ""
			}
			return err
		}
	}
	return edit, err
}
