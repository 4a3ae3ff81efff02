// Package ask lets a model put a question to the user. The run waits, durably
// and with no goroutine, until someone answers.
package ask

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/heddle/heddle/tool"
)

type arguments struct {
	Question string   `json:"question"`
	Options  []string `json:"options,omitempty" jsonschema:"suggested answers; the user may give another"`
}

// New returns ask_question. The wait's prompt is the question, and its payload
// is {"options": […]} if the model suggests answers. The answer's text is the
// result; a rejection is an error result.
func New() tool.Tool {
	t := tool.New("ask_question", "Ask the user a question and wait for the answer. Use it when you cannot go on without one.", ask)
	t.Idempotent = true
	return t
}

func ask(_ context.Context, call *tool.Call, in arguments) (string, error) {
	switch answer := call.Answer; {
	case strings.TrimSpace(in.Question) == "":
		return "", errors.New("the question is empty")
	case answer == nil:
		wait := &tool.Suspension{Prompt: in.Question}
		if len(in.Options) > 0 {
			wait.Payload, _ = json.Marshal(map[string][]string{"options": in.Options}) // strings always encode
		}
		return "", wait
	case answer.Decision == tool.Reject || answer.Error != "":
		return "", fmt.Errorf("the user did not answer: %s", cmp.Or(answer.Error, "the question was declined"))
	case answer.Text() == "" && answer.Decision != "":
		return "[The user approved, and added nothing.]", nil
	default:
		return cmp.Or(answer.Text(), "[The answer is empty.]"), nil
	}
}
