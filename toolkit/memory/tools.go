package memory

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/tool"
)

const (
	idLength   = 12
	hitChars   = 300
	defaultHit = 10
	maxHits    = 50
)

type (
	rememberArguments struct {
		Text string `json:"text" jsonschema:"One fact, written so that it is clear without this conversation."`
	}
	searchArguments struct {
		Query string `json:"query" jsonschema:"Words that the memory would contain. Empty lists the latest."`
		Limit int    `json:"limit,omitempty" jsonschema:"The default is 10, the most 50."`
	}
	itemArguments struct {
		ID string `json:"id"`
	}
	updateArguments struct {
		ID   string `json:"id"`
		Text string `json:"text" jsonschema:"The whole new text."`
	}
)

func (m *memory) tools() []tool.Tool {
	update := newTool(m, "memory_update", "Replace the text of a memory.", m.update)
	forget := newTool(m, "memory_forget", "Delete a memory.", m.forget)
	fetch := newTool(m, "memory_fetch", "Read a memory in full.", m.fetch)
	update.Resource, forget.Resource, fetch.Resource = itemResource, itemResource, itemResource
	return []tool.Tool{
		newTool(m, "memory_remember", "Save a fact for later sessions.", m.remember),
		newTool(m, "memory_search", "Search the saved facts by keywords.", m.search),
		fetch, update, forget,
	}
}

// newTool makes an idempotent tool that works in the calling session's space.
func newTool[In any](m *memory, name, description string, run func(context.Context, *tool.Call, Space, In) (string, error)) tool.Tool {
	t := tool.New(name, description, func(ctx context.Context, call *tool.Call, in In) (string, error) {
		space, err := m.Space(call.AgentID, call.Meta)
		if err != nil {
			return "", err
		}
		return run(ctx, call, space, in)
	})
	t.Idempotent = true
	return t
}

func itemResource(arguments json.RawMessage) string {
	var in itemArguments
	_ = json.Unmarshal(arguments, &in) // a call with invalid arguments does not run
	return "memory:" + in.ID
}

func (m *memory) remember(ctx context.Context, call *tool.Call, space Space, in rememberArguments) (string, error) {
	text, err := m.accept(in.Text)
	if err != nil {
		return "", err
	}
	// The id comes from the call's key, so that a repeat of the call adds nothing.
	digest := sha256.Sum256([]byte(cmp.Or(call.Key, rand.Text())))
	id := strings.ToLower(base32.StdEncoding.EncodeToString(digest[:])[:idLength])
	return "Remembered as " + id + ".", m.Index.Add(ctx, space, id, text)
}

func (m *memory) search(ctx context.Context, _ *tool.Call, space Space, in searchArguments) (string, error) {
	limit := min(cmp.Or(max(in.Limit, 0), defaultHit), maxHits)
	items, err := m.Index.Find(ctx, space, Query{Text: strings.TrimSpace(in.Query), Limit: limit})
	if err != nil {
		return "", err
	}
	if len(items) == 0 {
		return "No memory matches.", nil
	}
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = heading(item) + " " + clip.Line(item.Text, hitChars)
	}
	return strings.Join(lines, "\n"), nil
}

func (m *memory) fetch(ctx context.Context, _ *tool.Call, space Space, in itemArguments) (string, error) {
	if in.ID == "" {
		return "", errors.New("the id is empty")
	}
	items, err := m.Index.Find(ctx, space, Query{ID: in.ID})
	if err != nil {
		return "", err
	}
	if len(items) == 0 {
		return "", fmt.Errorf("%w: %q", ErrNotFound, in.ID)
	}
	return heading(items[0]) + "\n" + items[0].Text, nil
}

func (m *memory) update(ctx context.Context, _ *tool.Call, space Space, in updateArguments) (string, error) {
	text, err := m.accept(in.Text)
	if err != nil {
		return "", err
	}
	return "Updated.", m.Index.Update(ctx, space, in.ID, text)
}

func (m *memory) forget(ctx context.Context, _ *tool.Call, space Space, in itemArguments) (string, error) {
	err := m.Index.Forget(ctx, space, in.ID)
	if errors.Is(err, ErrNotFound) { // no failure, since this may be the call's second attempt
		return fmt.Sprintf("There is no memory %q: it is already forgotten, or the id is wrong.", in.ID), nil
	}
	return "Forgotten.", err
}

func (m *memory) accept(text string) (string, error) {
	text = strings.TrimSpace(text)
	switch length := utf8.RuneCountInString(text); {
	case length == 0:
		return "", errors.New("the text is empty")
	case length > m.MaxChars:
		return "", fmt.Errorf("the text has %d characters and the limit is %d: shorten or split it", length, m.MaxChars)
	}
	return text, nil
}

func heading(item Item) string {
	return "[" + item.ID + "] (" + item.UpdatedAt.Format(time.DateOnly) + ")"
}
