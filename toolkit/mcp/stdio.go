package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/heddle/heddle/internal/text/clip"
	"github.com/heddle/heddle/toolkit/internal/process"
)

const (
	// exitGrace is how long a program has to end by itself once its input is closed.
	exitGrace = time.Second
	// lastWordsChars is how much of its standard error a failure quotes.
	lastWordsChars = 500
)

// findProgram searches the child's PATH, where [exec.LookPath] would search ours.
// It returns "" if there is no such program.
func findProgram(command, dir, searchPath string) string {
	folders := filepath.SplitList(searchPath)
	if filepath.Base(command) != command {
		folders = []string{dir}
	}
	for _, folder := range folders {
		if found, err := exec.LookPath(within(folder, command)); err == nil && filepath.IsAbs(found) {
			return found
		}
	}
	return ""
}

// startProgram runs the server in a process group that is killed when the link ends.
func (l *link) startProgram() (sdk.Transport, error) {
	stdin, requests, err := process.Pipe(l.life)
	if err != nil {
		return nil, err
	}
	replies, stdout := io.Pipe()
	cmd := exec.Command(l.target.Command, l.target.Args...)
	cmd.Dir, cmd.Stdin, cmd.Env = l.target.Dir, stdin, []string{}
	for name, value := range l.target.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}

	running, kill := context.WithCancel(context.WithoutCancel(l.life))
	exited := make(chan struct{})
	var exit error
	go func() {
		defer close(exited)
		stderr := &errorLog{logger: l.logger}
		err := process.Run(running, cmd, process.Options{Stdout: lossyWriter{stdout}, Stderr: stderr})
		if running.Err() == nil {
			exit = describeExit(err, stderr.tail)
		}
		stdin.Close()
		stdout.Close()
	}()
	l.watching.Go(func() {
		defer kill()
		<-l.life.Done()
		requests.Close()
		replies.Close()
		select {
		case <-exited:
		case <-time.After(exitGrace):
		}
	})
	l.release = func() error {
		<-exited
		return exit
	}
	return &sdk.IOTransport{Reader: repairLines(replies), Writer: requests, MaxLineLength: maxMessageBytes}, nil
}

func describeExit(err error, stderr string) error {
	text := "the program ended"
	if err != nil {
		text += fmt.Sprintf(" (%v)", err)
	}
	if words := strings.Join(strings.Fields(stderr), " "); words != "" {
		text += "; its last output: " + words
	}
	return errors.New(text)
}

// errorLog logs a program's standard error and keeps its end.
type errorLog struct {
	logger *slog.Logger
	tail   string
}

func (e *errorLog) Write(data []byte) (int, error) {
	text := clip.Clean(string(data))
	e.logger.Debug("MCP server output", "text", strings.TrimSpace(text))
	e.tail = clip.Tail(e.tail+text, lastWordsChars)
	return len(data), nil
}

// lossyWriter drops what it cannot write, so that a program that is being stopped is not held up.
type lossyWriter struct{ to io.Writer }

func (w lossyWriter) Write(data []byte) (int, error) {
	_, _ = w.to.Write(data)
	return len(data), nil
}
