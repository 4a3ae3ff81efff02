package heddle_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/anthropic"
	"github.com/heddle/heddle/provider/gemini"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

var rewindSeeds = flag.Int("rewind-seeds", 8, "how many sessions the test of rewinds makes")

var wireFormats = []func(url string) model.Model{
	func(url string) model.Model { return openai.New(openai.Options{Model: "m", BaseURL: url}) },
	func(url string) model.Model {
		return openai.New(openai.Options{Model: "m", BaseURL: url, Style: openai.Responses})
	},
	func(url string) model.Model {
		return anthropic.New(anthropic.Options{Model: "m", BaseURL: url, PrefixBinding: new(true)})
	},
	func(url string) model.Model { return gemini.New(gemini.Options{Model: "m", BaseURL: url}) },
}

// wanderer moves about in one session. Its server refuses a request that a provider would.
type wanderer struct {
	*harness
	server *apitest.Server
}

func newWanderer(t testing.TB, connect func(url string) model.Model) *wanderer {
	steps := 0
	server := apitest.NewFunc(func(req *apitest.Request) apitest.Reply {
		if steps++; isSummaryBody(req) {
			return apitest.Text(fmt.Sprint("Gist ", steps))
		}
		answer := apitest.Calling("note", fmt.Sprintf(`{"n":%d}`, steps))
		if steps%3 == 0 {
			answer = apitest.Text(filler("done", 200))
		}
		answer.Reasoning = fmt.Sprint("thought ", steps)
		return answer
	})
	t.Cleanup(server.Close)
	notes := state.NewSlot("notes", state.Append[string]()).WithScope(state.Session)
	opts := busyOptions(connect(server.URL))
	opts.Budget, opts.Slots = window.Budget{InputTokens: 3000, PreserveToolGroups: new(1)}, []state.Declaration{notes}
	opts.Tools = []tool.Tool{simple("note", func(_ context.Context, call *tool.Call) (string, error) {
		notes.Write(call, []string{filler(call.Key, 30)})
		call.Write(state.Put("last", call.Key))
		return filler(call.Key, 400), nil
	})}
	return &wanderer{start(t, opts), server}
}

// moves returns what can be done next.
func (w *wanderer) moves(random *rand.Rand) map[string]func() {
	finish := func(run *heddle.Run, _ heddle.Rewound, err error) {
		expect.NoError(w.t, err)
		w.output(run)
	}
	prompt := func() { w.output(w.send(heddle.Prompt{Text: filler("go", 100), Background: "background"})) }
	moves := map[string]func(){
		"prompt": prompt, "prompt too": prompt, "prompt as well": prompt,
		"summary": func() { expect.NoError(w.t, w.session.Compact(w.ctx)) },
		"reopen":  func() { w.harness = w.restart() },
	}
	if count := w.info().Messages; count > 0 {
		moves["rewind"] = func() { w.rewind(random.IntN(count)) }
		moves["edit"] = func() { finish(w.session.Edit(w.ctx, random.IntN(count), heddle.Text("edited"))) }
		moves["return"] = func() {
			branches := expect.Value(w.session.Branches(w.ctx))(w.t)
			branch := branches[random.IntN(len(branches))]
			expect.Value(w.session.SwitchBranch(w.ctx, branch.Last))(w.t)
			expect.Equal(w.t, []int{len(w.messages()), lastOf(w.messages()).Index}, []int{branch.Messages, branch.Last})
		}
	}
	if messages := w.messages(); len(messages) > 0 {
		moves["regenerate"] = func() { finish(w.session.Regenerate(w.ctx, messages[random.IntN(len(messages))].Index)) }
	}
	return moves
}

// matchesItsSurvivingEvents compares the session with one that has had only the events that no rewind has left behind.
func (w *wanderer) matchesItsSurvivingEvents() {
	t, id := w.t, journal.ID{Agent: w.agent.ID(), Session: "s"}
	var all, surviving []*event.Event
	for e, err := range event.ReadWhole(w.ctx, w.opts.Store, id, 0) {
		expect.NoError(t, err)
		all = append(all, e)
	}
	for seq := int64(len(all)); seq > 0; seq-- {
		if e := all[seq-1]; e.Rewound != nil {
			seq = e.Rewound.To + 1
		} else {
			surviving = append(surviving, e)
		}
	}
	var fresh fold.Session
	var messages []int
	for _, e := range slices.Backward(surviving) {
		fresh.Seq, e.Omitted = e.Seq-1, nil // the numbers have gaps, and a run may have lost its end
		switch {
		case e.RunStarted != nil:
			fresh.Run = nil
		case e.Input != nil:
			fresh.Messages = e.Input.Message
		case e.Step != nil:
			fresh.Steps, fresh.Messages = e.Step.Index, e.Step.Messages[1]
		}
		before := fresh.Messages
		if expect.NoError(t, fresh.Apply(e)); fresh.Messages > before {
			messages = append(messages, before)
		}
	}
	stored, _, err := fold.Load(w.ctx, w.opts.Store, id)
	expect.NoError(t, err)
	conversation := func(s *fold.Session) string {
		return toJSON(t, []any{s.State, s.Window.Summary, s.Window.From, s.Window.Tokens, append([]fold.Entry{}, s.Window.Entries...), s.Prompted})
	}
	expect.Equal(t, conversation(stored), conversation(&fresh))
	expect.Equal(t, toJSON(t, w.info().State), toJSON(t, fresh.State.Shown()))
	var listed []int
	for _, m := range w.messages() {
		listed = append(listed, m.Index)
	}
	expect.Equal(t, listed, messages)
}

func (w *wanderer) explainsEachRequest() {
	expect.NoError(w.t, w.server.Err())
	step := 0
	for _, req := range w.server.Requests() {
		if !isSummaryBody(req) {
			x := w.explained(step)
			expect.Equal(w.t, []string{x.Note, x.Body}, []string{"", string(req.Body)})
			step++
		}
	}
}

func TestAnyMixOfRewindsLeavesWhatTheSurvivingEventsGive(t *testing.T) {
	t.Parallel()
	seen := map[heddle.EventType]int{}
	for seed := range *rewindSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, random := newWanderer(t, wireFormats[seed%len(wireFormats)]), rand.New(rand.NewPCG(uint64(seed), 0))
			for range 30 {
				moves := w.moves(random)
				name := slices.Sorted(maps.Keys(moves))[random.IntN(len(moves))]
				t.Log(name)
				moves[name]()
				w.matchesItsSurvivingEvents()
			}
			w.explainsEachRequest()
			for _, e := range w.events() {
				seen[e.Type]++
			}
		})
	}
	for _, kind := range []heddle.EventType{heddle.EventRewound, heddle.EventTrimmed, heddle.EventCompactionCompleted} {
		expect.Equal(t, seen[kind] >= *rewindSeeds, true, fmt.Sprint(kind, " in ", seen))
	}
}
