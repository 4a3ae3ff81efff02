package heddle_test

import (
	"context"
	"errors"
	"iter"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

func onReply(window int, handle func(*plugin.Reply) error) []plugin.Plugin {
	return []plugin.Plugin{{Name: "on-reply", ReplyWindow: window, Hooks: []plugin.Hook{
		plugin.RunReply.Handle(func(_ context.Context, r plugin.Reply) (plugin.Reply, error) {
			err := handle(&r)
			return r, err
		}),
	}}}
}

func maskReply(r *plugin.Reply) error {
	r.Text, r.Reasoning = mask(r.Text), mask(r.Reasoning)
	return nil
}

// typing streams a reply at one character a millisecond, so that under synctest a reader sees every state of it.
func typing(next model.StreamFunc) model.StreamFunc {
	return func(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
		return func(yield func(model.Chunk, error) bool) {
			for chunk, err := range next(ctx, req) {
				var chunks []model.Chunk
				for _, r := range chunk.Reasoning {
					chunks = append(chunks, model.Chunk{Reasoning: string(r)})
				}
				for _, r := range chunk.Text {
					chunks = append(chunks, model.Chunk{Text: string(r)})
				}
				if chunks == nil {
					chunks = append(chunks, chunk)
				}
				for _, piece := range chunks {
					time.Sleep(time.Millisecond)
					if ctx.Err() != nil {
						err = ctx.Err()
					}
					if !yield(piece, err) || err != nil {
						return
					}
				}
			}
		}
	}
}

// shown is what the reader of a run got.
type shown struct {
	text, reasoning string
	resets          int
	// lead is how long before the run's end the first delta came.
	lead time.Duration
}

func (h *harness) watch(run *heddle.Run) (s shown) {
	var first time.Time
	for e, err := range run.Events(h.ctx) {
		expect.NoError(h.t, err)
		switch e.Type {
		case heddle.EventText:
			s.text += e.Text
		case heddle.EventReasoning:
			s.reasoning += e.Text
		case heddle.EventReset:
			s.resets++
		default:
			continue
		}
		if first.IsZero() {
			first = time.Now()
		}
		s.lead = -time.Until(first)
	}
	return s
}

func TestARewrittenReplyStreamsBehindItsWindow(t *testing.T) {
	for pad := range 12 { // the secret lies anywhere between two calls of the hook
		synctest.Test(t, func(t *testing.T) {
			text := strings.Repeat("é", 20+pad) + secret + strings.Repeat(" more", 20) + secret
			thinking := model.Part{Kind: model.KindReasoning, Text: "I recall " + secret, Opaque: &model.Opaque{Provider: "p", Data: "copy of " + secret}}
			h := start(t, heddle.Options{
				Model: heddletest.Always(reply(thinking, model.TextPart(text))), ModelMiddleware: []model.Middleware{typing},
				Plugins: onReply(len(secret), maskReply),
			})
			run := h.send(heddle.Text("go"))
			got := h.watch(run)
			expect.Equal(t, got.text, mask(text))
			expect.Equal(t, got.reasoning, "I recall ***")
			expect.Equal(t, got.resets, 0)
			expect.Equal(t, got.lead > 100*time.Millisecond, true, "it streamed")
			expect.Equal(t, h.wait(run).Text, mask(text))
			lacksSecret(t, "the export", h.export())
		})
	}
}

func TestWithoutAWindowNothingIsShownOfAReplyThatHasNotPassed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := heddletest.NewModel(reply(model.TextPart("it is "+secret+", as I said"), call("pay", nil)), say("I cannot say"))
		h := start(t, heddle.Options{
			Model: m, ModelMiddleware: []model.Middleware{typing},
			Tools: []tool.Tool{simple("pay", func(context.Context, *tool.Call) (string, error) { return "paid", nil })},
			Plugins: onReply(0, func(r *plugin.Reply) error {
				if r.Partial {
					t.Error("it got a partial reply")
				}
				if len(r.Calls) == 1 && r.Calls[0].Name == "pay" {
					r.AskAgain = "Do not pay."
				}
				return nil
			}),
		})
		run := h.send(heddle.Text("go"))
		expect.Equal(t, h.watch(run), shown{text: "I cannot say"})
		expect.Equal(t, h.wait(run).Steps, 2)
		expect.Equal(t, h.messages()[1].Origin, heddle.OriginGuardrail)
		expect.Equal(t, m.Requests()[1].Messages[1].Text(), "Do not pay.")
		expect.Equal(t, len(h.results()), 0)
		lacksSecret(t, "the export", h.export())
	})
}

