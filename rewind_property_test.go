package heddle_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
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

// newWanderer gives the first of three agents the wire format at an index, and the second another. The third may share the first's.
func newWanderer(t testing.TB, format int) *wanderer {
	steps := 0
	server := apitest.NewFunc(func(req *apitest.Request) apitest.Reply {
		if steps++; isSummaryBody(req) {
			return apitest.Text(fmt.Sprint("Gist ", steps))
		}
		answer := apitest.Calling("note", fmt.Sprintf(`{"n":%d}`, steps))
		if steps%3 == 0 {
			answer = apitest.Text(filler("done", 200))
		}
		if targets := slices.DeleteFunc(slices.Clone(req.Tools), func(name string) bool { return !strings.HasPrefix(name, "transfer_to_") }); steps%4 == 0 {
			answer.Calls = append(answer.Calls, apitest.Call{Name: targets[steps/4%len(targets)], Arguments: `{"reason":"yours"}`})
		}
		answer.Reasoning = fmt.Sprint("thought ", steps)
		return answer
	})
	t.Cleanup(server.Close)
	notes := state.NewSlot("notes", state.Append[string]()).WithScope(state.Session)
	connect := func(offset int) model.Model { return wireFormats[(format+offset)%len(wireFormats)](server.URL) }
	opts := busyOptions(connect(0))
	opts.Budget, opts.Slots = window.Budget{InputTokens: 3000, PreserveToolGroups: new(1)}, []state.Declaration{notes}
	opts.Tools = []tool.Tool{simple("note", func(_ context.Context, call *tool.Call) (string, error) {
		notes.Write(call, []string{filler(call.Key, 30)})
		call.Write(state.Put("last", call.Key))
		return filler(call.Key, 400), nil
	})}
	opts.ID, opts.Handoffs = "first", []heddle.Handoff{{To: "second"}, {To: "third"}}
	opts.Specialists = []heddle.Specialist{
		{Name: "second", Instruction: "You are second.", Model: connect(1), Tools: opts.Tools, Handoffs: []heddle.Handoff{{To: "first"}, {To: "third"}}},
		{Name: "third", Instruction: "You are third.", Model: connect(2 * (format / len(wireFormats))), Tools: opts.Tools, Handoffs: []heddle.Handoff{{To: "first"}}},
	}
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
		"summary":  func() { expect.NoError(w.t, w.session.Compact(w.ctx)) },
		"hand-off": func() { w.handOff(w.agent.Agents()[random.IntN(3)]) },
		"reopen":   func() { w.harness = w.restart() },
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
		if e.Step != nil {
			expect.Equal(t, e.Agent, cmp.Or(fresh.Specialist, "first"), "the agent of a step")
		}
		before := fresh.Messages
		if expect.NoError(t, fresh.Apply(e)); fresh.Messages > before {
			messages = append(messages, before)
		}
	}
	stored, _, err := fold.Load(w.ctx, w.opts.Store, id)
	expect.NoError(t, err)
	conversation := func(s *fold.Session) string {
		return toJSON(t, []any{s.State, s.Window.Summary, s.Window.From, s.Window.Tokens, append([]fold.Entry{}, s.Window.Entries...), s.Prompted, s.Specialist})
	}
	expect.Equal(t, conversation(stored), conversation(&fresh))
	expect.Equal(t, toJSON(t, w.info().State), toJSON(t, fresh.State.Shown()))
	expect.Equal(t, w.info().ActiveAgent, cmp.Or(fresh.Specialist, "first"))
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
			expect.Equal(w.t, strings.Contains(x.Body, "You are "+x.Agent+"."), x.Agent != "first", "whose instruction was sent")
			step++
		}
	}
}

func TestAnyMixOfRewindsAndHandOffsLeavesWhatTheSurvivingEventsGive(t *testing.T) {
	t.Parallel()
	seen := map[heddle.EventType]int{}
	for seed := range *rewindSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, random := newWanderer(t, seed), rand.New(rand.NewPCG(uint64(seed), 0))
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
	for _, kind := range []heddle.EventType{heddle.EventRewound, heddle.EventHandedOff, heddle.EventTrimmed, heddle.EventCompactionCompleted} {
		expect.Equal(t, seen[kind] >= *rewindSeeds, true, fmt.Sprint(kind, " in ", seen))
	}
}
