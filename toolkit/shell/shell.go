// Package shell gives a model exec_command, which runs shell commands in a workspace.
//
// On Linux a command runs in a sandbox: it can write only in the workspace, read
// only that and the system's folders, and open no socket. The sandbox is set up
// by a second copy of the running program, so main must call [Init]. Where
// there is no sandbox, every command needs approval. [Shell.Status] says which
// is the case, and what the sandbox does not stop.
//
// With or without it, a command gets the agent's environment and not the host's.
package shell

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/hostpath"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/internal/process"
)

const (
	defaultTimeout        = 120 * time.Second
	defaultMaxOutputBytes = 1 << 20
	// windUp lets a command that timed out return its output before the agent gives up on the call.
	windUp = 15 * time.Second
)

var errTimedOut = errors.New("the command timed out")

// Options configures a [Shell]. Relative paths start at the current folder, and
// "~" is the user's home.
type Options struct {
	// Workspace is where commands start and may write. The default is the current folder.
	Workspace string
	// ReadPaths and WritePaths open more files and folders, such as toolchains and caches.
	ReadPaths, WritePaths []string
	// Hidden lists files and folders, such as the session store, that stay closed
	// even inside an open folder. Commands then cannot create or remove entries
	// directly in the folders that lead to them.
	Hidden []string
	// Protected lists the agent's configuration files. The sandbox cannot guard
	// those in a writable folder, and [Shell.Status] warns of them.
	Protected []string
	// Network lets commands open sockets of every kind.
	Network bool
	// DisableSandbox turns the sandbox off on purpose, so that Policy alone decides.
	DisableSandbox bool

	// PassEnv names variables of the host that commands get too.
	PassEnv []string
	// HideEnv names variables that commands never get, such as the model's key.
	HideEnv []string

	// Policy decides on each command: see [ByPrefix]. Nil asks for confirmation.
	Policy tool.Policy
	// Timeout ends a command and all that it started. The default is 120 seconds.
	Timeout time.Duration
	// MaxOutputBytes is how much output is kept, half from each end. The default is 1 MiB.
	MaxOutputBytes int
}

// Shell runs commands. Nothing lasts from one to the next, so it needs no closing.
type Shell struct {
	options Options // with defaults, and with every path resolved
	// unconfined is why commands run without the sandbox, or nil.
	unconfined error
}

// New checks the options and finds out, by trying it, whether the sandbox works.
func New(options Options) (*Shell, error) {
	if options.Timeout < 0 || options.MaxOutputBytes < 0 {
		return nil, errors.New("the timeout and the output limit of commands cannot be negative")
	}
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	options.MaxOutputBytes = cmp.Or(options.MaxOutputBytes, defaultMaxOutputBytes)
	options.PassEnv, options.HideEnv = slices.Clone(options.PassEnv), slices.Clone(options.HideEnv)
	var err error
	workspace := []string{cmp.Or(options.Workspace, ".")}
	for _, paths := range []*[]string{&workspace, &options.ReadPaths, &options.WritePaths, &options.Hidden, &options.Protected} {
		if *paths, err = resolvePaths(*paths); err != nil {
			return nil, err
		}
	}
	if options.Workspace, err = hostpath.Workspace(workspace[0], options.Hidden); err != nil {
		return nil, err
	}
	if options.Policy == nil {
		options.Policy = tool.Always(tool.Confirm)
	}
	if options.DisableSandbox {
		return &Shell{options, errors.New("it is turned off")}, nil
	}
	return &Shell{options, sandboxProblem()}, nil
}

func resolvePaths(paths []string) ([]string, error) {
	paths = slices.Clone(paths)
	for i, path := range paths {
		if path == "~" || strings.HasPrefix(path, "~/") {
			home, err := os.UserHomeDir()
			if err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			paths[i] = filepath.Join(home, path[1:])
		}
	}
	return hostpath.ResolveAll(paths)
}

