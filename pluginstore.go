package heddle

import (
	"context"

	"github.com/heddle/heddle/journal"
)

// pluginStore holds the plugins' data. Its failures have [CodeStore], so that the
// caller of an action can tell them from the plugin's own errors.
type pluginStore struct{ journal.Store }

func (s pluginStore) Items(ctx context.Context, query journal.ItemQuery) ([]journal.Item, error) {
	items, err := s.Store.Items(ctx, query)
	return items, storeError(err)
}

func (s pluginStore) PutItem(ctx context.Context, item journal.Item) (int64, error) {
	version, err := s.Store.PutItem(ctx, item)
	return version, storeError(err)
}
