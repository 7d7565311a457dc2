package remote

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"

	"roost/internal/platform/jsonopt"
)

// Send makes a request that no SDK covers, with e.Key as a bearer token. It is a GET if body is nil, and otherwise a POST
// of body as JSON. url must be on e's server. The caller closes the result.
func (e Endpoint) Send(ctx context.Context, url string, body any) (io.ReadCloser, error) {
	method, data := http.MethodGet, []byte(nil)
	if body != nil {
		var err error
		if data, err = json.Marshal(body, jsonopt.Stable); err != nil {
			return nil, err
		}
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if e.Key != "" {
		req.Header.Set("Authorization", "Bearer "+e.Key)
	}
	res, err := e.Client.Do(req)
	if err != nil {
		return nil, err
	}
	return res.Body, nil
}

// FetchJSON is Send, and decodes the response into result.
func (e Endpoint) FetchJSON(ctx context.Context, url string, body, result any) error {
	response, err := e.Send(ctx, url, body)
	if err != nil {
		return err
	}
	defer response.Close()
	if err := json.UnmarshalRead(response, result, jsonopt.Lenient); err != nil {
		return fmt.Errorf("its reply is malformed: %w", err)
	}
	return nil
}
