package httpx

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"roost/internal/platform/apperr"
)

const (
	jsonType = "application/json"

	// bodyTimeout limits how long a client that stalls while sending a body can retain its buffer.
	bodyTimeout = time.Minute
)

// Reply is the output of a route that responds with a JSON body and no custom headers.
type Reply[T any] struct {
	Body T
}

// Register adds a typed route. In and Out are huma input and output structs: their tags declare parameters, headers
// and validation, and a field named Body is the JSON body, which is read as by Decode whatever its Content-Type.
// Register panics if the route declares no Access or clashes with another.
func Register[In, Out any](a *API, route Route, handle func(context.Context, *In) (*Out, error)) {
	adapter := &typedRoute{api: a, route: route}
	config := newHumaConfig(a.doc)
	config.Transformers = []huma.Transformer{captureReply}
	format := huma.Format{
		Unmarshal: a.decoder.unmarshalBody,
		Marshal:   func(io.Writer, any) error { return nil }, // see captureReply
	}
	config.Formats = map[string]huma.Format{jsonType: format, "json": format} // huma's errors are problem+json
	op := a.newOperation(route)
	// The decoder handles validation, the size limit and the timeout for both typed and raw routes.
	op.SkipValidateBody, op.MaxBodyBytes, op.BodyReadTimeout = true, -1, -1

	huma.Register(huma.NewAPI(config, adapter), op, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, handlerError{err}
		}
		return out, nil
	})
}

// typedRoute is the huma.Adapter for one route. It turns the handler that huma builds into a handlerFunc.
type typedRoute struct {
	api   *API
	route Route
}

func (t *typedRoute) ServeHTTP(w http.ResponseWriter, r *http.Request) { t.api.ServeHTTP(w, r) }

func (t *typedRoute) Handle(op *huma.Operation, handle func(huma.Context)) {
	t.api.mountRoute(t.route, func(w http.ResponseWriter, r *http.Request) (err error) {
		call := &typedCall{humaContext: humago.NewContext(op, r, w)}
		if op.RequestBody != nil {
			// huma clears the deadline after reading the body. The connection may not support deadlines.
			_ = call.SetReadDeadline(time.Now().Add(bodyTimeout))
			if call.body, err = t.api.decoder.readBody(r.Body, t.route.Access); err != nil {
				return err
			}
			if len(call.body) == 0 && op.RequestBody.Required {
				return errNoJSON
			}
		}
		handle(call)
		return call.writeReply(w)
	})
}

// handlerError carries a handler's error through huma unchanged. Its status is never used.
type handlerError struct{ error }

func (handlerError) GetStatus() int { return http.StatusInternalServerError }

type humaContext = huma.Context

// typedCall is the huma.Context of one request. huma parses parameters and sets headers, but writes no JSON.
type typedCall struct {
	humaContext
	body     []byte
	captured bool
	status   int
	reply    any
}

// captureReply intercepts each value that huma is about to encode, including its errors, so that writeReply can choose the
// status and the envelope.
func captureReply(ctx huma.Context, _ string, reply any) (any, error) {
	call := ctx.(*typedCall)
	call.reply, call.captured = reply, true
	return reply, nil
}

func (c *typedCall) BodyReader() io.Reader { return bytes.NewReader(c.body) }

// Header reports every Content-Type as JSON, because curl -d sends the form type. The Origin check blocks cross-site forms.
func (c *typedCall) Header(name string) string {
	if name == "Content-Type" {
		return jsonType
	}
	return c.humaContext.Header(name)
}

func (c *typedCall) SetStatus(status int) {
	c.status = status
	if !c.captured {
		c.humaContext.SetStatus(status)
	}
}

func (c *typedCall) writeReply(w http.ResponseWriter) error {
	if !c.captured {
		return nil
	}
	switch reply := c.reply.(type) {
	case handlerError:
		return reply.error
	case *huma.ErrorModel:
		return convertInputError(reply)
	default:
		return WriteJSON(w, c.status, reply)
	}
}

// convertInputError converts the first of huma's request validation errors to an apperr.Error.
func convertInputError(model *huma.ErrorModel) error {
	if len(model.Errors) == 0 {
		return errors.New(model.Detail)
	}
	first := model.Errors[0]
	location, name, _ := strings.Cut(first.Location, ".")
	switch {
	case location == "body": // already formatted by the decoder
		return apperr.Invalid.New("%s", first.Message)
	case strings.HasSuffix(first.Message, "parameter is missing"):
		return apperr.Invalid.New("Parameter '%s' is required.", name)
	default:
		return apperr.Invalid.New("Parameter '%s' %s.", name, formatPredicate(first.Message))
	}
}
