package agui

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/window"
)

// keyPrefix marks the client's part of a session's pushed context. The rest is the host's.
const keyPrefix = "ag-ui-"

// contributions returns the client's context, and its system and developer messages.
func (in *Input) contributions() (all []window.Contribution) {
	add := func(text string) {
		all = append(all, window.Contribution{Key: fmt.Sprint(keyPrefix, len(all)+1), Text: text})
	}
	for _, m := range in.Messages {
		if m.isInstruction() {
			text, _, _ := m.read()
			add(text)
		}
	}
	for _, item := range in.Context {
		add(item.Description + ":\n" + item.Value)
	}
	return all
}

// pushContext replaces the client's part of the pushed context, and returns a function that undoes it.
func (r *request) pushContext(ctx context.Context) (undo func() error, err error) {
	if r.access.CheckBackground() != nil {
		return func() error { return nil }, nil
	}
	old, err := pushed(ctx, r.session, r.before.Seq)
	if err != nil {
		return nil, err
	}
	hosts := slices.DeleteFunc(slices.Clone(old), func(c window.Contribution) bool { return strings.HasPrefix(c.Key, keyPrefix) })
	merged := append(hosts, r.contributions()...)
	// During a run, a host's newer context may wait in the inbox, so write only what
	// has changed. Between runs a write spares the next request a long search.
	same := slices.EqualFunc(old, merged, func(a, b window.Contribution) bool { return a.Key == b.Key && a.Text == b.Text })
	if same && (r.before.Phase != heddle.PhaseTerminal || r.before.Messages == 0) {
		return func() error { return nil }, nil
	}
	undo = func() error { return r.session.SetContext(context.WithoutCancel(ctx), old) }
	return undo, r.session.SetContext(ctx, merged)
}

// pushed returns the session's pushed context. It searches back from the event
// last, in ever longer stretches.
func pushed(ctx context.Context, session *heddle.Session, last int64) (contributions []window.Contribution, err error) {
	for span, found := int64(64), false; !found; span *= 4 {
		for e, err := range session.Timeline(ctx, max(last-span, 0)) {
			if err != nil {
				return nil, err
			}
			if e.Type == heddle.EventContextSet {
				contributions, found = e.Contributions, true
			}
		}
		found = found || span >= last
	}
	return contributions, nil
}
