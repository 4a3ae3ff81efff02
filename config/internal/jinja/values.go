package jinja

import (
	"maps"

	"github.com/nikolalohinski/gonja/v2/builtins"
	"github.com/nikolalohinski/gonja/v2/exec"

	"github.com/heddle/heddle/window"
)

func slotValues(slots []window.Slot) []any {
	values := make([]any, len(slots))
	for i, slot := range slots {
		attributes := map[string]string{}
		maps.Copy(attributes, slot.Attributes)
		values[i] = map[string]any{
			"name": slot.Name, "content": contentValue(slot.Content), "order": *slot.Order, "attributes": attributes, "enabled": true,
		}
	}
	return values
}

// contentValue returns a copy of content, so that a template may change it.
func contentValue(content any) any {
	switch content := content.(type) {
	case []any:
		elements := make([]any, len(content))
		for i, element := range content {
			elements[i] = contentValue(element)
		}
		return elements
	case window.Fields:
		if len(content) == 0 {
			return map[string]any{} // An empty Dict would count as true.
		}
		dict := exec.NewDict()
		for _, field := range content {
			dict.Pairs = append(dict.Pairs, &exec.Pair{Key: exec.AsValue(field.Name), Value: exec.AsValue(contentValue(field.Value))})
		}
		return dict
	default:
		return content
	}
}

// members returns what pick makes of each member of a mapping, in order.
// Gonja's own methods sort the keys, and its filters shuffle or drop them.
func members(mapping *exec.Value, pick func(key, value any) any) []any {
	picked := []any{}
	for _, key := range mapping.Keys() {
		value, _ := mapping.GetItem(key.String())
		picked = append(picked, pick(key.Interface(), value.Interface()))
	}
	return picked
}

func pair(key, value any) any { return []any{key, value} }

func orderedMethods() exec.Methods {
	listing := func(pick func(key, value any) any) exec.Method[map[string]any] {
		return func(_ map[string]any, self *exec.Value, arguments *exec.VarArgs) (any, error) {
			return members(self, pick), arguments.Take()
		}
	}
	dict := map[string]exec.Method[map[string]any]{
		"items":  listing(pair),
		"keys":   listing(func(key, _ any) any { return key }),
		"values": listing(func(_, value any) any { return value }),
		"get": func(_ map[string]any, self *exec.Value, arguments *exec.VarArgs) (any, error) {
			if value, found := self.GetItem(arguments.First().String()); found {
				return value.Interface(), nil
			} else if len(arguments.Args) > 1 {
				return arguments.Args[1].Interface(), nil
			}
			return nil, nil
		},
	}
	for _, name := range []string{"pop", "setdefault", "update", "copy", "clear"} {
		dict[name], _ = builtins.Methods.Dict.Get(name)
	}
	methods := builtins.Methods
	methods.Dict = exec.NewMethodSet(dict)
	return methods
}

func orderedFilters() *exec.FilterSet {
	items, _ := builtins.Filters.Get("items")
	dictsort, _ := builtins.Filters.Get("dictsort")
	return exec.NewFilterSet(map[string]exec.FilterFunction{}).Update(builtins.Filters).Update(exec.NewFilterSet(map[string]exec.FilterFunction{
		"items": func(e *exec.Evaluator, in *exec.Value, params *exec.VarArgs) *exec.Value {
			if in.IsDict() {
				return exec.AsValue(members(in, pair))
			}
			return items(e, in, params)
		},
		"dictsort": func(e *exec.Evaluator, in *exec.Value, params *exec.VarArgs) *exec.Value {
			return dictsort(e, exec.AsValue(in.ToGoSimpleType(false)), params)
		},
	}))
}
