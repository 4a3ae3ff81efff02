package tool_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/tool"
)

func ExampleNew() {
	type order struct {
		Title  string `json:"title" jsonschema:"the book's title"`
		Copies int    `json:"copies,omitzero"`
	}
	reserve := tool.New("reserve", "Reserve a book.", func(_ context.Context, _ *tool.Call, in order) (string, error) {
		return fmt.Sprintf("reserved %d of %s", max(in.Copies, 1), in.Title), nil
	})

	// An agent makes the calls. A test can make one itself.
	result, err := reserve.Run(context.Background(), &tool.Call{Arguments: json.RawMessage(`{"title":"Dune"}`)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Content[0].Text)
	// Output: reserved 1 of Dune
}

// Small refunds go through, and larger ones wait for a person.
func ExamplePolicy() {
	var byAmount tool.Policy = func(_ context.Context, call *tool.Call) (tool.Permission, error) {
		var refund struct{ Cents int }
		if err := json.Unmarshal(call.Arguments, &refund); err != nil {
			return tool.Deny, err
		}
		if refund.Cents > 50_00 {
			return tool.Confirm, nil
		}
		return tool.Allow, nil
	}

	for _, arguments := range []string{`{"cents":1200}`, `{"cents":90000}`} {
		fmt.Println(byAmount(context.Background(), &tool.Call{Name: "refund", Arguments: json.RawMessage(arguments)}))
	}
	// Output:
	// allow <nil>
	// confirm <nil>
}

// A tool asks a question, and is entered again with the answer.
func ExampleSuspension() {
	ship := tool.New("ship", "Ship the order.", func(_ context.Context, call *tool.Call, _ struct{}) (string, error) {
		if call.Answer == nil {
			return "", &tool.Suspension{Prompt: "To which city?"}
		}
		return "Shipped to " + call.Answer.Text(), nil
	})
	ship.ReturnDirect = true

	ctx := context.Background()
	agent, _ := heddle.New(heddle.Options{
		Model: heddletest.NewModel(heddletest.Reply(heddletest.Call("ship", nil))),
		Tools: []tool.Tool{ship},
	})
	defer agent.Close(ctx)
	session, _ := agent.Sessions().Open(ctx, "s1")
	run, _ := session.Prompt(ctx, heddle.Text("Send my order"))
	result, _ := run.Wait(ctx)
	fmt.Println(result.Pending[0].Prompt)

	run, _ = session.Answer(ctx, result.Pending[0].ID, tool.TextAnswer("Oslo"))
	result, _ = run.Wait(ctx)
	fmt.Println(result.Text)
	// Output:
	// To which city?
	// Shipped to Oslo
}
