package process

import (
	"context"
	"os"
	"os/exec"
	"time"

	"github.com/heddle/heddle/internal/backoff"
	"github.com/heddle/heddle/internal/descriptors"
)

const (
	// descriptorWait is how long a start waits for the process to have descriptors again.
	descriptorWait = 10 * time.Second
	shortestPause  = 20 * time.Millisecond
)

// StartError says why a child never ran.
type StartError struct{ error }

func (e StartError) Unwrap() error { return e.error }

// child is a running program, and what is held for it.
type child struct {
	cmd    *exec.Cmd
	output pipes
	tether *tether
}

// start makes one attempt, and holds nothing if that fails. It runs a copy of
// template, since a command can be started only once.
func start(template *exec.Cmd, options Options) (_ *child, err error) {
	cmd := &exec.Cmd{
		Path: template.Path, Err: template.Err, Args: template.Args, Env: template.Env, Dir: template.Dir,
		Stdin: template.Stdin, ExtraFiles: template.ExtraFiles,
		WaitDelay: grace, // a background child may hold unread input
	}
	detach(cmd)
	c := &child{cmd: cmd}
	if c.tether, err = newTether(); err != nil {
		return nil, err
	}
	cmd.Stdout, err = c.output.open(options.Stdout)
	if cmd.Stderr = cmd.Stdout; err == nil && options.Stderr != nil {
		cmd.Stderr, err = c.output.open(options.Stderr)
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		c.release()
		return nil, err
	}
	if options.Stop == nil {
		c.tether.tie(cmd.Process)
	}
	return c, nil
}

func (c *child) release() {
	c.output.drain()
	c.tether.release()
}

// Pipe is [os.Pipe], but waits for descriptors as [Run] does.
func Pipe(ctx context.Context) (reader, writer *os.File, err error) {
	err = awaitDescriptors(ctx, func() (err error) {
		reader, writer, err = os.Pipe()
		return err
	})
	return reader, writer, err
}

// awaitDescriptors repeats try, for a while, as long as it fails for lack of descriptors.
func awaitDescriptors(ctx context.Context, try func() error) error {
	for began := time.Now(); ctx.Err() == nil; {
		err := try()
		if !descriptors.Exhausted(err) || time.Since(began) >= descriptorWait {
			return err
		}
		select {
		case <-time.After(min(backoff.After(began, shortestPause), time.Second)):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
