package tool_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/heddle/heddle/tool"
)

func ExampleNew() {
	type order struct {
		Title  string `json:"title" jsonschema:"the book's title"`
		Copies int    `json:"copies,omitzero"`
	}
	reserve := tool.New("reserve", "Reserve a book.", func(_ context.Context, _ *tool.Call, in order) (string, error) {
		return fmt.Sprintf("reserved %d of %s", max(in.Copies, 1), in.Title), nil
	})

	// An agent makes the calls. A test can make one itself.
	result, err := reserve.Run(context.Background(), &tool.Call{Arguments: json.RawMessage(`{"title":"Dune"}`)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Content[0].Text)
	// Output: reserved 1 of Dune
}