type arguments struct {
	Command string `json:"command"`
}

func commandOf(call *tool.Call) (string, error) {
	var in arguments
	err := json.Unmarshal(call.Arguments, &in)
	return in.Command, err
}

// Tool returns exec_command. Its result is the command's output, with the exit
// status if that is not 0. Such a result is not an error, or the agent's guard
// would stop a model that runs a failing test after each edit.
func (s *Shell) Tool() tool.Tool {
	t := tool.New("exec_command", s.description(), s.run)
	t.Serial = true // a command may touch any file
	t.Timeout = max(s.options.Timeout, s.options.Timeout+windUp)
	t.Policy = s.options.Policy
	if s.unconfined != nil && !s.options.DisableSandbox {
		t.Policy = tool.Strictest(t.Policy, tool.Always(tool.Confirm))
	}
	t.Preview = func(_ context.Context, call *tool.Call) string {
		command, _ := commandOf(call) // the arguments match the schema
		if s.unconfined != nil {
			return "# This runs without a sandbox.\n" + command
		}
		return command
	}
	return t
}

func (s *Shell) description() string {
	text := fmt.Sprintf("Run a %s command in the workspace, for up to %g seconds. Each call has a new shell, HOME and TMPDIR; background jobs end with it.",
		filepath.Base(interpreter()[0]), s.options.Timeout.Seconds())
	if s.unconfined == nil {
		text += " A sandbox closes most paths outside the workspace"
		if !s.options.Network {
			text += ", and the network"
		}
		text += "."
	}
	return text
}

// job is one command, ready to start.
type job struct {
	Argv, Env []string
	Dir       string
	Scratch   string

	Readable, Writable, Hidden []string
	Network                    bool
}

func (s *Shell) run(ctx context.Context, call *tool.Call, in arguments) (tool.Result, error) {
	if strings.TrimSpace(in.Command) == "" || strings.ContainsRune(in.Command, 0) {
		return tool.Result{}, errors.New("the command is empty or holds a NUL")
	}
	scratch, err := makeScratch()
	if err != nil {
		return tool.Result{}, fmt.Errorf("making the command's temporary folder: %w", err)
	}
	defer removeScratch(scratch)
	work := job{
		Argv: append(interpreter(), in.Command), Env: s.environment(call.Env, scratch), Dir: s.options.Workspace, Scratch: scratch,
		Readable: s.options.ReadPaths, Writable: s.writable(), Hidden: s.options.Hidden, Network: s.options.Network,
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.options.Timeout, errTimedOut)
	defer cancel()
	half := s.options.MaxOutputBytes / 2
	output := &process.Output{Head: s.options.MaxOutputBytes - half, Tail: half}
	if s.unconfined == nil {
		err = work.runConfined(ctx, output)
	} else {
		err = work.runUnconfined(ctx, output)
	}

	switch _, exited := errors.AsType[*exec.ExitError](err); {
	case err == nil:
		return tool.Text(cmp.Or(output.String(), "[No output.]")), nil
	case exited:
		return withNotice(output.String(), err.Error()), nil
	case errors.Is(err, errTimedOut):
		result := withNotice(output.String(), fmt.Sprintf("Killed at the time limit of %g seconds.", s.options.Timeout.Seconds()))
		result.IsError = true
		return result, nil
	default:
		return tool.Result{}, err
	}
}

func (s *Shell) writable() []string {
	return append([]string{s.options.Workspace}, s.options.WritePaths...)
}

func (j job) runUnconfined(ctx context.Context, output *process.Output) error {
	cmd := exec.Command(j.Argv[0], j.Argv[1:]...)
	cmd.Dir, cmd.Env = j.Dir, j.Env
	return process.Run(ctx, cmd, process.Options{Stdout: output})
}

func withNotice(output, notice string) tool.Result {
	if output != "" && !strings.HasSuffix(output, "\n") {
		output += "\n"
	}
	return tool.Text(output + "[" + notice + "]")
}
