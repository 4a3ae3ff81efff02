package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
)

const asEffectTool = "-as-effect-tool"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == asEffectTool {
		if err := effectTool(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(bintest.Main(m))
}

// effectTool is a command tool. It appends its name and key to the file
// "effects" and then, if it has a gate, waits for a file of that name.
func effectTool() error {
	var call struct {
		Key       string
		Arguments struct{ Name, Gate, Say string }
	}
	if err := json.NewDecoder(os.Stdin).Decode(&call); err != nil {
		return err
	}
	effects, err := os.OpenFile("effects", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	fmt.Fprintln(effects, call.Arguments.Name, call.Key)
	if err := effects.Close(); err != nil {
		return err
	}
	for gate := call.Arguments.Gate; gate != "" && !exists(gate) && exists("effects"); {
		time.Sleep(5 * time.Millisecond)
	}
	return json.NewEncoder(os.Stdout).Encode(map[string]any{
		"result": "did " + call.Arguments.Name + call.Arguments.Say, "writes": map[string][]string{"done": {call.Arguments.Name}},
	})
}

// effectTools is the part of an agent.yaml that declares effectTool twice.
func effectTools(t *testing.T) string {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf(`
state: {slots: {done: {reduce: append, init: []}}}
tools:
  builtin: [file.read, file.write, human.ask]
  command:
    - {name: effect, description: Has an effect., run: [%[1]q, %[2]s], output: json}
    - {name: repeatable, description: Is safe to repeat., run: [%[1]q, %[2]s], output: json, idempotent: true}
`, self, asEffectTool)
}

// fixture is a trusted project whose agent talks to a test server.
type fixture struct {
	*bintest.Project
	server *apitest.Server
}

// newFixture adds more to the project's agent.yaml.
func newFixture(t *testing.T, server *apitest.Server, more string) fixture {
	t.Parallel()
	t.Cleanup(func() {
		server.Close()
		if err := server.Err(); err != nil {
			t.Errorf("the model's server refused a request: %v", err)
		}
	})
	f := fixture{bintest.NewProject(t), server}
	f.configure(more)
	f.Run("trust").Expect(0)
	return f
}

func (f fixture) configure(more string) {
	f.Write("agent.yaml", "model: {name: test, max_retries: 1, retry_delay_seconds: 0.001, base_url: "+strconv.Quote(f.server.URL)+"}\n"+more)
}

func (f fixture) lastRequest() *apitest.Request {
	requests := f.server.Requests()
	return requests[len(requests)-1]
}

// shown is what "sessions show --json" prints.
type shown struct {
	heddle.SessionInfo
	History []heddle.Message
}

func (f fixture) show(session string) shown {
	return bintest.JSON[shown](f.Run("sessions", "show", session, "--json").Expect(0))
}

func resultOf(out bintest.Output) heddle.Result { return bintest.JSON[heddle.Result](out) }

// echo answers each prompt with its own text.
func echo() *apitest.Server {
	return apitest.NewFunc(func(r *apitest.Request) apitest.Reply { return apitest.Text("echo " + r.Last().Text) })
}
