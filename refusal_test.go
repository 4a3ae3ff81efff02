package heddle_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

// square returns a PNG image with a side of that many pixels.
func square(t testing.TB, side int) model.Image {
	t.Helper()
	var data bytes.Buffer
	expect.NoError(t, png.Encode(&data, image.NewGray(image.Rect(0, 0, side, side))))
	return model.Image{MediaType: "image/png", Data: data.Bytes()}
}

func showing(name string, picture model.Image) tool.Tool {
	return tool.Tool{Name: name, Run: func(context.Context, *tool.Call) (tool.Result, error) {
		return tool.Result{Content: []model.Part{model.TextPart("a caption"), {Kind: model.KindImage, Image: &picture}}}, nil
	}}
}

var errRefused = &model.Error{Provider: "test", Failure: model.FailureInvalid, Status: http.StatusBadRequest, Message: "no"}

// refusing refuses each request whose messages, as JSON, hold that text.
func refusing(t testing.TB, text string, turn heddletest.Turn) heddletest.Turn {
	return func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if strings.Contains(toJSON(t, req.Messages), text) {
			return nil, errRefused
		}
		return turn(ctx, req)
	}
}

func TestImagesAreCheckedOnEntry(t *testing.T) {
	whole := square(t, 2)
	cut, mislabelled := model.Image{MediaType: "image/png", Data: whole.Data[:40]}, model.Image{MediaType: "image/jpeg", Data: whole.Data}
	m := heddletest.NewModel(reply(call("cut", nil), call("mislabelled", nil)), say("seen"))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{showing("cut", cut), showing("mislabelled", mislabelled)}})

	_, err := h.session.Prompt(h.ctx, heddle.Prompt{Images: []model.Image{whole, cut}})
	expect.Equal(t, errors.Is(err, heddle.ErrInvalid), true)
	expect.Contains(t, err.Error(), "image 2", "cut short")

	ended(t, h.wait(h.send(heddle.Prompt{Images: []model.Image{mislabelled}})), heddle.StopCompleted, "")
	expect.Equal(t, *h.messages()[0].Parts[0].Image, whole)
	expect.Contains(t, h.results()[0].Text(), "a caption", "cut short")
	expect.Equal(t, *h.results()[1].Content[1].Image, whole)
}

func TestAResultImageThatIsRefusedCostsOnlyItself(t *testing.T) {
	good, bad := square(t, 2), square(t, 3)
	m := heddletest.Always(refusing(t, toJSON(t, bad), inTurn(reply(call("good", nil)), reply(call("bad", nil)), say("done"))))
	h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{showing("good", good), showing("bad", bad)}})
	expect.Equal(t, h.complete("look").Steps, 3)
	h.restart().complete("and now")

	expect.Equal(t, len(m.Requests()), 7) // the refused request is sent before and after the trial too
	expect.Contains(t, toJSON(t, lastOf(m.Requests()).Messages), toJSON(t, good), `a caption\n[An image is left out`)
	expect.Equal(t, h.explained(2).Relief[0].Items, []string{"result:4:0"})
	expect.Equal(t, *h.results()[1].Content[1].Image, bad)
}

func TestARefusedPromptImageFailsOnlyItsOwnRun(t *testing.T) {
	for status, complaint := range map[int]string{400: "unknown variant", 404: "no endpoint takes image input", 500: "image input is not supported"} {
		var mu sync.Mutex
		var last string
		textOnly := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			mu.Lock()
			defer mu.Unlock()
			w.Header().Set("Content-Type", "application/json")
			if strings.Contains(string(body), "image_url") {
				w.WriteHeader(status)
				_, _ = io.WriteString(w, `{"error":{"message":"`+complaint+`"}}`)
				return
			}
			last = string(body)
			_, _ = io.WriteString(w, `{"choices":[{"message":{"role":"assistant","content":"hello"},"finish_reason":"stop"}]}`)
		}))
		t.Cleanup(textOnly.Close)
		h := start(t, heddle.Options{Model: openai.New(openai.Options{Model: "m", BaseURL: textOnly.URL, HTTPClient: textOnly.Client(), MaxRetries: -1})})
		for range 2 {
			expect.Contains(t, h.wait(h.send(heddle.Prompt{Text: "what is this?", Images: []model.Image{square(t, 2)}})).Error.Message, complaint)
		}
		expect.Equal(t, h.complete("never mind").Text, "hello")
		for step := range 3 {
			expect.Equal(t, h.explained(step).Exact, true)
		}
		mu.Lock()
		expect.Equal(t, h.explained(2).Body, last)
		expect.Contains(t, last, "what is this?", "An image is left out")
		mu.Unlock()
	}
}

