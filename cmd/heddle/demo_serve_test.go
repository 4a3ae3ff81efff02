package main

import (
	"encoding/json"
	"net/http"
	"os"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

func TestDemoServesTheConsoleOnItsSession(t *testing.T) {
	t.Parallel()
	p, temp := bintest.NewProject(t), t.TempDir()
	p.Env = append(p.Env, "TMPDIR="+temp, "TMP="+temp)
	p.Run("demo", "--http", "0").Expect(2, "--http needs --serve")

	s := served{Process: p.Start("demo", "--serve", "--json", "--http", "0")}
	s.Await("}\n")
	if err := json.Unmarshal([]byte(s.Stdout()), &s.announcement); err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, s.Console, s.HTTP+"/#session=demo&view=context&token="+s.Token, "the link")
	page, err := http.Get(s.Console)
	if err != nil {
		t.Fatal(err)
	}
	defer page.Body.Close()
	expect.Equal(t, page.Header.Get("Content-Type"), "text/html; charset=utf-8", "the page's type")
	remote := expect.Value(client.Dial(t.Context(), s.HTTP, client.Options{Token: s.Token}))(t)
	defer remote.Close()
	info := expect.Value(expect.Value(remote.Sessions().Get(t.Context(), "demo"))(t).Info(t.Context()))(t)
	expect.Equal(t, info.Phase, heddle.PhaseWaiting, "the phase")

	s.terminate(t)
	s.Wait().Expect(0, "scripted")
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v (%v)", left, err)
	}
}
