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
			bintest.Eventually(t, "three effects", func() bool { return len(f.effects()) == 3 })
			steering := f.Start("run", "-s", "s1", "and be quick")
			bintest.Eventually(t, "the second prompt to be stored", func() bool {
				return strings.Contains(f.Run("sessions", "export", "s1").Stdout, "and be quick")
			})
			steering.Kill()
			doomed.Kill()
			f.Write("open", "")

			result := resultOf(f.Run(append(next, "-s", "s1", "--json")...).Expect(0))
			equal(t, "the reply", result.Text, "recovered")
			equal(t, "the state", result.State.String(), `{"done":["finished","repeated","unstarted"]}`)
			effects := f.effects()
			for name, want := range map[string]int{"finished": 1, "cut": 1, "repeated": 2, "unstarted": 1} {
				equal(t, "runs of "+name, len(effects[name]), want)
			}
			equal(t, "keys of the repeated call", len(slices.Compact(effects["repeated"])), 1)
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
		equal(t, "a process's reply", process.Wait().Expect(0).Stdout, fmt.Sprintf("answered p%d\n", i))
	}
	history := f.show("shared").History
	equal(t, "messages", len(history), 4*6)
	for run := range slices.Chunk(history, 6) {
		equal(t, "the run's reply", run[5].Text(), "answered "+run[0].Text())
		for _, message := range run {
			equal(t, "a message's run", message.RunID, run[0].RunID)
		}
	}
	for i, request := range f.server.Requests() {
		equal(t, "replies in a request", request.Step(), i)
	}
	equal(t, "effects", strings.Count(f.Read("effects"), "\n"), 4*2)
}

func TestASecondProcessSteersTheRun(t *testing.T) {
	f := newFixture(t, apitest.New(apitest.Calling("effect", `{"name":"slow","gate":"open"}`), apitest.Text("both heard")), effectTools(t))
	first := f.Start("run", "-s", "s1", "start")
	first.Await("→ effect")
	second := f.Start("run", "-s", "s1", "change course")
	bintest.Eventually(t, "the second prompt to be stored", func() bool {
		return strings.Contains(f.Run("sessions", "export", "s1").Stdout, "change course")
	})
	f.Write("open", "")
	equal(t, "the first's reply", first.Wait().Expect(0).Stdout, "both heard\n")
	equal(t, "the second's reply", second.Wait().Expect(0).Stdout, "both heard\n")
	equal(t, "the last message", f.lastRequest().Last().Text, "change course")
}

func TestCtrlCStopsTheRunAndKeepsItsText(t *testing.T) {
	needsSignals(t)
	f := newFixture(t, apitest.New(apitest.Reply{Text: "Once upon", Hold: make(chan struct{})}, apitest.Text("fresh")), "")
	process := f.Start("run", "-s", "s1", "tell a story")
	process.Await("Once upon")
	process.Signal(os.Interrupt)
	equal(t, "stdout", process.Wait().Expect(130).Stdout, "Once upon\n")

	stopped := resultOf(f.Run("resume", "-s", "s1", "--json").Expect(1))
	equal(t, "stop reason", stopped.StopReason, heddle.StopCancelled)
	equal(t, "text", stopped.Text, "Once upon")
	f.Run("run", "-s", "s1", "again").Expect(0, "fresh")
}

func TestSIGTERMLeavesTheRunToBeResumed(t *testing.T) {
	needsSignals(t)
	f := newFixture(t, apitest.New(apitest.Reply{Text: "Once upon", Hold: make(chan struct{})}, apitest.Text("The whole story.")), "")
	process := f.Start("run", "-s", "s1", "--json", "tell a story")
	bintest.Eventually(t, "the request", func() bool { return len(f.server.Requests()) == 1 })
	process.Signal(syscall.SIGTERM)
	equal(t, "phase", resultOf(process.Wait().Expect(130, "heddle resume -s s1")).Phase, heddle.PhaseActive)
	equal(t, "stdout", f.Run("resume", "-s", "s1").Expect(0).Stdout, "The whole story.\n")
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
	equal(t, "the last result", f.Run("resume", "-s", "s1").Expect(0).Stdout, "Done.\n")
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
