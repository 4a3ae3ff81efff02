package console_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/state"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/ask"
	"github.com/heddle/heddle/window"
)

func TestInChromium(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*testing.T, context.Context){
		"chat, approve, reload and inspect":  chatApproveReloadAndInspect,
		"steer, reconnect and stop":          steerReconnectAndStop,
		"edit, reject and answer":            editRejectAndAnswer,
		"park, fail and retry":               parkFailAndRetry,
		"a workflow and background calls":    aWorkflowAndBackgroundCalls,
		"rewind, switch and rename":          rewindSwitchAndRename,
		"markup stays text":                  markupStaysText,
		"sign in, search and archive":        signInSearchAndArchive,
		"a thousand steps, on a narrow page": aThousandSteps,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser) })
	}
}

func provider(t *testing.T, replies ...apitest.Reply) model.Model {
	api := apitest.New(replies...)
	t.Cleanup(api.Close)
	return openai.New(openai.Options{Model: "test", BaseURL: api.URL})
}

// payTool needs approval, and shows a diff for it.
func payTool() tool.Tool {
	type payment struct {
		Amount int64 `json:"amount"`
	}
	pay := tool.New("pay", "", func(_ context.Context, call *tool.Call, in payment) (payment, error) {
		call.Write(state.Put("paid", in.Amount))
		return in, nil
	})
	pay.Policy = tool.Always(tool.Confirm)
	pay.Preview = func(context.Context, *tool.Call) string {
		return "--- a/bill\n+++ b/bill\n@@ -1 +1 @@\n-due\n+paid\u202e\n"
	}
	return pay
}

func chatApproveReloadAndInspect(t *testing.T, browser context.Context) {
	hold := make(chan struct{})
	answer := "# Paid\n\n- **one**\n  1. `two`\n\n> so\n\n| a | b |\n|---|--:|\n| 1 | 2 |\n\n```sh\nls -l\n```\n"
	p := newPage(t, browser, heddle.Options{
		Model: provider(t, apitest.Calling("pay", `{"amount":3}`),
			apitest.Reply{Text: answer, Hold: hold, Usage: model.Usage{InputTokens: 200, CachedTokens: 150, OutputTokens: 9}}),
		Tools: []tool.Tool{payTool()},
		Sources: []window.Source{func(context.Context, window.Scope) ([]window.Contribution, error) {
			return []window.Contribution{{Key: "page", Text: "the checkout"}}, nil
		}},
	})
	p.open("s1", "chat")
	p.until(`!location.href.includes("token")`)
	p.enter("#prompt", "Pay the bill\r")
	p.sees(".wait .line.added", `+paid\u{202e}`)
	p.do(chromedp.Reload())
	p.check(p.agent.PatchEnv(map[string]*string{"REGION": new("north")}))
	p.press(".wait button", "Approve")
	p.sees(".live h3", "Paid")

	p.do(chromedp.Reload())
	p.sees(".live pre", "ls -l")
	p.sees(".call[data-status=done]", "approved")
	close(hold)
	p.sees(".session[data-phase=terminal] .reply h3", "Paid")
	for _, once := range []string{".user", ".markdown h3", "ul > li > strong", "li ol code", "blockquote", "td.right", ".markdown pre"} {
		p.counts(".chat "+once, 1)
	}

	p.press(".reply footer a", "Step 1 · 200 tokens · 75% cached")
	p.sees(".chosen", "150 cached (75%)")
	p.enter(".chart", kb.ArrowLeft)
	p.sees("[aria-label='State change'] tr", "paidset3")
	p.sees("[aria-label=Snapshot]", "the checkout")
	p.sees("[aria-label=Request]", "Exactly as sent")
	p.sees("[aria-label=Request] .branch .branch", "Pay the bill")

	p.press(".tabs a", "Timeline")
	p.sees(".event", "Approvedpay, by console")
	p.press(".chip", "Configuration")
	p.sees(".event", "Env changedREGION")
	p.counts(".event", 1)
}

