package conformance

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// fits reports where a decoded JSON value has a member, a constant or a type
// that the SDK's type t has no place for. The SDKs' own decoders cannot tell:
// they skip what they do not know.
func fits(value any, t reflect.Type, path string) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() == reflect.Struct && strings.HasPrefix(t.Name(), "Opt[") {
		t = t.Field(0).Type
	}
	// A tool's schema is free-form, though the SDK names a few of its members.
	if value == nil || t.Kind() == reflect.Interface || strings.HasSuffix(t.Name(), "InputSchemaParam") {
		return nil
	}
	if variants := variantsOf(t); variants != nil {
		var failures []error
		for _, variant := range variants {
			err := fits(value, variant, path)
			if err == nil {
				return nil
			}
			failures = append(failures, err)
		}
		return errors.Join(failures...)
	}

	matches := false
	switch value := value.(type) {
	case map[string]any:
		if t.Kind() == reflect.Struct {
			return membersFit(value, t, path)
		}
		matches = t.Kind() == reflect.Map
	case []any:
		matches = t.Kind() == reflect.Slice
		for i := 0; matches && i < len(value); i++ {
			if err := fits(value[i], t.Elem(), fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return err
			}
		}
	case string:
		matches = t.Kind() == reflect.String || t == reflect.TypeFor[[]byte]()
	case bool:
		matches = t.Kind() == reflect.Bool
	case float64:
		matches = reflect.Zero(t).CanInt() || reflect.Zero(t).CanFloat()
	}
	if !matches {
		return fmt.Errorf("%s: %s cannot hold a %T", path, t, value)
	}
	return nil
}

// variantsOf returns the alternatives of a union type, or nil.
func variantsOf(t reflect.Type) (variants []reflect.Type) {
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		if strings.HasPrefix(field.Name, "Of") && strings.Contains(field.Tag.Get("json"), "inline") {
			variants = append(variants, field.Type)
		}
	}
	return variants
}

func membersFit(object map[string]any, t reflect.Type, path string) error {
	known := map[string]bool{}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		value, present := object[name]
		known[name] = true
		if constant := field.Tag.Get("default"); constant != "" && field.Type.Kind() == reflect.String && value != constant {
			return fmt.Errorf("%s.%s: %s wants %q, not %v", path, name, t, constant, value)
		}
		if !present && field.Tag.Get("api") == "required" {
			return fmt.Errorf("%s: %s requires %s", path, t, name)
		}
		if err := fits(value, field.Type, path+"."+name); err != nil {
			return err
		}
	}
	for name := range object {
		if !known[name] {
			return fmt.Errorf("%s: %s has no member %s", path, t, name)
		}
	}
	return nil
}
