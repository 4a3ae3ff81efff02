// Package process runs a child so that neither it nor its own children can
// hang the caller, fill its memory or outlive it.
package process

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// grace is how long pipes stay open after the child's end, for what is still in them.
const grace = 2 * time.Second

// Options says where a child's output goes and how it ends.
type Options struct {
	// Stdout also takes standard error if Stderr is nil.
	Stdout, Stderr io.Writer
	// KeepBackground leaves the rest of the process group running when the child ends by itself.
	KeepBackground bool
	// Stop, if set, asks the child to end. It is killed if it does not. Such a child
	// must notice the death of this process by itself, and is left to clean up then.
	Stop func()
}

// Run runs cmd in a process group of its own, with no terminal. When ctx ends,
// it kills the group and returns the context's cause. The group also dies if this
// process does. A start that lacks descriptors is tried again for a while, and one
// that fails gives a [StartError].
func Run(ctx context.Context, cmd *exec.Cmd, options Options) error {
	var running *child
	err := awaitDescriptors(ctx, func() (err error) {
		running, err = start(cmd, options)
		return err
	})
	if err != nil {
		return StartError{err}
	}
	defer running.release()
	cmd = running.cmd
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	select {
	case err = <-ended:
		if !options.KeepBackground {
			killRest(cmd.Process)
		}
		if errors.Is(err, exec.ErrWaitDelay) {
			return nil
		}
		return err
	case <-ctx.Done():
		if options.Stop == nil {
			kill(cmd.Process)
		} else {
			options.Stop()
			defer time.AfterFunc(2*grace, func() { kill(cmd.Process) }).Stop()
		}
		<-ended
		killRest(cmd.Process)
		return context.Cause(ctx)
	}
}

// pipes replaces os/exec's own, so that Wait returns when the child ends even if its children keep them open.
type pipes struct {
	readers, writers []*os.File
	copying          sync.WaitGroup
}

func (p *pipes) open(to io.Writer) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.readers, p.writers = append(p.readers, reader), append(p.writers, writer)
	p.copying.Go(func() { _, _ = io.Copy(to, reader) }) // fails only when drain gives up
	return writer, nil
}

func (p *pipes) drain() {
	closeAll(p.writers)
	giveUp := time.AfterFunc(grace, func() { closeAll(p.readers) })
	p.copying.Wait()
	giveUp.Stop()
	closeAll(p.readers)
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
