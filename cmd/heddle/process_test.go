package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
)

func needsSignals(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send a process a signal")
	}
}

// effects returns the keys with which effectTool ran, by the name that it was given.
func (f fixture) effects() map[string][]string {
	keys := map[string][]string{}
	for line := range strings.Lines(f.Read("effects")) {
		name, key, _ := strings.Cut(strings.TrimSpace(line), " ")
		keys[name] = append(keys[name], key)
	}
	return keys
}

func TestAKillMidBatchLosesNothingAndRepeatsNoEffect(t *testing.T) {
	for _, next := range [][]string{{"resume"}, {"run", "anything else?"}} {
		t.Run(next[0], func(t *testing.T) {
			f := newFixture(t, apitest.New(apitest.Reply{Calls: []apitest.Call{
				{Name: "effect", Arguments: `{"name":"finished"}`},
				{Name: "effect", Arguments: `{"name":"cut","gate":"open"}`},
				{Name: "repeatable", Arguments: `{"name":"repeated","gate":"open"}`},
				{Name: "effect", Arguments: `{"name":"unstarted"}`},
			}}, apitest.Text("recovered")), "limits: {max_parallel_calls: 2}"+effectTools(t))
			doomed := f.Start("run", "-s", "s1", "do it all")
			doomed.Await("did finished")
			expect.Eventually(t, "three effects", func() bool { return len(f.effects()) == 3 })
			steering := f.Start("run", "-s", "s1", "and be quick")
			expect.Eventually(t, "the second prompt to be stored", func() bool {
				return strings.Contains(f.Run("sessions", "export", "s1").Stdout, "and be quick")
			})
			steering.Kill()
			doomed.Kill()
			f.Write("open", "")

			result := resultOf(f.Run(append(next, "-s", "s1", "--json")...).Expect(0))
			expect.Equal(t, result.Text, "recovered", "the reply")
			expect.Equal(t, result.State.String(), `{"done":["finished","repeated","unstarted"]}`, "the state")
			effects := f.effects()
			for name, want := range map[string]int{"finished": 1, "cut": 1, "repeated": 2, "unstarted": 1} {
				expect.Equal(t, len(effects[name]), want, "runs of "+name)
			}
			expect.Equal(t, len(slices.Compact(effects["repeated"])), 1, "keys of the repeated call")
			sent := f.lastRequest().Messages
			for i, want := range []string{"do it all", "", "did finished", "unknown", "did repeated", "did unstarted", "and be quick"} {
				if !strings.Contains(sent[i].Text, want) {
					t.Errorf("message %d is %q, which lacks %q", i, sent[i].Text, want)
				}
			}
		})
	}
}

func TestProcessesThatPromptOneSessionNeverInterleaveSteps(t *testing.T) {
	// Each run takes three steps, and names its prompt in every call.
	f := newFixture(t, apitest.NewFunc(func(r *apitest.Request) apitest.Reply {
		var prompt string
		var results int
		for _, message := range r.Messages {
			switch message.Role {
			case model.RoleUser:
				prompt, results = message.Text, 0
			case model.RoleTool:
				results++
			}
		}
		if results == 2 {
			return apitest.Text("answered " + prompt)
		}
		return apitest.Calling("effect", fmt.Sprintf(`{"name":"%s.%d"}`, prompt, results))
	}), effectTools(t))
	var processes []*bintest.Process
	for i := range 4 {
		processes = append(processes, f.Start("run", "-s", "shared", "--follow-up", fmt.Sprint("p", i)))
	}
	for i, process := range processes {
		expect.Equal(t, process.Wait().Expect(0).Stdout, fmt.Sprintf("answered p%d\n", i), "a process's reply")
	}
	history := f.show("shared").History
	expect.Equal(t, len(history), 4*6, "messages")
	for run := range slices.Chunk(history, 6) {
		expect.Equal(t, run[5].Text(), "answered "+run[0].Text(), "the run's reply")
		for _, message := range run {
			expect.Equal(t, message.RunID, run[0].RunID, "a message's run")
		}
	}
	for i, request := range f.server.Requests() {
		expect.Equal(t, request.Step(), i, "replies in a request")
	}
	expect.Equal(t, strings.Count(f.Read("effects"), "\n"), 4*2, "effects")
}

