package mcp

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestOnlyMessagesAreReadFromAProgram(t *testing.T) {
	const message, broken = `{"jsonrpc":"2.0","id":1,"result":{}}`, `{"jsonrpc":"2.0","id":`
	output := "\ufeff" + message + "\r\nbanner {\n\nsent " + message + "\n{ a: 'log' }\n" + `{"sent":` + message + "}\n" + broken + "\n \t" + message
	for _, from := range []io.Reader{strings.NewReader(output), iotest.OneByteReader(strings.NewReader(output))} {
		got, err := io.ReadAll(repairLines(io.NopCloser(from)))
		if want := message + "\n" + broken + "\n" + message + "\n"; string(got) != want || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
}
