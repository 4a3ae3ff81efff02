package baseline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/provider/openai"
)

func TestThePromisedMethodsAndErrorCodesAreKept(t *testing.T) {
	var names []string
	for _, method := range []string{api.MethodAuth, api.MethodCancel, api.MethodEvent, api.MethodDownload, api.MethodLines, api.MethodHeartbeat} {
		names = append(names, "method "+method)
	}
	// An operation's id is the name of its method.
	var document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	expect.NoError(t, json.Unmarshal(openAPI(t), &document))
	for _, operations := range document.Paths {
		for _, operation := range operations {
			if id := operation.OperationID; id != "health" && id != "agui.run" { // these are for HTTP alone
				names = append(names, "method "+id)
			}
		}
	}
	for _, kind := range api.Kinds {
		names = append(names, fmt.Sprintf("error %s %d", kind.Code, kind.Status))
	}
	CheckNames(t, "testdata/rpc.txt", names)
}

func TestThePromisedConfigurationKeysAreKept(t *testing.T) {
	var names []string
	for _, file := range []string{"agent", "context"} {
		var root keySchema
		expect.NoError(t, json.Unmarshal(expect.Value(os.ReadFile("../../../config/"+file+".schema.json"))(t), &root))
		names = append(names, root.promises(file+".yaml: ")...)
	}
	for _, preset := range openai.Presets() {
		names = append(names, "preset "+preset.Name+" takes its key from "+cmp.Or(preset.APIKeyEnv, "nowhere"))
	}
	CheckNames(t, "testdata/config.txt", names)
}

// keySchema is the part of JSON Schema that says what a configuration file may hold.
type keySchema struct {
	Type                 string
	Enum                 []json.RawMessage
	AnyOf                []keySchema
	Properties           map[string]keySchema
	Required             []string
	Items                *keySchema
	AdditionalProperties json.RawMessage
}

// promises has a line for each thing that the schema allows at path or below it.
func (s keySchema) promises(path string) (lines []string) {
	for _, choice := range s.AnyOf {
		lines = append(lines, choice.promises(path)...)
	}
	for _, value := range s.Enum {
		lines = append(lines, fmt.Sprintf("%s takes %s", path, value))
	}
	if len(s.AnyOf)+len(s.Enum)+len(s.Properties) == 0 {
		lines = append(lines, path+" takes "+cmp.Or(s.Type, "anything"))
	}
	for name, key := range s.Properties {
		lines = append(lines, key.promises(path+"."+name)...)
		if !slices.Contains(s.Required, name) {
			lines = append(lines, path+"."+name+" is optional")
		}
	}
	if s.Items != nil {
		lines = append(lines, s.Items.promises(path+"[]")...)
	}
	if member := new(keySchema); json.Unmarshal(s.AdditionalProperties, member) == nil { // or it is a boolean
		lines = append(lines, member.promises(path+".NAME")...)
	}
	return lines
}

// The fixtures cannot hold every rare field, so each one's name and kind is promised here.
func TestThePromisedStoredFieldsAreKept(t *testing.T) {
	names := slices.Concat(
		storedFields("event", reflect.TypeFor[event.Event](), nil),
		storedFields("inbox", reflect.TypeFor[event.Entry](), nil),
	)
	CheckNames(t, "testdata/stored.txt", names)
}

func storedFields(path string, t reflect.Type, enclosing []reflect.Type) (lines []string) {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return storedFields(path, t.Elem(), enclosing)
	case t.Implements(reflect.TypeFor[json.Marshaler]()), slices.Contains(enclosing, t):
		return []string{path}
	case kind == reflect.Slice, kind == reflect.Array:
		return storedFields(path+"[]", t.Elem(), enclosing)
	case kind == reflect.Map:
		return storedFields(path+".NAME", t.Elem(), enclosing)
	case kind != reflect.Struct:
		return []string{path + " " + kind.String()}
	}
	for field := range t.Fields() {
		if name := jsonName(field); field.IsExported() && name != "-" {
			lines = append(lines, storedFields(path+"."+name, field.Type, append(enclosing, t))...)
		}
	}
	return lines
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return cmp.Or(name, field.Name)
}
