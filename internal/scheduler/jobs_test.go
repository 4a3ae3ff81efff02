package scheduler_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle/internal/scheduler"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/schedule"
)

func TestBadSpecsAreRefused(t *testing.T) {
	s := open(t, scheduler.Config{Check: func(_ context.Context, spec schedule.Spec) error {
		if spec.Plugin == "panics" {
			panic("oops")
		}
		return map[string]error{"refuses": errBoom}[spec.Plugin]
	}})
	const act = `"plugin":"p","action":"a",`
	for members, want := range map[string]string{
		`"delay":"1s"`:                                          "either a plugin",
		act + `"input":"hi","delay":"1s"`:                       "either a plugin",
		`"plugin":"p","delay":"1s"`:                             "both a plugin and an action",
		`"session_id":"s","input":" ","delay":"1s"`:             "both a session and an input",
		`"session_id":"gone","input":"hi","delay":"1s"`:         `session "gone": not found`,
		`"plugin":"refuses","action":"a","delay":"1s"`:          "boom",
		`"plugin":"panics","action":"a","delay":"1s"`:           "oops",
		act + `"id":"a\nb","delay":"1s"`:                        "printable",
		act + `"id":"untimed"`:                                  "exactly one",
		act + `"delay":"1s","cron":"@daily"`:                    "exactly one",
		act + `"delay":"-1s"`:                                   "negative",
		act + `"delay":"1s","time_zone":"UTC"`:                  "cron schedule only",
		act + `"at":"9999-12-31T23:00:00-05:00"`:                "9999",
		act + `"cron":"61 * * * *"`:                             "61",
		act + `"cron":"* * *"`:                                  "5 fields",
		act + `"cron":" "`:                                      "empty",
		act + `"cron":"0 0 30 2 *"`:                             "never fires",
		act + `"cron":"@manual"`:                                "never fires",
		act + `"cron":"@every 10ms"`:                            "at least 1s",
		act + `"cron":"TZ=Asia/Tokyo @daily"`:                   "separately",
		act + `"cron":"@daily","time_zone":"Mars/Olympus_Mons"`: "unknown time zone",
		act + `"cron":"@daily","time_zone":"Local"`:             "unknown time zone",
	} {
		var spec schedule.Spec
		expect.NoError(t, json.Unmarshal([]byte("{"+members+"}"), &spec))
		_, err := s.Add(t.Context(), spec)
		is(t, err, scheduler.ErrInvalid)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("{%s}: got %v, want %q", members, err, want)
		}
	}
	garbled := after("", time.Second)
	garbled.Payload = []byte("{")
	_, err := s.Add(t.Context(), garbled)
	is(t, err, scheduler.ErrInvalid)
	expect.Equal(t, ids(t, s, schedule.Query{}), "")
}

func ids(t *testing.T, s *scheduler.Scheduler, query schedule.Query) string {
	t.Helper()
	jobs, err := s.List(t.Context(), query)
	expect.NoError(t, err)
	var all []string
	for _, job := range jobs {
		all = append(all, job.ID)
	}
	return strings.Join(all, " ")
}

func TestJobJSON(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data, err := json.Marshal(add(t, open(t, scheduler.Config{}), after("j", 90*time.Second)))
		expect.NoError(t, err)
		expect.Equal(t, string(data), `{"id":"j","plugin":"p","action":"a","delay":"1m30s","state":"pending",`+
			`"next_at":"2000-01-01T00:01:30Z","firings":0,"attempts":0,`+
			`"created_at":"2000-01-01T00:00:00Z","updated_at":"2000-01-01T00:00:00Z"}`)
	})
}

func TestAddingAnIDAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fired firings
		s := open(t, scheduler.Config{Run: fired.run})
		spec := after("j", time.Minute)
		spec.Payload = []byte(`{"a":"<","b":2}`)
		first := add(t, s, spec)
		pass(time.Second)
		spec.Payload = []byte(`{"b": 2, "a": "<"}`)
		expect.Equal(t, add(t, s, spec).NextAt, first.NextAt)
		_, err := s.Add(t.Context(), after("j", time.Second))
		is(t, err, journal.ErrExists)

		pass(time.Minute)
		expect.Equal(t, add(t, s, spec).State, schedule.Succeeded)
		add(t, s, after("j", time.Second))
		pass(time.Minute)
		expect.Equal(t, fired.String(), "j@1m0s j@1m2s")
		expect.Equal(t, fired.counts(), [2]int{2, 2})
	})
}

func TestListCancelAndDelete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fired firings
		store, ctx := journal.NewMemory(), t.Context()
		s := open(t, scheduler.Config{AgentID: "a", Store: store, Run: fired.run})
		for i := range 300 {
			add(t, s, after(fmt.Sprintf("j%03d", i), time.Minute))
		}
		other := open(t, scheduler.Config{AgentID: "b", Store: store, Run: func(context.Context, schedule.Spec, string) error { return errBoom }})
		expect.Equal(t, ids(t, other, schedule.Query{}), "")
		for range 2 {
			job, err := s.Cancel(ctx, "j299")
			expect.NoError(t, err)
			expect.Equal(t, job.State, schedule.Cancelled)
		}
		expect.NoError(t, s.Delete(ctx, "j001"))
		expect.Equal(t, ids(t, s, schedule.Query{Limit: 2}), "j000 j002")
		expect.Equal(t, ids(t, s, schedule.Query{After: "j297"}), "j298 j299")
		expect.Equal(t, ids(t, s, schedule.Query{State: schedule.Cancelled}), "j299")
		_, err := s.List(ctx, schedule.Query{State: "done"})
		is(t, err, scheduler.ErrInvalid)

		pass(time.Minute)
		expect.Equal(t, fired.counts(), [2]int{298, 298})
		_, err = s.Cancel(ctx, "j000")
		is(t, err, schedule.ErrFinished)
		for _, id := range []string{"j001", ""} {
			_, err = s.Get(ctx, id)
			is(t, err, journal.ErrNotFound)
			_, err = s.Cancel(ctx, id)
			is(t, err, journal.ErrNotFound)
			is(t, s.Delete(ctx, id), journal.ErrNotFound)
		}
	})
}

func TestDeletingASessionErasesItsJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fired := firings{work: takes(time.Minute)}
		store, id := journal.NewMemory(), journal.ID{Session: "s1"}
		expect.NoError(t, store.Create(t.Context(), journal.Head{ID: id, Status: journal.Status{Phase: journal.Idle}}, nil))
		s := open(t, scheduler.Config{Store: store, Run: fired.run})
		add(t, s, schedule.Spec{ID: "prompt", SessionID: "s1", Text: "Any news?", Cron: "@every 1s"})
		add(t, s, after("action", time.Hour))
		pass(5 * time.Second)
		expect.Equal(t, ids(t, s, schedule.Query{SessionID: "s1", State: schedule.Running}), "prompt")
		expect.NoError(t, store.Delete(t.Context(), id, false))
		pass(5 * time.Minute)
		expect.Equal(t, ids(t, s, schedule.Query{}), "action")
		expect.Equal(t, fired.String(), "prompt@1s")
	})
}
