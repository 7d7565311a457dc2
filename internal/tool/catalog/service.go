package catalog

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/platform/jsonopt"
	"roost/internal/platform/outbound"
	"roost/internal/tool"
)

const (
	requestTimeout = 30 * time.Second
	maxBodyBytes   = 10 << 20
	maxPartBytes   = 24_000
)

// webClient makes requests that are bounded in time and size.
type webClient struct {
	client    *http.Client
	userAgent string
}

type response struct {
	status      int
	contentType string
	url         *url.URL // after redirects
	body        []byte
}

// sendRequest sends a GET, or a POST if form is non-nil. Callers pass its error to outbound.DescribeError.
func (w webClient) sendRequest(ctx context.Context, target string, form url.Values) (response, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, strings.NewReader(form.Encode()))
	if err != nil {
		return response{}, err
	}
	if form != nil {
		req.Method = http.MethodPost
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	req.Header.Set("User-Agent", w.userAgent)
	resp, err := w.client.Do(req)
	if err != nil {
		return response{}, err
	}
	defer resp.Body.Close()
	var body []byte
	if resp.ContentLength <= maxBodyBytes {
		body, err = io.ReadAll(io.LimitReader(resp.Body, maxBodyBytes+1)) // counted after decompression
	}
	if max(resp.ContentLength, int64(len(body))) > maxBodyBytes {
		return response{}, apperr.TooLarge.New("The reply is over the limit of %d MiB", maxBodyBytes>>20)
	}
	return response{resp.StatusCode, resp.Header.Get("Content-Type"), resp.Request.URL, body}, err
}

// service is an external API at a URL that the operator configured.
type service struct {
	client                 webClient
	name, setting, baseURL string
}

// rejectCrossHostRedirect prevents the operator's trust in one host from extending to its redirect targets.
func rejectCrossHostRedirect(next *http.Request, via []*http.Request) error {
	if next.URL.Host != via[0].URL.Host || len(via) > 5 {
		return apperr.Upstream.New("It redirects to %s", outbound.RedactURL(next.URL))
	}
	return nil
}

func (s service) sendRequest(ctx context.Context, path string, form url.Values) (response, error) {
	r, err := s.client.sendRequest(ctx, s.baseURL+path, form)
	if err != nil {
		return r, apperr.Upstream.New("Could not reach %s (%s): %s.", s.name, s.setting, outbound.DescribeError(err))
	}
	if r.status == http.StatusTooManyRequests {
		return r, apperr.RateLimited.New("%s is rate-limiting this server. Try again later.", s.name)
	}
	return r, nil
}

func (s service) getJSON(ctx context.Context, path string, query url.Values, dst any) error {
	r, err := s.sendRequest(ctx, path+"?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	return s.decodeResponse(r, dst)
}

func (s service) decodeResponse(r response, dst any) error {
	if r.status != http.StatusOK {
		return s.newStatusError(r)
	}
	if json.Unmarshal(r.body, dst, jsonopt.Lenient) != nil {
		return s.newFormatError()
	}
	return nil
}

func (s service) newStatusError(r response) error {
	var openMeteo struct{ Reason string }
	if json.Unmarshal(r.body, &openMeteo, jsonopt.Lenient) != nil || openMeteo.Reason == "" {
		openMeteo.Reason = http.StatusText(r.status)
	}
	return apperr.Upstream.New("%s (%s) answered HTTP %d: %.300s", s.name, s.setting, r.status, openMeteo.Reason)
}

func (s service) newFormatError() error {
	return apperr.Upstream.New("%s (%s) sent a reply in a form that Roost does not know.", s.name, s.setting)
}

// getTextPart returns part n of text, 1-based, with a hint on how to get the next. Zero selects the first.
func getTextPart(ctx context.Context, text string, n int) (string, error) {
	// The text's mean token density converts the limit to bytes.
	partBytes := min(maxPartBytes, max(tool.GetResultLimit(ctx)*9/10*len(text)/max(llm.EstimateTokens(text), 1), utf8.UTFMax))
	n, count := max(n, 1), max(1, (len(text)+partBytes-1)/partBytes)
	if n > count {
		return "", apperr.Invalid.New("There is no part %d: the last is %d.", n, count)
	}
	getPartEnd := func(n int) int {
		i := min(n*partBytes, len(text))
		for 0 < i && i < len(text) && !utf8.RuneStart(text[i]) {
			i--
		}
		return i
	}
	part := text[getPartEnd(n-1):getPartEnd(n)]
	if n < count {
		part += fmt.Sprintf("\n\n[Part %d of %d. Call again with part=%d for more.]", n, count, n+1)
	}
	return part, nil
}
