package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/tool"
)

// terminal plays both the customer and the supervisor.
type terminal struct {
	session *heddle.Session
	in      *bufio.Scanner
	out     io.Writer
}

func newTerminal(session *heddle.Session, in io.Reader, out io.Writer) terminal {
	return terminal{session, bufio.NewScanner(in), out}
}

// chat talks until the input ends. It first picks up what the last process left unfinished.
func (t terminal) chat(ctx context.Context) error {
	var result heddle.Result
	run, err := t.session.Resume(ctx)
	if errors.Is(err, heddle.ErrNotFound) {
		run, err = t.next(ctx, result)
	}
	for err == nil {
		if result, err = t.show(ctx, run); err == nil {
			run, err = t.next(ctx, result)
		}
	}
	if errors.Is(err, io.EOF) {
		return t.in.Err()
	}
	return err
}

// next asks for what the session needs: an approval, or else the customer's message.
func (t terminal) next(ctx context.Context, last heddle.Result) (*heddle.Run, error) {
	if len(last.Pending) == 0 {
		text, err := t.ask("> ")
		if err != nil {
			return nil, err
		}
		return t.session.Prompt(ctx, heddle.Text(text))
	}
	wait := last.Pending[0]
	reply, err := t.ask(fmt.Sprintf("Supervisor, approve %s %s? (y, or a reason) ", wait.Tool, wait.Arguments))
	if err != nil {
		return nil, err
	}
	answer := tool.Answer{Decision: tool.Reject, Error: reply, By: "supervisor"}
	if strings.EqualFold(reply, "y") {
		answer.Decision, answer.Error = tool.Approve, ""
	}
	return t.session.Answer(ctx, wait.ID, answer)
}

// show streams a run until it ends or waits.
func (t terminal) show(ctx context.Context, run *heddle.Run) (heddle.Result, error) {
	for event, err := range run.Events(ctx) {
		switch {
		case err != nil:
			return heddle.Result{}, err
		case event.Type == heddle.EventText:
			fmt.Fprint(t.out, event.Text)
		case event.Type == heddle.EventCallStarted:
			fmt.Fprintf(t.out, "[%s]\n", event.Call.Name)
		case event.Type == heddle.EventRunEnded && event.Result.Error != nil:
			fmt.Fprint(t.out, "Sorry: ", event.Result.Error)
		}
	}
	fmt.Fprintln(t.out)
	return run.Result(ctx)
}

func (t terminal) ask(question string) (string, error) {
	for fmt.Fprint(t.out, question); t.in.Scan(); fmt.Fprint(t.out, question) {
		if text := strings.TrimSpace(t.in.Text()); text != "" {
			return text, nil
		}
	}
	return "", io.EOF
}
