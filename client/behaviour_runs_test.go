package client_test

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

func (s subject[S, R]) open(t *testing.T, ctx context.Context) S {
	t.Helper()
	return expect.Value(s.sessions.Open(ctx, "s1"))(t)
}

func (s subject[S, R]) ask(t *testing.T, ctx context.Context, session S, prompt heddle.Prompt) heddle.Result {
	t.Helper()
	return expect.Value(expect.Value(session.Prompt(ctx, prompt))(t).Wait(ctx))(t)
}

// sameTimeline requires that the subject shows every field of every event as the agent has it.
func (s subject[S, R]) sameTimeline(t *testing.T, ctx context.Context, session S) {
	t.Helper()
	local := expect.Value(s.agent.Sessions().Get(ctx, session.ID()))(t)
	expect.Equal(t, asJSON(t, expect.Value(collect(session.Timeline(ctx, 0)))(t)), asJSON(t, expect.Value(collect(local.Timeline(ctx, 0)))(t)))
}

// hold starts a run, and returns once its first word has arrived.
func (s subject[S, R]) hold(t *testing.T, ctx context.Context, session S) R {
	t.Helper()
	run := expect.Value(session.Prompt(ctx, heddle.Text("first hold last")))(t)
	for e, err := range run.Events(ctx) {
		if expect.NoError(t, err); e.Type == heddle.EventText {
			break
		}
	}
	return run
}

func (s subject[S, R]) streamsReply(t *testing.T, ctx context.Context) {
	session := s.open(t, ctx)
	const text = "one\n\ndata: <二> hold three"
	run := expect.Value(session.Prompt(ctx, heddle.Text(text)))(t)
	var seen transcript
	for e, err := range run.Events(ctx) {
		expect.NoError(t, err)
		if seen.add(e); e.Type == heddle.EventText && seen.draft == "one\n\ndata: <二> " { // so deltas arrive while the reply is unfinished
			expect.Equal(t, expect.Value(run.Result(ctx))(t).Phase, heddle.PhaseActive)
			s.release()
		}
	}
	result := expect.Value(run.Wait(ctx))(t)
	expect.Equal(t, []string{seen.draft, result.Text, result.RunID}, []string{text, text, run.ID()})
	expect.Equal(t, asJSON(t, seen.stored), asJSON(t, expect.Value(collect(session.Timeline(ctx, 1)))(t)))
	expect.Equal(t, asJSON(t, expect.Value(collect(expect.Value(session.Run(ctx, run.ID()))(t).Events(ctx)))(t)[0]), asJSON(t, seen.stored[0]))
	expect.Equal(t, expect.Value(session.Resume(ctx))(t).ID(), run.ID())
	is(t, errOf(session.Run(ctx, "nothing")), heddle.ErrNotFound)

	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	is(t, errOf(collect(session.Events(brief, 0))), context.DeadlineExceeded)
}

func (s subject[S, R]) takesWholePrompt(t *testing.T, ctx context.Context) {
	session := s.open(t, ctx)
	image := model.Image{MediaType: "image/heic", Data: []byte{0, 255, 1}}
	prompt := heddle.Prompt{
		Text: `{"n":9007199254740993}`, Images: []model.Image{image}, IdempotencyKey: "once",
		State:        expect.Value(state.New(map[string]any{"big": int64(9007199254740993), "none": nil}))(t),
		OutputSchema: json.RawMessage(`{"type":"object","required":["n"]}`),
	}
	result := s.ask(t, ctx, session, prompt)
	expect.Equal(t, string(result.Output), prompt.Text)
	expect.Equal(t, result.State.String(), `{"big":9007199254740993,"none":null}`)
	expect.Equal(t, s.ask(t, ctx, session, prompt).RunID, result.RunID)
	s.ask(t, ctx, session, heddle.Prompt{Text: "more", Background: "it rains"})
	messages := expect.Value(collect(session.Messages(ctx, 0)))(t)
	expect.Equal(t, *messages[0].Parts[1].Image, image)
	expect.Equal(t, strings.Contains(asJSON(t, messages[2:]), "it rains"), true)
	s.sameTimeline(t, ctx, session)

	for _, bad := range []heddle.Prompt{{}, {Text: "x", OutputSchema: json.RawMessage("{")}, {Images: []model.Image{{}}}} {
		is(t, errOf(session.Prompt(ctx, bad)), heddle.ErrInvalid)
	}
}

