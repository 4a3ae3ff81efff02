// Package summary writes the text that replaces a span of history.
package summary

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/heddle/heddle/internal/budget/plan"
	"github.com/heddle/heddle/internal/budget/readback"
	"github.com/heddle/heddle/internal/budget/tokens"
	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/fold"
	"github.com/heddle/heddle/model"
)

// Instruction ends every request for a summary.
const Instruction = "Write a summary of the conversation so far, to take its place. Keep what the work still needs: " +
	"the user's goals and constraints, decisions and their reasons, what was done and found, exact names, paths, ids " +
	"and figures, errors that matter, and what remains to do. Carry over what an earlier summary says. " +
	"Call no tool, and do not go on with the task: answer with the summary alone."

// Job is one compaction.
type Job struct {
	Window      fold.Window
	Span        plan.Span
	Limits      plan.Limits
	Calibration fold.Calibration
	// Last is the session's request without its history. Memory is its first message,
	// and FixedTokens its size.
	Last        model.Request
	Memory      *model.Message
	FixedTokens int
	// Stored yields the session's messages as they were before any trim. Without
	// it, batches are made of the window's text.
	Stored func(ctx context.Context, from int) iter.Seq2[fold.Stored, error]
	// Ask sends a request to the model that writes the summary.
	Ask func(context.Context, *model.Request) (*model.Reply, error)

	// Overflowed reports that the provider has just found a request too large, so an
	// unrecognised error is taken to mean the same.
	Overflowed bool

	// Usage is what the job has spent.
	Usage model.Usage
}

var (
	errCalledTool = errors.New("the model called a tool instead")
	errNoText     = errors.New("the summary is blank")
)

// Write returns the summary, wrapped in text that tells the model what it is.
func (j *Job) Write(ctx context.Context, route event.Route) (text string, err error) {
	switch route {
	case event.RouteDigest:
		text = j.digest()
	case event.RouteCached:
		if text, err = j.fromCache(ctx); !errors.Is(err, errCalledTool) && !j.tooLarge(err) {
			break
		}
		fallthrough
	default:
		text, err = j.inBatches(ctx)
	}
	if err != nil {
		return "", err
	}
	note := fmt.Sprintf("It replaces %s to %s.", readback.MessageRef(0), readback.MessageRef(j.Span.Until-1))
	if j.Limits.ReadBack {
		note += fmt.Sprintf(" They are kept: find details with %s and read them with %s.", readback.SearchName, readback.ReadName)
	}
	return opening + text + closing + note, nil
}

const opening, closing = "<conversation_summary>\n", "\n</conversation_summary>\n"

// previous returns the text of the summary that the window has, if any.
func (j *Job) previous() string {
	if j.Window.Summary == nil {
		return ""
	}
	text := strings.TrimPrefix(j.Window.Summary.Text(), opening)
	if end := strings.LastIndex(text, closing); end >= 0 {
		return text[:end]
	}
	return text
}

func (j *Job) instruction() string {
	return fmt.Sprintf("%s Use at most %d words.", Instruction, max(j.Span.Room/3, 10))
}

// cachedUntil is the message number at which the cached request ends. It covers the last request and the span.
func (j *Job) cachedUntil() int { return max(j.Window.Sent, j.Span.Until) }

// FitsOneRequest reports whether the last request, with the instruction, is within the budget.
func (j *Job) FitsOneRequest() bool {
	estimate := j.FixedTokens + j.Window.SummaryTokens + tokens.Message(fold.UserMessage(j.instruction()))
	for _, entry := range j.Window.Entries {
		if entry.N < j.cachedUntil() {
			estimate += entry.Tokens
		}
	}
	return j.Calibration.Size(estimate) <= j.Limits.Budget
}

// fromCache repeats the last request, so that the provider reads it from its cache.
func (j *Job) fromCache(ctx context.Context) (string, error) {
	req := j.Last
	if req.OutputSchema = nil; req.ToolChoice != model.ToolChoiceNone {
		req.ToolChoice = model.ToolChoiceAuto
	}
	j.Window.Fill(&req, j.Memory, j.cachedUntil())
	req.Messages = append(req.Messages, fold.UserMessage(j.instruction()))
	return j.ask(ctx, &req)
}

func (j *Job) ask(ctx context.Context, req *model.Request) (string, error) {
	req.MaxTokens = j.Limits.Summary
	reply, err := j.Ask(ctx, req)
	if err != nil {
		return "", err
	}
	j.Usage = j.Usage.Add(reply.Usage)
	message := model.Message{Parts: reply.Parts}
	for range message.Calls() {
		return "", errCalledTool
	}
	switch text := strings.TrimSpace(message.Text()); {
	case reply.Finish == model.FinishLength && (len(reply.Parts) > 0 || reply.Usage.OutputTokens > 1):
		return "", fmt.Errorf("the summary was cut at its limit of %d tokens", req.MaxTokens)
	case reply.Finish == model.FinishRefused:
		return "", errors.New("the model refused to write the summary")
	case text == "":
		return "", errNoText
	default:
		return text, nil
	}
}

// tooLarge reports whether a smaller request may succeed where one has failed.
func (j *Job) tooLarge(err error) bool {
	failure, ok := errors.AsType[*model.Error](err)
	return ok && failure.Failure == model.FailureOverflow || errors.Is(err, model.ErrEmptyReply) ||
		j.Overflowed && (errors.Is(err, errNoText) || ok && failure.Failure == model.FailureInvalid)
}
