package agui

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/state"
)

// The protocol has no word for an edit or a regeneration: the client cuts its conversation
// short, and runs again. A client may also send less than it has, which must rewind nothing.

// uniqueIDChars is the length from which a message's id is taken to be random, and no counter or constant.
const uniqueIDChars = 16

// replacement is a stored prompt that the request's last message takes the place of.
type replacement struct {
	storedPrompt
	// isFirst reports that no reply is before it.
	isFirst bool
	// fresh is what is left of the turn's messages, after those of the prompts that stay.
	fresh []message
}

type storedPrompt struct {
	event heddle.Event
	// state is the run's, once it had the prompt.
	state state.State
	// isImported reports that it came with a history, so whoever holds the reply before it has been given it too.
	isImported bool
}

// hasID reports whether the client's message has the id that the prompt came with, or was restored with.
func (p storedPrompt) hasID(m message) bool {
	return m.ID == inputID(p.event) || p.isOwn() && strings.HasSuffix(p.event.Message.IdempotencyKey, ":"+idDigest(m.ID))
}

// isOwn reports whether the prompt came by this protocol.
func (p storedPrompt) isOwn() bool {
	return strings.HasPrefix(p.event.Message.IdempotencyKey, promptKeyPrefix)
}

func (p storedPrompt) hasText(m message) bool {
	text, _, _ := m.read()
	return p.event.Message.Text() == text
}

// findReplacement returns what the request edits or regenerates, or nil.
func (r *request) findReplacement(ctx context.Context, t turn) (*replacement, error) {
	asked := r.wantsRewind()
	if r.before.Messages == 0 || len(r.Resume) > 0 || asked != nil && !*asked {
		return nil, nil
	}
	prompts, isFirst, err := r.promptsAfter(ctx, t.earlier)
	if err != nil {
		return nil, err
	}
	fresh, last := t.fresh, t.fresh[len(t.fresh)-1]
	for _, p := range prompts {
		if p.event.Message.IdempotencyKey == r.promptKey(last, r.before) {
			return nil, nil // the request is a repeat
		}
		if held := slices.IndexFunc(fresh[:len(fresh)-1], func(m message) bool { return p.hasID(m) || p.hasText(m) }); held >= 0 {
			fresh = fresh[held+1:]
			continue
		}
		// With no reply to go by, this may be a client that sends only its newest message.
		sameMessage := p.hasID(last) && (!isFirst || len(last.ID) >= uniqueIDChars || p.hasText(last) && p.event.RunID == r.before.RunID)
		// With a new id, it may be one that has missed the prompt: from another source, or of a run in progress.
		newMessage := !isFirst && (p.isOwn() || p.isImported) && r.before.Phase == heddle.PhaseTerminal && r.before.BackgroundCalls == 0
		if sameMessage || newMessage || asked != nil {
			return &replacement{p, isFirst, fresh}, nil
		}
		break
	}
	return nil, nil
}

// promptsAfter returns the prompts between the last reply that the client holds and the next reply on
// the current branch. If it holds none of the session's, they are those that the branch starts with.
func (r *request) promptsAfter(ctx context.Context, earlier []message) (prompts []storedPrompt, isFirst bool, err error) {
	held := lastReplyID(earlier)
	after, err := r.startOf(ctx, held[:max(strings.LastIndex(held, "-"), 0)])
	if errors.Is(err, heddle.ErrNotFound) {
		held = ""
	} else if err != nil {
		return nil, false, err
	}
	past, passed, stepped := newStream(&Input{}, r.access, nil), held == "", false
	for e, err := range r.access.ShowEvents(ctx, r.session.BranchTimeline(ctx, after)) {
		if err == nil && e.RunID != "" && (past.runID != "" || e.Type == heddle.EventRunStarted) {
			err = past.track(e)
		}
		stepped = stepped || e.Type == heddle.EventStep
		switch isReply := e.Type == heddle.EventReply && e.Message != nil; {
		case err != nil:
			return nil, false, err
		case !passed && e.Type == heddle.EventRunStarted && !strings.HasPrefix(held, e.RunID): // that reply is on another branch
			return nil, false, nil
		case !passed:
			passed = isReply && past.replyID(past.replies) == held
		case isReply:
			for i := range prompts {
				prompts[i].isImported = !stepped // only an imported reply has no step
			}
			return prompts, held == "", nil
		case e.Type == heddle.EventInput && e.Message.Origin == heddle.OriginPrompt:
			prompts = append(prompts, storedPrompt{event: e, state: past.state})
		}
	}
	return prompts, held == "", nil
}

func lastReplyID(messages []message) string {
	for _, m := range slices.Backward(messages) {
		if m.Role == roleAssistant {
			return m.ID
		}
	}
	return ""
}

// startOf numbers the event before a run's first. The handle of one that was retried has only the retry's.
func (r *request) startOf(ctx context.Context, runID string) (int64, error) {
	run, err := r.session.Run(ctx, runID)
	if err != nil {
		return 0, err
	}
	for e, err := range r.session.Timeline(ctx, run.After()) {
		if err != nil || e.Type != heddle.EventRunRetried {
			return run.After(), err
		}
		break
	}
	for e, err := range r.session.Timeline(ctx, 0) {
		if err != nil || e.RunID == run.ID() {
			return e.Seq - 1, err
		}
	}
	return run.After(), nil
}

// stateFor returns the client's state as it was at the prompt, with what the client has changed
// since its last run. The rest of what it sends is only its copy of the state that is being left.
func (p storedPrompt) stateFor(sent, left state.State) state.State {
	var changes []state.Change
	for key, value := range left.All() {
		if mine, _ := sent.Lookup(key); mine == nil || sameJSON(mine, value) {
			changes = append(changes, state.Change{Key: key, Op: state.OpDelete})
		}
	}
	for key, then := range p.state.All() {
		mine, isSent := sent.Lookup(key)
		if value, wasLeft := left.Lookup(key); !isSent && !wasLeft || isSent && wasLeft && sameJSON(mine, value) {
			changes = append(changes, state.Change{Key: key, Op: state.OpSet, Value: then})
		}
	}
	restored, _ := sent.Replay(changes) // setting and deleting cannot fail
	return restored
}

// sameJSON ignores the order of keys and the spelling of numbers, which a client does not keep.
func sameJSON(a, b json.RawMessage) bool {
	var first, second any
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}

// replace stores the prompt in place of the replaced one, after stopping the run that that has started.
func (r *request) replace(ctx context.Context) (*heddle.Run, error) {
	index := r.replaced.event.Message.Index
	run, rewound, err := r.session.Edit(ctx, index, *r.fresh)
	if errors.Is(err, heddle.ErrRunning) && r.before.BackgroundCalls == 0 && !event.IsWorkflow(r.before.RunID) {
		if err = r.stopRun(ctx); err == nil {
			run, rewound, err = r.session.Edit(ctx, index, *r.fresh)
		}
	}
	if err == nil && rewound.To != 0 {
		r.rewound = r.access.ShowRewound(&rewound)
	}
	return run, err
}

func (r *request) stopRun(ctx context.Context) error {
	run, err := r.session.Run(ctx, r.before.RunID)
	if err == nil {
		err = run.Stop(ctx)
	}
	if err != nil {
		return err
	}
	if result, err := run.Wait(ctx); result.Phase == "" {
		return err
	}
	return nil
}
