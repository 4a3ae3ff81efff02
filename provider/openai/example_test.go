package openai_test

import (
	"context"
	"fmt"

	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/openai"
)

func Example() {
	server := apitest.New(apitest.Text("Hello there.")) // stands in for a compatible server
	defer server.Close()

	m := openai.New(openai.Options{Model: "qwen3", BaseURL: server.URL})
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

func ExampleNew_preset() {
	m := openai.New(openai.Options{Preset: "deepseek", Model: "deepseek-flash"})
	fmt.Println(m.Name(), m.APIKeyEnv())
	// Output: deepseek/deepseek-flash DEEPSEEK_API_KEY
}
