package config

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/heddle/heddle/state"
)

func (l *loader) loadSlots() {
	for _, name := range sortedKeys(l.keys.State.Slots) {
		key, keys := "state.slots."+name, l.keys.State.Slots[name]
		if err := state.Delete(name).Check(); err != nil {
			l.yaml.Report(key, "%v", err)
		}
		reducer := state.Replace[json.RawMessage]()
		if builtin, err := state.Builtin(keys.Reduce); err == nil {
			reducer = builtin
		}
		slot := state.NewSlot(name, reducer).WithScope(keys.Scope)
		if initial := l.yaml.JSON(key+".init", keys.Init, true); initial != nil {
			if wanted := misfit(keys.Reduce, initial); wanted != "" {
				l.yaml.Report(key+".init", "must be %s, for the reducer %s", wanted, keys.Reduce)
			}
			slot = slot.WithInitial(initial)
			var err error
			if l.initial, err = l.initial.Set(name, initial); err != nil {
				l.yaml.Report(key+".init", "%v", err)
			}
		}
		l.base.Slots = append(l.base.Slots, slot)
	}
}

// misfit names the kind of value that a reducer needs, unless initial is of that kind.
func misfit(reducer string, initial json.RawMessage) string {
	switch first := initial[0]; {
	case (reducer == "append" || reducer == "union") && first != '[':
		return "a list"
	case reducer == "merge" && first != '{':
		return "a mapping"
	case reducer == "sum" && strings.IndexByte("-0123456789", first) < 0:
		return "a number, without quotes"
	default:
		return ""
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
