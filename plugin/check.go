package plugin

import (
	"fmt"
	"maps"
	"slices"

	"github.com/heddle/heddle/tool"
)

// check reports why the plugins cannot be in one view. Those that are still
// starting count, and those that failed do not. It needs the registry's lock.
func (r *Registry) check(entries roster) error { return checkTogether(entries, r.agent.CheckTools) }

func checkTogether(entries roster, besideAgent func(string, []tool.Tool) error) error {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.status.State == StateError })
	if err := checkSlots(entries); err != nil {
		return err
	}
	if err := checkHooks(entries); err != nil {
		return err
	}
	agents := []string{""}
	for _, e := range entries {
		agents = append(agents, e.Agents...)
	}
	for _, agent := range slices.Compact(slices.Sorted(slices.Values(agents))) {
		if err := checkTools(agent, entries.serving(agent), besideAgent); err != nil {
			return err
		}
	}
	return nil
}

func checkTools(agent string, entries roster, besideAgent func(string, []tool.Tool) error) error {
	var tools []tool.Tool
	owners := map[string]string{}
	for _, e := range entries {
		for _, t := range e.tools {
			if err := t.Check(); err != nil {
				return fmt.Errorf("plugin %q: %w", e.Name, err)
			}
			if t.Name == readTool || t.Name == callTool {
				return fmt.Errorf("plugin %q: the tool name %q is reserved", e.Name, t.Name)
			}
			if owner, taken := owners[t.Name]; taken {
				return fmt.Errorf("plugin %q: tool %q is already offered by plugin %q", e.Name, t.Name, owner)
			}
			owners[t.Name] = e.Name
		}
		tools = append(tools, e.tools...)
	}
	return besideAgent(agent, append(tools, actionTools(entries)...))
}

func checkSlots(entries roster) error {
	owners := map[string]string{}
	for _, e := range entries {
		for _, slot := range e.Slots {
			if slot == nil || slot.Name() == "" {
				return fmt.Errorf("plugin %q: a slot is nil or has no name", e.Name)
			}
			if owner, taken := owners[slot.Name()]; taken {
				return fmt.Errorf("plugin %q: slot %q is already declared by plugin %q", e.Name, slot.Name(), owner)
			}
			owners[slot.Name()] = e.Name
		}
	}
	return nil
}

func checkHooks(entries roster) error {
	points := maps.Clone(loopPoints)
	owners := map[string]string{}
	for _, e := range entries {
		for _, hook := range e.Hooks {
			p := hook.point
			if p.name == "" || hook.handler == nil {
				return fmt.Errorf("plugin %q: a hook needs a named point and a function: make it with the point's Handle method", e.Name)
			}
			if known, ok := points[p.name]; ok && known != p {
				return fmt.Errorf("plugin %q: point %q is %s, not %s", e.Name, p.name, known, p)
			}
			if owner, taken := owners[p.name]; taken && p.kind == kindResolver {
				return fmt.Errorf("plugin %q: point %q is already resolved by plugin %q", e.Name, p.name, owner)
			}
			points[p.name], owners[p.name] = p, e.Name
		}
	}
	return nil
}