func steerReconnectAndStop(t *testing.T, browser context.Context) {
	first := make(chan struct{})
	p := newPage(t, browser, heddle.Options{Model: provider(t,
		apitest.Reply{Text: "Going north", Hold: first}, apitest.Reply{Text: "Going south", Hold: make(chan struct{})})})
	p.open("s1", "chat")
	p.enter("#prompt", "Go\r")
	p.sees(".live", "Going north")
	p.enter("#prompt", "No, south\r")
	p.sees(".user.queued", "No, south")
	p.until(`performance.getEntriesByType("resource").filter((r) => r.name.includes("/prompt")).length === 2`)
	close(first)
	p.sees(".live", "Going south")
	p.counts(".user.queued", 0)

	p.web.CloseClientConnections()
	p.press("button", "Stop")
	p.sees(".note", "Run stopped")
	p.until(`[...document.querySelectorAll(".user, .markdown p")].map((e) => e.textContent).join("|") === %s`, "Go|Going north|No, south|Going south")
}

func editRejectAndAnswer(t *testing.T, browser context.Context) {
	p := newPage(t, browser, heddle.Options{
		Model: heddletest.NewModel(
			heddletest.Reply(heddletest.Call("pay", `{"amount":1}`)),
			heddletest.Reply(heddletest.Call("pay", `{"amount":2}`)),
			heddletest.Reply(heddletest.Call("ask_question", `{"question":"Which card?","options":["red","blue"]}`)),
			heddletest.Say("Done")),
		Tools: []tool.Tool{payTool(), ask.New()},
	})
	p.run("s1", "Pay")
	p.open("s1", "chat")
	p.press(".wait summary", "Edit")
	p.enter(".wait textarea", `{"amount":"all"}`)
	p.press(".wait button", "Approve")
	p.sees(".alert", "invalid arguments")
	p.enter(".wait textarea", `{"amount":4000}`)
	p.press(".wait button", "Approve")
	p.press(".call[data-status=done] summary", "pay")
	p.sees(".call pre", `"amount":4000`)
	p.counts(".alert", 0)

	p.enter(".wait input", "too dear\r")
	p.press(".call[data-status=failed] summary", "rejected")
	p.sees(".call pre", "too dear")

	p.sees(".wait legend", "Which card?")
	p.press(".wait button", "blue")
	p.sees(".reply", "Done")
	p.press(".call summary", "ask_question")
	p.until(`[...document.querySelectorAll(".call pre")].at(-1).textContent === "blue"`)
}

func parkFailAndRetry(t *testing.T, browser context.Context) {
	var asked, paid atomic.Int32
	p := newPage(t, browser, heddle.Options{
		Model: provider(t, apitest.Calling("pay", "{}"), apitest.Error(401, "the key has lapsed"), apitest.Text("Paid")),
		Tools: []tool.Tool{tool.New("pay", "", func(context.Context, *tool.Call, struct{}) (int32, error) { return paid.Add(1), nil })},
		ToolMiddleware: []tool.Middleware{func(next tool.Handler) tool.Handler {
			return func(ctx context.Context, call *tool.Call) (tool.Result, error) {
				if asked.Add(1) == 1 {
					return tool.Result{}, heddle.TryLater(errors.New("the bank is shut"), time.Hour)
				}
				return next(ctx, call)
			}
		}},
	})
	p.open("s1", "timeline")
	p.enter("#prompt", "Pay\r")
	p.sees(".status", "the bank is shut")
	p.sees(".sessions a", "parked")
	p.do(chromedp.Reload())
	p.sees(".status", "Parked until")
	p.sees(".call[data-status=queued]", "pay")
	p.sees(".event", "Call put off")

	p.press(".live button", "Retry")
	p.sees(".session[data-phase=terminal] .note.failed", "the key has lapsed")
	p.press(".live button", "Retry")
	p.sees(".session[data-phase=terminal] .reply", "Paid")
	p.sees(".note", "Run retried")
	p.counts(".retry:not([hidden]), .status .dot", 0)
	p.counts(".chat .user", 1)
	expect.Equal(t, paid.Load(), 1, "the payments")
}

