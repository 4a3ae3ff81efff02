// Package command makes a tool of a program in any language.
//
// The program is the operator's own, so it runs with no sandbox and no shell.
// It reads one JSON object from standard input:
//
//	{"session_id": "…", "call_id": "…", "key": "…", "meta": {}, "arguments": {}, "state": {}}
//
// Its standard output is the result or, with [Options.JSON]:
//
//	{"result": "any JSON value", "writes": {"key": "value"}}
//
// Either may be UTF-8 or UTF-16, with any line ends. A non-zero exit is an error
// result that carries its standard error.
package command

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/internal/process"
)

const (
	defaultMaxOutputBytes = 64 << 20
	stderrBytes           = 32 << 10
)

// Options describes a program as a tool. Name and Run are required.
type Options struct {
	Name        string
	Description string
	// Parameters is the JSON Schema of the arguments.
	Parameters json.RawMessage
	// Run is the program and its arguments. A bare name is looked up on this
	// process's PATH, and a relative path starts at Dir.
	Run []string
	// Dir is the folder that the program runs in. The default is the current one.
	Dir string
	// JSON says that the output is an object with a result and writes.
	JSON bool
	// MaxOutputBytes is where output is cut, with a notice. The default is 64 MiB.
	MaxOutputBytes int
	// Initial holds what the program reads for keys that the state lacks: the slots' initial values.
	Initial state.State
	// TryLaterStatus, unless it is zero, is the exit status that stands for [heddle.TryLater].
	// That parks the run if the tool is idempotent.
	TryLaterStatus int
}

// New returns the tool. Its other fields, such as Idempotent, Timeout and
// Policy, are the caller's to set.
//
// The program's environment is this process's, overlaid by the agent's. When
// the call's context ends, the program is killed with its process group. Except on
// Windows, that also happens if this process dies during the call.
func New(options Options) (tool.Tool, error) {
	if len(options.Run) == 0 || options.Run[0] == "" {
		return tool.Tool{}, fmt.Errorf("tool %q: run names no program", options.Name)
	}
	if options.MaxOutputBytes < 0 {
		return tool.Tool{}, fmt.Errorf("tool %q: the output limit is negative", options.Name)
	}
	if options.TryLaterStatus < 0 {
		return tool.Tool{}, fmt.Errorf("tool %q: the exit status for trying later is negative", options.Name)
	}
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return tool.Tool{}, fmt.Errorf("tool %q: %w", options.Name, err)
	}
	p := program{slices.Clone(options.Run), dir, options.JSON, cmp.Or(options.MaxOutputBytes, defaultMaxOutputBytes), options.Initial, options.TryLaterStatus}
	t := tool.Tool{Name: options.Name, Description: options.Description, Parameters: options.Parameters, Run: p.run}
	return t, t.Check()
}

type program struct {
	argv           []string
	dir            string
	json           bool
	maxOutputBytes int
	initial        state.State
	tryLaterStatus int
}

type input struct {
	SessionID string                     `json:"session_id"`
	CallID    string                     `json:"call_id"`
	Key       string                     `json:"key"`
	Meta      map[string]string          `json:"meta"`
	Arguments json.RawMessage            `json:"arguments"`
	State     map[string]json.RawMessage `json:"state"`
}

func (p program) encodeInput(call *tool.Call) ([]byte, error) {
	values := maps.Collect(p.initial.All())
	maps.Insert(values, call.State.Shown().All())
	in := input{call.SessionID, call.ID, call.Key, call.Meta, call.Arguments, values}
	if in.Meta == nil {
		in.Meta = map[string]string{}
	}
	if len(in.Arguments) == 0 {
		in.Arguments = json.RawMessage("{}")
	}
	size := len(in.Arguments)
	for _, value := range values {
		size += len(value)
	}
	line, err := jsonx.MarshalLarge(in, size)
	return append(line, '\n'), err
}

func (p program) run(ctx context.Context, call *tool.Call) (tool.Result, error) {
	stdin, err := p.encodeInput(call)
	if err != nil {
		return tool.Result{}, fmt.Errorf("invalid arguments: %w", err)
	}
	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Dir, cmd.Stdin = p.dir, bytes.NewReader(stdin)
	cmd.Env = cmd.Environ()
	for name, value := range call.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	stdout := &process.Output{Head: p.maxOutputBytes}
	stderr := &process.Output{Head: stderrBytes / 2, Tail: stderrBytes / 2}
	err = process.Run(ctx, cmd, process.Options{Stdout: stdout, Stderr: stderr, KeepBackground: true})
	_, unstarted := errors.AsType[process.StartError](err)
	switch exit, exited := errors.AsType[*exec.ExitError](err); {
	case exited:
		said := cmp.Or(strings.TrimSpace(readable(stderr)), strings.TrimSpace(readable(stdout)), "it printed nothing")
		err = fmt.Errorf("%s failed (%w): %s", p.argv[0], err, said)
		if exit.ExitCode() == p.tryLaterStatus {
			err = heddle.TryLater(err, 0)
		}
		return tool.Result{}, err
	case unstarted:
		return tool.Result{}, fmt.Errorf("%s did not start in %s: %w", p.argv[0], p.dir, err)
	case err != nil:
		return tool.Result{}, err
	case p.json && stdout.Cut():
		return tool.Result{}, fmt.Errorf("%s ran, but its JSON output is over the limit of %d bytes", p.argv[0], p.maxOutputBytes)
	}
	if !p.json {
		return tool.Text(readable(stdout)), nil
	}
	result, err := decodeOutput([]byte(stdout.String()), call)
	if err != nil {
		return tool.Result{}, fmt.Errorf(`%s ran, but its output is not {"result": …, "writes": {…}}: %w; it starts %.200q`, p.argv[0], err, readable(stdout))
	}
	return result, nil
}
