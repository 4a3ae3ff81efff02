package main

import (
	"encoding/json"
	"net/http"
	"os"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/bintest"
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
	equal(t, "the link", s.Console, s.HTTP+"/#session=demo&view=context&token="+s.Token)
	page, err := http.Get(s.Console)
	if err != nil {
		t.Fatal(err)
	}
	defer page.Body.Close()
	equal(t, "the page's type", page.Header.Get("Content-Type"), "text/html; charset=utf-8")
	remote := succeeds(client.Dial(t.Context(), s.HTTP, client.Options{Token: s.Token}))(t)
	defer remote.Close()
	info := succeeds(succeeds(remote.Sessions().Get(t.Context(), "demo"))(t).Info(t.Context()))(t)
	equal(t, "the phase", info.Phase, heddle.PhaseWaiting)

	s.terminate(t)
	s.Wait().Expect(0, "scripted")
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v (%v)", left, err)
	}
}
