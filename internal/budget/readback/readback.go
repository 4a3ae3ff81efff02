// Package readback has the two tools with which a model finds and reads any
// part of its own session, whatever was trimmed or summarised since.
package readback

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// The names of the tools.
const (
	SearchName = "context_search"
	ReadName   = "context_read"
)

// History yields a session's whole, untrimmed messages in order, starting at index from.
type History func(ctx context.Context, sessionID string, from int) iter.Seq2[Item, error]

// Item is one message of a [History].
type Item struct {
	Index   int
	Message *model.Message
	// Raw[b], if present, is the native form of the result in part b.
	Raw []json.RawMessage
}

// Tools returns the search tool and the read tool.
func Tools(history History) []tool.Tool {
	search := tool.New(SearchName,
		"Search this conversation's full history, including trimmed and summarised parts. While has_more, repeat with after=next_after.",
		searcher{history, maxScanBytes}.search)
	read := tool.New(ReadName,
		"Read a past message or tool result in full by its ref (message:N or result:N:B). Pages by characters.",
		history.read)
	search.Idempotent, read.Idempotent = true, true
	return []tool.Tool{search, read}
}

// MessageRef names message n of a session.
func MessageRef(n int) string { return "message:" + strconv.Itoa(n) }

// ResultRef names the result in part b of message n.
func ResultRef(n, b int) string { return "result:" + strconv.Itoa(n) + ":" + strconv.Itoa(b) }

// messageText is a message's text, followed by a line for each call or result.
// Calls of the tools in skip are left out.
func messageText(item Item, skip func(tool string) bool) string {
	var lines []string
	if text := item.Message.Text(); text != "" {
		lines = append(lines, text)
	}
	for b, part := range item.Message.Parts {
		switch {
		case part.Call != nil && !skip(part.Call.Name):
			lines = append(lines, fmt.Sprintf("[call %s] %s", part.Call.Name, part.Call.Arguments))
		case part.Result != nil:
			lines = append(lines, fmt.Sprintf("[%s %s] %s", ResultRef(item.Index, b), part.Result.Name, part.Result.Text()))
		}
	}
	return strings.Join(lines, "\n")
}

func noTool(string) bool { return false }

func isReadBack(tool string) bool { return tool == SearchName || tool == ReadName }

// skipChars returns text without its first n characters.
func skipChars(text string, n int) string {
	for i := range text {
		if n == 0 {
			return text[i:]
		}
		n--
	}
	return ""
}
