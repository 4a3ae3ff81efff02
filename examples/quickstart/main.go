package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/provider/openai"
	"github.com/heddle/heddle/tool"
)

func main() {
	ctx := context.Background()
	count := tool.New("count", "Count a letter in a word.",
		func(_ context.Context, _ *tool.Call, in struct{ Letter, Word string }) (int, error) {
			return strings.Count(in.Word, in.Letter), nil
		})
	model := openai.New(openai.Options{Model: "gpt-6.2-sol", BaseURL: os.Getenv("OPENAI_BASE_URL")})
	agent := must(heddle.New(heddle.Options{Model: model, Tools: []tool.Tool{count}}))
	defer agent.Close(ctx)

	session := must(agent.Sessions().Open(ctx, "s1"))
	run := must(session.Prompt(ctx, heddle.Text("How many r's are in strawberry?")))
	fmt.Println(must(run.Wait(ctx)).Text)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
