package ask_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/ask"
)

func Example() {
	question := ask.New()
	call := &tool.Call{Arguments: []byte(`{"question": "Which size?", "options": ["S", "M"]}`)}

	_, err := question.Run(context.Background(), call)
	if wait, ok := errors.AsType[*tool.Suspension](err); ok {
		fmt.Println(wait.Prompt, string(wait.Payload))
	}

	call.Answer = new(tool.TextAnswer("M")) // an agent does this when the wait is answered
	result, _ := question.Run(context.Background(), call)
	fmt.Println(result.Content[0].Text)
	// Output:
	// Which size? {"options":["S","M"]}
	// M
}

func TestAnswersWithoutText(t *testing.T) {
	answered := func(answer tool.Answer) *tool.Call {
		call := tooltest.Args{"question": "Go on?"}.Call()
		call.Answer = &answer
		return call
	}
	tooltest.Fails(t, ask.New(), answered(tool.Answer{Decision: tool.Reject}), "declined")
	tooltest.Fails(t, ask.New(), answered(tool.Answer{Decision: tool.Reject, Error: "the wait expired"}), "the wait expired")
	if got := tooltest.Run(t, ask.New(), answered(tool.Answer{Decision: tool.Approve})); got != "[The user approved, and added nothing.]" {
		t.Errorf("approval: %q", got)
	}
	if got := tooltest.Run(t, ask.New(), answered(tool.TextAnswer(""))); got != "[The answer is empty.]" {
		t.Errorf("empty answer: %q", got)
	}
}

func TestABlankQuestionDoesNotWait(t *testing.T) {
	tooltest.Fails(t, ask.New(), tooltest.Args{"question": " "}.Call(), "empty")
}
