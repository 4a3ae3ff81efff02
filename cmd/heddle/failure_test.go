package main

import (
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
)

func TestEachFailureIsOneMessageWithItsExitCode(t *testing.T) {
	f := newFixture(t, echo(), "")
	gone := apitest.New()
	gone.Close()
	f.Write("typo.yaml", "model: llamacpp/m\nsystm: hello\n")
	// The proxy is the closed port, in case a request were sent without a key.
	f.Write("keyless.yaml", "model: anthropic/m\n")
	f.Env = append(f.Env, "HTTPS_PROXY="+strings.TrimSuffix(gone.URL, "/v1"))
	for _, c := range []struct {
		args    string
		exit    int
		code    heddle.Code
		message string
	}{
		{"run -c typo.yaml hi", 2, "config", `typo.yaml:2: systm`},
		{"check -c typo.yaml", 2, "config", `"system"`},
		{"run -c absent.yaml hi", 2, "config", "absent.yaml"},
		{"run -c keyless.yaml hi", 2, "model_missing_key", "ANTHROPIC_API_KEY"},
		{"run -s unreachable --base-url " + gone.URL + " hi", 1, "model_unavailable", "cannot reach " + gone.URL},
		{"resume -s nobody", 2, "not_found", `"nobody" does not exist`},
		{"sessions show nobody", 2, "not_found", `"nobody" does not exist`},
		{"explain nobody 0", 2, "not_found", `"nobody" does not exist`},
		{"explain unreachable 99", 2, "not_found", "no step 99"},
		{"explain unreachable first", 2, "usage", "a step is a number"},
		{"run", 2, "usage", "the prompt is empty"},
		{"run --session= hi", 2, "usage", "--session is empty"},
		{"run -s a --idempotency-key= hi", 2, "usage", "--idempotency-key is empty"},
		{"run --schema= hi", 2, "usage", "--schema is empty"},
		{"run --config= hi", 2, "usage", "--config is empty"},
		{"run --model= hi", 2, "usage", "--model is empty"},
		{"run --base-url= hi", 2, "usage", "--base-url is empty"},
		{"run --workspace= hi", 2, "usage", "--workspace is empty"},
		{"run --colour hi", 2, "usage", "unknown flag: --colour"},
		{"run -s a --continue hi", 2, "usage", "not both"},
		{"run --state [1] hi", 2, "usage", "not a JSON object"},
		{`run --state {"conversation-id":"x"} hi`, 2, "usage", "conversation-id"},
		{`run --schema {"type":7} hi`, 2, "usage", "--schema"},
		{"run --attach absent.png hi", 2, "usage", "absent.png"},
		{"run --idempotency-key k hi", 2, "usage", "name one with -s"},
		{"resume", 2, "usage", "name a session"},
		{"rnu", 2, "usage", `did you mean "run"`},
		{"sessions frobnicate", 2, "usage", "unknown command"},
		{"sessions delete", 2, "usage", "needs a session's id"},
		{"check --continue", 2, "usage", "does not take --continue"},
		{"init -c new.yaml --deny writes", 2, "usage", "does not take --deny"},
		{"init", 2, "usage", "already exists"},
	} {
		args := strings.Fields(c.args)
		out := f.Run(args...).Expect(c.exit, c.message)
		message := out.Stderr
		if c.code == "model_unavailable" { // a run that began also notes its retry, and how to try again
			lines := strings.SplitAfter(message, "\n")
			expect.Equal(t, len(lines), 4, message)
			expect.Contains(t, lines[0], "· attempt 1 failed")
			expect.Contains(t, lines[2], "· to try again")
			message = lines[1]
		}
		if out.Stdout != "" || !strings.HasPrefix(message, "heddle: ") || strings.Count(message, "\n") != 1 {
			t.Errorf("not one message: %s", out)
		}
		result := resultOf(f.Run(append(args, "--json")...).Expect(c.exit))
		if result.Error == nil || result.Error.Code != c.code || !strings.Contains(result.Error.Message, c.message) {
			t.Errorf("%s --json gives the error %+v", c.args, result.Error)
		}
		expect.Equal(t, result.StopReason == heddle.StopFailed, args[0] == "run" || args[0] == "resume", c.args+" gives a whole result")
	}
	expect.Equal(t, len(f.list("list")), 1, "sessions left by mistakes")
	expect.Equal(t, len(f.list("list", "-c", "keyless.yaml")), 0, "sessions left without a key")
}

func TestAFoundFileNeedsATrustedFolder(t *testing.T) {
	f := newFixture(t, echo(), "")
	f.Run("trust", "--revoke").Expect(0)
	for _, args := range []string{"run hi", "check", "sessions list", "-m llamacpp/m run hi"} {
		f.Pipe("y\n", strings.Fields(args)...).Expect(2, "not a trusted folder", "heddle trust", "-c agent.yaml")
	}
	expect.Equal(t, len(f.server.Requests()), 0, "requests")
	f.Run("run", "-c", "agent.yaml", "hi").Expect(0)
	f.Run("run", "hi").Expect(2)
	f.Run("trust").Expect(0)
	f.Run("run", "hi").Expect(0)

	f.Write("cloned/agent.yaml", f.Read("agent.yaml"))
	inside := f.Command("run", "hi")
	inside.Dir += "/cloned"
	f.Launch(inside).Wait().Expect(2, "not a trusted folder")
}

func TestAFoundDotEnvNeedsATrustedFolder(t *testing.T) {
	t.Parallel()
	server, p := echo(), bintest.NewProject(t)
	defer server.Close()
	p.Run("run", "hi").Expect(2, "no agent.yaml", "heddle init")
	p.Env = append(p.Env, "OPENAI_API_KEY=mine")
	run := []string{"-m", "openai/m", "--base-url", server.URL, "run", "hi"}
	p.Write(".env", "not an assignment\n")
	p.Run("-m", "openai/m", "--base-url", server.URL, "check").Expect(0, ".env is not used")
	p.Write(".env", "OPENAI_API_KEY=planted\n")
	p.Run(run...).Expect(0, ".env is not used")
	p.Write(".env", "not an assignment\n")
	p.Run("sessions", "list").Expect(0, "hi")
	p.Write(".env", "OPENAI_API_KEY=planted\n")
	p.Run("trust").Expect(0)
	p.Run(run...).Expect(0)
	expect.Equal(t, server.Requests()[0].Header.Get("Authorization"), "Bearer mine", "the untrusted key")
	expect.Equal(t, server.Requests()[1].Header.Get("Authorization"), "Bearer planted", "the trusted key")
}