func TestARefusedHistoryFailsOneRun(t *testing.T) {
	signed := model.Part{Kind: model.KindReasoning, Text: "hmm", Opaque: &model.Opaque{Provider: "test", Data: "barred"}}
	fetch := simple("fetch", func(context.Context, *tool.Call) (string, error) { return "barred", nil })
	for name, c := range map[string]struct {
		prompt string
		turn   heddletest.Turn
		kept   string
	}{
		"prompt":    {"barred", say("done"), "first answer"},
		"result":    {"second", reply(model.TextPart("fetching"), call("fetch", nil)), "fetching"},
		"arguments": {"second", reply(call("emit", `{"barred":1}`)), "second"},
		"signature": {"second", reply(signed, emitting("its result", 1)), "its result"},
	} {
		t.Run(name, func(t *testing.T) {
			m := heddletest.Always(refusing(t, "barred", inTurn(say("first answer"), c.turn, say("done"))))
			h := start(t, heddle.Options{Model: m, Tools: []tool.Tool{fetch, emit}})
			h.complete("first")
			ended(t, h.ask(c.prompt), heddle.StopFailed, "model_invalid_request")
			expect.Equal(t, h.reliefs(), nil)
			h.complete("third")

			sent := len(m.Requests())
			h = h.restart()
			h.complete("fourth")
			expect.Equal(t, len(m.Requests()), sent+1)
			expect.Contains(t, shownText(lastOf(m.Requests())), "first answer", c.kept, "third")
			expect.Contains(t, toJSON(t, h.messages()), "barred")
		})
	}
}

func TestARefusalWithAnotherCauseCostsTheHistoryNothing(t *testing.T) {
	picture := square(t, 2)
	h := start(t, heddle.Options{Model: heddletest.Always(say("done"))})
	h.wait(h.send(heddle.Prompt{Images: []model.Image{picture}}))
	h.session.SetModel(heddletest.Always(heddletest.Fail(errRefused)))
	for range 2 {
		ended(t, h.ask("unanswered"), heddle.StopFailed, "model_invalid_request")
	}
	mended := heddletest.Always(say("done"))
	h.session.SetModel(mended)
	h.complete("again")
	expect.Equal(t, h.reliefs(), nil)
	expect.Contains(t, toJSON(t, mended.Requests()[0].Messages), toJSON(t, picture), "unanswered")
}

var (
	errBusy     = &model.Error{Provider: "test", Failure: model.FailureRateLimit}
	errNoCredit = &model.Error{Provider: "test", Failure: model.FailureQuota}
)

func TestOneStrayRefusalCutsNoText(t *testing.T) {
	m := heddletest.NewModel(heddletest.Fail(errBusy), heddletest.Fail(errRefused), say("done"))
	h := start(t, heddle.Options{Model: m})
	ended(t, h.ask("first"), heddle.StopFailed, "model_rate_limit")
	ended(t, h.ask("second"), heddle.StopFailed, "model_invalid_request")
	h.complete("third")
	expect.Contains(t, shownText(lastOf(m.Requests())), "first", "second", "third")
}

func TestAnyNumberOfUnrelatedRefusalsCostsNothing(t *testing.T) {
	picture := square(t, 2)
	for refusals := 1; refusals <= 20; refusals++ {
		turns := slices.Concat([]heddletest.Turn{say(filler("long", 2000))}, slices.Repeat([]heddletest.Turn{heddletest.Fail(errRefused)}, refusals))
		m := heddletest.Always(inTurn(append(turns, say("done"))...))
		h := start(t, heddle.Options{Model: m})
		h.wait(h.send(heddle.Prompt{Images: []model.Image{picture}}))
		for h.ask("Never touch production.").Error != nil {
		}
		h.complete("Deploy it.")
		expect.Equal(t, h.reliefs(), nil)
		expect.Contains(t, toJSON(t, lastOf(m.Requests()).Messages), toJSON(t, picture), "Never touch production.")
		omits(t, shownText(lastOf(m.Requests())), "left out")
	}
}

