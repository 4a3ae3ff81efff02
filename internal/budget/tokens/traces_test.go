package tokens

import (
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/testenv"
)

// size is a count of tokens, taken both ways.
type size struct{ estimate, exact int }

// runningSizes returns the size of a transcript's first n messages, for each n.
func runningSizes(t *testing.T, name string) []size {
	t.Helper()
	data, err := os.ReadFile(testenv.Data(t, "traces", name+".jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	sizes := []size{{}}
	for line := range strings.Lines(string(data)) {
		var message struct {
			Content string
			Calls   []struct {
				Function struct{ Name, Arguments string }
			} `json:"tool_calls"`
		}
		if err := json.Unmarshal([]byte(line), &message); err != nil {
			t.Fatal(err)
		}
		texts := []string{message.Content}
		for _, call := range message.Calls {
			texts = append(texts, call.Function.Name, call.Function.Arguments)
		}
		total := sizes[len(sizes)-1]
		for _, text := range texts {
			total = size{total.estimate + Text(text), total.exact + exact(t, text)}
		}
		sizes = append(sizes, total)
	}
	return sizes
}

// A request here is a window of the transcript that grows to 25,000 tokens and
// then loses its older part, down to 8,000.
func TestRequestsOfRealTranscripts(t *testing.T) {
	for _, name := range []string{"coding", "support"} {
		t.Run(name, func(t *testing.T) {
			sizes := runningSizes(t, name)
			var raw, corrected []float64
			var previous size
			start := 0
			for _, end := range sizes {
				if end.exact-sizes[start].exact > 25_000 {
					for end.exact-sizes[start+1].exact > 8_000 {
						start++
					}
				}
				request := size{end.estimate - sizes[start].estimate, end.exact - sizes[start].exact}
				if request.exact >= 1000 {
					raw = append(raw, percentOff(request.estimate, request.exact))
					corrected = append(corrected, math.Abs(percentOff(previous.exact+request.estimate-previous.estimate, request.exact)))
				}
				previous = request
			}
			t.Logf("with no report, %s", spread(raw))
			t.Logf("after a report: %.2f%% at the 95th percentile, %.1f%% at worst", percentile(corrected, 95), percentile(corrected, 100))
			if percentile(raw, 0) < -10 || percentile(raw, 100) > 10 || percentile(corrected, 95) > 5 {
				t.Error("the estimate is too far off")
			}
		})
	}
}
