package summary

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/budget/readback"
	"github.com/heddle/heddle/internal/budget/tokens"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
)

const (
	// minBatchTokens is the least that a batch holds, however tight the budget.
	minBatchTokens = 200
	// maxPartBudgets limits how much of one part is summarised, in multiples of the budget.
	maxPartBudgets = 8
	// digestChars is how much of each message a digest shows.
	digestChars = 100
)

// inBatches sends the span as text, in pieces that fit the budget, each with the summary so far.
func (j *Job) inBatches(ctx context.Context) (string, error) {
	entries, err := j.untrimmed(ctx)
	if err != nil {
		return "", err
	}
	rest, soFar := strings.Join(j.lines(entries, j.truncate), "\n\n"), j.previous()
	if j.Calibration.Part(tokens.Text(soFar)) > j.Limits.Budget/2 { // it was written under a larger budget
		rest, soFar = opening+soFar+closing+rest, ""
	}
	// The margin is for estimates that no report has corrected.
	for budget := j.Limits.Budget * 9 / 10; rest != ""; {
		lead := ""
		if soFar != "" {
			lead = "The summary of what came before:\n" + opening + soFar + closing + "\n"
		}
		frame := tokens.Text(lead + j.instruction())
		piece := longestHead(rest, func(estimate int) bool {
			return estimate <= minBatchTokens || j.Calibration.Part(frame+estimate) <= budget
		})
		prompt := lead + "<transcript>\n" + piece + "\n</transcript>\n\n" + j.instruction()
		text, err := j.ask(ctx, &model.Request{Messages: []*model.Message{fold.UserMessage(prompt)}})
		if size := tokens.Text(piece); j.tooLarge(err) && size > minBatchTokens {
			budget = j.Calibration.Part(frame + size/2)
			continue
		}
		if err != nil {
			return "", err
		}
		rest, soFar = rest[len(piece):], text
	}
	return soFar, nil
}

// truncate keeps the start of a text too large for any request, such as a file
// pasted by mistake, which could otherwise cost hundreds of batches.
func (j *Job) truncate(text string) string {
	fits := func(estimate int) bool { return estimate <= maxPartBudgets*j.Limits.Budget }
	if fits(tokens.Text(text)) {
		return text
	}
	head := longestHead(text, fits)
	return fmt.Sprintf("%s\n[%d more characters are not shown here.]", head, utf8.RuneCountInString(text[len(head):]))
}

// span returns the entries that the summary replaces.
func (j *Job) span() []fold.Entry {
	entries := j.Window.Entries
	return entries[:sort.Search(len(entries), func(i int) bool { return entries[i].N >= j.Span.Until })]
}

// untrimmed returns the span with its stored text, except for the results that
// were never shown whole and the parts that the provider refused.
func (j *Job) untrimmed(ctx context.Context) ([]fold.Entry, error) {
	entries := slices.Clone(j.span())
	at := slices.IndexFunc(entries, func(e fold.Entry) bool { return len(e.Cut) > 0 })
	if at < 0 || j.Stored == nil {
		return entries, nil
	}
	for stored, err := range j.Stored(ctx, entries[at].N) {
		if err != nil {
			return nil, err
		}
		if entry := &entries[at]; entry.N == stored.N {
			parts := slices.Clone(stored.Message.Parts)
			for _, part := range slices.AppendSeq(slices.Clone(entry.Refused), maps.Keys(entry.Whole)) {
				parts[part] = entry.Message.Parts[part]
			}
			entry.Message = &model.Message{Role: stored.Message.Role, Parts: parts}
			if at++; at == len(entries) {
				break
			}
		}
	}
	return entries, nil
}

// digest needs no model: it keeps the start of the last summary, and a line for each of the latest messages.
func (j *Job) digest() string {
	within := func(share int) func(int) bool {
		return func(estimate int) bool {
			return max(j.Calibration.Part(estimate), j.Calibration.Size(estimate)) <= j.Span.Room/share
		}
	}
	lead := strings.TrimLeft(longestHead(j.previous(), within(2))+"\nNo summary could be written. The latest messages began:\n", "\n")
	lines := j.lines(j.span(), func(text string) string { return clip.Line(text, digestChars) })
	first := sort.Search(len(lines), func(i int) bool { return within(1)(tokens.Text(lead + strings.Join(lines[i:], "\n"))) })
	return lead + strings.Join(lines[first:], "\n")
}

// lines describes each part of the entries, with its ref.
func (j *Job) lines(entries []fold.Entry, show func(text string) string) (lines []string) {
	add := func(ref, label, text string) {
		lines = append(lines, fmt.Sprintf("[%s] %s: %s", ref, label, show(text)))
	}
	for _, entry := range entries {
		ref, role := readback.MessageRef(entry.N), string(entry.Message.Role)
		if slices.Contains(j.Span.Pinned, entry.N) {
			role += " (stays verbatim)"
		}
		for i, part := range entry.Message.Parts {
			switch {
			case part.Kind == model.KindText:
				add(ref, role, part.Text)
			case part.Image != nil:
				add(ref, role, "(an image)")
			case part.Call != nil:
				add(ref, "call of "+part.Call.Name, part.Call.Arguments)
			case part.Result != nil && part.Result.IsError:
				add(readback.ResultRef(entry.N, i), "error from "+part.Result.Name, part.Result.Text())
			case part.Result != nil:
				add(readback.ResultRef(entry.N, i), "result of "+part.Result.Name, part.Result.Text())
			}
		}
	}
	return lines
}

// longestHead returns the longest prefix of text whose estimate fits.
func longestHead(text string, fits func(estimate int) bool) string {
	limit := min(len(text), 4096) // doubling it first keeps the cost to the size of the head
	for limit < len(text) && fits(tokens.Text(text[:limit])) {
		limit = min(len(text), 2*limit)
	}
	end := sort.Search(limit, func(n int) bool { return !fits(tokens.Text(text[:n+1])) })
	for end > 0 && end < len(text) && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}
