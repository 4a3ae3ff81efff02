package heddle_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/tool"
)

func TestAModelThatIsSetDuringAStepAnswersTheNext(t *testing.T) {
	g := newGate()
	h := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("slow", nil))), Tools: []tool.Tool{g.tool("slow")}})
	run := h.send(heddle.Text("go"))
	g.reached(t)
	h.session.SetModel(renamed{heddletest.NewModel(say("done")), "other"})
	equal(t, actions(h), nil)
	g.open()
	equal(t, h.wait(run).Text, "done")
	equal(t, actions(h), []string{"model other"})
	equal(t, []string{h.explained(0).Model, h.explained(1).Model}, []string{"scripted", "other"})
}

func TestPatchingTheEnvRotatesTheProvidersKey(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"`+r.Header.Get("Authorization")+`"},"finish_reason":"stop"}]}`)
	}))
	t.Cleanup(echo.Close)
	t.Setenv("ROTATED_KEY", "process")
	h := start(t, heddle.Options{
		Model: openai.New(openai.Options{Model: "m", BaseURL: echo.URL, HTTPClient: echo.Client(), APIKeyEnv: "ROTATED_KEY"}),
		Env:   map[string]string{"ROTATED_KEY": "first"},
	})
	equal(t, h.complete("go").Text, "Bearer first")
	check(t, h.agent.PatchEnv(map[string]*string{"ROTATED_KEY": new("second")}))
	equal(t, h.complete("go").Text, "Bearer second")
	check(t, h.agent.PatchEnv(map[string]*string{"ROTATED_KEY": nil}))
	equal(t, h.complete("go").Text, "Bearer process")
}
