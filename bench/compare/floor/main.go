// Floor is a bare loop on net/http and encoding/json, which appends encoded
// messages and decodes only the fields that it needs.
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/heddle/heddle/bench/compare/workload"
)

const opening = `{"model":"` + workload.Model + `","stream":true,"tools":[{"type":"function","function":{"name":"` + workload.ToolName +
	`","description":"` + workload.ToolDescription + `","parameters":{"type":"object","properties":{"key":{"type":"string"}}}}}],` +
	`"messages":[{"role":"system","content":"` + workload.Instruction + `"},{"role":"user","content":"` + workload.Prompt + `"}`

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type message struct {
	Role    string     `json:"role"`
	Content string     `json:"content,omitempty"`
	Calls   []toolCall `json:"tool_calls,omitempty"`
	CallID  string     `json:"tool_call_id,omitempty"`
}

func main() {
	workload.Main(func(_ context.Context, job workload.Job) (workload.RunFunc, error) {
		return func(_ context.Context, onText func(string)) error { return run(job, onText) }, nil
	})
}

func run(job workload.Job, onText func(string)) error {
	body := []byte(opening)
	for {
		call, err := ask(job.URL, append(body, "]}"...), onText)
		if err != nil || call.ID == "" {
			return err
		}
		var in workload.Arguments
		if err := json.Unmarshal([]byte(call.Function.Arguments), &in); err != nil {
			return err
		}
		for _, m := range []message{{Role: "assistant", Calls: []toolCall{call}}, {Role: "tool", CallID: call.ID, Content: job.Lookup(in)}} {
			encoded, err := json.Marshal(m)
			if err != nil {
				return err
			}
			body = append(append(body, ','), encoded...)
		}
	}
}

func ask(url string, body []byte, onText func(string)) (call toolCall, err error) {
	response, err := workload.Client.Post(url+"/chat/completions", "application/json", bytes.NewReader(body))
	if err != nil {
		return call, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return call, fmt.Errorf("HTTP %d", response.StatusCode)
	}
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		data, found := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !found || string(data) == "[DONE]" {
			continue
		}
		var chunk struct {
			Choices []struct{ Delta message }
		}
		if err := json.Unmarshal(data, &chunk); err != nil {
			return call, err
		}
		for _, choice := range chunk.Choices {
			if choice.Delta.Content != "" {
				onText(choice.Delta.Content)
			}
			for _, piece := range choice.Delta.Calls {
				if piece.ID != "" {
					call = piece
				} else {
					call.Function.Arguments += piece.Function.Arguments
				}
			}
		}
	}
	return call, lines.Err()
}
