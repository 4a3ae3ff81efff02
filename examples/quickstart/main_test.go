package main

import (
	"os"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/apitest"
)

func TestTheREADMEShowsThisProgram(t *testing.T) {
	var texts [2]string
	for i, path := range []string{"../../README.md", "main.go"} {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[i] = strings.ReplaceAll(string(data), "\r\n", "\n")
	}
	if !strings.Contains(texts[0], "```go\n"+texts[1]+"```") {
		t.Error("the README's example differs from main.go")
	}
}

func Example() {
	server := apitest.NewFunc(func(req *apitest.Request) apitest.Reply {
		if len(req.Messages) == 1 {
			return apitest.Calling("count", `{"Letter":"r","Word":"strawberry"}`)
		}
		return apitest.Text("There are " + req.Messages[2].Text + ".")
	})
	defer server.Close()
	os.Setenv("OPENAI_BASE_URL", server.URL)
	main()
	// Output: There are 3.
}
