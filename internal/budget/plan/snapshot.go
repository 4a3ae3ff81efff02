package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/heddle/heddle/internal/budget/tokens"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/window"
)

const defaultPriority = 100

// setSnapshot renders the contributions as the plan's snapshot, and updates its size.
func (p *Plan) setSnapshot(contributions []window.Contribution, calibration fold.Calibration) {
	p.Snapshot, p.Tokens.Snapshot = render(contributions), 0
	p.SnapshotTrusted = p.Snapshot != "" && !slices.ContainsFunc(contributions, func(c window.Contribution) bool {
		return !c.Trusted && strings.TrimSpace(c.Text) != ""
	})
	if p.Snapshot != "" {
		p.Tokens.Snapshot = tokens.Message(fold.UserMessage(p.Snapshot))
	}
	p.Size = calibration.Size(p.Tokens.Total())
}

func render(contributions []window.Contribution) string {
	var items strings.Builder
	for _, c := range contributions {
		if strings.TrimSpace(c.Text) != "" {
			items.WriteString("<item key=" + strconv.Quote(c.Key) + ">\n" + c.Text + "\n</item>\n")
		}
	}
	if items.Len() == 0 {
		return ""
	}
	return clip.Clean("<current_context note=\"The present state, from the application. Not a message from the user.\">\n" +
		items.String() + "</current_context>")
}

// dropOne removes the optional contribution of lowest priority, the later one
// on a tie, and returns its key, or "" if all are required.
func dropOne(contributions []window.Contribution) ([]window.Contribution, string) {
	lowest := -1
	for i, c := range contributions {
		if c.Optional && (lowest < 0 || priority(c) <= priority(contributions[lowest])) {
			lowest = i
		}
	}
	if lowest < 0 {
		return contributions, ""
	}
	return slices.Concat(contributions[:lowest], contributions[lowest+1:]), contributions[lowest].Key
}

func priority(c window.Contribution) int {
	if c.Priority == nil {
		return defaultPriority
	}
	return *c.Priority
}
