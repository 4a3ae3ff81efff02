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
	spaces, shared := m.ownedSpaces(agent, e)
	if shared {
		e.Kept = append(e.Kept, fmt.Sprintf("The memory of agent %q is shared with others, so it was not erased.", agent))
	} else if key := m.missingKey(e.Meta); key != "" {
		e.Kept = append(e.Kept, fmt.Sprintf("The memory of agent %q is kept by %s. That of a %[2]s with none of these sessions stays, until an erasure names the %[2]s too.", agent, key))
	}
	for _, space := range spaces {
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

// missingKey returns a key that names a space and that meta lacks, or "". Spaces are then known only from the sessions.
func (m *memory) missingKey(meta map[string]string) string {
	switch {
	case m.MetaKey != "" && meta[m.MetaKey] == "":
		return m.MetaKey
	case m.PerTenant && meta["tenant"] == "":
		return "tenant"
	default:
		return ""
	}
}

// ownedSpaces returns the spaces that are the owner's alone, or reports that others share them.
func (m *memory) ownedSpaces(agent string, e plugin.Erasure) (spaces []Space, shared bool) {
	for key := range e.Meta {
		// Without PerTenant, it knows only that a user lies within a tenant.
		if key != m.MetaKey && (key != "tenant" || !m.PerTenant && m.MetaKey != "user") {
			return nil, true
		}
	}
	seen := map[Space]bool{}
	for _, meta := range append(slices.Collect(maps.Values(e.Sessions)), e.Meta) {
		if space, err := m.Space(agent, meta); err == nil && !seen[space] {
			seen[space], spaces = true, append(spaces, space)
		}
	}
	return spaces, false
}
