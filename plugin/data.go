package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/heddle/heddle/journal"
)

const (
	maxKeyBytes = 512
	listPage    = 256
)

// Data is a durable map from keys to JSON-encoded values, private to one plugin
// of one agent. It outlives the plugin's registration, and is safe for use by
// several processes. A key is 1 to 512 bytes of UTF-8 without NUL.
type Data[T any] struct {
	store               journal.Store
	agent, space, owner string
}

// Entry is a key of a [Data] with its value.
type Entry[T any] struct {
	Key   string
	Value T
}

// NewData returns the plugin's map of that name.
func NewData[T any](host *Host, name string) Data[T] {
	return Data[T]{store: host.registry.agent.Store, agent: host.AgentID, space: "plugin/" + host.storedName() + "/" + name}
}

// OwnedBy returns the same map, but what is written through it is erased when the
// session is deleted. Writing gives [journal.ErrNotFound] if there is no such session.
func (d Data[T]) OwnedBy(sessionID string) Data[T] {
	d.owner = sessionID
	return d
}

// Get returns the value of key, and whether there is one.
func (d Data[T]) Get(ctx context.Context, key string) (value T, found bool, err error) {
	item, err := d.read(ctx, key)
	if err == nil {
		value, err = d.decode(item)
	}
	return value, err == nil && item.Version != 0, err
}

// Put sets the value of key, whatever it was.
func (d Data[T]) Put(ctx context.Context, key string, value T) error {
	return d.swap(ctx, key, func(journal.Item) ([]byte, error) { return json.Marshal(value) })
}

// Update stores what change makes of key's value, which is zero if there is
// none, and returns it. If another writer comes between, change is called again
// on the newer value. If change fails, nothing is stored and its error is returned.
func (d Data[T]) Update(ctx context.Context, key string, change func(value *T) error) (T, error) {
	var value T
	err := d.swap(ctx, key, func(item journal.Item) (data []byte, err error) {
		if value, err = d.decode(item); err != nil {
			return nil, err
		}
		if err := change(&value); err != nil {
			return nil, err
		}
		return json.Marshal(value)
	})
	if err != nil {
		return *new(T), err
	}
	return value, nil
}

// Delete removes key, if it is there.
func (d Data[T]) Delete(ctx context.Context, key string) error {
	d.owner = ""
	return d.swap(ctx, key, func(journal.Item) ([]byte, error) { return nil, nil })
}

// List yields the entries whose keys start with prefix, in byte order, and ends
// after an error. The map may be changed meanwhile.
func (d Data[T]) List(ctx context.Context, prefix string) iter.Seq2[Entry[T], error] {
	return func(yield func(Entry[T], error) bool) {
		query := journal.ItemQuery{Agent: d.agent, Space: d.space, Prefix: prefix, Limit: listPage}
		for {
			items, err := d.store.Items(ctx, query)
			if err != nil {
				yield(Entry[T]{}, err)
				return
			}
			for _, item := range items {
				value, err := d.decode(item)
				if !yield(Entry[T]{item.Key, value}, err) || err != nil {
					return
				}
				query.After = item.Key
			}
			if len(items) < listPage {
				return
			}
		}
	}
}

// read returns an item of version 0 for a key that is not there.
func (d Data[T]) read(ctx context.Context, key string) (journal.Item, error) {
	if key == "" || len(key) > maxKeyBytes || !utf8.ValidString(key) || strings.ContainsRune(key, 0) {
		return journal.Item{}, fmt.Errorf("key %.64q: a key is 1 to %d bytes of UTF-8 without NUL", key, maxKeyBytes)
	}
	items, err := d.store.Items(ctx, journal.ItemQuery{Agent: d.agent, Space: d.space, Key: key})
	if err != nil || len(items) == 0 {
		return journal.Item{Agent: d.agent, Space: d.space, Key: key}, err
	}
	return items[0], nil
}

func (d Data[T]) decode(item journal.Item) (value T, err error) {
	if item.Version == 0 {
		return value, nil
	}
	if err := json.Unmarshal(item.Value, &value); err != nil {
		return value, fmt.Errorf("the value of %q in %s: %w", item.Key, d.space, err)
	}
	return value, nil
}

// swap replaces key's value, or deletes it for nil, until no other writer comes between.
func (d Data[T]) swap(ctx context.Context, key string, next func(journal.Item) ([]byte, error)) error {
	for {
		item, err := d.read(ctx, key)
		if err != nil {
			return err
		}
		if item.Value, err = next(item); err != nil || item.Value == nil && item.Version == 0 {
			return err
		}
		item.Owner = cmp.Or(d.owner, item.Owner)
		if _, err := d.store.PutItem(ctx, item); !errors.Is(err, journal.ErrStale) {
			return err
		}
	}
}
