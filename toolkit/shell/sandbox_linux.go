package shell

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/heddle/heddle/toolkit/internal/process"
)

// A confined command takes two copies of this program, told apart by name. The
// supervisor stays outside the sandbox and outlives all that the command
// starts. Its child confines itself and becomes the shell.
//
// The job travels on standard input, not in the environment, where a variable
// such as LD_PRELOAD would take effect before the sandbox does.
const (
	self           = "/proc/self/exe" // still this program if its file is replaced
	supervisorName = "heddle-sandbox-supervisor"
	confinerName   = "heddle-sandbox"

	exitNotRun = 126
)

// Landlock's versions.
const (
	abiTruncate = 3
	abiSignals  = 6
)

var initialized atomic.Bool

func initSandbox() {
	var err error
	switch {
	case len(os.Args) == 2 && os.Args[0] == supervisorName:
		err = supervise(os.Args[1])
	case len(os.Args) == 1 && os.Args[0] == confinerName:
		err = confine()
	default:
		initialized.Store(true)
		return
	}
	fmt.Fprintln(os.Stderr, "The sandbox did not start the command:", err)
	syscall.Exit(exitNotRun)
}

func sandboxProblem() error {
	if !initialized.Load() {
		return errors.New("this program does not call shell.Init")
	}
	return trySandbox()
}

var trySandbox = sync.OnceValue(func() error {
	switch abi, err := ll.LandlockGetABIVersion(); {
	case err != nil:
		return fmt.Errorf("the kernel lacks Landlock, or a container blocks it (%w)", err)
	case abi < abiTruncate:
		return errors.New("it needs the Landlock of Linux 6.2 or later")
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	output := &process.Output{Head: 1 << 10}
	if err := (job{Argv: append(interpreter(), ":"), Dir: "/"}).runConfined(ctx, output); err != nil {
		return fmt.Errorf("a trial failed (%w: %s)", err, strings.TrimSpace(output.String()))
	}
	return nil
})

func kernelWarnings() []string {
	if abi, _ := ll.LandlockGetABIVersion(); abi < abiSignals {
		return []string{"Before Linux 6.12, commands can send signals to this user's other processes."}
	}
	return nil
}

func (j job) runConfined(ctx context.Context, output io.Writer) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(j); err != nil { // unlike JSON, it keeps any bytes
		return err
	}
	// The supervisor ends the command when this pipe closes, as it also does if we are killed.
	lifeline, held, err := process.Pipe(ctx)
	if err != nil {
		return err
	}
	defer lifeline.Close()
	defer held.Close()
	cmd := &exec.Cmd{Path: self, Args: []string{supervisorName, j.Scratch}, Dir: "/", Stdin: &encoded, ExtraFiles: []*os.File{lifeline}}
	return process.Run(ctx, cmd, process.Options{Stdout: output, Stop: func() { held.Close() }})
}
