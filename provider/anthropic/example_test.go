package anthropic_test

import (
	"context"
	"fmt"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/anthropic"
)

func Example() {
	server := apitest.New(apitest.Text("Hello there.")) // stands in for the API
	defer server.Close()

	m := anthropic.New(anthropic.Options{Model: "claude-sonnet-5-5", BaseURL: server.URL})
	prompt := &model.Message{Role: model.RoleUser, Parts: []model.Part{model.TextPart("Say hello.")}}
	for chunk, err := range m.Stream(context.Background(), &model.Request{Messages: []*model.Message{prompt}}) {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Print(chunk.Text)
	}
	// Output: Hello there.
}
