package command

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/tooltest"
	"github.com/heddle/heddle/internal/text/textfile"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/internal/process"
)

func FuzzOutputIsTakenWholeOrNotAtAll(f *testing.F) {
	f.Add([]byte("{\"result\": \"é\",\n\"writes\": {\"a\": [1], \"b\": null}}"))
	f.Add([]byte(`{"writes": {"a": 1, "conversation-id": 2}}`))
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	f.Add([]byte("caf\xe9"))
	f.Fuzz(func(t *testing.T, printed []byte) {
		output := &process.Output{Head: 64}
		_, _ = output.Write(printed)
		if text := readable(output); !utf8.ValidString(text) {
			t.Fatalf("the text is %q", text)
		}
		call := &tool.Call{}
		result, err := decodeOutput(printed, call)
		if err != nil {
			if writes := call.Writes(); len(writes) > 0 {
				t.Fatalf("%v, yet it wrote %v", err, writes)
			}
			return
		}
		text, _ := textfile.Decode(printed)
		var want, values map[string]json.RawMessage
		expect.NoError(t, json.Unmarshal([]byte(text), &want))
		_ = json.Unmarshal(want["writes"], &values) // there may be none
		if len(values) != len(call.Writes()) {
			t.Fatalf("the writes are %v", call.Writes())
		}
		onWindows, again := textfile.Detect([]byte("\xff\xfe")).Encode(strings.ReplaceAll(text, "\n", "\r\n")), &tool.Call{}
		same, err := decodeOutput(onWindows, again)
		if err != nil || tooltest.Text(same) != tooltest.Text(result) || !reflect.DeepEqual(again.Writes(), call.Writes()) {
			t.Fatalf("in UTF-16 it gives %v and %v, %v", same, again.Writes(), err)
		}
	})
}
