package tool

import (
	"context"
	"time"
)

// Sleep pauses a [Tool.Durable] call, counting from when it first reached this name.
//
// Like every wait, it returns a [*Suspension] when the call has to be put away. The tool must
// return then, holds no goroutine meanwhile, and is entered again when the wait is over.
func Sleep(ctx context.Context, call *Call, name string, d time.Duration) error {
	_, err := wait(ctx, call, WaitTimer, name, Suspension{}, d)
	return err
}

// Await waits in a [Tool.Durable] call for the session's next signal of the name, and returns
// its value. It may be called again with the same name, for the signal after that. After the
// timeout, the error is [ErrExpired]. A timeout of zero means the agent's limit on waits.
func Await[T any](ctx context.Context, call *Call, name string, timeout time.Duration) (value T, err error) {
	answer, err := wait(ctx, call, WaitSignal, name, Suspension{}, timeout)
	if err != nil {
		return value, err
	}
	return decode[T](name, answer.Result)
}

// Approval waits in a [Tool.Durable] call until someone approves what prompt describes.
// Otherwise the error is [ErrRejected] or, after a timeout as in [Await], [ErrExpired].
func Approval(ctx context.Context, call *Call, name, prompt string, timeout time.Duration) (Answer, error) {
	return wait(ctx, call, WaitApproval, name, Suspension{Prompt: prompt}, timeout)
}

// Ask is [Approval] for a question, or for a wait of another session that the question relays.
// With a [*StepError], it also returns the answer that caused it.
func Ask(ctx context.Context, call *Call, name string, question Suspension, timeout time.Duration) (Answer, error) {
	return wait(ctx, call, WaitQuestion, name, question, timeout)
}

func wait(ctx context.Context, call *Call, kind WaitKind, name string, question Suspension, timeout time.Duration) (Answer, error) {
	j, err := journalOf(ctx, call)
	if err != nil {
		return Answer{}, err
	}
	return j.Wait(ctx, kind, name, question, timeout)
}
