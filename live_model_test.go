package heddle_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/tool"
)

func TestAModelThatIsSetDuringAStepAnswersTheNext(t *testing.T) {
	g := newGate()
	h := start(t, heddle.Options{Model: heddletest.NewModel(reply(call("slow", nil))), Tools: []tool.Tool{g.tool("slow")}})
	run := h.send(heddle.Text("go"))
	g.reached(t)
	h.session.SetModel(renamed{heddletest.NewModel(say("done")), "other"})
	expect.Equal(t, actions(h), nil)
	g.open()
	expect.Equal(t, h.wait(run).Text, "done")
	expect.Equal(t, actions(h), []string{"model other"})
	expect.Equal(t, []string{h.explained(0).Model, h.explained(1).Model}, []string{"scripted", "other"})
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
	expect.Equal(t, h.complete("go").Text, "Bearer first")
	expect.NoError(t, h.agent.PatchEnv(map[string]*string{"ROTATED_KEY": new("second")}))
	expect.Equal(t, h.complete("go").Text, "Bearer second")
	expect.NoError(t, h.agent.PatchEnv(map[string]*string{"ROTATED_KEY": nil}))
	expect.Equal(t, h.complete("go").Text, "Bearer process")
}
