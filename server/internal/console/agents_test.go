package console_test

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
)

func TestPickingAnAgentAndAModel(t *testing.T) {
	browser := startBrowser(t)
	billing := expect.Value(heddle.New(heddle.Options{
		ID: "billing/<b>", Models: map[string]model.Model{"quick": heddletest.Always(heddletest.Say("Quickly refunded."))},
	}))(t)
	defer billing.Close(t.Context())
	p := newPage(t, browser, heddle.Options{ID: "support", Model: heddletest.Always(heddletest.Say("Supported."))}, billing)
	p.run("s1", "Help")
	p.open("s1", "chat")
	p.counts("#model", 0)

	p.enter("#agent", "b") // a list picks the option that starts so
	p.sees("footer", "Agent: billing/<b>")
	p.sees(".sidebar", "There are none.")
	p.enter("#model", "q")
	p.press(".new", "")
	p.sees(".tag.model", "quick")
	p.enter("textarea", "Refund\r")
	p.sees(".session", "Quickly refunded.")
	p.do(chromedp.Reload())
	p.sees(".session", "Quickly refunded.")

	p.do(chromedp.Navigate(p.web.URL + prefix + "/agents/billing%2F%3Cb%3E#token=" + token))
	p.sees(".session", "Quickly refunded.")
	p.enter("#agent", "s")
	p.sees(".session", "Supported.")

	p.do(chromedp.Navigate(p.web.URL + prefix + "/#agent=nobody"))
	p.press("button", "Show its agents")
	p.sees("footer", "Agent: support")
}
