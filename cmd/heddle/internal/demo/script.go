package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/budget/readback"
	"github.com/heddle/heddle/internal/budget/summary"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
)

// script is the demo's model. Like a real one it keeps nothing between requests:
// it goes by the latest prompt and the results that follow it.
type script struct{ pace time.Duration }

func (script) Name() string { return "scripted" }

func (s script) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		for chunk, err := range heddletest.NewModel(heddletest.Reply(respond(req)...)).Stream(ctx, req) {
			if !yield(chunk, err) {
				return
			}
			select {
			case <-time.After(s.pace):
			case <-ctx.Done():
				yield(model.Chunk{}, ctx.Err())
				return
			}
		}
	}
}

const help = `I am a script, not a language model. I understand "list", "read FILE", "search TEXT", ` +
	`"recall TEXT" (from this conversation) and "note TEXT" (which asks for your approval).`

func respond(req *model.Request) []model.Part {
	prompt, results := latestTurn(req.Messages)
	verb, rest, _ := strings.Cut(prompt, " ")
	verb, tour := strings.ToLower(verb), Tour()
	switch {
	case strings.Contains(prompt, summary.Instruction):
		return say("The user runs a bookshop, and had its files read.")
	case len(results) > 0 && results[len(results)-1].IsError:
		return say("That did not work: %s", results[len(results)-1].Text())
	case prompt == tour[0].Prompt:
		return restock(results)
	case prompt == tour[1].Prompt:
		return audit(results)
	case prompt == tour[2].Prompt:
		return recall("door code is", results)
	case prompt == reviewPrompt:
		return review(req.Snapshot, results)
	case verb == "recall" && rest != "":
		return recall(rest, results)
	case len(results) > 0:
		return say("The tool says:\n\n```\n%s\n```", clip.Head(strings.TrimRight(results[0].Text(), "\n"), 600))
	case verb == "list":
		return call("list_files", map[string]bool{"recursive": true})
	case verb == "read" && rest != "":
		return read(rest)
	case verb == "search" && rest != "":
		return call("grep_search", map[string]string{"pattern": "(?i)" + regexp.QuoteMeta(rest)})
	case verb == "note" && rest != "":
		return call("write_file", map[string]string{"path": "note.md", "content": rest + "\n"})
	}
	return say(help)
}

// latestTurn returns the last prompt, and the results of the calls made since.
func latestTurn(messages []*model.Message) (prompt string, results []*model.ToolResult) {
	for _, message := range messages {
		if message.Role == model.RoleUser {
			prompt, results = strings.TrimSpace(message.Text()), nil
		}
		for _, part := range message.Parts {
			if part.Result != nil {
				results = append(results, part.Result)
			}
		}
	}
	return prompt, results
}

var stockRow = regexp.MustCompile(`(?m)([A-Z][^,\n]*),(\d+),(\d+)$`)

func restock(results []*model.ToolResult) []model.Part {
	if len(results) == 0 {
		return slices.Concat(say("I will look at the stock and the supplier's notes."), read("stock.csv"), read("supplier.md"))
	}
	var calls []model.Part
	var lines []string
	for _, row := range stockRow.FindAllStringSubmatch(results[0].Text(), -1) {
		if missing := number(row[3]) - number(row[2]); missing > 0 {
			calls = append(calls, call("reorder", orderLine{row[1], missing})...)
			lines = append(lines, fmt.Sprintf("%d of %s", missing, row[1]))
		}
	}
	if len(calls) > 0 && results[len(results)-1].Name != "reorder" {
		return calls
	}
	return say("I ordered %s.", strings.Join(lines, ", "))
}

var saleRow = regexp.MustCompile(`(?m)([A-Z]\w+) \d+,.*,(\d+)$`)

// audit totals the latest ledger and reads the next. Earlier ones may have been compacted.
func audit(results []*model.ToolResult) []model.Part {
	if len(results) == 0 {
		return read(ledgerPath(months[0]))
	}
	month, sold := "", 0
	for _, row := range saleRow.FindAllStringSubmatch(results[len(results)-1].Text(), -1) {
		month, sold = row[1], sold+number(row[2])
	}
	total := say("In %s the shop sold %d books.", month, sold)
	if next := slices.Index(months, month) + 1; next > 0 && next < len(months) {
		return append(total, read(ledgerPath(months[next]))...)
	}
	return total
}

// recall searches the journal for a phrase, reads the first hit, and quotes the line that has it.
func recall(phrase string, results []*model.ToolResult) []model.Part {
	if len(results) == 0 {
		return slices.Concat(say("I will look that up in our history."), call(readback.SearchName, map[string]string{"query": phrase}))
	}
	var found struct {
		Hits []struct {
			Ref string `json:"ref"`
		} `json:"hits"`
		Ref     string `json:"ref"`
		Content string `json:"content"`
	}
	if err := json.Unmarshal([]byte(results[len(results)-1].Text()), &found); err != nil {
		return say("I cannot read that result: %v", err)
	}
	if len(found.Hits) > 0 {
		return call(readback.ReadName, map[string]string{"ref": found.Hits[0].Ref})
	}
	for line := range strings.Lines(found.Content) {
		if strings.Contains(strings.ToLower(line), strings.ToLower(phrase)) {
			return say("I found it in %s: %q", found.Ref, strings.TrimSpace(line))
		}
	}
	return say("I found nothing about that.")
}

func say(format string, args ...any) []model.Part {
	return []model.Part{model.TextPart(fmt.Sprintf(format, args...))}
}

func call[T any](name string, arguments T) []model.Part {
	return []model.Part{heddletest.Call(name, arguments)}
}

func read(path string) []model.Part { return call("read_file", map[string]string{"path": path}) }

// number reads digits that a pattern has matched.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
