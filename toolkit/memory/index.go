package memory

import (
	"context"
	"errors"
	"time"
)

// ErrNotFound means that a namespace has no item with the given id.
var ErrNotFound = errors.New("no such memory")

// Space is one namespace of one agent. Nothing is ever found from another.
type Space struct {
	// Agent is the agent's id.
	Agent     string
	Namespace string
}

// Item is one thing that is remembered.
type Item struct {
	ID        string    `json:"id"`
	Text      string    `json:"text"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Query selects items. The zero value lists them all, the last changed first.
type Query struct {
	// ID asks for that item alone.
	ID string
	// Text asks for the items that share words with it, the best match first.
	// It has no syntax, so any text is valid.
	Text string
	// Limit is the most items to return. Zero means all, or 10 for a search.
	Limit int
}

// Index stores and searches items. It is safe for concurrent use. The
// subpackages sqlite and postgres each have one.
//
// The interface will not grow: later abilities come as optional interfaces.
type Index interface {
	// Add stores a new item. It does nothing if the id is taken.
	Add(ctx context.Context, space Space, id, text string) error
	// Update replaces an item's text, or returns [ErrNotFound].
	Update(ctx context.Context, space Space, id, text string) error
	Find(ctx context.Context, space Space, query Query) ([]Item, error)
	// Forget removes an item, or returns [ErrNotFound].
	Forget(ctx context.Context, space Space, id string) error
	// Erase removes all of a space's items.
	Erase(ctx context.Context, space Space) error
	// Erasures counts the space's calls of Erase, which outdate what was copied from it.
	Erasures(ctx context.Context, space Space) (int, error)
}
