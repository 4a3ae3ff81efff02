package model_test

import (
	"context"
	"fmt"
	"iter"
	"log"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/model"
)

// parrot is a whole Model: it streams the last message back.
type parrot struct{}

func (parrot) Name() string { return "local/parrot" }

func (p parrot) Stream(_ context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		text := req.Messages[len(req.Messages)-1].Text()
		if yield(model.Chunk{Text: text}, nil) {
			reply := &model.Reply{Parts: []model.Part{model.TextPart(text)}, Finish: model.FinishStop, Model: p.Name()}
			yield(model.Chunk{Reply: reply}, nil)
		}
	}
}

// When the first model fails, the next one answers.
func ExampleFallback() {
	down := heddletest.NewModel(heddletest.Fail(&model.Error{Provider: "remote", Failure: model.FailureUnavailable}))
	req := &model.Request{Messages: []*model.Message{{Role: model.RoleUser, Parts: []model.Part{model.TextPart("Hello")}}}}

	for chunk, err := range model.Fallback(down, parrot{}).Stream(context.Background(), req) {
		if err != nil {
			log.Fatal(err)
		}
		if chunk.Reply != nil {
			fmt.Println(chunk.Reply.Model, "says", chunk.Reply.Parts[0].Text)
		}
	}
	// Output: local/parrot says Hello
}

// Middleware changes a copy of the request.
func ExampleMiddleware() {
	brief := func(next model.StreamFunc) model.StreamFunc {
		return func(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
			limited := *req
			limited.MaxTokens = 200
			return next(ctx, &limited)
		}
	}

	ctx := context.Background()
	script := heddletest.NewModel(heddletest.Say("Hello."))
	agent, _ := heddle.New(heddle.Options{Model: script, ModelMiddleware: []model.Middleware{brief}})
	defer agent.Close(ctx)
	session, _ := agent.Sessions().Open(ctx, "s1")
	run, _ := session.Prompt(ctx, heddle.Text("Hello"))
	result, _ := run.Wait(ctx)
	fmt.Println(result.StopReason, script.Requests()[0].MaxTokens)
	// Output: completed 200
}
