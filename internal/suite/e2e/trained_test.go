package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/llamatest"
	"github.com/heddle/heddle/internal/testkit/testenv"
	"github.com/heddle/heddle/model"
)

func TestMain(m *testing.M) { os.Exit(bintest.Main(m)) }

// trainedAgent is the agent.yaml of these tests. Its tool logs each call, waits
// while there is a file "hold", and prints the file "weather".
//
// A model this small does not keep to a number of words, so the server's grammar
// holds a summary to one sentence.
const trainedAgent = `
model: {provider: llamacpp, name: smollm2, base_url: %[1]q, temperature: 0, max_tokens: 48, extra_body: {seed: 1}}
limits: {max_steps: 6}
compaction:
  input_budget_tokens: 900
  summary_ratio: 0.15
  keep_recent_ratio: 0
  model:
    provider: llamacpp
    name: smollm2
    base_url: %[1]q
    temperature: 0
    extra_body: {seed: 1, grammar: 'root ::= [A-Z] [a-zA-Z ,]{20,100} "."'}
tools:
  builtin: []
  command:
    - name: get_weather
      description: Get the weather in a city.
      parameters: {type: object, properties: {city: {type: string}}, required: [city]}
      run: [sh, -c, 'cat >> calls; echo >> calls; while [ -e hold ]; do sleep 0.1; done; cat weather']
      idempotent: true
`

// trainedProject runs the binary on the session "s".
type trainedProject struct {
	*bintest.Project
	t *testing.T
}

// weatherCall is what get_weather reads.
type weatherCall struct {
	Key       string
	Arguments struct{ City string }
}

func (p trainedProject) calls() (calls []weatherCall) {
	p.t.Helper()
	for log := json.NewDecoder(strings.NewReader(p.Read("calls"))); log.More(); {
		var call weatherCall
		if err := log.Decode(&call); err != nil {
			p.t.Fatal(err)
		}
		calls = append(calls, call)
	}
	return calls
}

func (p trainedProject) complete(args ...string) heddle.Result {
	p.t.Helper()
	result := bintest.JSON[heddle.Result](p.Run(append(args, "-s", "s", "--json")...).Expect(0))
	p.t.Logf("%q: %q", args, result.Text)
	return result
}

// step fails the test unless the step's request is rebuilt exactly.
func (p trainedProject) step(index int) heddle.Explanation {
	p.t.Helper()
	step := bintest.JSON[heddle.Explanation](p.Run("explain", "s", strconv.Itoa(index), "--json").Expect(0))
	if !step.Exact {
		p.t.Fatalf("step %d is not explained exactly: %s", index, step.Note)
	}
	return step
}

// No call is forced: the model chooses each one. The checks leave its wording
// free, but for a name or a number that it has to copy.
func TestTrainedModel(t *testing.T) {
	server := llamatest.StartTrained(t, llamatest.Options{ContextSize: 4096})
	testenv.Program(t, "sh")
	run := func(name string, test func(*testing.T, trainedProject)) {
		t.Run(name, func(t *testing.T) {
			p := trainedProject{bintest.NewProject(t), t}
			p.Write("agent.yaml", fmt.Sprintf(trainedAgent, server.URL+"/v1"))
			p.Write("weather", "17 degrees")
			p.Run("trust").Expect(0)
			test(t, p)
		})
	}
	run("calls a tool", checkToolCall)
	run("gives a typed output", checkTypedOutput)
	run("calls a tool for a typed output", checkCallUnderSchema)
	run("reads back what it summarised", checkSummaryAndReadBack)
	run("resumes after a kill", checkResumeAfterKill)
	run("passes the live check", checkLive)
}

func checkToolCall(t *testing.T, p trainedProject) {
	result := p.complete("run", "Call get_weather for Paris.")
	if calls := p.calls(); len(calls) != 1 || calls[0].Arguments.City != "Paris" {
		t.Errorf("the tool got %+v, want one call for Paris", calls)
	}
	if result.Steps != 2 || !strings.Contains(result.Text, "17") {
		t.Errorf("the answer does not come from the tool's result: %+v", result)
	}
	if first, second := p.step(0), p.step(1); first.UsageEstimated || second.Usage.CachedTokens < first.Usage.InputTokens {
		t.Errorf("the second request, %+v, should find the first in the cache: %+v", second.Usage, first.Usage)
	}
}

