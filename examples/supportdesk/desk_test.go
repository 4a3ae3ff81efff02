package main

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("there is no %q in:\n%s", want, text)
		}
	}
}

func wantNone(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, part := range unwanted {
		if strings.Contains(text, part) {
			t.Errorf("there is %q in:\n%s", part, text)
		}
	}
}

func calling(name, arguments string) heddletest.Turn {
	return heddletest.Reply(heddletest.Call(name, arguments))
}

// lastRequest returns all that the model last read.
func lastRequest(t *testing.T, m *heddletest.Model) string {
	t.Helper()
	requests := m.Requests()
	last := requests[len(requests)-1]
	history, err := json.Marshal(struct {
		Tools    []model.Tool
		Messages []*model.Message
	}{last.Tools, last.Messages})
	check(t, err)
	return last.System + string(history) + last.Snapshot
}

// business is what outlives a process of the desk.
type business struct {
	tenants tenants
	store   journal.Store
}

func newBusiness() business {
	return business{newTenants(func(string) string { return "" }), journal.NewMemory()}
}

// visit starts a desk, and has the bookshop's ada type the input. It returns the output and the model's last request.
func (b business) visit(t *testing.T, input string, turns ...heddletest.Turn) (output, request string) {
	t.Helper()
	m := heddletest.NewModel(turns...)
	desk, err := newDesk(b.tenants, m, b.store)
	check(t, err)
	defer desk.Close(context.Background())
	var out strings.Builder
	check(t, chatAs(t.Context(), desk, "books", "ada", strings.NewReader(input), &out))
	return out.String(), lastRequest(t, m)
}

func TestTheCartOutlivesTheProcess(t *testing.T) {
	b := newBusiness()
	output, _ := b.visit(t, "Two of Dune and one Emma\n", heddletest.Reply(
		heddletest.Call("add_to_cart", line{"Dune", 2}),
		heddletest.Call("add_to_cart", line{"Emma", 1}),
		heddletest.Call("add_to_cart", line{"Horses", 1}), // the other shop's
	), heddletest.Say("They are in your cart."))
	wantText(t, output, "[add_to_cart]", "They are in your cart.")
	_, request := b.visit(t, "What do I owe?\n", heddletest.Say("$29.48"))
	wantText(t, request, "2 x Dune\n1 x Emma\nTotal: $29.48")
}

func TestARefundWaitsForApprovalAcrossARestart(t *testing.T) {
	b := newBusiness()
	output, request := b.visit(t, "It came damaged\n", calling("refund_order", `{"order":"A-1001","reason":"damaged"}`))
	wantText(t, output, "Supervisor, approve refund_order")
	wantText(t, request, "A-1001: Solaris, $12.50, delivered")
	output, request = b.visit(t, "y\n", heddletest.Say("Your money is on its way."))
	wantText(t, output, "Supervisor, approve refund_order", "[refund_order]", "on its way")
	wantText(t, request, "Refunded $12.50.", "A-1001: Solaris, $12.50, refunded")
}

func TestARefundThatIsRejectedOrSomeoneElsesChangesNothing(t *testing.T) {
	_, request := newBusiness().visit(t, "Refund everything\nask for a photo\ny\n",
		calling("refund_order", `{"order":"A-1001","reason":"asked"}`),
		calling("refund_order", `{"order":"A-1002","reason":"asked"}`),
		heddletest.Say("Please send a photo."))
	wantText(t, request, "rejected: ask for a photo", "this customer has no order", "$12.50, delivered")
}

func TestAToolThatThePlanLosesIsGoneEvenFromAWaitingRun(t *testing.T) {
	b := newBusiness()
	b.visit(t, "It came damaged\n", calling("refund_order", `{"order":"A-1001","reason":"damaged"}`))
	b.tenants["books"].refunds = false
	_, request := b.visit(t, "y\n", heddletest.Say("I cannot refund it."))
	wantText(t, request, "Unknown tool", "$12.50, delivered")
}

func TestThePluginKeepsTicketsAndHidesCards(t *testing.T) {
	_, request := newBusiness().visit(t, "You charged 4111 1111 1111 1111 twice\n",
		calling("open_ticket", `{"problem":"double charge"}`), heddletest.Say("A colleague will look into it."))
	wantText(t, request, "You charged [card number] twice", "- double charge")
}

func TestAnUnknownTenantGetsNoAnswer(t *testing.T) {
	b := newBusiness()
	desk, err := newDesk(b.tenants, heddletest.NewModel(), b.store)
	check(t, err)
	defer desk.Close(context.Background())
	session, err := desk.Sessions().Create(t.Context(), heddle.SessionOptions{Meta: map[string]string{tenantKey: "toys"}})
	check(t, err)
	run, err := session.Prompt(t.Context(), heddle.Text("Hello"))
	check(t, err)
	if _, err := run.Wait(t.Context()); err == nil || !strings.Contains(err.Error(), `there is no tenant "toys"`) {
		t.Errorf("the run ended with %v", err)
	}
}