func aWorkflowAndBackgroundCalls(t *testing.T, browser context.Context) {
	ship := tool.Tool{Name: "ship", Durable: true, Run: func(ctx context.Context, call *tool.Call) (tool.Result, error) {
		_, err := tool.Step(ctx, call, "pack", func(context.Context, string) (int, error) { return 1, nil })
		if err == nil {
			_, err = tool.Approval(ctx, call, "release", "Release the parcel?", time.Hour)
		}
		if err == nil {
			_, err = tool.Await[string](ctx, call, "picked-up", time.Hour)
		}
		if err == nil {
			err = tool.Sleep(ctx, call, "travel", time.Hour)
		}
		return tool.Text("delivered"), err
	}}
	p := newPage(t, browser, heddle.Options{
		Model: heddletest.NewModel(
			heddletest.Reply(heddletest.Call("print", `{"copy":1}`), heddletest.Call("scan", "{}")), heddletest.Say("Under way"), heddletest.Say("Printed")),
		Tools: []tool.Tool{ship, {Name: "print", Background: true}, {Name: "scan", Background: true}},
	})
	ctx := t.Context()
	p.open("s1", "timeline")
	session := expect.Value(p.agent.Sessions().Get(ctx, "s1"))(t)
	expect.Value(session.Call(ctx, heddle.Workflow{Tool: "ship"}))(t)
	p.sees(".reply footer", "Workflow")
	p.sees(".event", "Call step endedship: pack")
	p.sees(".wait", "Release the parcel?")
	p.counts(".wait textarea, .wait summary", 0)
	p.press(".wait button", "Approve")
	p.sees(".status", "Waiting for the signal “picked-up”")
	p.counts(".wait button", 0)
	p.check(session.Signal(ctx, heddle.Signal{Name: "picked-up", Value: []byte(`"bike"`)}))
	p.sees(".status", "Sleeping until")
	p.counts(".wait button", 0)
	timer := expect.Value(session.Info(ctx))(t).Pending[0]
	expect.Value(session.Answer(ctx, timer.ID, tool.Answer{Decision: tool.Approve}))(t)
	p.sees(".session[data-phase=terminal] .call[data-status=done]", "ship")

	p.enter("#prompt", "Print and scan\r")
	p.sees(".session[data-phase=terminal] .status", "2 calls in the background")
	p.sees(".sessions a", "in the background")
	p.counts(".call[data-status=waiting]", 2)
	claimed := expect.Value(p.agent.Claim(ctx, heddle.ClaimOptions{Tools: []string{"print"}, Lease: time.Hour}))(t)[0]
	p.sees(".wait", "Claimed by a worker")
	p.press(".call:has(fieldset) button", "Cancel")
	p.sees(".session[data-phase=terminal] .status", "1 call in the background")
	expect.Value(session.Answer(ctx, claimed.ID, tool.Answer{Result: []byte(`"two pages"`), Claim: claimed.Claim}))(t)
	p.sees(".session[data-phase=terminal] .reply", "Printed")
	p.sees(".event", "Background result")
	p.press(".call[data-status=done] summary", "background bg_1")
	p.sees(".call pre", "two pages")
	p.counts(".wait, .status .dot", 0)
}

func markupStaysText(t *testing.T, browser context.Context) {
	const html = `<img class=planted src=x onerror="document.title='ran'"><script class=planted>document.title='ran'</script>`
	const links = "[a](javascript:alert(1)) [b]( JaVaScRiPt:alert(1)) <javascript:alert(1)> [c](&#106;avascript:alert(1)) " +
		"[d](data:text/html,x) [e](//example.invalid) [f][ref] ![g](javascript:alert(1))\n\n[ref]: javascript:alert(1)\n\n"
	echo := tool.New("echo", "", func(context.Context, *tool.Call, struct{}) (string, error) { return html + links, nil })
	echo.Policy, echo.Preview = tool.Always(tool.Confirm), func(context.Context, *tool.Call) string { return html }
	p := newPage(t, browser, heddle.Options{
		Model: provider(t, apitest.Calling("echo", "{}"), apitest.Text("Inline "+html+"\n\n"+html+"\n\n"+links+
			"[safe](https://example.invalid/?a&amp;b) ![pixel](https://example.invalid/p.png)\n\n| h |\n|-|\n| "+html+" |"), apitest.Text("ok")),
		Tools: []tool.Tool{echo},
	})
	p.run("s1", html)
	p.open("s1", "context")
	p.sees(".wait pre", html)
	p.press(".wait button", "Approve")
	p.sees(".reply td", html)
	p.sees(".reply p", "[a](javascript:alert(1))")
	p.press(".call summary", "echo")
	p.sees(".call pre", html+links)
	p.sees(".facets:not([aria-busy]) .tree", "tool<img")
	p.press(".tabs a", "Timeline")
	p.sees(".event", "echo <img")
	p.sees(".sessions a", "<img")

	p.counts(".planted, main img, body script", 0)
	p.until(`[...document.querySelectorAll("a:not([href^='#'])")].join(" ") === %s`, "https://example.invalid/?a&b https://example.invalid/p.png")
	p.until(`document.title !== "ran" && performance.getEntriesByType("resource").every((r) => r.name.startsWith(%s))`, p.web.URL+prefix+"/")
}