func checkTypedOutput(t *testing.T, p trainedProject) {
	const schema = `{"type": "object", "required": ["name", "age"], "additionalProperties": false,
		"properties": {"name": {"type": "string"}, "age": {"type": "integer"}}}`
	type person struct {
		Name string
		Age  int
	}
	out := p.Run("run", "--schema", schema, "Maria is 34 years old. Give her name and age as JSON.").Expect(0)
	if got := bintest.JSON[person](out); got != (person{"Maria", 34}) {
		t.Errorf("the output is %+v", got)
	}
}

func checkCallUnderSchema(t *testing.T, p trainedProject) {
	const schema = `{"type": "object", "required": ["degrees"], "additionalProperties": false, "properties": {"degrees": {"type": "integer"}}}`
	result := p.complete("run", "--schema", schema, "Call get_weather for Paris.")
	if calls := p.calls(); len(calls) == 0 || string(result.Output) != `{"degrees":17}` {
		t.Errorf("the tool got %+v, and the output is %s", calls, result.Output)
	}
	p.step(0)
	p.step(1)
}

func checkSummaryAndReadBack(t *testing.T, p trainedProject) {
	const detail = "4821" // the summary's grammar has no digits
	p.Write("weather", "17 degrees\n\nThe station is number "+detail+".\n"+strings.Repeat("The sea is calm. ", 56))
	p.complete("run", "Call get_weather for Paris.")
	p.Write("weather", "9 degrees\n\n"+strings.Repeat("The wind is cold. ", 48))
	second := p.complete("run", "Call get_weather for Oslo.")

	step := p.step(3)
	at := slices.IndexFunc(step.Relief, func(r heddle.Relief) bool { return r.Summary != "" })
	if at < 0 || second.CompactionUsage.OutputTokens == 0 {
		t.Fatalf("the model wrote no summary: %+v", step)
	}
	t.Log(step.Relief[at].Summary)
	if !strings.Contains(step.Body, "conversation_summary") || strings.Contains(step.Body, detail) {
		t.Fatalf("the summary should have taken the first result's place: %s", step.Body)
	}

	// The answer may well recite the hits until the output limit, which fails the run.
	out := p.Run("run", "-s", "s", "Call context_search for station.")
	shown := bintest.JSON[struct{ History []model.Message }](p.Run("sessions", "show", "s", "--json").Expect(0))
	found := slices.ContainsFunc(shown.History, func(m model.Message) bool {
		result := m.Parts[0].Result
		return result != nil && result.Name == "context_search" && strings.Contains(result.Text(), detail)
	})
	if !found || !strings.Contains(p.step(5).Body, detail) {
		t.Errorf("the search did not bring the detail back to the model: %s", out)
	}
	if calls := p.calls(); len(calls) != 2 {
		t.Errorf("the tool got %+v, want two calls", calls)
	}
}

func checkResumeAfterKill(t *testing.T, p trainedProject) {
	p.Write("hold", "")
	first := p.Start("run", "-s", "s", "Call get_weather for Paris.")
	expect.Eventually(t, "the call", func() bool { return strings.HasSuffix(p.Read("calls"), "\n") })
	first.Kill()
	if err := os.Remove(filepath.Join(p.Dir, "hold")); err != nil {
		t.Fatal(err)
	}

	result := p.complete("resume")
	if calls := p.calls(); len(calls) != 2 || calls[0].Key == "" || calls[0] != calls[1] {
		t.Errorf("the tool got %+v, want the same call and key twice", calls)
	}
	if result.Steps != 2 || !strings.Contains(result.Text, "17") {
		t.Errorf("the run should go on from the stored call: %+v", result)
	}
	p.step(1)
}

func checkLive(t *testing.T, p trainedProject) {
	type finding struct{ Probe, Status string }
	got := bintest.JSON[struct{ Live []finding }](p.Run("check", "--live", "--json").Expect(0, "--mmproj")).Live
	want := []finding{{"text", "ok"}, {"call", "ok"}, {"image", "warning"}, {"schema", "ok"}, {"cache", "ok"}}
	if !slices.Equal(got, want) {
		t.Errorf("the findings are %v, want %v", got, want)
	}
}
