package plan

import (
	"slices"

	"github.com/heddle/heddle/internal/event"
	"github.com/heddle/heddle/internal/fold"
	"github.com/heddle/heddle/model"
)

// framingTokens covers the words around a summary.
const framingTokens = 80

// Span is the history that a summary is to replace: the messages numbered
// below Until, apart from Pinned.
type Span struct {
	Until  int
	Pinned []int
	// Target is the most that the request may take afterwards.
	Target int
	Reason string
}

// span chooses what to summarise, or returns nil if no summary would help. It
// keeps as much verbatim as leaves room for a summary of full size: first the
// recent groups and earlier prompts, then the last group only, then nothing but
// the run's input.
func span(in Input, now event.Tokens) *Span {
	entries := in.Window.Entries
	if len(entries) == 0 {
		return nil
	}
	size, line := in.Gauge.Size(now.Total()), PressureLine(in.Budget)
	room := in.Summary + in.Summary/8 + framingTokens // estimates of the summary may run high
	last := groupBefore(entries, len(entries))

	// choose also returns the size of all that stays, and of all that goes.
	choose := func(keepFrom, earlierPrompts int) (s *Span, stays, goes int) {
		s = &Span{Until: entries[len(entries)-1].N + 1, Target: line}
		if keepFrom < len(entries) {
			s.Until = entries[keepFrom].N
		}
		removed := 0
		s.Pinned, removed = pin(in, entries[:keepFrom], earlierPrompts)
		stays = in.Gauge.Size(now.Total() - removed - now.Summary)
		if stays+room > line {
			s.Target = in.Budget
		}
		if removed == 0 {
			return nil, stays, 0
		}
		return s, stays, size - stays
	}

	s, stays, goes := choose(recent(in, last), in.Summary)
	if stays+room > line || goes <= room {
		s, stays, goes = choose(last, in.Summary)
	}
	if stays+room > line {
		s, stays, goes = choose(last, 0)
	}
	if size > in.Budget {
		if stays+room > in.Budget {
			s, stays, _ = choose(len(entries), 0)
		}
		if stays+framingTokens >= in.Budget {
			return nil
		}
		return s
	}
	// The request could be sent as it is, so a summary must be worth its price.
	worth := room + in.Budget/20
	if in.Force != "" {
		worth = 3 * framingTokens
	}
	if goes < worth {
		return nil
	}
	return s
}

// groupBefore returns the start of the group that ends before index end. A
// reply and its results are one group, and any other message is its own.
func groupBefore(entries []fold.Entry, end int) int {
	if entries[end-1].Message.Role == model.RoleTool {
		return end - 2
	}
	return end - 1
}

// recent extends the last group backwards over the groups that fit the share to keep.
func recent(in Input, last int) int {
	entries := in.Window.Entries
	start, kept := last, estimate(entries[last:])
	for start > 0 {
		earlier := groupBefore(entries, start)
		if kept += estimate(entries[earlier:start]); in.Gauge.Size(kept) > in.KeepRecent {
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
		case entry.Origin == event.FromPrompt && in.Gauge.Size(earlier+entry.Tokens) <= allowance && allowance > 0:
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
