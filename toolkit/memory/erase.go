package memory

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/heddle/heddle/plugin"
)

// erase removes the namespaces that are the owner's alone, and reports one that others share.
func (m *memory) erase(ctx context.Context, e plugin.Erasure) (plugin.Erasure, error) {
	agent := m.host.Load().AgentID
	values, shared := m.ownedValues(e)
	if shared {
		e.Kept = append(e.Kept, fmt.Sprintf("The memory of agent %q is shared with others, so it was not erased.", agent))
	}
	for _, value := range values {
		space, _ := m.Space(agent, map[string]string{m.MetaKey: value}) // the value is not empty
		items, err := m.Index.Find(ctx, space, Query{})
		if err == nil && !e.DryRun {
			err = m.Index.Erase(ctx, space) // even if it is empty, since forgotten items may have left copies
		}
		if err != nil {
			return e, err
		}
		e.Removed["memories"] += len(items)
	}
	return e, nil
}

// ownedValues returns the values of MetaKey whose namespaces are the owner's. Of two
// keys, it knows only that a user lies within a tenant.
func (m *memory) ownedValues(e plugin.Erasure) (values []string, shared bool) {
	switch keys := slices.Sorted(maps.Keys(e.Meta)); {
	case slices.Equal(keys, []string{m.MetaKey}), m.MetaKey == "user" && slices.Equal(keys, []string{"tenant", "user"}):
		return []string{e.Meta[m.MetaKey]}, false
	case m.MetaKey == "user" && slices.Equal(keys, []string{"tenant"}):
		for _, meta := range e.Sessions {
			if meta["user"] != "" {
				values = append(values, meta["user"])
			}
		}
		slices.Sort(values)
		return slices.Compact(values), false
	default:
		return nil, true
	}
}
