package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/testenv"
	"github.com/heddle/heddle/server"
)

const (
	// prefix is where every test mounts the server.
	prefix   = "/agent"
	token    = "se+cret/="
	patience = 2 * time.Minute
)

// startBrowser returns the context of a Chromium that lasts as long as the test.
func startBrowser(t *testing.T) context.Context {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.WSURLReadTimeout(patience),
		chromedp.WindowSize(1400, 900), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true), chromedp.Flag("disable-quic", true))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeBrowser := chromedp.NewContext(ctx)
	t.Cleanup(closeBrowser)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return ctx
}

// page is a tab on a server of its own. A script error or a breach of the page's policy fails the test.
type page struct {
	t     *testing.T
	tab   context.Context
	agent *heddle.Agent
	web   *httptest.Server
}

func newPage(t *testing.T, browser context.Context, opts heddle.Options, others ...*heddle.Agent) *page {
	t.Helper()
	p := &page{t: t}
	var err error
	p.agent, err = heddle.New(opts)
	p.check(err)
	handler, err := server.NewGroup(append([]*heddle.Agent{p.agent}, others...), server.Options{Token: token})
	p.check(err)
	p.web = httptest.NewServer(http.StripPrefix(prefix, handler))
	tab, closeTab := chromedp.NewContext(browser)
	p.tab = tab
	messages, drained := chromedp.Console(tab), make(chan struct{})
	go func() {
		defer close(drained)
		for m, err := range messages {
			if err != nil {
				return
			}
			if !strings.HasPrefix(m.Text, "Failed to load resource") && (m.Type == "error" || m.Type == chromedp.ConsoleException) {
				t.Errorf("the page says: %v", m)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-drained
		_ = p.agent.Close(t.Context()) // which has ended, so held replies are cancelled
		p.web.CloseClientConnections()
		p.web.Close()
	})
	return p
}

func (p *page) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.tab, patience)
	defer cancel()
	p.check(chromedp.Do(ctx, actions...))
}

// open signs in by the fragment, and shows a session, which it creates if need be.
func (p *page) open(id, view string) {
	p.t.Helper()
	_, err := p.agent.Sessions().Open(p.t.Context(), id)
	p.check(err)
	p.do(chromedp.Navigate(p.web.URL + prefix + "/#token=" + token + "&session=" + id + "&view=" + view))
	p.sees(".session[data-view]", "")
}

// until waits for a JavaScript expression to be true. Its verbs take the arguments as JSON.
func (p *page) until(format string, args ...string) {
	p.t.Helper()
	quoted := make([]any, len(args))
	for i, arg := range args {
		quoted[i], _ = json.Marshal(arg) // a string always encodes
	}
	expression := fmt.Sprintf("Boolean("+format+")", quoted...)
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		holds, err := chromedp.Run(p.tab, chromedp.Evaluate[bool](expression))
		if holds {
			return
		}
		if time.Now().After(deadline) || p.t.Failed() {
			text, _ := chromedp.Run(p.tab, chromedp.Evaluate[string]("document.body.innerText"))
			p.t.Fatalf("never true: %s (%v)\nThe page reads:\n%.3000s", expression, err, text)
		}
	}
}

// find is the first visible element that matches a selector and has some text.
const find = `[...document.querySelectorAll(%s)].find((e) => e.checkVisibility() && e.textContent.includes(%s))`

func (p *page) sees(selector, text string) {
	p.t.Helper()
	p.until(find, selector, text)
}

func (p *page) counts(selector string, n int) {
	p.t.Helper()
	p.until(fmt.Sprintf("document.querySelectorAll(%%s).length === %d", n), selector)
}

// press works a control by the keyboard.
func (p *page) press(selector, text string) {
	p.t.Helper()
	p.until(`((e) => e && (e.focus(), e === document.activeElement))(`+find+`)`, selector, text)
	p.do(chromedp.KeyEvent("\r"))
}

// enter types into a field. "\r" is the Enter key.
func (p *page) enter(selector, keys string) {
	p.t.Helper()
	p.until(`((e) => e && (e.focus(), e.select?.(), e === document.activeElement))(`+find+`)`, selector, "")
	p.do(chromedp.KeyEvent(keys))
}

// run prompts a session behind the page's back, and waits for the run.
func (p *page) run(id, prompt string) {
	p.t.Helper()
	session, err := p.agent.Sessions().Open(p.t.Context(), id)
	p.check(err)
	run, err := session.Prompt(p.t.Context(), heddle.Text(prompt))
	p.check(err)
	_, err = run.Wait(p.t.Context())
	p.check(err)
}
