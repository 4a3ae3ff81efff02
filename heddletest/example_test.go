package heddletest_test

import (
	"context"
	"fmt"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/tool"
)

// A test scripts the model's turns, and then looks at what the model was sent.
func Example() {
	ctx := context.Background()
	clock := tool.New("clock", "Tell the time.", func(context.Context, *tool.Call, struct{}) (string, error) {
		return "09:30", nil
	})
	script := heddletest.NewModel(
		heddletest.Reply(heddletest.Call("clock", nil)),
		heddletest.Say("It is half past nine."),
	)
	agent, _ := heddle.New(heddle.Options{Model: script, Tools: []tool.Tool{clock}})
	defer agent.Close(ctx)

	session, _ := agent.Sessions().Open(ctx, "s1")
	run, _ := session.Prompt(ctx, heddle.Text("What time is it?"))
	result, _ := run.Wait(ctx)
	fmt.Println(result.Text)

	sent := script.Requests()[1].Messages
	fmt.Println("the model read:", sent[len(sent)-1].Parts[0].Result.Text())
	// Output:
	// It is half past nine.
	// the model read: 09:30
}
