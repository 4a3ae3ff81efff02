package files

import (
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/tool"
)

func TestSearchesShowTheWritesBeforeThemInTheirBatch(t *testing.T) {
	w := workspace(t, nil)
	agent, err := heddle.New(heddle.Options{Tools: w.Tools(), Model: heddletest.NewModel(
		heddletest.Reply(
			heddletest.Call("write_file", args{"path": "sub/new", "content": "needle"}),
			heddletest.Call("grep_search", args{"pattern": "needle"}),
			heddletest.Call("list_files", args{"recursive": true}),
		),
		heddletest.Say("done"),
	)})
	expect.NoError(t, err)
	defer agent.Close(t.Context())
	session, err := agent.Sessions().Open(t.Context(), "s")
	expect.NoError(t, err)
	run, err := session.Prompt(t.Context(), heddle.Text("go"))
	expect.NoError(t, err)
	// The write waits for approval, so a search that is not ordered behind it runs first.
	waiting, err := run.Wait(t.Context())
	expect.NoError(t, err)
	run, err = session.Answer(t.Context(), waiting.Pending[0].ID, tool.Answer{Decision: tool.Approve})
	expect.NoError(t, err)
	_, err = run.Wait(t.Context())
	expect.NoError(t, err)

	got := map[string]string{}
	for event, err := range session.Timeline(t.Context(), 0) {
		if expect.NoError(t, err); event.Type == heddle.EventCallEnded {
			got[event.Call.Name] = event.Call.Result.Text()
		}
	}
	if got["grep_search"] != "sub/new:1:needle\n" || got["list_files"] != "sub/\nsub/new\n" {
		t.Errorf("the results are %q", got)
	}
}