func TestAReplyThatDoesNotPassEndsTheRunAndIsPaidFor(t *testing.T) {
	for name, c := range map[string]struct {
		refuse func(*plugin.Reply) error
		reason heddle.StopReason
		code   heddle.Code
		steps  int
	}{
		"block":     {func(r *plugin.Reply) error { r.Block = "not that"; return nil }, heddle.StopByGuard, heddle.CodeBlocked, 1},
		"ask again": {func(r *plugin.Reply) error { r.AskAgain = "not that"; return nil }, heddle.StopByGuard, heddle.CodeBlocked, 3},
		"error":     {func(*plugin.Reply) error { return errors.New("not that") }, heddle.StopFailed, heddle.CodeHook, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := start(t, heddle.Options{
					Model:           heddletest.Always(say("a harmless start, and then " + secret + " and a long way to go from there")),
					ModelMiddleware: []model.Middleware{typing},
					Plugins: onReply(len(secret), func(r *plugin.Reply) error {
						if strings.Contains(r.Text, secret) {
							return c.refuse(r)
						}
						return nil
					}),
				})
				run := h.send(heddle.Text("go"))
				got, result := h.watch(run), h.wait(run)
				ended(t, result, c.reason, c.code)
				expect.Contains(t, result.Error.Message, "not that")
				expect.Equal(t, strings.Contains(got.text, secret[:1]), false, "a digit was shown")
				expect.Equal(t, got.resets, c.steps)
				expect.Equal(t, result.Steps, c.steps)
				expect.Equal(t, result.Usage.OutputTokens > 0, true, "the reply is counted")
				lacksSecret(t, "the export", h.export())
			})
		})
	}
}

func TestAskingAgainCountsFromTheLastReplyThatPassed(t *testing.T) {
	var counts []int
	bad, good := say("bad"), reply(call("missing", nil))
	h := start(t, heddle.Options{
		Model: heddletest.NewModel(bad, bad, good, bad, bad, say("good")),
		Plugins: onReply(0, func(r *plugin.Reply) error {
			if counts = append(counts, r.Count); r.Text == "bad" {
				r.AskAgain = "Be good."
			}
			return nil
		}),
	})
	expect.Equal(t, h.complete("go").Text, "good")
	expect.Equal(t, counts, []int{0, 1, 2, 0, 1, 2})
}

func TestAStoppedReplyKeepsOnlyWhatWasShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const opening = "the number that you asked for is "
		h := start(t, heddle.Options{
			Model: heddletest.Always(say(opening + secret)), ModelMiddleware: []model.Middleware{typing}, Plugins: onReply(len(secret), maskReply),
		})
		run := h.send(heddle.Text("go"))
		time.Sleep(time.Duration(len(opening+secret)-2)*time.Millisecond + time.Microsecond)
		expect.NoError(t, h.session.Stop(h.ctx))
		if kept := h.wait(run).Text; kept == "" || !strings.HasPrefix(opening, kept) {
			t.Fatalf("it kept %q", kept)
		}
	})
}

func TestAReplyHookCanAskForLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		back := time.Now().Add(time.Minute)
		h := start(t, heddle.Options{Model: heddletest.Always(say("hello")), Plugins: onReply(0, func(*plugin.Reply) error {
			if time.Now().Before(back) {
				return heddle.TryLater(errors.New("the scanner is down"), time.Minute)
			}
			return nil
		})})
		expect.Equal(t, h.complete("go").Text, "hello")
		expect.Equal(t, len(h.events(heddle.EventRunParked)), 1)
	})
}

func TestAReplyHookReadsALongReplyAFixedNumberOfTimes(t *testing.T) {
	for _, words := range []int{2_000, 20_000} {
		text, read := strings.Repeat("word ", words), 0
		h := start(t, heddle.Options{Model: heddletest.Always(say(text)), Plugins: onReply(8, func(r *plugin.Reply) error {
			read += len(r.Text)
			return nil
		})})
		if h.complete("go"); read > 35*len(text) {
			t.Errorf("it read %d words %d times", words, read/len(text))
		}
	}
}