func (s subject[S, R]) reportsFailedRun(t *testing.T, ctx context.Context) {
	run := expect.Value(s.open(t, ctx).Prompt(ctx, heddle.Text("fail")))(t)
	result, err := run.Wait(ctx)
	is(t, err, coded(heddle.CodeModel))
	expect.Equal(t, result.StopReason, heddle.StopFailed)
	expect.Equal(t, expect.Value(run.Result(ctx))(t).Error.Message, err.Error())
}

func (s subject[S, R]) retriesFailedRun(t *testing.T, ctx context.Context) {
	session := s.open(t, ctx)
	run := expect.Value(session.Prompt(ctx, heddle.Text("fail")))(t)
	is(t, errOf(run.Wait(ctx)), coded(heddle.CodeModel))
	expect.Equal(t, expect.Value(session.Info(ctx))(t).Retryable, true)

	retried := expect.Value(run.Retry(ctx))(t)
	events := expect.Value(collect(retried.Events(ctx)))(t)
	expect.Equal(t, retried.ID(), run.ID())
	expect.Equal(t, []heddle.EventType{events[0].Type, events[len(events)-1].Type}, []heddle.EventType{heddle.EventRunRetried, heddle.EventRunEnded})
	expect.Equal(t, expect.Value(session.Info(ctx))(t).Messages, 1)
	// The first handle still tells of the first attempt.
	expect.Equal(t, expect.Value(collect(run.Events(ctx)))(t)[0].Type, heddle.EventRunStarted)
	s.sameTimeline(t, ctx, session)

	later := s.hold(t, ctx, session)
	is(t, errOf(later.Retry(ctx)), heddle.ErrRunning)
	s.release()
	expect.Value(later.Wait(ctx))(t)
	is(t, errOf(later.Retry(ctx)), heddle.ErrInvalid)
	is(t, errOf(run.Retry(ctx)), heddle.ErrInvalid)
	expect.Equal(t, expect.Value(session.Info(ctx))(t).Retryable, false)
}

func (s subject[S, R]) waitsForApproval(t *testing.T, ctx context.Context) {
	session := s.open(t, ctx)
	waiting := s.ask(t, ctx, session, heddle.Text(`call buy {"name":"pen"}`))
	pending := waiting.Pending[0]
	expect.Equal(t, asJSON(t, expect.Value(session.Info(ctx))(t).Pending), asJSON(t, waiting.Pending))
	is(t, s.sessions.Archive(ctx, "s1"), heddle.ErrRunning)
	is(t, s.sessions.Delete(ctx, "s1"), heddle.ErrRunning)
	is(t, errOf(session.Answer(ctx, "nothing", tool.Answer{Decision: tool.Approve})), heddle.ErrNotFound)
	is(t, errOf(session.Answer(ctx, pending.ID, tool.Answer{Decision: "maybe"})), heddle.ErrInvalid)

	answer := tool.Answer{Decision: tool.Approve, Arguments: json.RawMessage(`{"name":"ink"}`), By: "me"}
	run := expect.Value(session.Answer(ctx, pending.ID, answer))(t)
	events := expect.Value(collect(run.Events(ctx)))(t)
	expect.Equal(t, events[0].Answer, &answer)
	result := events[len(events)-1].Result
	expect.Equal(t, []string{result.RunID, result.Text[:len("got ink")], result.State.String()}, []string{waiting.RunID, "got ink", `{"cart":["ink"]}`})
	is(t, errOf(session.Answer(ctx, pending.ID, answer)), heddle.ErrAnswered)
	s.sameTimeline(t, ctx, session)
}

