package engine

import (
	"context"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

// Outbox tells plugins of events at least once.
type Outbox interface {
	// Items returns what must be committed with an event: one item for each plugin that listens.
	Items(session string, t plugin.NoticeType, e *event.Event) []journal.Item
	// Announce starts the delivery of items that have been committed.
	Announce(ctx context.Context, items []journal.Item)
}

// notices returns the outbox's items for the events of one commit.
func (w *writer) notices(events []*event.Event) (items []journal.Item) {
	for _, e := range events {
		if t := NoticeType(e); t != "" {
			items = append(items, w.outbox.Items(w.inbox.id.Session, t, e)...)
		}
	}
	return items
}

// NoticeType returns the type of the notice that an event makes, if it makes one.
func NoticeType(e *event.Event) plugin.NoticeType {
	switch {
	case e.CallWaiting != nil && e.CallWaiting.Pending.Kind != tool.WaitTimer:
		return plugin.NoticeWaitStarted
	case e.Answered != nil && e.Answered.Expired && e.Answered.Pending.Kind != tool.WaitTimer:
		return plugin.NoticeWaitExpired
	case e.Ended != nil:
		return plugin.NoticeRunEnded
	}
	return ""
}
