package httpx

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/platform/apperr"
)

// maxPublicJSONBytes limits unauthenticated requests, because parsed JSON uses many times its encoded size.
const maxPublicJSONBytes = 64 << 10

var errNoJSON = apperr.Invalid.New("Expected JSON, but it is empty.")

// Decode reads one JSON value of at most ROOST_MAX_JSON_BYTES into the pointer v, and validates it against the huma tags of
// v's type. Names are case-sensitive, unknown fields and a leading byte-order mark are ignored, and a duplicate name or a
// NUL in a string is rejected. Errors name the field and never include a value.
func (a *API) Decode(r io.Reader, v any) error {
	data, err := a.decoder.readBody(r, SignedIn)
	if err != nil {
		return err
	}
	return a.decoder.unmarshalBody(data, v)
}

type decoder struct {
	maxBytes int64
	schemas  sync.Map // reflect.Type to *bodySchema
}

// bodySchema has its own registry, because a registry must not be modified while requests read it.
type bodySchema struct {
	registry huma.Registry
	root     *huma.Schema
}

func (d *decoder) readBody(r io.Reader, access Access) ([]byte, error) {
	limit := d.maxBytes
	if access.isPublic {
		limit = min(limit, maxPublicJSONBytes)
	}
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	switch {
	case apperr.KindOf(err) != "":
		return nil, err
	case err != nil:
		return nil, apperr.Invalid.New("The request broke off before the end of its JSON.")
	case int64(len(data)) <= limit:
		return data, nil
	case limit < d.maxBytes:
		return nil, apperr.TooLarge.New(
			"The JSON is larger than %d bytes, the limit before signing in. ROOST_MAX_JSON_BYTES applies after.", limit)
	default:
		return nil, apperr.TooLarge.New("The JSON is larger than %d bytes, the limit set by ROOST_MAX_JSON_BYTES.", limit)
	}
}

func (d *decoder) unmarshalBody(data []byte, v any) error {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if len(data) == 0 {
		return errNoJSON
	}
	var tree any
	if err := json.Unmarshal(data, &tree); err != nil {
		return convertJSONError(err)
	}
	if err := rejectNUL(data); err != nil {
		return err
	}
	schema := d.getSchema(reflect.TypeOf(v).Elem())
	var result huma.ValidateResult
	huma.Validate(schema.registry, schema.root, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, tree, &result)
	if len(result.Errors) > 0 {
		detail, _ := errors.AsType[*huma.ErrorDetail](result.Errors[0]) // Validate reports nothing else
		return convertValidationError(detail)
	}
	if err := json.Unmarshal(data, v); err != nil {
		return convertJSONError(err)
	}
	return schema.applyDefaults(reflect.ValueOf(v))
}

func (d *decoder) getSchema(t reflect.Type) *bodySchema {
	if schema, ok := d.schemas.Load(t); ok {
		return schema.(*bodySchema)
	}
	registry := newRegistry()
	schema := &bodySchema{registry: registry, root: registry.Schema(t, true, "Body")}
	d.schemas.Store(t, schema)
	return schema
}

// applyDefaults fills zero fields from their default tags, as huma does. A field whose zero value means something
// must therefore be a pointer.
func (s *bodySchema) applyDefaults(v reflect.Value) error {
	var err error
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Pointer:
		return s.applyDefaults(v)
	case reflect.Slice:
		for i := 0; i < v.Len() && err == nil; i++ {
			err = s.applyDefaults(v.Index(i))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Tag.Get("default") != "" && value.IsZero() {
				data, marshalErr := json.Marshal(huma.SchemaFromField(s.registry, field, "").Default)
				err = errors.Join(err, marshalErr, json.Unmarshal(data, value.Addr().Interface()))
			} else if field.IsExported() || field.Anonymous {
				err = errors.Join(err, s.applyDefaults(value))
			}
		}
	}
	return err
}

// rejectNUL returns an error if the valid JSON data contains NUL, which PostgreSQL, file names and environment variables
// cannot store.
func rejectNUL(data []byte) error {
	if !bytes.Contains(data, []byte(`\u0000`)) {
		return nil
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(data))
	for token, err := tokens.ReadToken(); err == nil; token, err = tokens.ReadToken() {
		if token.Kind() == '"' && strings.Contains(token.String(), "\x00") {
			return newFieldError(formatFieldPath(tokens.StackPointer()), "must not contain NUL")
		}
	}
	return nil
}
