package server

import (
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/server/internal/service"
	"github.com/heddle/heddle/state"
)

// document is the OpenAPI description. Requests are checked against its schemas.
type document struct{ *huma.OpenAPI }

func newDocument() *document {
	return &document{&huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "Heddle", Version: "1", Description: "Sessions, runs and events of one agent."},
		// It is relative to the document, so it holds under any prefix.
		Servers:  []*huma.Server{{URL: "."}},
		Security: []map[string][]string{{"bearer": {}}},
		Components: &huma.Components{
			Schemas: newRegistry(),
			SecuritySchemes: map[string]*huma.SecurityScheme{"bearer": {
				Type: "http", Scheme: "bearer", Description: "The operator's token, a key, or a user's token. An operation's x-roles lists who may use it.",
			}},
		},
	}}
}

func newRegistry() huma.Registry {
	registry := huma.NewMapRegistry("#/components/schemas/", schemaName)
	registry.RegisterTypeAlias(reflect.TypeFor[state.State](), reflect.TypeFor[map[string]json.RawMessage]())
	registry.RegisterTypeAlias(reflect.TypeFor[api.SessionTool](), reflect.TypeFor[nameOrTool]())
	registry.RegisterTypeAlias(reflect.TypeFor[api.Writes](), reflect.TypeFor[objectOrWrites]())
	return registry
}

// nameOrTool describes an [api.SessionTool].
type nameOrTool struct{}

func (nameOrTool) Schema(registry huma.Registry) *huma.Schema {
	return either(&huma.Schema{Type: huma.TypeString}, shapeIn(registry, reflect.TypeFor[model.Tool]()).schema)
}

// objectOrWrites describes [api.Writes].
type objectOrWrites struct{}

func (objectOrWrites) Schema(registry huma.Registry) *huma.Schema {
	return either(&huma.Schema{Type: huma.TypeObject}, shapeIn(registry, reflect.TypeFor[[]state.Write]()).schema)
}

// either has oneOf as an extension, which leaves the check to decoding: the
// validator would say only that nothing matched.
func either(choices ...*huma.Schema) *huma.Schema {
	return &huma.Schema{Extensions: map[string]any{"oneOf": choices}}
}

// schemaName keeps apart the types that only their package tells apart.
func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, hint)
	if item, isPage := strings.CutPrefix(name, "Page"); isPage {
		return item + "Page"
	}
	prefixes := map[string]string{"plugin": "Plugin", "schedule": "Schedule", "state": "State"}
	return prefixes[path.Base(t.PkgPath())] + name
}

func shapeIn(registry huma.Registry, t reflect.Type) shape {
	return shape{registry, registry.Schema(t, true, "")}
}

func (d *document) shapeOf(t reflect.Type) shape { return shapeIn(d.Components.Schemas, t) }

func (d *document) content(media string, t reflect.Type) map[string]*huma.MediaType {
	if t == reflect.TypeFor[api.Lines]() {
		media = api.MediaLines
	}
	return map[string]*huma.MediaType{media: {Schema: d.shapeOf(t).schema}}
}

// describe adds the endpoints, whose bodies must be the only schemas so far.
func (d *document) describe(endpoints []endpoint) {
	schemas := d.Components.Schemas.Map()
	sent := maps.Clone(schemas)
	for _, e := range endpoints {
		tag, _, _ := strings.Cut(e.Name, ".")
		op := &huma.Operation{
			OperationID: e.Name, Method: e.Method, Path: e.Operation.Path, Summary: e.Summary, Tags: []string{tag},
			Parameters: d.parameters(e), Responses: d.responses(e), Extensions: rolesOf(e.Name),
		}
		if e.Body != nil {
			op.RequestBody = &huma.RequestBody{Required: e.needsBody(), Content: d.content(api.MediaJSON, e.Body.Type)}
		}
		d.AddOperation(op)
	}
	d.AddOperation(&huma.Operation{
		OperationID: "health", Method: http.MethodGet, Path: healthPath, Summary: "See that the server is up",
		Security:  []map[string][]string{{}},
		Responses: map[string]*huma.Response{"200": {Description: "OK", Content: d.content(api.MediaJSON, reflect.TypeFor[health]())}},
	})
	d.AddOperation(&huma.Operation{
		OperationID: "ready", Method: http.MethodGet, Path: readyPath, Summary: "See that the server can take work",
		Security: []map[string][]string{{}},
		Responses: map[string]*huma.Response{
			"200": {Description: "OK", Content: d.content(api.MediaJSON, reflect.TypeFor[health]())},
			"503": {Description: "The store cannot be written, or the server is shutting down", Content: d.content(api.MediaProblem, reflect.TypeFor[api.Problem]())},
		},
	})
	for name, schema := range schemas {
		if sent[name] != nil {
			continue
		}
		schema.AdditionalProperties = nil // later versions may add fields to results
		for _, property := range schema.Properties {
			property.Nullable = false // what is absent is left out
		}
	}
	result := schemas["Result"].Properties
	for _, name := range []string{"stop_reason", "error"} {
		result[name] = &huma.Schema{Description: result[name].Description, OneOf: []*huma.Schema{{Ref: result[name].Ref, Type: result[name].Type}, {Type: "null"}}}
	}
}

// rolesOf is the extension that says who may use an operation.
func rolesOf(operation string) map[string]any {
	return map[string]any{"x-roles": service.Roles(operation)}
}

func (d *document) parameters(e endpoint) (params []*huma.Param) {
	add := func(name, in string, f api.Field) {
		schema := huma.SchemaFromField(d.Components.Schemas, f.StructField, "")
		param := &huma.Param{Name: name, In: in, Required: in == "path", Description: schema.Description, Schema: schema}
		if f.Type.Kind() == reflect.Map {
			param.Style, param.Explode = "deepObject", new(true)
		}
		params = append(params, param)
	}
	for _, f := range e.Path {
		add(f.Placeholder, "path", f)
	}
	for _, f := range e.Query {
		add(f.Key, "query", f)
		if e.Follow != nil && f.Key == "after" {
			add("Last-Event-ID", "header", f)
		}
	}
	return params
}

func (d *document) responses(e endpoint) map[string]*huma.Response {
	success := &huma.Response{Description: http.StatusText(e.Status)}
	responses := map[string]*huma.Response{
		strconv.Itoa(e.Status): success,
		"default":              d.refusal(),
	}
	switch {
	case e.Follow != nil:
		success.Description = "Server-sent events. The schema is that of each one's data, but for a last one named " +
			api.StreamEnd + ", which has {}, or " + api.StreamError + ", which has a Problem."
		success.Content = d.content(api.MediaEvents, e.Out)
	case e.Status != http.StatusNoContent:
		success.Content = d.content(api.MediaJSON, e.Out)
	}
	if e.Out == reflect.TypeFor[api.Started]() {
		responses["200"] = &huma.Response{
			Description: "With wait: the result, even of a run that failed",
			Content:     d.content(api.MediaJSON, reflect.TypeFor[api.Result]()),
		}
	}
	return responses
}

func (d *document) refusal() *huma.Response {
	return &huma.Response{
		Description: "An error", Content: d.content(api.MediaProblem, reflect.TypeFor[api.Problem]()),
		Headers: map[string]*huma.Param{
			"Retry-After": {Description: "With 429 and 503, the seconds after which to try again.", Schema: &huma.Schema{Type: huma.TypeInteger}},
		},
	}
}
