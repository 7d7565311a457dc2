package httpx

import (
	"cmp"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
)

// configureHuma sets the two options that huma has only as package variables.
var configureHuma = sync.OnceFunc(func() {
	huma.ValidateStrictCasing = true  // or "NAME" would satisfy a required "name" that the decoder then leaves empty
	huma.DefaultArrayNullable = false // nil slices encode as []
})

// newHumaConfig omits huma's defaults: no $schema links and no documentation routes.
func newHumaConfig(doc *huma.OpenAPI) huma.Config {
	return huma.Config{OpenAPI: doc, AllowAdditionalPropertiesByDefault: true}
}

func newRegistry() huma.Registry {
	configureHuma()
	registry := huma.NewMapRegistry("#/components/schemas/", newSchemaNamer())
	// Only NewAPI can set a registry's options.
	huma.NewAPI(newHumaConfig(&huma.OpenAPI{Components: &huma.Components{Schemas: registry}}), nil)
	return registry
}

// newSchemaNamer names a schema after its type, prefixed with the package name if another type already has that name.
func newSchemaNamer() func(reflect.Type, string) string {
	typesByName := map[string]reflect.Type{}
	return func(t reflect.Type, hint string) string {
		name := huma.DefaultSchemaNamer(t, hint)
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if t.Kind() != reflect.Struct || t.Name() == "" {
			return name
		}
		for typesByName[name] != nil && typesByName[name] != t {
			pkg := path.Base(t.PkgPath())
			name = strings.ToUpper(pkg[:1]) + pkg[1:] + name
		}
		typesByName[name] = t
		return name
	}
}

func newDocument(version, cookieName string) *huma.OpenAPI {
	registry := newRegistry()
	// huma registers its own error type with every route, though no reply has that shape.
	registry.RegisterTypeAlias(reflect.TypeFor[huma.ErrorModel](), reflect.TypeFor[codedError]())
	return &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "Roost", Version: version},
		Components: &huma.Components{
			Schemas: registry,
			SecuritySchemes: map[string]*huma.SecurityScheme{
				"token":  {Type: "http", Scheme: "bearer"},
				"cookie": {Type: "apiKey", In: "cookie", Name: cookieName},
			},
		},
	}
}

// newOperation builds the part of an operation that route determines: its names, security schemes and errors.
func (a *API) newOperation(route Route) huma.Operation {
	op := huma.Operation{
		Method:        route.Method,
		Path:          strings.ReplaceAll(route.Path, "...}", "}"),
		OperationID:   route.ID,
		Summary:       route.Summary,
		DefaultStatus: route.Status,
		Hidden:        route.Hidden,
		Responses:     map[string]*huma.Response{},
	}
	if route.Tag != "" {
		op.Tags = []string{route.Tag}
	}
	statuses := append([]int{http.StatusBadRequest, http.StatusInternalServerError}, route.Errors...)
	if route.Access.requiresAuth {
		op.Security = []map[string][]string{{"token": {}}, {"cookie": {}}}
		statuses = append(statuses, http.StatusUnauthorized, http.StatusForbidden)
	}
	if access := route.Access; access.role != "" {
		statuses = append(statuses, http.StatusNotFound)
		op.Parameters = []*huma.Param{{
			Name: "ws", In: "path", Description: "The workspace's slug.", Required: true, Schema: &huma.Schema{Type: huma.TypeString},
		}}
		op.Extensions = map[string]any{"x-role": access.role}
		if access.allowsKeys {
			op.Extensions["x-scope"] = access.scope
		}
	}
	schema := a.doc.Components.Schemas.Schema(reflect.TypeOf(newErrorEnvelope(route.Path, internalError.New(""))), true, "")
	if route.RejectionBody != nil {
		schema = &huma.Schema{AnyOf: []*huma.Schema{schema, a.doc.Components.Schemas.Schema(reflect.TypeOf(route.RejectionBody), true, "")}}
	}
	content := map[string]*huma.MediaType{jsonType: {Schema: schema}}
	op.Responses["default"] = &huma.Response{Description: "Any other error", Content: content}
	for _, status := range statuses {
		op.Responses[strconv.Itoa(status)] = &huma.Response{Description: http.StatusText(status), Content: content}
	}
	return op
}

// completeRawOperation adds the success response and path parameters, which OpenAPI requires, if op lacks them.
func completeRawOperation(op *huma.Operation) {
	status := cmp.Or(op.DefaultStatus, http.StatusOK)
	success := cmp.Or(op.Responses[strconv.Itoa(status)], &huma.Response{})
	success.Description = cmp.Or(success.Description, http.StatusText(status))
	op.Responses[strconv.Itoa(status)] = success

	for segment := range strings.SplitSeq(op.Path, "/") {
		name := strings.Trim(segment, "{}")
		isDocumented := slices.ContainsFunc(op.Parameters, func(p *huma.Param) bool { return p.In == "path" && p.Name == name })
		if name != segment && !isDocumented {
			op.Parameters = append(op.Parameters,
				&huma.Param{Name: name, In: "path", Required: true, Schema: &huma.Schema{Type: huma.TypeString}})
		}
	}
}