func TestAPromptBesideTheRefusedOneIsKept(t *testing.T) {
	const instruction = "Never touch production."
	for _, prompts := range [][]string{{instruction, "barred"}, {"barred", instruction}} {
		h := start(t, heddle.Options{Model: heddletest.Always(heddletest.Fail(errRefused))})
		for _, prompt := range prompts {
			ended(t, h.ask(prompt), heddle.StopFailed, "model_invalid_request")
		}
		m := heddletest.Always(refusing(t, "barred", say("done")))
		h.session.SetModel(m)
		h.complete("Go on.")
		h.complete("Deploy it.")
		expect.Contains(t, shownText(lastOf(m.Requests())), instruction, "left out")
	}
}

func TestWithholdingCanBeTurnedOff(t *testing.T) {
	m := heddletest.Always(refusing(t, "barred", say("done")))
	h := start(t, heddle.Options{Model: m, Budget: window.Budget{DisableWithholding: true}})
	for _, text := range []string{"barred", "second", "third"} {
		ended(t, h.ask(text), heddle.StopFailed, "model_invalid_request")
	}
	expect.Equal(t, len(m.Requests()), 3)
}

func TestAnOverflowThatIsNotNamedLeadsToASummary(t *testing.T) {
	for name, tooLarge := range map[string]heddletest.Turn{
		"unknown words":  heddletest.Fail(errRefused),
		"an empty reply": heddletest.Fail(&model.Error{Failure: model.FailureUnavailable, Err: model.ErrEmptyReply}),
		"no parts":       reply(),
		"cut before it starts": func(context.Context, *model.Request) (*model.Reply, error) {
			return &model.Reply{Finish: model.FinishLength}, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, heddle.Options{Model: taking(5000, say(filler("answer", 900)), tooLarge)})
			for range 14 {
				h.complete("a question")
			}
			expect.Equal(t, h.reliefs()[:2], []string{"overflow", "summary"})
			expect.Equal(t, h.events(heddle.EventTrimmed, heddle.EventCompactionFailed), nil)
		})
	}
}

// taking answers requests up to a size, and gives tooLarge to the rest.
func taking(size int, answer, tooLarge heddletest.Turn) *heddletest.Model {
	answer = summarising(answer)
	return heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if sizeOf(req) > size {
			return tooLarge(ctx, req)
		}
		return answer(ctx, req)
	})
}

func TestResultsThatOverflowUnnamedDoNotEndTheRun(t *testing.T) {
	for name, tooLarge := range map[string]heddletest.Turn{"unknown words": heddletest.Fail(errRefused), "an empty reply": reply()} {
		for _, sizes := range [][]int{{6000}, {1500, 1500, 1500, 1500}} {
			t.Run(fmt.Sprint(name, sizes), func(t *testing.T) {
				var turns []heddletest.Turn
				for i, size := range sizes {
					turns = append(turns, reply(emitting(fmt.Sprint("result", i), size)))
				}
				h := start(t, heddle.Options{Tools: []tool.Tool{emit}, Model: taking(5000, inTurn(append(turns, say("done"))...), tooLarge)})
				expect.Equal(t, h.complete("go").Text, "done")
				expect.Equal(t, h.reliefs()[0], "overflow")
			})
		}
	}
}

func TestAPromptThatOverflowsUnnamedIsSummarised(t *testing.T) {
	for _, disable := range []bool{false, true} {
		h := start(t, heddle.Options{Model: taking(5000, say("done"), heddletest.Fail(errRefused)), Budget: window.Budget{DisableWithholding: disable}})
		ended(t, h.ask(filler("pasted", 6000)), heddle.StopFailed, "model_invalid_request")
		h.complete("shorter")
		expect.Equal(t, h.reliefs(), []string{"overflow", "summary"})
	}
}

