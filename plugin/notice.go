package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// NoticeType is a point whose handlers are told of something at least once.
//
// A notice is stored in the transaction that records its event, for each plugin that is
// registered then and handles its type. It is delivered in the background, by any process
// that has a plugin of that name, and in no set order. After an error, a panic or a crash,
// that plugin is told again, with backoff, for up to three days. A handler can ask for a
// pause with heddle.TryLater. Deleting a session deletes its undelivered notices.
type NoticeType string

// The types of notice. A timer is not a wait that anyone can answer, and makes none.
const (
	// NoticeWaitStarted says that a call waits for an approval, an answer, a result or a signal.
	NoticeWaitStarted NoticeType = "wait.started"
	// NoticeWaitExpired says that nobody answered such a wait in time.
	NoticeWaitExpired NoticeType = "wait.expired"
	// NoticeRunEnded says that a run has ended, for whatever reason.
	NoticeRunEnded NoticeType = "run.ended"
)

// Notice is what the handler of a [NoticeType] is told.
type Notice struct {
	// ID names the event. It is the same on every attempt, and for every plugin.
	ID   string     `json:"id"`
	Type NoticeType `json:"type"`
	// At is when the event happened, and Seq its number on the session's timeline.
	At  time.Time `json:"at"`
	Seq int64     `json:"seq"`

	AgentID   string `json:"agent_id"`
	SessionID string `json:"session_id"`
	// RunID may be empty for the wait of a background call.
	RunID string            `json:"run_id,omitzero"`
	Meta  map[string]string `json:"meta,omitempty"`

	// Pending is set for a wait, which may have been answered since. Result is set for a run's end.
	Pending *tool.Pending `json:"pending,omitzero"`
	Result  *RunResult    `json:"result,omitzero"`
}

// RunResult is how a run ended. Its fields are those of heddle.Result.
type RunResult struct {
	StopReason string          `json:"stop_reason"`
	Text       string          `json:"text"`
	Output     json.RawMessage `json:"output,omitzero"`
	Steps      int             `json:"steps"`
	Usage      model.Usage     `json:"usage"`
	// Error is zero if the run completed.
	Error RunError `json:"error,omitzero"`
}

// RunError says why a run did not complete. Code is a heddle.Code.
type RunError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Handle returns a hook for [Plugin.Hooks]. The agent's store must be a journal.Indexer.
func (t NoticeType) Handle(handle func(context.Context, Notice) error) Hook {
	if handle == nil {
		return Hook{}
	}
	return Hook{point: t.point(), handler: handle}
}

const noticePrefix = "notice:"

func (t NoticeType) point() point {
	return point{name: noticePrefix + string(t), kind: kindNotice, in: reflect.TypeFor[Notice]()}
}

// checkNotices refuses the hooks for notices that would never be called.
func (p Plugin) checkNotices(storeKeepsThem bool) error {
	for _, hook := range p.Hooks {
		if hook.point.kind != kindNotice {
			continue
		}
		if t := NoticeType(hook.point.name[len(noticePrefix):]); t != NoticeWaitStarted && t != NoticeWaitExpired && t != NoticeRunEnded {
			return fmt.Errorf("there is no notice of type %q", t)
		}
		if !storeKeepsThem {
			return errors.New("notices need a store that is a journal.Indexer")
		}
	}
	return nil
}

// Listeners implements [pluginhost.Notifier].
func (c control) Listeners(noticeType string) (names []string) {
	wanted := func(h Hook) bool {
		return h.point.kind == kindNotice && (noticeType == "" || h.point.name[len(noticePrefix):] == noticeType)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		if slices.ContainsFunc(e.Hooks, wanted) {
			names = append(names, e.Name)
		}
	}
	return names
}

// Notify implements [pluginhost.Notifier].
func (c control) Notify(ctx context.Context, name string, notice Notice) error {
	view := c.acquire()
	defer view.Release()
	p, told := notice.Type.point(), false
	for _, h := range view.handlers[p.name] {
		if h.owner.Name != name || h.point != p {
			continue
		}
		if err := h.owner.call(string(notice.Type), func() error {
			return h.handler.(func(context.Context, Notice) error)(view.Bind(ctx), notice)
		}); err != nil {
			return err
		}
		told = true
	}
	if !told {
		return fmt.Errorf("plugin %q is not here, has not started, or no longer handles %s", name, notice.Type)
	}
	return nil
}
