package providertest

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/testenv"
)

// Recording is a reply from a real provider, and what it holds.
type Recording struct {
	Name, Stream string
	Text         string
	Calls        []struct {
		Name      string
		Arguments json.RawMessage
	} `json:"tool_calls"`
	InputTokens int `json:"input_tokens"`
}

// Recordings loads the recordings in one format's folder, or skips the test.
func Recordings(t testing.TB, folder string) (recordings []Recording) {
	t.Helper()
	root := testenv.Data(t, "streams")
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	var expected map[string]Recording
	if err := json.Unmarshal(read("expected.json"), &expected); err != nil {
		t.Fatal(err)
	}
	for _, name := range slices.Sorted(maps.Keys(expected)) {
		if recording := expected[name]; strings.HasPrefix(name, folder+"/") {
			recording.Name, recording.Stream = name, string(read(name))
			recordings = append(recordings, recording)
		}
	}
	if len(recordings) == 0 {
		t.Fatalf("%s has no recordings in %s", root, folder)
	}
	return recordings
}

var secretField = regexp.MustCompile(`"(?:signature|thoughtSignature|encrypted_content|data)": ?("[^"]+")`)

// Secrets returns the signatures and encrypted reasoning in the recording, as JSON strings.
func (r Recording) Secrets() (secrets []string) {
	for line := range strings.Lines(r.Stream) {
		// Responses encrypts an item anew for each event. The one to return is at its end.
		if strings.Contains(line, `"type":"response.`) && !strings.Contains(line, "response.output_item.done") {
			continue
		}
		for _, match := range secretField.FindAllStringSubmatch(line, -1) {
			secrets = append(secrets, match[1])
		}
	}
	return secrets
}

// SameJSON reports whether two texts are the same JSON value.
func SameJSON(a, b string) bool {
	var first, second any
	return json.Unmarshal([]byte(a), &first) == nil && json.Unmarshal([]byte(b), &second) == nil && reflect.DeepEqual(first, second)
}
