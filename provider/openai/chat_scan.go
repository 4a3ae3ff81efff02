package openai

import (
	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/internal/wire"
)

// decode reads an event into the chunk. The usual ones are scanned, which gives
// what the struct tags give, and a test holds that. The rest go by reflection.
func (c *chatChunk) decode(data []byte) error {
	if c.reset().scan(data) {
		return nil
	}
	return jsonx.Unmarshal(data, c.reset())
}

func (c *chatChunk) reset() *chatChunk {
	*c = chatChunk{Choices: c.Choices[:0]}
	return c
}

func (c *chatChunk) scan(data []byte) bool {
	s := jsonx.Scan(data)
	for name := range s.Members() {
		switch string(name) {
		case "object":
			if string(s.Text()) == "error" {
				s.GiveUp()
			}
		case "choices":
			for range s.Elements() {
				c.Choices = append(c.Choices, chatChoice{})
				c.Choices[len(c.Choices)-1].scan(&s)
			}
		case "usage":
			if !s.Null() {
				s.GiveUp()
			}
		case "model":
			c.Model = wire.Label(s.Text())
		case "error", "x_groq":
			s.GiveUp()
		default:
			s.Skip()
		}
	}
	return s.Done()
}

func (c *chatChoice) scan(s *jsonx.Scanner) {
	for name := range s.Members() {
		switch string(name) {
		case "index":
			c.Index = wire.Number(s.Count())
		case "delta":
			c.Delta.scan(s)
		case "finish_reason":
			c.FinishReason = wire.Label(s.Text())
		case "usage":
			if !s.Null() {
				s.GiveUp()
			}
		case "message", "error", "content_filter_results":
			s.GiveUp()
		default:
			s.Skip()
		}
	}
}

func (d *chatDelta) scan(s *jsonx.Scanner) {
	for name := range s.Members() {
		switch string(name) {
		case "content":
			d.Content.text = string(s.Text())
		case "refusal":
			d.Refusal = wire.Label(s.Text())
		case "reasoning":
			d.Reasoning = wire.Label(s.Text())
		case "reasoning_content":
			d.ReasoningContent = wire.Label(s.Text())
		case "tool_calls":
			for range s.Elements() {
				d.ToolCalls = append(d.ToolCalls, callFragment{})
				d.ToolCalls[len(d.ToolCalls)-1].scan(s)
			}
		case "reasoning_details":
			for range s.Elements() {
				s.GiveUp()
			}
		default:
			s.Skip()
		}
	}
}

func (f *callFragment) scan(s *jsonx.Scanner) {
	for name := range s.Members() {
		switch string(name) {
		case "index":
			if !s.Null() {
				f.Index = new(wire.Number(s.Count()))
			}
		case "id":
			f.ID = wire.Label(s.Text())
		case "function":
			f.scanFunction(s)
		case "extra_content":
			s.GiveUp()
		default:
			s.Skip()
		}
	}
}

func (f *callFragment) scanFunction(s *jsonx.Scanner) {
	for name := range s.Members() {
		switch string(name) {
		case "name":
			f.Function.Name = string(s.Text())
		case "arguments":
			f.Function.Arguments = arguments(s.Text())
		default:
			s.Skip()
		}
	}
}
