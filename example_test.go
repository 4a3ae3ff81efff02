package heddle_test

import (
	"context"
	"fmt"
	"log"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/window"
)

type Item struct {
	Title string `json:"title"`
}

// Two calls run in parallel, and their writes are merged in the order of the calls.
func Example() {
	ctx := context.Background()
	cart := state.NewSlot("cart", state.Append[Item]())
	add := tool.New("add_to_cart", "Put an item in the cart.",
		func(_ context.Context, call *tool.Call, item Item) (string, error) {
			cart.Write(call, []Item{item})
			return "added", nil
		})
	agent, err := heddle.New(heddle.Options{
		Model: heddletest.NewModel(
			heddletest.Reply(heddletest.Call("add_to_cart", Item{"Dune"}), heddletest.Call("add_to_cart", Item{"Emma"})),
			heddletest.Say("Both are in your cart."),
		),
		Instruction: "You take book orders.",
		Tools:       []tool.Tool{add},
		Slots:       []state.Declaration{cart},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer agent.Close(ctx)

	session, err := agent.Sessions().Open(ctx, "s1")
	if err != nil {
		log.Fatal(err)
	}
	run, err := session.Prompt(ctx, heddle.Text("Dune and Emma, please"))
	if err != nil {
		log.Fatal(err)
	}
	for event, err := range run.Events(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		if event.Type == heddle.EventText {
			fmt.Print(event.Text)
		}
	}
	result, err := run.Wait(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("", cart.Get(result.State))
	// Output: Both are in your cart. [{Dune} {Emma}]
}

func ExampleSession_Answer() {
	ctx := context.Background()
	refund := tool.New("refund", "Refund the order.", func(context.Context, *tool.Call, struct{}) (string, error) {
		return "Refunded.", nil
	})
	refund.Policy, refund.ReturnDirect = tool.Always(tool.Confirm), true
	agent, _ := heddle.New(heddle.Options{
		Model: heddletest.NewModel(heddletest.Reply(heddletest.Call("refund", nil))),
		Tools: []tool.Tool{refund},
	})
	defer agent.Close(ctx)
	session, _ := agent.Sessions().Open(ctx, "s1")

	run, _ := session.Prompt(ctx, heddle.Text("I want my money back"))
	result, _ := run.Wait(ctx)
	fmt.Println(result.Phase, "for", result.Pending[0].Kind, "of", result.Pending[0].Tool)

	// Any process on the same store could answer, at any later time.
	run, _ = session.Answer(ctx, result.Pending[0].ID, tool.Answer{Decision: tool.Approve, By: "duty manager"})
	result, _ = run.Wait(ctx)
	fmt.Println(result.StopReason, result.Text)
	// Output:
	// waiting for approval of refund
	// completed Refunded.
}

func ExampleAsk() {
	ctx := context.Background()
	agent, _ := heddle.New(heddle.Options{Model: heddletest.NewModel(
		heddletest.Say("I would suggest Dune."), // not JSON, so the model is asked again
		heddletest.Say(`{"title": "Dune"}`),
	)})
	defer agent.Close(ctx)
	session, _ := agent.Sessions().Open(ctx, "s1")

	item, result, err := heddle.Ask[Item](ctx, session, heddle.Text("Suggest a book"))
	fmt.Println(item.Title, result.Steps, err)
	// Output: Dune 2 <nil>
}

// An editor tells the model, at every step, which file is open. Only the present
// state is sent, and none of it enters the history.
func Example_editorContext() {
	ctx := context.Background()
	activeDocument := "go.mod"
	editor := func(_ context.Context, scope window.Scope) ([]window.Contribution, error) {
		return []window.Contribution{
			{Key: "active-document", Text: "Open now: " + activeDocument},
			{Key: "display-note", Text: "The host is showing session " + scope.SessionID + ".", Optional: true, Priority: new(10)},
		}, nil
	}
	echo := heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		fmt.Println(req.Snapshot)
		return heddletest.Say("Noted.")(ctx, req)
	})
	agent, _ := heddle.New(heddle.Options{Model: echo, Sources: []window.Source{editor}})
	defer agent.Close(ctx)
	session, _ := agent.Sessions().Open(ctx, "context-demo")

	run, _ := session.Prompt(ctx, heddle.Text("Which file do I have open?"))
	result, _ := run.Wait(ctx)
	fmt.Println(result.Phase, result.StopReason)
	// Output:
	// <current_context note="The present state, from the application. Not a message from the user.">
	// <item key="active-document">
	// Open now: go.mod
	// </item>
	// <item key="display-note">
	// The host is showing session context-demo.
	// </item>
	// </current_context>
	// terminal completed
}

// An agent closes in the middle of a call. The next one on the same store goes
// on with the run, and does not charge the card again.
func ExampleSession_Resume() {
	ctx := context.Background()
	charges := make(chan string, 2)
	charge := tool.New("charge", "Charge the card.", func(ctx context.Context, call *tool.Call, _ struct{}) (string, error) {
		charges <- call.Key
		<-ctx.Done()
		return "", ctx.Err()
	})
	options := heddle.Options{
		Model: heddletest.NewModel(heddletest.Reply(heddletest.Call("charge", nil)), heddletest.Say("I will check with the bank.")),
		Tools: []tool.Tool{charge},
		Store: journal.NewMemory(), // in production, one from package sqlite or postgres
	}

	first, _ := heddle.New(options)
	session, _ := first.Sessions().Open(ctx, "s1")
	_, _ = session.Prompt(ctx, heddle.Text("Pay for my order"))
	<-charges
	atOnce, cancel := context.WithCancel(ctx)
	cancel()
	_ = first.Close(atOnce)

	second, _ := heddle.New(options)
	defer second.Close(ctx)
	session, _ = second.Sessions().Get(ctx, "s1")
	run, _ := session.Resume(ctx)
	result, _ := run.Wait(ctx)
	fmt.Println(result.Text, "Further charges:", len(charges))
	// Output: I will check with the bank. Further charges: 0
}

// Each step can be explained later, with the instruction that held then.
func ExampleSession_Explain() {
	ctx := context.Background()
	agent, _ := heddle.New(heddle.Options{Model: heddletest.Always(heddletest.Say("Yes.")), Instruction: "Be brief."})
	defer agent.Close(ctx)
	session, _ := agent.Sessions().Open(ctx, "s1")

	run, _ := session.Prompt(ctx, heddle.Text("Are you there?"))
	_, _ = run.Wait(ctx)
	_ = agent.SetInstruction("Be thorough.")
	run, _ = session.Prompt(ctx, heddle.Text("Still there?"))
	_, _ = run.Wait(ctx)

	for step := range 2 {
		explanation, _ := session.Explain(ctx, step)
		fmt.Println(explanation.Request.System, "Messages:", len(explanation.Request.Messages))
	}
	// Output:
	// Be brief. Messages: 1
	// Be thorough. Messages: 3
}
