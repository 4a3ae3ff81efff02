package readback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

const (
	defaultHits = 10
	maxHits     = 20

	// maxScanBytes bounds one search. Each entry counts as its text and entryBytes more.
	maxScanBytes = 64 << 20
	entryBytes   = 256

	// A cursor is a message's index, plus partStride for each of its results
	// that is already done, so that a page can end inside a batch.
	partStride = 1_000_000_000
)

type searcher struct {
	history   History
	scanBytes int
}

type searchArguments struct {
	Query string `json:"query" jsonschema:"a phrase, or words that must all occur"`
	After int64  `json:"after,omitzero"`
	Limit int    `json:"limit,omitzero" jsonschema:"default 10, at most 20"`
}

type hits struct {
	Hits      []hit `json:"hits"`
	NextAfter int64 `json:"next_after"`
	HasMore   bool  `json:"has_more"`
}

type hit struct {
	Ref     string     `json:"ref"`
	Role    model.Role `json:"role"`
	Tool    string     `json:"tool,omitzero"`
	Snippet string     `json:"snippet"`
	// Offset is where a result's snippet starts, for the read tool.
	Offset int `json:"offset,omitzero"`
}

func (s searcher) search(ctx context.Context, call *tool.Call, in searchArguments) (hits, error) {
	if in.After < 0 || in.Limit < 0 {
		return hits{}, errors.New("after and limit cannot be negative")
	}
	q := newQuery(in.Query)
	if len(q.words) == 0 {
		return hits{}, errors.New("the query is empty")
	}
	limit := min(cmp.Or(in.Limit, defaultHits), maxHits)
	found := hits{Hits: []hit{}, NextAfter: in.After}
	from, scanned := int(in.After%partStride), 0
	for item, err := range s.history(ctx, call.SessionID, from) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return hits{}, fmt.Errorf("cannot search the history: %w", err)
		}
		for part, entry := range entries(item) {
			cursor := int64(item.Index) + int64(part)*partStride
			if item.Index == from && cursor < in.After {
				continue
			}
			h, matches := entry.match(q)
			if scanned >= s.scanBytes || matches && len(found.Hits) == limit {
				found.NextAfter, found.HasMore = cursor, true
				return found, nil
			}
			scanned += len(entry.text) + entryBytes
			if matches {
				found.Hits = append(found.Hits, h)
			}
		}
		found.NextAfter = int64(item.Index) + 1
	}
	return found, nil
}

// entry is the searchable text of one ref.
type entry struct {
	hit
	text string
}

// entries yields each result of a tool message by its part, or else the message
// itself. Read-back's own calls and results have no text, or every search would
// find the ones before it.
func entries(item Item) iter.Seq2[int, entry] {
	return func(yield func(int, entry) bool) {
		role := item.Message.Role
		if role != model.RoleTool {
			yield(0, entry{hit{Ref: MessageRef(item.Index), Role: role, Tool: calledTools(item.Message)}, messageText(item, isReadBack)})
			return
		}
		for b, part := range item.Message.Parts {
			var e entry
			if result := part.Result; result != nil && !isReadBack(result.Name) {
				e = entry{hit{Ref: ResultRef(item.Index, b), Role: role, Tool: result.Name}, result.Text()}
			}
			if !yield(b, e) {
				return
			}
		}
	}
}

// match searches the text as it is, and then with its JSON escapes decoded.
func (e entry) match(q *query) (hit, bool) {
	snippet, offset, found := q.find(e.text)
	if found && e.Role == model.RoleTool {
		e.Offset = offset
	}
	if !found && e.Tool != "" && strings.Contains(e.text, `\`) {
		snippet, _, found = q.find(unescape(e.text))
	}
	e.Snippet = snippet
	return e.hit, found
}

func calledTools(message *model.Message) string {
	var names []string
	for call := range message.Calls() {
		if !isReadBack(call.Name) && !slices.Contains(names, call.Name) {
			names = append(names, call.Name)
		}
	}
	return strings.Join(names, ", ")
}