func TestALongTextThatIsRefusedForItsWordsIsNoOverflow(t *testing.T) {
	h := start(t, heddle.Options{Model: heddletest.Always(refusing(t, "barred", say("done")))})
	ended(t, h.ask(filler("pasted", 3000)+" barred"), heddle.StopFailed, "model_invalid_request")
	h.complete("something else")
	expect.Equal(t, slices.Contains(h.reliefs(), "overflow"), false)
}

var errInternal = &model.Error{Provider: "test", Failure: model.FailureUnavailable, Status: http.StatusInternalServerError}

func TestAnOverflowGivenAsAnInternalErrorFailsOneRun(t *testing.T) {
	h := start(t, heddle.Options{Model: taking(5000, say(filler("answer", 2000)), heddletest.Fail(errInternal))})
	for range 3 {
		h.complete("a question")
	}
	ended(t, h.ask("a question"), heddle.StopFailed, "model_unavailable")
	h.complete("a question")
	expect.Equal(t, h.reliefs(), []string{"overflow", "summary"})
}

func TestAnOutageIsNotTakenForAnOverflow(t *testing.T) {
	for failures := 1; failures <= 6; failures++ {
		long := say(filler("long", 2000))
		turns := slices.Concat([]heddletest.Turn{long, long}, slices.Repeat([]heddletest.Turn{heddletest.Fail(errInternal)}, failures))
		h := start(t, heddle.Options{Model: heddletest.Always(inTurn(append(turns, say("done"))...))})
		for h.ask("a question").Text != "done" {
		}
		expect.Equal(t, h.reliefs(), nil)
	}
}

func TestAFallbacksRefusalIsMended(t *testing.T) {
	h := start(t, heddle.Options{Model: model.Fallback(
		heddletest.Always(heddletest.Fail(errNoCredit)), heddletest.Always(refusing(t, "barred", say("done"))),
	)})
	ended(t, h.ask("barred"), heddle.StopFailed, "model_invalid_request")
	h.complete("second")
}

func TestABusyFallbackCutsNoText(t *testing.T) {
	second := heddletest.NewModel(heddletest.Fail(errBusy), heddletest.Fail(errBusy), say("done"))
	h := start(t, heddle.Options{Model: model.Fallback(heddletest.Always(heddletest.Fail(errRefused)), second)})
	h.ask("first")
	h.ask("second")
	h.complete("third")
	expect.Contains(t, shownText(lastOf(second.Requests())), "first", "second", "third")
}

func TestASummaryDoesNotSendRefusedTextAgain(t *testing.T) {
	summarizer := heddletest.Always(refusing(t, "barred", say("the summary")))
	h := start(t, heddle.Options{
		Model:  heddletest.Always(refusing(t, "barred", say(strings.Repeat("word ", 500)))),
		Budget: window.Budget{InputTokens: 8000, SummaryModel: summarizer},
	})
	h.ask("barred")
	for range 6 {
		h.complete("more")
	}
	expect.NoError(t, h.session.Compact(h.ctx))
	expect.Contains(t, shownText(lastOf(summarizer.Requests())), "left out")
}

func TestWhatNoProviderCouldSendIsNotStored(t *testing.T) {
	for _, part := range []model.Part{{Text: "more"}, {Kind: model.KindReasoning, Text: "more"}, model.ImagePart("image/png", nil)} {
		h := start(t, heddle.Options{Model: heddletest.Always(say("done")), Plugins: []plugin.Plugin{{Name: "adds", Hooks: []plugin.Hook{
			plugin.RunInput.Handle(func(_ context.Context, in plugin.Input) (plugin.Input, error) {
				in.Parts = []model.Part{in.Parts[0], part}
				return in, nil
			}),
		}}}})
		ended(t, h.ask("go"), heddle.StopFailed, heddle.CodeHook)
		expect.Equal(t, h.messages(), nil)
	}

	h := start(t, heddle.Options{})
	_, err := h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{ExternalTools: []model.Tool{{Name: "say", Parameters: json.RawMessage(`{"type":"string"}`)}}})
	expect.Equal(t, errors.Is(err, heddle.ErrInvalid), true)
	expect.Contains(t, err.Error(), `"say"`)
}
