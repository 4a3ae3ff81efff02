package main

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
)

func TestOneVariableRaisesTheNestingLimit(t *testing.T) {
	t.Parallel()
	server := apitest.New(apitest.Text("done"))
	defer server.Close()
	deep := strings.Repeat("[", 300) + strings.Repeat("]", 300)
	p := bintest.NewProject(t)
	p.Write("agent.yaml", "model: {name: m, base_url: "+server.URL+"}\nstate: {slots: {a: {init: "+deep+"}}}")
	p.Run("trust").Expect(0)
	p.Run("check").Expect(2, "more than 200 deep")

	p.Env = append(p.Env, "HEDDLE_MAX_JSON_DEPTH=400")
	p.Run("run", "-s", "s1", "--state", `{"b":`+deep+"}", "go").Expect(0, "done")
	if shown := p.Run("sessions", "show", "s1", "--json"); !strings.Contains(strings.Join(strings.Fields(shown.Stdout), ""), deep) {
		t.Errorf("the value was not stored: %s", shown)
	}

	for _, setting := range []string{"many", "199", "5001"} {
		p.Env = append(p.Env, "HEDDLE_MAX_JSON_DEPTH="+setting)
		p.Run("check").Expect(2, "from 200 to 5000")
	}
}