func (s subject[S, R]) runsExternalTool(t *testing.T, ctx context.Context) {
	session := s.open(t, ctx)
	pending := s.ask(t, ctx, session, heddle.Prompt{
		Text: "call look {}", ExternalTools: []model.Tool{{Name: "look"}}, State: expect.Value(state.New(map[string]any{"old": 1}))(t),
	}).Pending[0]
	expect.Equal(t, pending.Kind, tool.WaitExternal)
	answer := tool.TextAnswer("a view")
	answer.Writes = []state.Write{state.Put("f", func() {})}
	is(t, errOf(session.Answer(ctx, pending.ID, answer)), heddle.ErrInvalid)
	answer.Writes = []state.Write{state.Put("a", nil), state.Put("cart", []string{"x"}), state.Put("cart", []string{"y"}), state.Delete("old")}
	result := expect.Value(expect.Value(session.Answer(ctx, pending.ID, answer))(t).Wait(ctx))(t)
	expect.Equal(t, []string{result.Text, result.State.String()}, []string{"got a view", `{"a":null,"cart":["x","y"]}`})
	s.sameTimeline(t, ctx, session)
}

func (s subject[S, R]) steersQueuesAndStops(t *testing.T, ctx context.Context) {
	session := s.open(t, ctx)
	stopped := s.hold(t, ctx, session)
	expect.NoError(t, session.Stop(ctx))
	result, err := stopped.Wait(ctx)
	is(t, err, coded(heddle.CodeCancelled))
	expect.Equal(t, result.Text, "first ")

	run := s.hold(t, ctx, session)
	brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	is(t, errOf(run.Wait(brief)), context.DeadlineExceeded)
	expect.Equal(t, expect.Value(session.Prompt(ctx, heddle.Text("steered")))(t).ID(), run.ID())
	dropped := expect.Value(session.Prompt(ctx, heddle.Prompt{Text: "never", FollowUp: true}))(t)
	next := expect.Value(session.Prompt(ctx, heddle.Prompt{Text: "next", FollowUp: true}))(t)
	is(t, errOf(session.Prompt(ctx, heddle.Text("one too many"))), heddle.ErrQueueFull)
	expect.NoError(t, dropped.Stop(ctx))
	s.release()
	expect.Equal(t, expect.Value(run.Wait(ctx))(t).Text, "steered")
	is(t, errOf(dropped.Wait(ctx)), coded(heddle.CodeCancelled))
	expect.Equal(t, expect.Value(next.Wait(ctx))(t).Text, "next")
}

func (s subject[S, R]) pushesContext(t *testing.T, ctx context.Context) {
	session := s.open(t, ctx)
	is(t, session.SetContext(ctx, []window.Contribution{{Key: "a", Text: "1"}, {Key: "a", Text: "2"}}), heddle.ErrInvalid)
	expect.NoError(t, session.SetContext(ctx, []window.Contribution{{Key: "file", Text: "main.go"}, {Key: "tip", Text: "t", Optional: true, Priority: new(0)}}))
	s.ask(t, ctx, session, heddle.Text("hi"))
	expect.NoError(t, session.SetContext(ctx, nil))
	s.ask(t, ctx, session, heddle.Text("hi"))
	expect.Equal(t, strings.Contains(expect.Value(s.explain(session, ctx, 0))(t).Snapshot, "main.go"), true)
	expect.Equal(t, strings.Contains(expect.Value(s.explain(session, ctx, 1))(t).Snapshot, "main.go"), false)
	is(t, errOf(s.explain(session, ctx, 2)), heddle.ErrNotFound)
	s.sameTimeline(t, ctx, session)
}

func (s subject[S, R]) readsLongHistory(t *testing.T, ctx context.Context) {
	const runs = 102 // which makes more messages than a page holds
	session := s.open(t, ctx)
	for i := range runs {
		s.ask(t, ctx, session, heddle.Text(strconv.Itoa(i)))
	}
	messages := expect.Value(collect(session.Messages(ctx, 1)))(t)
	expect.Equal(t, len(messages), 2*runs-1)
	for i, message := range messages {
		expect.Equal(t, []int{message.Index, expect.Value(strconv.Atoi(message.Text()))(t)}, []int{i + 1, (i + 1) / 2})
	}
	expect.Equal(t, len(expect.Value(collect(session.Steps(ctx, 2)))(t)), runs-2)
	expect.Equal(t, len(expect.Value(collect(session.Steps(ctx, runs+1)))(t)), 0)
	expect.NoError(t, session.Compact(ctx))
	s.sameTimeline(t, ctx, session)
}
