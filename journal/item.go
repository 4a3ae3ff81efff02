package journal

import "time"

// Item is a versioned value kept beside the sessions: a scheduled job, or a
// plugin's data. Agent, Space and Key name it.
type Item struct {
	Agent, Space, Key string
	// Owner, if set, is the agent's session whose deletion erases the item.
	Owner string
	Value []byte
	// Due is when the item needs attention, or zero.
	Due time.Time
	// Version grows with each write, by any amount, and never repeats for a key.
	Version int64
}

// ItemQuery selects items of one space for [Store.Items].
type ItemQuery struct {
	Agent, Space string
	// Key, if set, selects one item.
	Key string
	// Prefix keeps the keys that start with it.
	Prefix string
	// After keeps the keys that sort after it.
	After string
	// DueBy, if set, keeps the items that have a Due and are due by then.
	DueBy time.Time
	// Limit is the most items to return, or 0 for all.
	Limit int
}
