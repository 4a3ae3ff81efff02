package journal

import (
	"context"
	"slices"
	"strings"
)

type spaceName struct{ agent, space string }

func searchItems(items []*Item, key string) (int, bool) {
	return slices.BinarySearchFunc(items, key, func(item *Item, key string) int { return strings.Compare(item.Key, key) })
}

func (m *memory) PutItem(ctx context.Context, item Item) (int64, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if item.Owner != "" && m.owner(&item) == nil {
		return 0, ErrNotFound
	}
	var version int64
	items := m.spaces[spaceName{item.Agent, item.Space}]
	if i, found := searchItems(items, item.Key); found {
		version = items[i].Version
	}
	if version != item.Version {
		return 0, ErrStale
	}
	return m.putItem(item), nil
}

func (*memory) Indexes() {}

// putItem stores or deletes an item, and returns its new version.
func (m *memory) putItem(item Item) int64 {
	name := spaceName{item.Agent, item.Space}
	i, found := searchItems(m.spaces[name], item.Key)
	stored := &Item{}
	if found {
		stored = m.spaces[name][i]
	}
	if previous := m.owner(stored); previous != nil {
		delete(previous.items, stored)
	}
	if item.Value == nil {
		m.removeItem(&item)
		return 0
	}
	m.serial++
	*stored = item
	stored.Version = m.serial
	if !found {
		m.spaces[name] = slices.Insert(m.spaces[name], i, stored)
	}
	if owner := m.owner(&item); owner != nil {
		if owner.items == nil {
			owner.items = map[*Item]struct{}{}
		}
		owner.items[stored] = struct{}{}
	}
	return stored.Version
}

func (m *memory) owner(item *Item) *session {
	if item.Owner == "" {
		return nil
	}
	return m.sessions[ID{item.Agent, item.Owner}]
}

func (m *memory) removeItem(item *Item) {
	name := spaceName{item.Agent, item.Space}
	if i, found := searchItems(m.spaces[name], item.Key); found {
		m.spaces[name] = slices.Delete(m.spaces[name], i, i+1)
	}
	if len(m.spaces[name]) == 0 {
		delete(m.spaces, name)
	}
}

func (m *memory) Items(ctx context.Context, query ItemQuery) ([]Item, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	all := m.spaces[spaceName{query.Agent, query.Space}]
	first, _ := searchItems(all, max(query.Key, query.Prefix, query.After))
	var items []Item
	for _, item := range all[first:] {
		if !strings.HasPrefix(item.Key, query.Prefix) || query.Key != "" && item.Key != query.Key {
			break
		}
		if query.After != "" && item.Key == query.After {
			continue
		}
		if !query.DueBy.IsZero() && (item.Due.IsZero() || item.Due.After(query.DueBy)) {
			continue
		}
		if items = append(items, *item); len(items) == query.Limit {
			break
		}
	}
	return items, nil
}
