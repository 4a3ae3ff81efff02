package display

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
)

// Number writes n with thousands separators.
func Number(n int) string { return humanize.Comma(int64(n)) }

// Count writes n with a noun whose plural adds an s.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Usage describes token counts.
func Usage(usage model.Usage) string {
	cached := ""
	if usage.CachedTokens > 0 {
		cached = " (" + Number(usage.CachedTokens) + " cached)"
	}
	return fmt.Sprintf("%s in%s, %s out", Count(usage.InputTokens, "token"), cached, Number(usage.OutputTokens))
}

// Totals describes what a run or a session has spent.
func Totals(steps int, usage, compaction model.Usage) string {
	text := Count(steps, "step") + ", " + Usage(usage)
	if compaction != (model.Usage{}) {
		text += "; compaction " + Usage(compaction)
	}
	return text
}

// arguments returns the first n characters of a call's arguments, as key=value
// in the model's order. A lone argument goes without its key.
func arguments(object string, n int) string {
	decoder := json.NewDecoder(strings.NewReader(object))
	if start, _ := decoder.Token(); start != json.Delim('{') {
		return terminal.Line(object, n)
	}
	var pairs []string
	var text string
	for decoder.More() {
		key, err := decoder.Token()
		var value json.RawMessage
		if err != nil || decoder.Decode(&value) != nil {
			return terminal.Line(object, n)
		}
		shown := string(value)
		if text = shown; json.Unmarshal(value, &text) == nil && value[0] == '"' {
			if shown = clip.Head(text, n+1); shown == "" || strings.ContainsFunc(shown, unicode.IsSpace) {
				shown = strconv.Quote(shown)
			}
		}
		pairs = append(pairs, fmt.Sprintf("%s=%s", key, shown))
	}
	if len(pairs) == 1 {
		return terminal.Line(text, n)
	}
	return terminal.Line(strings.Join(pairs, " "), n)
}

// Outline describes content on one line: its start, and its size if there is more.
func Outline(content []model.Part) string {
	text := strings.TrimSpace((&model.Message{Parts: content}).Text())
	first, _, _ := strings.Cut(text, "\n")
	outline := []string{terminal.Line(first, lineChars)}
	if lines := strings.Count(text, "\n") + 1; lines > 1 {
		outline = append(outline, "… ("+Count(lines, "line")+")")
	}
	for _, part := range content {
		if part.Image != nil {
			outline = append(outline, "["+terminal.Line(part.Image.MediaType, lineChars)+"]")
		}
	}
	return cmp.Or(strings.TrimSpace(strings.Join(outline, " ")), "(empty)")
}

// Change describes one change of state.
func Change(change state.Change) string {
	return terminal.Line(fmt.Sprintf("%s %s %s", change.Op, change.Key, change.Value), lineChars)
}

// Relief describes what was done to keep a request within the budget, without the reason.
func Relief(relief heddle.Relief) string {
	sizes := fmt.Sprintf(", %s → %s tokens", Number(relief.Before), Number(relief.After))
	switch relief.Stage {
	case heddle.StageTrim:
		return "trimmed " + Count(len(relief.Items), "old item") + sizes
	case heddle.StagePreview:
		return "the model sees a preview of " + Count(len(relief.Items), "large result")
	case heddle.StageDrop:
		return "dropped " + terminal.Line(strings.Join(relief.Items, ", "), lineChars)
	case heddle.StageOverflow:
		return "the request overflowed the model's window"
	case heddle.StageSummary:
		if relief.Until == 0 {
			return "no summary was made"
		}
		return "summarised " + Count(relief.Until, "message") + sizes
	}
	return string(relief.Stage)
}

// Phase names a session's phase, tells a parked run from one that is working, and counts the background calls.
func Phase(session heddle.SessionSummary) string {
	phase := string(session.Phase)
	if !session.ParkedUntil.IsZero() {
		phase += ", parked"
	}
	if session.BackgroundCalls > 0 {
		phase += ", " + Number(session.BackgroundCalls) + " in the background"
	}
	return phase
}

// ParkedUntil says when a parked run is due.
func ParkedUntil(due time.Time) string { return "parked until " + clock(due) }

// clock writes a local time, with the date unless that is today.
func clock(t time.Time) string {
	if t = t.Local(); t.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format(time.DateTime)
}

// Options returns the answers that a question suggests.
func Options(question tool.Pending) []string {
	var payload struct {
		Options []string `json:"options"`
	}
	if json.Unmarshal(question.Payload, &payload) != nil {
		return nil // a tool's payload may be any JSON
	}
	return payload.Options
}

// State lists a state's values, one a line.
func State(values state.State) string {
	var lines strings.Builder
	for key, value := range values.Shown().All() {
		fmt.Fprintf(&lines, "%s = %s\n", terminal.Line(key, lineChars), terminal.SafeJSON(value))
	}
	return lines.String()
}
