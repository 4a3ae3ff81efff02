package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

// visit runs the program once. It returns its output, and the body of its last request.
func visit(t *testing.T, folder, input string, replies ...apitest.Reply) (output, request string) {
	t.Helper()
	server := apitest.NewFunc(func(r *apitest.Request) (reply apitest.Reply) {
		request = string(r.Body)
		reply, replies = replies[0], replies[1:]
		return reply
	})
	defer server.Close()
	var out strings.Builder
	args := []string{"-base-url", server.URL, "-db", filepath.Join(folder, "desk.db")}
	expect.NoError(t, run(t.Context(), args, strings.NewReader(input), &out))
	expect.NoError(t, server.Err())
	return out.String(), request
}

func wantOutput(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("there is no %q in:\n%s", want, text)
		}
	}
}

func TestTheCartOutlivesTheProcess(t *testing.T) {
	folder := t.TempDir()
	output, _ := visit(t, folder, "Two of Dune and one Emma\n", apitest.Reply{Calls: []apitest.Call{
		{Name: "add_to_cart", Arguments: `{"title":"Dune","copies":2}`},
		{Name: "add_to_cart", Arguments: `{"title":"Emma","copies":1}`},
		{Name: "add_to_cart", Arguments: `{"title":"Ulysses","copies":1}`},
	}}, apitest.Text("They are in your cart."))
	wantOutput(t, output, "[add_to_cart]", "They are in your cart.")
	_, request := visit(t, folder, "What do I owe?\n", apitest.Text("$29.48"))
	wantOutput(t, request, `2 x Dune\n1 x Emma\nTotal: $29.48`)
}

func TestARefundWaitsForApprovalAcrossARestart(t *testing.T) {
	folder := t.TempDir()
	output, request := visit(t, folder, "It came damaged\n", apitest.Calling("refund_order", `{"order":"A-1001","reason":"damaged"}`))
	wantOutput(t, output, "Supervisor, approve refund_order")
	wantOutput(t, request, "A-1001: Solaris, $12.50, delivered")
	output, request = visit(t, folder, "y\n", apitest.Text("Your money is on its way."))
	wantOutput(t, output, "Supervisor, approve refund_order", "[refund_order]", "on its way")
	wantOutput(t, request, "Refunded $12.50.", "A-1001: Solaris, $12.50, refunded")
}

func TestARefundThatIsRejectedOrSomeoneElsesChangesNothing(t *testing.T) {
	_, request := visit(t, t.TempDir(), "Refund everything\nask for a photo\ny\n",
		apitest.Calling("refund_order", `{"order":"A-1001","reason":"asked"}`),
		apitest.Calling("refund_order", `{"order":"A-1002","reason":"asked"}`),
		apitest.Text("Please send a photo."))
	wantOutput(t, request, "rejected: ask for a photo", "this customer has no order", "$12.50, delivered")
}

func TestThePluginKeepsTicketsAndHidesCards(t *testing.T) {
	_, request := visit(t, t.TempDir(), "You charged 4111 1111 1111 1111 twice\n",
		apitest.Calling("open_ticket", `{"problem":"double charge"}`), apitest.Text("A colleague will look into it."))
	wantOutput(t, request, "You charged [card number] twice", "- double charge")
}
