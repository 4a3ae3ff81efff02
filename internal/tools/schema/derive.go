package schema

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
)

// For returns the schema of T, in which a [json.RawMessage] stands for any value.
func For[T any]() (json.RawMessage, error) {
	derived, err := derive[T]()
	if err != nil {
		return nil, err
	}
	return json.Marshal(derived)
}

// ForObject is [For], and refuses a T whose JSON is not an object.
func ForObject[T any]() (json.RawMessage, error) {
	derived, err := derive[T]()
	if err != nil {
		return nil, err
	}
	if derived.Type != "object" {
		return nil, fmt.Errorf("the input must be a struct, not %v", reflect.TypeFor[T]())
	}
	return json.Marshal(derived)
}

func derive[T any]() (*jsonschema.Schema, error) {
	anyJSON := map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[json.RawMessage](): {}}
	return jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: anyJSON})
}
