package plan

import (
	"maps"
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/model"
)

// framingTokens is the size of the text that wraps a summary.
const framingTokens = 80

// Span is the history that a summary is to replace: the messages numbered
// below Until, apart from Pinned.
type Span struct {
	Until  int
	Pinned []int
	// Withdrawn lists the revealed tools that the kept history neither found nor calls.
	Withdrawn []string
	// Remaining is the uncorrected estimate of the request afterwards, without the summary.
	Remaining int
	// Target is the size limit of the request afterwards. Room is the limit of the
	// summary's own text, such that the request shrinks and meets Target.
	Target, Room int
	Reason       string

	keepsAll bool
}

// span chooses what to summarise, or returns nil if no summary would help. The size
// without a summary is unsummarised, and recent is the index of the first recent entry.
func span(in Input, now event.Tokens, recent, unsummarised int) *Span {
	entries := in.Window.Entries
	if len(entries) == 0 {
		return nil
	}
	line, last := PressureLine(in.Budget), groupBefore(entries, len(entries))
	framing := in.Calibration.Part(framingTokens)
	full := in.Summary + in.Summary/8 + framing // estimates of the summary may run high
	slack := in.Budget / 20                     // the smallest saving worth a summary

	// Keep as much verbatim as still leaves room for a full-size summary.
	type choice struct{ keepFrom, earlierPrompts, limit int }
	choices := []choice{
		{recent, in.Summary, min(line, unsummarised)}, {last, in.Summary, line}, {last, 0, line},
		{last, in.Summary, in.Budget - slack}, {last, 0, in.Budget},
	}
	if unsummarised > in.Budget {
		choices = append(choices, choice{len(entries), 0, in.Budget})
	}
	var s *Span
	remaining := 0
	for _, c := range choices {
		s = cutAt(in, now, c.keepFrom, c.earlierPrompts)
		if remaining = in.Calibration.AfterSummary().Size(s.Remaining); remaining+full <= c.limit && !s.keepsAll {
			break
		}
	}
	if s.Target = line; remaining+full > line {
		s.Target = in.Budget
	}
	s.Room = min(in.Summary, min(unsummarised, s.Target)-remaining-framing)

	// A request that already fits the budget is summarised only if that saves enough.
	minSaving := full + slack
	switch {
	case unsummarised > in.Budget:
		minSaving = 0
	case in.Force != "":
		minSaving = 3 * framing
	}
	if s.keepsAll || s.Room <= 0 || unsummarised-remaining < minSaving {
		return nil
	}
	return s
}

// cutAt returns the span that keeps the entries from index keepFrom on, and earlier prompts up to a size.
func cutAt(in Input, now event.Tokens, keepFrom, earlierPrompts int) *Span {
	entries := in.Window.Entries
	s := &Span{Until: entries[len(entries)-1].N + 1}
	if keepFrom < len(entries) {
		s.Until = entries[keepFrom].N
	}
	var history, tools int
	s.Pinned, history = pin(in, entries[:keepFrom], earlierPrompts)
	s.Withdrawn, tools = withdraw(in, entries[keepFrom:], s.Until)
	s.Remaining, s.keepsAll = now.Total()-now.Summary-history-tools, history == 0
	return s
}

// withdraw returns the revealed tools that the kept entries do not use, and their estimate.
func withdraw(in Input, kept []fold.Entry, keptFrom int) (names []string, estimate int) {
	unused := maps.Clone(in.Revealed)
	maps.DeleteFunc(unused, func(_ string, foundIn int) bool { return foundIn >= keptFrom })
	for _, entry := range kept {
		for call := range entry.Message.Calls() {
			delete(unused, call.Name)
		}
	}
	for name := range unused {
		estimate += in.ToolTokens(name)
	}
	return slices.Sorted(maps.Keys(unused)), estimate
}

// groupBefore returns the start of the group that ends before index end. A
// reply and its results are one group, and any other message is its own.
func groupBefore(entries []fold.Entry, end int) int {
	if entries[end-1].Message.Role == model.RoleTool {
		return end - 2
	}
	return end - 1
}

// recentStart returns the index from which the last group, and those before it, fit the share to keep.
func recentStart(in Input) int {
	entries := in.Window.Entries
	if len(entries) == 0 {
		return 0
	}
	start := groupBefore(entries, len(entries))
	kept := estimate(entries[start:])
	for start > 0 {
		earlier := groupBefore(entries, start)
		if kept += estimate(entries[earlier:start]); in.Calibration.Part(kept) > in.KeepRecent {
			break
		}
		start = earlier
	}
	return start
}

func estimate(entries []fold.Entry) (total int) {
	for _, entry := range entries {
		total += entry.Tokens
	}
	return total
}

// pin picks the old messages that stay verbatim: the current run's own, and the
// newest earlier prompts that fit the allowance. It returns the estimate of the rest.
func pin(in Input, old []fold.Entry, allowance int) (pinned []int, removed int) {
	earlier := 0
	for _, entry := range slices.Backward(old) {
		current := entry.Run == in.Run && (entry.Origin == event.FromPrompt || entry.Origin == event.FromBackground)
		switch {
		case current:
		case entry.Origin == event.FromPrompt && in.Calibration.Part(earlier+entry.Tokens) <= allowance:
			earlier += entry.Tokens
		default:
			removed += entry.Tokens
			continue
		}
		pinned = append(pinned, entry.N)
	}
	slices.Reverse(pinned)
	return pinned, removed
}
