// Package tool defines the tools that a model can call.
//
// [New] makes one from a typed Go function. The calls in one reply run in
// parallel on the same immutable state, and whatever goes wrong with a call
// becomes an error result that the model reads: the run goes on.
//
// A [Tool.Durable] tool outlives crashes and deploys. It makes each effect a [Step],
// and waits with [Sleep], [Await] and [Approval].
package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/internal/tools/schema"
	"github.com/heddle/heddle/model"
)

// Tool is something that the model can call. Only Name is required.
type Tool struct {
	// Name has 1 to 128 characters, all printable and none a space.
	Name        string
	Description string
	// Parameters is the JSON Schema that arguments must match. Without one, any object does.
	Parameters json.RawMessage
	// Run does the work. Without it the tool is external: a call waits until the
	// host application answers it.
	Run Handler

	// Idempotent declares that a call is safe to repeat. It then runs again after
	// a crash, and twice more after an [ErrTransient]. Any other call starts at most once.
	// An external call is offered again when a worker's claim on it runs out.
	Idempotent bool
	// Durable declares that the tool makes each of its effects a [Step]. It is then
	// entered again from the top after a crash or a wait, and goes on where it was.
	Durable bool
	// Background gives the model a handle at once, and the result later, as input. Serial,
	// Resource and ReturnDirect do not apply to such a call. A child session makes it in the foreground.
	Background bool
	// Serial makes a call run alone, after the calls before it in its batch.
	Serial bool
	// Resource names what a call works on, such as a file. Calls that name the
	// same resource run in order. The empty name orders nothing.
	Resource func(arguments json.RawMessage) string
	// Timeout limits a call, each step of a durable call, or the wait for an
	// external one. Zero means the agent's limit.
	Timeout time.Duration
	// ReturnDirect ends the run with a successful result as its text.
	ReturnDirect bool

	// Policy is asked about each call, beside the agent's policy.
	Policy Policy
	// Preview describes a call to whoever must approve it, as a command or a diff.
	Preview func(ctx context.Context, call *Call) string

	// Deferred hides the tool until the model searches for it, if the agent defers tools.
	Deferred bool
	// KeepResults exempts the tool's old results from trimming.
	KeepResults bool

	err error
}

// Handler runs one call. An error becomes the call's result, except for a [*Suspension].
type Handler func(ctx context.Context, call *Call) (Result, error)

// Middleware wraps the handler of every tool.
type Middleware func(next Handler) Handler

// ErrTransient, wrapped in the error of an idempotent tool, asks for a retry.
var ErrTransient = errors.New("transient failure")

// Result is what a call returns to the model. The zero value is a valid, empty result.
type Result struct {
	// Content holds text and image parts.
	Content []model.Part `json:"content,omitempty"`
	// Raw is the result's native form, which the model can read back on request.
	Raw json.RawMessage `json:"raw,omitzero"`
	// IsError marks the call as failed, so that its writes are dropped.
	IsError bool `json:"is_error,omitzero"`
	// Usage counts tokens that the tool spent on a model of its own. It adds to the run's.
	Usage model.Usage `json:"usage,omitzero"`
}

// Text returns a result that holds text.
func Text(text string) Result { return Result{Content: []model.Part{model.TextPart(text)}} }

// New makes a tool of a function. The schema comes from In, a struct: its json
// tags name the arguments, omitempty or omitzero makes one optional, and a
// jsonschema tag describes it. A string or a [Result] reaches the model as it
// is, and any other Out as JSON.
func New[In, Out any](name, description string, run func(context.Context, *Call, In) (Out, error)) Tool {
	t := Tool{Name: name, Description: description}
	t.Parameters, t.err = schema.ForObject[In]()
	t.Run = func(ctx context.Context, call *Call) (Result, error) {
		in, err := schema.Decode[In](call.Arguments)
		if err != nil {
			return Result{}, fmt.Errorf("invalid arguments: %w", err)
		}
		out, err := run(ctx, call, in)
		if err != nil {
			return Result{}, err
		}
		return resultOf(out)
	}
	return t
}

func resultOf(out any) (Result, error) {
	switch out := out.(type) {
	case Result:
		return out, nil
	case string:
		return Text(out), nil
	default:
		data, err := jsonx.MarshalPlain(out)
		if err != nil {
			return Result{}, fmt.Errorf("the tool ran, but its result is not JSON: %w", err)
		}
		return Text(string(data)), nil
	}
}

// Check reports what makes the tool unusable: its name, or a Go type that has no schema.
func (t Tool) Check() error {
	unusable := func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' || r == utf8.RuneError }
	if t.Name == "" || utf8.RuneCountInString(t.Name) > 128 || strings.ContainsFunc(t.Name, unusable) {
		return fmt.Errorf("tool %q: a name has 1 to 128 printable characters and no space", t.Name)
	}
	if t.Durable && t.Run == nil {
		return fmt.Errorf("tool %q: an external tool cannot be durable", t.Name)
	}
	if t.err != nil {
		return fmt.Errorf("tool %q: %w", t.Name, t.err)
	}
	return nil
}
