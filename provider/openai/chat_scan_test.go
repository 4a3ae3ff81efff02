package openai

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/jsonx"
)

var usualChunks = []string{
	`{"id":"c","object":"chat.completion.chunk","created":1700000000,"choices":[{"index":0,"delta":{"role":"assistant","content":"é\n\u4e16\"\\"},"logprobs":null,"finish_reason":null}],"usage":null}`,
	`{"choices": [{"index": 1, "delta": {"content": null, "reasoning": "a", "reasoning_details": []}, "finish_reason": "stop"}], "x": [true, false, {}]}`,
	`{"choices":[{"delta":{"tool_calls":[{"index":2,"id":"a","function":{"name":"f","arguments":"{\"n\":"}},{"index":null,"function":null}]}}]}`,
}

func TestUsualChunksAreScanned(t *testing.T) {
	for _, event := range usualChunks {
		if !new(chatChunk).scan([]byte(event)) {
			t.Errorf("gave up on %s", event)
		}
	}
}

// eventsWithEachMember gives each member that a type's tags name, one at a time,
// values of each kind. So a field that is added and not scanned fails the test.
func eventsWithEachMember(of reflect.Type) []string {
	events := []string{`"text"`, `"error"`, `7`, `null`, `true`, `{}`, `[]`, `-1`, `1.5`, `01`, `12345678901234567890`}
	switch of.Kind() {
	case reflect.Pointer:
		return eventsWithEachMember(of.Elem())
	case reflect.Slice:
		for _, element := range eventsWithEachMember(of.Elem()) {
			events = append(events, "["+element+"]")
		}
	case reflect.Struct:
		for field := range of.Fields() {
			for _, value := range eventsWithEachMember(field.Type) {
				events = append(events, fmt.Sprintf(`{%q:%s}`, field.Tag.Get("json"), value))
			}
		}
	default:
	}
	return events
}

func checkScan(t *testing.T, event string) {
	var got, want chatChunk
	if !got.scan([]byte(event)) {
		return
	}
	if err := jsonx.Unmarshal([]byte(event), &want); err != nil {
		t.Fatalf("scanned %s, which has the error %v", event, err)
	}
	if !reflect.DeepEqual(withoutEmptyLists(got), withoutEmptyLists(want)) {
		t.Errorf("%s:\n got %+v\nwant %+v", event, got, want)
	}
}

func withoutEmptyLists(c chatChunk) chatChunk {
	c.Choices = append([]chatChoice(nil), c.Choices...)
	for i := range c.Choices {
		delta := &c.Choices[i].Delta
		delta.ToolCalls = append([]callFragment(nil), delta.ToolCalls...)
		delta.ReasoningDetails.Value = append([]jsontext.Value(nil), delta.ReasoningDetails.Value...)
	}
	return c
}

func TestScanReadsEachMemberAsItsTagSays(t *testing.T) {
	for _, event := range eventsWithEachMember(reflect.TypeFor[chatChunk]()) {
		checkScan(t, event)
	}
}

func TestScanOfRepeatedNames(t *testing.T) {
	for _, event := range []string{
		`{"choices":[{"delta":{"content":"a"}}],"choices":[{"delta":{"content":"b"}}]}`,
		`{"choices":[{"delta":{"content":"a","cont\u0065nt":null}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"id":"a"}],"tool_calls":null}}]}`,
		`{"usage":{"prompt_tokens":90},"usage":{"completion_tokens":12}}`,
	} {
		checkScan(t, event)
	}
}

func TestScanOfDamagedChunks(t *testing.T) {
	for _, event := range usualChunks {
		for i := range len(event) {
			checkScan(t, event[:i])
			for _, damage := range []string{"", `"`, `\`, ",", "}", "]", "0", " ", "\x00", "\xff"} {
				checkScan(t, event[:i]+damage+event[i+1:])
			}
		}
	}
}

func FuzzScan(f *testing.F) {
	for _, event := range usualChunks {
		f.Add(event)
	}
	f.Fuzz(checkScan)
}

func BenchmarkScan(b *testing.B) {
	event := []byte(`{"id":"c","object":"chat.completion.chunk","created":1700000000,"model":"m","choices":[{"index":0,` +
		`"delta":{"content":" word"},"logprobs":null,"finish_reason":null}],"usage":null,"obfuscation":"1eef"}`)
	var chunk chatChunk
	for name, decode := range map[string]func([]byte) error{
		"scanner": chunk.decode,
		"library": func(data []byte) error { return jsonx.Unmarshal(data, chunk.reset()) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := decode(event); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
