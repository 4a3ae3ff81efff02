package heddle_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/openai"
)

func modelSaying(text string) model.Model { return heddletest.Always(heddletest.Say(text)) }

func withListedModel() heddle.Options {
	return heddle.Options{Model: modelSaying("default"), Models: map[string]model.Model{"quick": modelSaying("quick")}}
}

// onQuick moves the harness to a new session that names the model quick.
func (h *harness) onQuick() *harness {
	h.session = expect.Value(h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{ID: "named", Model: "quick"}))(h.t)
	return h
}

func TestANamedModelLastsThroughRestartsAndCopies(t *testing.T) {
	opts := withListedModel()
	opts.Store = journal.NewMemory()
	h := start(t, opts)
	expect.Equal(t, h.complete("hi").Text, "default")
	expect.Equal(t, h.onQuick().complete("hi").Text, "quick")
	expect.Equal(t, expect.Value(opts.Store.Head(h.ctx, journal.ID{Agent: h.agent.ID(), Session: "named"}))(t).Format, 2, "the format, since 1.0 would use another model")

	h = h.restart()
	stored := expect.Value(h.agent.Sessions().Get(h.ctx, "named"))(t)
	var export bytes.Buffer
	expect.NoError(t, stored.Export(h.ctx, &export))
	for _, h.session = range []*heddle.Session{
		stored, expect.Value(stored.Fork(h.ctx, heddle.ForkOptions{}))(t), expect.Value(h.agent.Sessions().Import(h.ctx, &export, "copy"))(t),
	} {
		expect.Equal(t, h.complete("again").Text, "quick")
		expect.Equal(t, expect.Value(h.session.Info(h.ctx))(t).Model, "quick")
	}
}

func TestWhatTakesThePlaceOfANamedModel(t *testing.T) {
	opts := withListedModel()
	h := start(t, opts).onQuick()
	h.session.SetModel(modelSaying("set"))
	expect.Equal(t, h.complete("hi").Text, "set")
	h.session.SetModel(nil)
	expect.Equal(t, h.complete("hi").Text, "quick")

	opts.Resolve = func(context.Context, map[string]string) (heddle.Profile, error) {
		return heddle.Profile{Model: modelSaying("tenant's")}, nil
	}
	expect.NoError(t, h.agent.Reload(h.ctx, opts))
	expect.Equal(t, h.complete("hi").Text, "tenant's")

	opts.Resolve, opts.Models = nil, nil
	expect.NoError(t, h.agent.Reload(h.ctx, opts))
	expect.Equal(t, h.complete("hi").Text, "default", "the reply once the name is not listed")
}

func TestANamedModelNeedsNoDefaultAndExplainsItsSteps(t *testing.T) {
	server := apitest.New(apitest.Text("hello"))
	defer server.Close()
	h := start(t, heddle.Options{Models: map[string]model.Model{"quick": openai.New(openai.Options{Model: "small", BaseURL: server.URL})}}).onQuick()
	h.complete("hi")
	x := expect.Value(h.session.Explain(h.ctx, 0))(t)
	expect.Equal(t, x.Exact, true, x.Note)
	expect.Equal(t, x.Body, string(server.Requests()[0].Body))
}

func TestOnlyAListedModelCanBeNamed(t *testing.T) {
	for want, opts := range map[string]heddle.Options{`["quick"]`: withListedModel(), "lists no models": {}} {
		h := start(t, opts)
		_, err := h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{ID: "refused", Model: "openai/large"})
		expect.Equal(t, errors.Is(err, heddle.ErrInvalid), true)
		expect.Contains(t, err.Error(), "openai/large", want)
		_, err = h.agent.Sessions().Get(h.ctx, "refused")
		expect.Equal(t, errors.Is(err, heddle.ErrNotFound), true)
	}
	_, err := heddle.New(heddle.Options{Models: map[string]model.Model{"none": nil, "": modelSaying("")}})
	expect.Contains(t, fmt.Sprint(err), `"none" is nil`, "printable")
}