func TestASecondProcessSteersTheRun(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Calling("effect", `{"name":"slow","gate":"open"}`), apitest.Text("both heard")), effectTools(t))
	first := f.Start("run", "-s", "s1", "start")
	first.Await("→ effect")
	second := f.Start("run", "-s", "s1", "change course")
	expect.Eventually(t, "the second prompt to be stored", func() bool {
		return strings.Contains(f.Run("sessions", "export", "s1").Stdout, "change course")
	})
	f.Write("open", "")
	expect.Equal(t, first.Wait().Expect(0).Stdout, "both heard\n", "the first's reply")
	expect.Equal(t, second.Wait().Expect(0).Stdout, "both heard\n", "the second's reply")
	expect.Equal(t, f.lastRequest().Last().Text, "change course", "the last message")
}

func TestCtrlCStopsTheRunAndKeepsItsText(t *testing.T) {
	needsSignals(t)
	f := newFixture(t, apitest.New(apitest.Reply{Text: "Once upon", Hold: make(chan struct{})}, apitest.Text("fresh")), "")
	process := f.Start("run", "-s", "s1", "tell a story")
	process.Await("Once upon")
	process.Signal(os.Interrupt)
	expect.Equal(t, process.Wait().Expect(130).Stdout, "Once upon\n", "stdout")

	stopped := resultOf(f.Run("resume", "-s", "s1", "--json").Expect(1))
	expect.Equal(t, stopped.StopReason, heddle.StopCancelled, "stop reason")
	expect.Equal(t, stopped.Text, "Once upon", "text")
	f.Run("run", "-s", "s1", "again").Expect(0, "fresh")
}

func TestSIGTERMLeavesTheRunToBeResumed(t *testing.T) {
	needsSignals(t)
	f := newFixture(t, apitest.New(apitest.Reply{Text: "Once upon", Hold: make(chan struct{})}, apitest.Text("The whole story.")), "")
	process := f.Start("run", "-s", "s1", "--json", "tell a story")
	expect.Eventually(t, "the request", func() bool { return len(f.server.Requests()) == 1 })
	process.Signal(syscall.SIGTERM)
	expect.Equal(t, resultOf(process.Wait().Expect(130, "heddle resume -s s1")).Phase, heddle.PhaseActive, "phase")
	expect.Equal(t, f.Run("resume", "-s", "s1").Expect(0).Stdout, "The whole story.\n", "stdout")
}

func TestAClosedPipeDoesNotCutTheRunShort(t *testing.T) {
	needsSignals(t)
	f := newFixture(t, apitest.New(
		apitest.Reply{Text: "Working.", Calls: []apitest.Call{{Name: "effect", Arguments: `{"name":"a"}`}}}, apitest.Text("Done."),
	), effectTools(t))
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	reader.Close()
	for _, args := range []string{"run -s s1 go", "sessions export s1"} {
		cmd := f.Command(strings.Fields(args)...)
		cmd.Stdout, cmd.Stderr = writer, writer
		f.Launch(cmd).Wait().Expect(0)
	}
	expect.Equal(t, f.Run("resume", "-s", "s1").Expect(0).Stdout, "Done.\n", "the last result")
}

func TestAFullDiskBehindStdoutIsAnError(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip("this system has no /dev/full")
	}
	t.Cleanup(func() { full.Close() })
	f := newFixture(t, echo(), "")
	f.Run("run", "-s", "s1", "hi").Expect(0)
	cmd := f.Command("sessions", "export", "s1")
	cmd.Stdout = full
	f.Launch(cmd).Wait().Expect(1, "no space left")
}
