//go:build unix

package command_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/internal/text/textfile"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/command"
)

func Example() {
	add, err := command.New(command.Options{
		Name: "add_to_cart",
		Run:  []string{"echo", `{"result": "added", "writes": {"cart": ["Dune"]}}`},
		JSON: true,
	})
	if err != nil {
		log.Fatal(err)
	}
	call := &tool.Call{}
	result, err := add.Run(context.Background(), call)
	if err != nil {
		log.Fatal(err)
	}
	write := call.Writes()[0]
	fmt.Println(result.Content[0].Text, write.Key, string(write.Value))
	// Output: added cart ["Dune"]
}

func script(t *testing.T, source string, options command.Options) tool.Tool {
	t.Helper()
	options.Name, options.Run = "script", []string{"/bin/sh", "-c", source}
	made, err := command.New(options)
	expect.NoError(t, err)
	return made
}

func TestInput(t *testing.T) {
	values, err := state.New(map[string]any{"cart": []int{1}, state.KeyCallID: "c1", state.KeyToolGuard: 1})
	expect.NoError(t, err)
	full := &tool.Call{
		SessionID: "s1", ID: "c1", Key: "k", Meta: map[string]string{"user": "u"},
		Arguments: []byte("{\n\"n\": 12345678901234567890, \"s\": \"<é>\"}"), State: values.WithConversationID("s1"),
	}
	for call, want := range map[*tool.Call]string{
		full: `{"session_id":"s1","call_id":"c1","key":"k","meta":{"user":"u"},"arguments":{"n":12345678901234567890,"s":"<é>"},"state":{"cart":[1]}}`,
		{}:   `{"session_id":"","call_id":"","key":"","meta":{},"arguments":{},"state":{}}`,
	} {
		if got := tooltest.Run(t, script(t, "cat", command.Options{}), call); got != want+"\n" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFolderAndEnvironment(t *testing.T) {
	t.Setenv("FROM_HOST", "host")
	t.Setenv("FROM_BOTH", "host")
	dir := tooltest.Folder(t, nil)
	expect.NoError(t, os.WriteFile(dir+"/run", []byte("#!/bin/sh\necho $(pwd) $FROM_HOST $FROM_BOTH \"$1\""), 0o755))
	made, err := command.New(command.Options{Name: "run", Run: []string{"./run", "$HOME;"}, Dir: dir})
	expect.NoError(t, err)
	if got := tooltest.Run(t, made, &tool.Call{Env: map[string]string{"FROM_BOTH": "agent"}}); got != dir+" host agent $HOME;\n" {
		t.Errorf("got %q", got)
	}
}

func TestJSONOutput(t *testing.T) {
	printing := func(output string) (tool.Tool, *tool.Call) {
		return script(t, `printf %s "$OUT"`, command.Options{JSON: true}), &tool.Call{Env: map[string]string{"OUT": output}}
	}
	for output, want := range map[string]string{
		`{}`: "", `{"result": {"a":1}, "writes": null}`: `{"a":1}`, "\ufeff {\"result\": \"é\"}\r\n": "é",
		`{"writes": {"b": null, "a": 1}}`: " a=1 b=null",
	} {
		made, call := printing(output)
		var got strings.Builder
		got.WriteString(tooltest.Run(t, made, call))
		for _, write := range call.Writes() {
			fmt.Fprintf(&got, " %s=%s", write.Key, write.Value)
		}
		if got.String() != want {
			t.Errorf("%s: got %q, want %q", output, &got, want)
		}
	}
	for output, want := range map[string]string{
		"": "not a JSON object", "debug\n{}": `it starts "debug`, "{} {}": "after top-level value",
		`{"write": {}}`: `unknown key "write"`, `{"writes": []}`: "writes is not an object",
		`{"writes": {"conversation-id": 1}}`: "belongs to the framework",
	} {
		made, call := printing(output)
		tooltest.Fails(t, made, call, want)
	}
}

func TestOutputAsWindowsProgramsPrintIt(t *testing.T) {
	printing := func(output, then string, json bool) tool.Tool {
		return script(t, "cat output"+then, command.Options{Dir: tooltest.Folder(t, map[string]string{"output": output}), JSON: json})
	}
	for _, bom := range []string{"", "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"} {
		encode := func(text string) string { return string(textfile.Detect([]byte(bom)).Encode(text)) }
		if got := tooltest.Run(t, printing(encode("Größe\r\n大\r\n"), "", false), &tool.Call{}); got != "Größe\n大\n" {
			t.Errorf("text with the mark %q: got %q", bom, got)
		}
		if got := tooltest.Run(t, printing(encode("{\r\n\"result\": \"大\\r\\n\"}\r\n"), "", true), &tool.Call{}); got != "大\r\n" {
			t.Errorf("JSON with the mark %q: got %q", bom, got)
		}
		tooltest.Fails(t, printing(encode("no\r\nstock\r\n"), " >&2; exit 1", false), &tool.Call{}, "): no\nstock")
	}
	if got := tooltest.Run(t, printing("caf\xe9", "", false), &tool.Call{}); !strings.HasPrefix(got, "caf\ufffd\n[The output is not UTF-8") {
		t.Errorf("Latin-1: got %q", got)
	}
	if got := tooltest.Run(t, printing("ab\nc\x00d\x00", "", false), &tool.Call{}); !strings.Contains(got, "[The output is not UTF-8") {
		t.Errorf("UTF-8 and then UTF-16: got %q", got)
	}
	tooltest.Fails(t, printing("{\n\"writes\": {\"a\": \"caf\xe9\"}}", "", true), &tool.Call{}, "line 2 is not UTF-8")
}

func TestFailures(t *testing.T) {
	tooltest.Fails(t, script(t, "echo out; echo no stock >&2; exit 3", command.Options{}), &tool.Call{}, "(exit status 3): no stock")
	missing, err := command.New(command.Options{Name: "missing", Run: []string{"./missing"}, Dir: t.TempDir()})
	expect.NoError(t, err)
	tooltest.Fails(t, missing, &tool.Call{}, "./missing did not start")
	if _, err := command.New(command.Options{Name: "empty"}); err == nil {
		t.Error("a tool with no program was accepted")
	}
}

func TestOutputIsCut(t *testing.T) {
	got := tooltest.Run(t, script(t, "yes | head -c 67108870", command.Options{}), &tool.Call{})
	if notice := got[64<<20:]; !strings.HasPrefix(notice, "\n[Output cut: 6 bytes") {
		t.Errorf("after 64 MiB: %q", notice)
	}
	tooltest.Fails(t, script(t, `echo '{"result": 1}'`, command.Options{JSON: true, MaxOutputBytes: 5}), &tool.Call{}, "over the limit of 5 bytes")
}

func TestBinaryOutputIsCutSooner(t *testing.T) {
	got := tooltest.Run(t, script(t, "head -c 20000000 /dev/zero", command.Options{}), &tool.Call{})
	expect.Contains(t, strings.TrimLeft(got, "\x00"), "is not UTF-8 text", "Output cut after 11184810 bytes")
}

func TestABackgroundChildCannotHangTheCall(t *testing.T) {
	t.Parallel()
	unread := tooltest.Args{"text": strings.Repeat("x", 1<<20)}.Call()
	got := tooltest.Run(t, script(t, "exec 3<&0; sleep 3600 <&3 & echo $!", command.Options{}), unread)
	pid, err := strconv.Atoi(strings.TrimSpace(got))
	expect.NoError(t, err)
	expect.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
}

func TestCancellationKillsTheGroup(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	dir := t.TempDir()
	made := script(t, "trap '' TERM; sleep 3600 & echo $! >pid; wait", command.Options{Dir: dir})
	ctx, stop := context.WithCancelCause(t.Context())
	ended := make(chan error, 1)
	go func() {
		_, err := made.Run(ctx, &tool.Call{})
		ended <- err
	}()
	tooltest.Await(t, "the child starts", func() bool { return tooltest.Content(dir, "pid") != "" })
	stop(tool.ErrStopped)
	if err := <-ended; !errors.Is(err, tool.ErrStopped) {
		t.Errorf("got %v", err)
	}
	tooltest.Await(t, "the child ends", func() bool { return tooltest.Ended(tooltest.Content(dir, "pid")) })
}