func signInSearchAndArchive(t *testing.T, browser context.Context) {
	p := newPage(t, browser, heddle.Options{Model: heddletest.Always(heddletest.Say("Noted"))})
	p.run("..", "apples")
	p.run("a/b ?#&", "pears")
	p.do(chromedp.Navigate(p.web.URL + prefix))
	p.enter("#token", "wrong\r")
	p.sees(".problem", "wrong")
	p.enter("#token", token+"\r")
	p.sees(".sessions a[aria-current]", "")
	p.press(".sessions a", "pears")
	p.sees(".user", "pears")

	p.do(chromedp.KeyEvent("/"))
	p.enter("[type=search]:focus", "APP")
	p.counts(".sessions a", 1)
	p.press(".sessions a", "apples")
	p.sees(".user", "apples")
	p.press("main button", "Archive")
	p.counts(".sessions a", 0)
	p.press("[data-source=archive]", "")
	p.sees(".sessions a", "apples")
	p.press("main button", "Unarchive")
	p.sees("#prompt", "")

	p.press("button.new", "")
	p.sees("h1", "New session")
	p.enter("#prompt", "plums\r")
	p.sees("h1", "plums")
	p.press("button", "Sign out")
	p.sees("#token", "")
}

func aThousandSteps(t *testing.T, browser context.Context) {
	// Each result is too short to trim, so the first relief is a summary. A repeated call would add a warning to it.
	type place struct {
		Page int `json:"page"`
	}
	look := tool.New("look", "", func(context.Context, *tool.Call, place) (string, error) { return strings.Repeat("word ", 20), nil })
	steps := 0
	p := newPage(t, browser, heddle.Options{
		Model: heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
			if steps++; steps == 1000 {
				return heddletest.Say("The end")(ctx, req)
			}
			return heddletest.Reply(heddletest.Call("look", fmt.Sprintf(`{"page":%d}`, steps)))(ctx, req)
		}),
		Tools:  []tool.Tool{look},
		Limits: heddle.Limits{Steps: 1000},
		Budget: window.Budget{InputTokens: 8000, SummaryModel: heddletest.Always(heddletest.Say("It looked."))},
	})
	p.run("s1", "Look")
	p.do(chromedp.EmulateViewport(380, 740))
	p.open("s1", "chat")
	p.until(`((box) => box && box.top > 0 && box.bottom < innerHeight)(`+find+`?.getBoundingClientRect())`, ".reply", "The end")
	p.counts(".chat .reply, .chat .note", 100)
	p.press("button", "Show earlier")
	p.counts(".chat .reply, .chat .note", 300)

	p.press(".tabs a", "Context")
	p.sees(".totals", "1,000")
	p.press("button", "Next relief")
	p.sees(".relief", "Summarised the history")
	p.until(`document.querySelectorAll(".chart *").length < 100 && document.documentElement.scrollWidth <= innerWidth`)
	p.press("button.menu", "")
	p.sees(".sessions a", "Look")
}

func rewindSwitchAndRename(t *testing.T, browser context.Context) {
	p := newPage(t, browser, heddle.Options{Model: heddletest.NewModel(heddletest.Say("A"), heddletest.Say("B"), heddletest.Fail(errors.New("away")))})
	p.run("s1", "one")
	p.run("s1", "two")
	p.open("s1", "chat")
	p.counts(".chat .user", 2)
	session := expect.Value(p.agent.Sessions().Get(t.Context(), "s1"))(t)
	run, _, err := session.Regenerate(t.Context(), 0)
	p.check(err)
	_, _ = run.Wait(t.Context()) // it fails
	p.sees(".chat .note", "Rewound to here")
	p.sees(".retry:not([hidden])", "Retry")
	p.counts(".chat .user", 1)
	p.counts(".chat .reply", 0)

	expect.Value(session.SwitchBranch(t.Context(), 3))(t)
	p.check(session.Rename(t.Context(), "Letters"))
	for range 2 {
		p.sees(".heading h1", "Letters")
		p.counts(".chat .reply", 2)
		p.counts(".chat .note, .retry:not([hidden])", 1)
		p.do(chromedp.Reload())
	}
}
